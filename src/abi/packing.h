// Puts a call's arguments in lanes (see front/datum.h), whatever language they come from.
//
// It runs in each call, so it describes an argument only if it is given a Datum to fill.
#pragma once

#include <span>

#include "front/datum.h"

namespace lanefold::abi {

// Everything about some objects that compiled code depends on.
using Key = std::vector<uint64_t>;

inline uint64_t tag(front::Datum::Kind kind, uint64_t details = 0) {
    return static_cast<uint64_t>(kind) | details << 8;
}

struct ArrayView {
    void* data;
    std::span<const int64_t> extents;
    std::span<const int64_t> strides;  // in bytes
    ir::Scalar scalar;
    bool read_only = false;
    bool is_complex = false;  // each element is two of `scalar`
    front::Exporter exporter = front::Exporter::NumPy;

    int item_bytes() const { return ir::Type(scalar).bytes() << is_complex; }
    // "an array of more than 32 axes" or the like, or null if a kernel can take it.
    const char* excess() const;
};

struct Packing {
    Key key;
    std::vector<uint64_t> lanes;

    // A constant goes in the key, and any other number in a lane.
    void pack_number(ir::Scalar scalar, bool weak, front::Int128 bits, bool constant,
                     front::Datum* datum);
    void pack_array(const ArrayView& array, front::Datum* datum);
    void pack_constant(std::string_view text, front::Datum* datum);
    void pack_text(std::span<const uint32_t> code_points, front::Datum* datum);
};

}  // namespace lanefold::abi
