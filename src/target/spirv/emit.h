// Turns closed launches into SPIR-V 1.5 for Vulkan 1.2.
//
// Pointers are buffer device addresses, so an entry point has no descriptors. Its push constants
// are a u32 to add to the group's number, a u32 that is 0, and a 64-bit word for each parameter. If
// there are more parameters than fit, the last word is the address of the rest.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "ir/kernel.h"

namespace lanefold::target::spirv {

inline constexpr uint32_t groups_per_row = 32768;  // a group's number is x + y * groups_per_row

struct FloatControls {
    bool keeps_specials = true;  // signed zeros, infinities and NaNs
    bool rounds_to_even = true;
    bool keeps_subnormals = false;
};

// A product that one instruction of a subgroup makes.
struct MatrixShape {
    std::array<ir::Scalar, 2> elements;
    int rows;
    int columns;
    int depth;
    bool has_signed_sums;
};

// What the code may ask of the device. The defaults hold for nearly every desktop one.
struct Features {
    bool has_float64 = true;  // if not, a launch may only move such values
    bool storage8 = true;
    bool storage16 = true;
    bool float32_atomic_add = false;
    bool float64_atomic_add = false;
    FloatControls float32;
    FloatControls float64;
    bool avoids_lavapipe_faults = false;  // those whose remedies would slow a GPU
    size_t pushed_words = 15;  // every device takes 128 bytes, and stored files rely on it
    FloatControls float16{false, false, false};
    std::vector<MatrixShape> matrices;

    const MatrixShape* shape_for(ir::Scalar a, ir::Scalar b) const;  // or null
};

struct Entry {
    const ir::Statement* launch;
    std::string name;
};

// The module's bytes, which have passed the validator: but see matrices.h.
std::string emit(std::span<const Entry> entries, const Features& features);

std::string disassemble(std::span<const Entry> entries, const Features& features);

}  // namespace lanefold::target::spirv
