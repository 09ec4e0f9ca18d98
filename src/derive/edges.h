// The memory that a region gets from outside: its inputs, and the other arrays that it reaches.
#pragma once

#include "derive/derive.h"
#include "derive/tangents.h"

namespace lanefold::derive {

class Edges {
public:
    // `sizes` has the bytes of the allocations that come before the region.
    Edges(const Request& request, const ir::Kernel& region, const ir::ValueMap<ir::Value>& sizes);

    // Arrays that together hold all that the region can touch through one of its given pointers.
    const ir::Values& arrays_at(ir::Value given) { return arrays_[given]; }

    // Checks that no written array overlaps any, and tells what stands for each input.
    ir::Values enter(ir::Builder& build);
    // Allocates the shadows of the given pointers. Throws Refusal if one can have none.
    void make_shadows(ir::Builder& build, const ir::Kernel& region, const Activity& activity,
                      Pointers& pointers, Tangents& tangents, Memory memory);
    // An input that was copied, and then written, is copied back.
    void leave(ir::Builder& build, const ir::Values& entered);

private:
    void check_overlaps(ir::Builder& build);
    ir::Value shadow_for(ir::Builder& build, ir::Value given);

    const Request& request_;
    const ir::ValueMap<ir::Value>& sizes_;
    ir::ValueMap<ir::Value> inputs_;  // by their variables
    ir::ValueMap<ir::Values> arrays_;
    ir::Values touched_;
    ir::ValueSet writable_;  // arrays, but for views that are only read
    ir::ValueMap<ir::Position> written_;
};

}  // namespace lanefold::derive
