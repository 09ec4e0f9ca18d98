// Turns the checks of a finished block into ways out of it.
#pragma once

#include <map>

#include "ir/builder.h"

namespace lanefold::front {

// The number, from 1, under which the failure of a check is noted; or 0 if it is not caught.
using Numbering = std::function<int(const ir::Statement& check)>;

// Makes the block end at the first check that fails and is one to catch, and then yield zeros.
// Gives a record of what has failed, which it allocates with `build`.
ir::Value catch_errors(ir::Builder build, ir::Block& block, const Numbering& number_for);
// A copy of the record for a caller, or null if nothing has failed.
ir::Value record_if_failed(ir::Builder build, ir::Value record);

// A check without its values, which outlives one attempt at lowering.
struct Raiser {
    explicit Raiser(const ir::Statement& check);
    auto operator<=>(const Raiser&) const = default;
    // Its operands have only their types.
    ir::Statement check(ir::Context& context) const;

    std::string file;
    uint32_t line;
    uint32_t column;
    ir::Error error;
    std::string exception;
    std::string message;
    std::vector<bool> are_pointers;  // its details
};

ir::Value number_caught(ir::Builder build, ir::Value record);  // 0 if none
// The operands of a raiser, with the details that it had when it failed.
ir::Values with_details_caught(ir::Builder build, ir::Value record, const ir::Statement& raiser);
// Raises the one whose number the record has.
void raise_caught(ir::Builder build, ir::Value record, const std::map<int, ir::Statement>& raisers);

}  // namespace lanefold::front
