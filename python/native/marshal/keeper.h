// Keeps a kernel's copy of a list or dict from call to call, so that a call takes no time in step
// with its size. Whoever asks for that must tell the keeper before Python reads or changes the
// container, as lanefold.numba's typed ones do.
//
// If the items are made of numbers alone, kernels change the copy in place, and the container
// catches up when Python next looks. With strings or arrays, the copy serves until it is changed.
#pragma once

#include "marshal/exchange.h"

namespace lanefold::python {

// The memory of a copy, apart from its header.
struct Kept {
    struct Run {
        std::shared_ptr<std::vector<char>> bytes;
        int64_t count = 0;
    };
    std::shared_ptr<const Version> version;  // which has the layout
    const ObjectLayout* layout;
    std::map<std::string, Run, std::less<>> runs;        // by field
    std::map<std::string, int64_t, std::less<>> counts;  // likewise
    std::shared_ptr<const Exchange> contents;            // has the strings and arrays
};

class Keeper : public std::enable_shared_from_this<Keeper> {
public:
    explicit Keeper(PyObject* container);
    ~Keeper();
    Keeper(const Keeper&) = delete;

    static Keeper* of(PyObject* container);  // or null

    // Gives the container the changes that kernels have made to the copy.
    void catch_up();
    void forget();
    size_t length();
    bool has_gaps() const;  // which only a kernel that deletes entries passes over

    enum class Fit : uint8_t { Lent, Copy, Never };
    // Tells whether a call can use the kept copy, must make its own, or needs another version.
    Fit fit(const Exchange& exchange, const ObjectLayout& layout);
    // Gives the address and the count of the copy. `header` has room for the layout's fields.
    std::pair<char*, int64_t> lend(Exchange& exchange, const ObjectLayout& layout, char* header);

    void begin_changes() { is_torn_ = true; }
    // Adopts what a kernel has made of it. After some errors its slots may not match its entries.
    void take_back(const Exchange& exchange, const Exchange::Loan& loan, bool is_sound);

private:
    bool copy_from_python(const Exchange& exchange, const ObjectLayout& layout);

    PyObject* container_;
    nb::object held_;  // the container, while there is a copy
    std::shared_ptr<const Kept> kept_;
    bool is_ahead_ = false;  // of the container
    bool is_torn_ = false;   // a kernel is changing it, or was stopped while it did
};

}  // namespace lanefold::python
