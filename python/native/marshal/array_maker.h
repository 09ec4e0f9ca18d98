// Makes NumPy arrays of the memory that a kernel points to.
#pragma once

#include <unordered_map>

#include "dispatch/call.h"

namespace lanefold::python {

// It takes the memory over.
nb::object owner_for(ir::Allocation& allocation);
// With no owner, a copy.
nb::object view_into(nb::object owner, const front::Datum& datum, const uint64_t* lanes);

// Whether the array is just what a result's lanes describe.
bool is_same_view(nb::handle array, const front::Datum& datum, const uint64_t* lanes);

class ArrayMaker {
public:
    // It takes the allocations that arrays point into. Other memory of the kernel's is copied.
    ArrayMaker(const Call& call, const Exchange* exchange, ir::Outcome& outcome)
        : call_(call), exchange_(exchange), outcome_(outcome) {}

    // An array, or a buffer of the kind that the datum names.
    nb::object make(const front::Datum& datum, const uint64_t* lanes);

private:
    // The bytes from `first` to `last` belong to `owner`, or else to `allocation`.
    struct Span {
        uint64_t first;
        uint64_t last;
        nb::object owner;
        ir::Allocation* allocation = nullptr;
    };

    nb::object make_array(const front::Datum& datum, const uint64_t* lanes);
    void add(const nb::object& array);
    void add_stored(const Exchange& exchange);
    void sort();
    void gather();
    nb::object owner_of(uint64_t address);

    const Call& call_;
    const Exchange* exchange_;
    ir::Outcome& outcome_;
    bool has_gathered_ = false;
    bool has_loans_ = false;  // their arrays may be many, so they come last
    std::unordered_multimap<uint64_t, nb::object> stored_;  // the exchange's arrays, by address
    std::vector<Span> spans_;                               // in order, and none within another
};

}  // namespace lanefold::python
