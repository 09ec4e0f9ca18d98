#pragma once

#include "ir/walk.h"

namespace lanefold::simplify {

// An operation that computes one, or a variable that carries one.
bool stands_for_excess(ir::Value value);

// Likewise, or a choice between that and a literal.
bool passes_on_excess(ir::Value value);

bool is_zero_on_every_path(ir::Value excess);

ir::Substitution as_zeros(const ir::Values& excesses);

}  // namespace lanefold::simplify
