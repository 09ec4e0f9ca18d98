// Turns the checks of a finished block into ways out of it.
#pragma once

#include <map>

#include "ir/builder.h"

namespace lanefold::front {

// Appends the block, which has no results. It ends at the first check that fails and is one to
// catch. `raisers` gains each such check under a number from 1. Gives a record of what has failed.
ir::Value catch_errors(ir::Builder build, ir::Block block,
                       const std::function<bool(const ir::Statement&)>& catches,
                       std::map<int, ir::Statement>& raisers);

ir::Value number_caught(ir::Builder build, ir::Value record);  // 0 if none
// The operands of a raiser, with the details that it had when it failed.
ir::Values with_details_caught(ir::Builder build, ir::Value record, const ir::Statement& raiser);

}  // namespace lanefold::front
