// Forward mode, and the shadows of pointers that both modes need.
#pragma once

#include "derive/activity.h"

namespace lanefold::derive {

// Gives each pointer that needs one a shadow, and if asked each active float a tangent. They travel
// beside it: through branches, loops, calls and memory.
class Tangents {
public:
    Tangents(const Activity& activity, Pointers& pointers, bool for_floats, bool is_nested)
        : activity_(activity),
          pointers_(pointers),
          for_floats_(for_floats),
          is_nested_(is_nested) {}

    void set(ir::Value given, ir::Value tangent) { known_[given] = tangent; }
    void add_to(ir::Kernel& region);

    ir::Value of(ir::Value value);  // also of an Op::Array
    // What each accumulator that is a shadow points to: its floats, or for an object Pointer.
    const ir::ValueMap<ir::Scalar>& elements() const { return elements_; }

private:
    bool has_one(ir::Value value);
    void extend_for(std::span<const ir::Value> model, ir::Values& values, size_t first = 0);
    void define_for(ir::Values& variables);
    void add_to(ir::Block& block, const ir::Statement* loop);
    ir::Value of_float(ir::Value value);
    ir::Value of_surrogate(const ir::Statement& call);

    const Activity& activity_;
    Pointers& pointers_;
    bool for_floats_;
    bool is_nested_;
    ir::ValueMap<ir::Value> known_;
    std::map<Pointers::Family, ir::Scalar> held_;
    ir::ValueMap<ir::Scalar> elements_;
    std::vector<ir::Block> signatures_;  // the arguments and yields that the functions had
};

}  // namespace lanefold::derive
