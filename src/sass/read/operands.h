// Gives an instruction its meaning: unit, queues, and the registers it reads and writes.
#pragma once

#include <optional>

#include "sass/model/code.h"
#include "sass/read/syntax.h"

namespace lanefold::sass {

struct Encoding {
    uint64_t low = 0;
    uint64_t high = 0;
};

// Fills in all but the control word, targets and position. Throws Unknown.
void decode(const Statement& statement, const std::optional<Encoding>& encoding, int sm,
            Instruction& instruction);

}  // namespace lanefold::sass
