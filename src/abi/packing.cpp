#include "abi/packing.h"

#include <algorithm>
#include <cstring>

#include "ir/kernel.h"

namespace lanefold::abi {
namespace {

using front::Datum;
using Kind = Datum::Kind;

bool is_contiguous(const ArrayView& array) {
    uint64_t packed = array.item_bytes();
    bool has_gap = false;
    for (size_t axis = array.extents.size(); axis-- > 0; packed *= array.extents[axis])
        has_gap |= array.extents[axis] != 1 && static_cast<uint64_t>(array.strides[axis]) != packed;
    return !has_gap || std::ranges::count(array.extents, 0) > 0;
}

// Contiguous arrays of every shape agree, though NumPy gives short axes any stride. In other
// arrays the axis is longer than 1, on which reshape relies.
int unit_axis_of(const ArrayView& array) {
    int axis = static_cast<int>(array.extents.size()) - 1;
    if (is_contiguous(array)) return axis;
    while (axis >= 0 && (array.strides[axis] != array.item_bytes() || array.extents[axis] == 1))
        --axis;
    return axis;
}

}  // namespace

const char* ArrayView::excess() const {
    static_assert(ir::max_rank == 32 && ir::max_extent == int64_t{1} << 48);
    if (extents.size() + is_complex > ir::max_rank) return "an array of more than 32 axes";
    const auto is_too_long = [](int64_t extent) { return extent > ir::max_extent; };
    return std::ranges::any_of(extents, is_too_long) ? "an array with an axis longer than 2**48"
                                                     : nullptr;
}

void Packing::pack_number(ir::Scalar scalar, bool weak, front::Int128 bits, bool constant,
                          Datum* datum) {
    key.push_back(tag(Kind::Number, int(scalar) << 1 | weak));
    if (datum) {
        *datum = {.kind = Kind::Number,
                  .lane = constant ? -1 : int(lanes.size()),
                  .scalar = scalar,
                  .weak = weak,
                  .constant = bits};
    }
    (constant ? key : lanes).push_back(static_cast<uint64_t>(bits));
    if (constant) key.push_back(static_cast<uint64_t>(bits >> 64));
}

void Packing::pack_array(const ArrayView& array, Datum* datum) {
    const int rank = static_cast<int>(array.extents.size());
    const int unit_axis = unit_axis_of(array);
    key.push_back(tag(Kind::Array, int(array.scalar) | rank << 8 | (unit_axis + 1) << 16 |
                                       array.read_only << 24 | array.is_complex << 25 |
                                       int(array.exporter) << 26));
    if (datum) {
        *datum = {.kind = Kind::Array,
                  .lane = int(lanes.size()),
                  .scalar = array.scalar,
                  .weak = array.exporter != front::Exporter::NumPy,
                  .rank = rank,
                  .unit_axis = unit_axis,
                  .read_only = array.read_only,
                  .exporter = array.exporter,
                  .is_complex = array.is_complex};
    }
    lanes.push_back(reinterpret_cast<uint64_t>(array.data));
    for (const int64_t extent : array.extents) lanes.push_back(extent);
    for (const int64_t stride : array.strides) lanes.push_back(stride);
}

void Packing::pack_constant(std::string_view text, Datum* datum) {
    key.push_back(tag(Kind::Text, text.size()));
    const size_t first = key.size();
    key.resize(first + (text.size() + 7) / 8);
    std::memcpy(key.data() + first, text.data(), text.size());
    if (datum) *datum = Datum::named(Kind::Text, std::string(text));
}

void Packing::pack_text(std::span<const uint32_t> code_points, Datum* datum) {
    key.push_back(tag(Kind::Text, UINT64_MAX));
    if (datum) *datum = {.kind = Kind::Text, .lane = int(lanes.size())};
    lanes.insert(lanes.end(), {reinterpret_cast<uint64_t>(code_points.data()), code_points.size()});
}

}  // namespace lanefold::abi
