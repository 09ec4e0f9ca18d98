// The matrix instructions, which reach the module as PTX text. They follow the PTX manual, and
// share nothing with the compiler.
#pragma once

#include <cstdint>

namespace stand_in::hardware {

// `operands` has a word for each $N of the text, with the results first.
void run_assembly(const char* text, uint64_t* operands);

}  // namespace stand_in::hardware
