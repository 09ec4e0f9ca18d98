// What every pass may know: the machine, and the user's options.
#pragma once

#include <cstdint>
#include <string>

namespace lanefold::target {

enum class MathMode : uint8_t { Accurate, Reproducible, Fast };

// The defaults describe x86-64-v3.
struct Machine {
    std::string name = "x86-64-v3";

    int vector_bytes = 32;
    int vector_registers = 16;
    bool has_fma = true;
    bool has_int64 = true;
    bool has_float64 = true;
    bool has_math_builtins = false;  // under `fast`, float32 calls are left to the device
    // The narrowest element, in bytes, with a masked load and store; 0 when there is none.
    int masked_access_bytes = 4;
    bool has_mask_registers = false;
    bool has_fast_gather = false;
    bool has_int64_vector_multiply = false;  // and conversions between I64 and floats
    bool folds_tails = false;                // masking a whole loop is free

    int arithmetic_ports = 2;  // vector multiplies or FMAs started in a cycle
    int load_ports = 2;
    int fma_latency = 4;

    int cache_line_bytes = 64;
    int64_t l1_bytes = 32 << 10;
    int64_t l2_bytes = 512 << 10;
    bool has_threads = true;
};

const Machine& host_machine();

struct Settings {
    Machine machine;
    MathMode math = MathMode::Accurate;
    bool bounds = true;           // false: the user promises that every index is in range
    bool may_overlap = true;      // false: the user promises that written arguments share no memory
    bool eager_schedule = false;  // for tests: take every legal transformation, at tiny sizes
};

}  // namespace lanefold::target
