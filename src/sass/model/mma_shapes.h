// The matrix products that run within a warp.
#pragma once

#include "sass/model/code.h"

namespace lanefold::sass {

// One shape of matrix product: its unit, and the registers in its A, B and 32-bit C operands.
struct MmaShape {
    std::string_view opcode;
    std::string_view shape;
    std::string_view type;  // empty for any other
    bool sparse;
    Unit unit;
    uint8_t a, b, c;
};
std::span<const MmaShape> mma_shapes();

}  // namespace lanefold::sass
