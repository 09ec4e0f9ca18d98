// The primitives for arrays indexed by a mask. library/intrinsics.pyi describes each one.
#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

size_t axis_from(Lowering& in, const Object& axis) {
    return in.index_of(axis).as_integer().value();
}

Object selected(Lowering& in, const Objects& x) {
    return in.arrays.selected(*x[0].as<Array>(), *x[1].as<Array>(), axis_from(in, x[2]));
}

Object assign_selected(Lowering& in, const Objects& x) {
    std::vector<Array> targets;
    for (const Object& target : in.items_of(x[0])) targets.push_back(*target.as<Array>());
    in.arrays.assign_selected(targets, *x[1].as<Array>(), axis_from(in, x[2]),
                              {x.begin() + 3, x.end()});
    return none();
}

constexpr Native mask_table[] = {
    {".intrinsics.selected", 3, 3, selected},
    {".intrinsics.assign_selected", 4, 5, assign_selected},
};

}  // namespace

std::span<const Native> mask_intrinsics() { return mask_table; }

}  // namespace lanefold::front
