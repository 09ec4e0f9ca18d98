// Objects as the leaves of a Type: on their way into memory or a call, and back.
#pragma once

#include "front/types/shape.h"
#include "front/values/merge.h"

namespace lanefold::front {

// The object must be storable: see Lowering::storable.
Type stored_type(const Object& object);

// A value for each leaf. It is null where the object has another variant.
Values to_leaves(Emitter& emitter, const Type& type, const Object& object);
// Raises, and throws Unreachable, if the type has no variant.
Object from_leaves(Emitter& emitter, const Type& type, const Values& leaves);

inline ir::Promise promise_of(const Leaf& leaf) {
    return leaf.is_count ? ir::Promise{0, ir::max_extent} : ir::Promise{};
}

}  // namespace lanefold::front
