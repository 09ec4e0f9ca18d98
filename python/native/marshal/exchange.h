// The caller's objects during one call: copied to the kernel's heap, and back if it changes them.
// The same passage serves the results, and what the kernel asks of Python as it runs.
#pragma once

#include "dispatch/call.h"
#include "marshal/object_layout.h"
#include "runtime/call.h"

namespace lanefold::python {

class Keeper;
struct Kept;
struct Version;

class Exchange final : public runtime::Host {
public:
    Exchange(const Version& version, const Call& call) : version(version), call(call) {}

    // Sets the lanes of the call's shared objects. False if they do not fit the version's shapes.
    bool copy_in(std::span<uint64_t> lanes);
    // Whether the kernel may change an object that it also knows as a constant.
    bool changes(PyObject* object) const;

    uint64_t answer(int request, uint64_t arguments) override;

    struct Copy {
        nb::object original;
        const ObjectLayout* layout;
        char* address;
        int64_t count;
        bool is_lent = false;
    };
    // A copy that its keeper has lent: see keeper.h.
    struct Loan {
        std::shared_ptr<Keeper> keeper;
        std::shared_ptr<const Kept> kept;
        const ObjectLayout* layout;
        char* header;
    };
    void begin_loans() const;
    void end_loans(const ir::Outcome& outcome) const;

    const Version& version;
    const Call& call;
    std::deque<Copy> copies;
    std::vector<Loan> loans;
    std::unordered_map<PyObject*, const Copy*> copy_of;
    // What Python has got of the objects that a generator goes on using, since its last step.
    mutable std::vector<Copy> yielded;
    std::vector<nb::object> arrays;  // that the copies point into
    std::vector<nb::object> opaque;  // by the numbers that the kernel has for them
    // If the heap outlives the call: makes an object that keeps the block with this address alive.
    std::function<nb::object(uint64_t address)> pin;
};

// Copies a list of the caller's into a run of items, if they fit.
bool write_items(Exchange& exchange, const ObjectLayout& run, char* address, nb::handle list);

// An object of this layout with the value in its one field, or null if the value does not fit.
char* make_parcel(Exchange& exchange, const ObjectLayout& layout, PyObject* value);

}  // namespace lanefold::python
