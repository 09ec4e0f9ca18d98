// What every pass may know: the machine, and the user's options.
#pragma once

#include <cstdint>
#include <string>

namespace lanefold::target {

enum class MathMode : uint8_t { Accurate, Reproducible, Fast };

// How a machine masks the last step of a loop at no cost.
enum class Predication : uint8_t {
    None,
    ElementCount,  // Helium: a hardware loop counts elements
    WhileLower,    // SVE: each step compares its index with the count
    VectorLength,  // RISC-V V: each step asks for a vector length
};

// How many threads work together on a product of matrices.
enum class TensorCores : uint8_t { None, Warp, FourWarps };

// What the GPU passes know of a device. The defaults describe NVIDIA's.
struct Gpu {
    int threads = 256;       // in a group; a power of two
    int subgroup_size = 32;  // threads that can exchange values; 1 if none can
    int shared_bytes = 48 << 10;
    int registers = 255;   // of 32 bits, for each thread
    int processors = 128;  // each runs whole groups
    bool has_copies_in_flight = false;
    TensorCores tensor_cores = TensorCores::None;
    // Its threads are the vector lanes of a CPU, where a barrier or a group costs much, and shared
    // memory is no faster than any other.
    bool is_emulated = false;
    bool has_int64_atomics = true;
    bool has_exact_division = true;  // and square roots
    bool keeps_subnormals = true;
    int loop_budget = 0;  // if not 0, the driver ends a thread's loops after this many iterations
};

// The defaults describe x86-64-v3.
struct Machine {
    std::string name = "x86-64-v3";

    int vector_bytes = 32;
    int vector_registers = 16;
    bool has_fma = true;
    bool has_float64_fma = true;  // if it has any
    bool has_float32 = true;
    bool has_float64 = true;
    bool has_math_builtins = false;  // under `fast`, float32 calls are left to the device
    // The narrowest element, in bytes, with a masked load and store; 0 when there is none.
    int masked_access_bytes = 4;
    bool has_mask_registers = false;
    bool can_count_masks = true;  // two instructions tell how many lanes of a condition hold
    bool has_fast_gather = false;
    bool has_int64_vector_multiply = false;  // and conversions between I64 and floats
    bool has_rounding = true;                // floor, ceil, trunc and rint
    bool has_half_conversions = false;       // between float16 and float32
    bool has_fixed_point = false;            // saturating sums and products, and rounding shifts
    // Its only vectors are the bytes and halves of a 32-bit register, for sums and dot products.
    bool has_packed_words = false;
    bool has_record_access = false;  // a load or store can sort 2 or 4 fields into as many vectors
    Predication predication = Predication::None;
    bool has_hardware_loops = false;
    // Wider integers, and floats, are worked on one at a time. Without vectors it is 0.
    int widest_lane_bytes = 8;
    // One instruction multiplies lanes and adds them into a scalar, and any takes a scalar operand.
    bool has_scalar_operands = false;
    bool flushes_vector_subnormals = false;
    int pointer_bytes = 8;

    int issue_width = 5;
    int arithmetic_ports = 2;  // vector multiplies or FMAs started in a cycle
    int load_ports = 2;
    int fma_latency = 4;

    int cache_line_bytes = 64;
    int64_t l1_bytes = 32 << 10;
    int64_t l2_bytes = 512 << 10;
    bool has_caches = true;
    bool has_threads = true;

    Gpu gpu;  // read by the GPU passes alone

    bool fuses(int bytes) const { return has_fma && (bytes < 8 || has_float64_fma); }
    bool folds_tails() const { return predication != Predication::None; }
    // The lanes of an integer sum whose terms come `lanes` at a time. With fewer, one instruction
    // widens, multiplies and adds.
    int lanes_of_sum(int lanes, int bytes) const {
        if (has_scalar_operands || has_packed_words) return 1;
        return predication == Predication::WhileLower && lanes * bytes == 4 * vector_bytes
                   ? lanes / 4
                   : lanes;
    }
    // Whether a count is better kept in a scalar than in so many lanes of so many bytes.
    bool counts_in_scalar(int lanes, int bytes) const {
        return can_count_masks && lanes * bytes > vector_bytes;
    }
    bool is_scalable() const { return predication >= Predication::WhileLower; }
};

const Machine& host_machine();

struct Settings {
    Machine machine;
    MathMode math = MathMode::Accurate;
    bool bounds = true;           // false: the user promises that every index is in range
    bool may_overlap = true;      // false: the user promises that written arguments share no memory
    bool eager_schedule = false;  // for tests: take every legal transformation, at tiny sizes
    bool small_code = false;      // for C objects: fewer bytes matter more than fewer cycles
};

}  // namespace lanefold::target
