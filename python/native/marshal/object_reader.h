// Makes Python objects of what is on a kernel's heap.
#pragma once

#include "marshal/array_maker.h"
#include "marshal/exchange.h"

namespace lanefold::python {

nb::object make_number(ir::Scalar scalar, bool weak, uint64_t bits);
// The value as an instance of a subclass, if there is one.
nb::object with_class(nb::object value, const front::Class* type);

// An object that it meets twice is one Python object, and one of the caller's is the original.
class ObjectReader {
public:
    ObjectReader(const Exchange& exchange, ArrayMaker& arrays)
        : exchange_(exchange), arrays_(arrays) {}

    nb::object read_lanes(const front::Type& type, const uint64_t* lanes);
    nb::object read_parcel(const ObjectLayout& layout, uint64_t address);
    // Gives the caller's objects the changes that the kernel has made to their copies.
    void write_back();

private:
    using Copy = Exchange::Copy;

    nb::object read(const ValueLayout& value, const char* base);
    nb::object read_array(const ValueLayout::Case& each, const char* base);
    nb::object read_tuple(const ValueLayout::Case& each, const char* base);
    nb::object read_constant(const front::Variant& variant) const;
    nb::object object_at(const ObjectLayout& layout, char* address, int64_t count);
    nb::list items_of(const Copy& copy, std::string_view field);
    void fill(const Copy& copy, bool is_callers);
    void meet_callers();
    void finish();

    struct Table {
        nb::object object;
        nb::list keys;
        nb::object values;
    };

    const Exchange& exchange_;
    ArrayMaker& arrays_;
    bool has_met_callers_ = false;
    std::unordered_map<const char*, nb::object> known_;
    std::vector<std::pair<Copy, bool>> unfilled_;
    std::vector<Table> tables_;  // filled last, since a hash may depend on other objects
};

}  // namespace lanefold::python
