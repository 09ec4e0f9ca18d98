// What needs a derivative: a value or a place in memory is active if it depends on an input and an
// output depends on it. Memory is judged by the family, whatever the order of its accesses.
#pragma once

#include <set>

#include "derive/pointers.h"

namespace lanefold::derive {

class Activity {
public:
    // Inputs and outputs are floats, or addresses of floats. Throws Refusal if something without a
    // derivative lies between them.
    Activity(const ir::Kernel& region, Pointers& pointers, const ir::Values& inputs,
             const ir::Values& outputs);

    bool is_active(ir::Value value) const { return active_.contains(value); }  // or an Op::Array
    bool is_active(const ir::Statement& statement) const;                      // or what it holds
    bool is_active_function(int number) const { return active_functions_.contains(number); }
    // Beside each such pointer goes one to memory of the same layout, which holds derivatives.
    bool has_shadow(Pointers::Family family) const { return shadowed_.contains(family); }

    // A branch, a selection or a store may leave it out of the output, so it may well be NaN.
    bool may_be_dropped(ir::Value value) const { return droppable_.contains(value); }
    // It leads to a root, whose slope is infinite at 0.
    bool is_under_root(ir::Value value) const { return under_root_.contains(value); }

private:
    ir::ValueSet active_;
    ir::ValueSet droppable_;
    ir::ValueSet under_root_;
    std::set<int> active_functions_;
    std::set<Pointers::Family> shadowed_;
};

}  // namespace lanefold::derive
