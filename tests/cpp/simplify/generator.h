// Seeded random expressions and kernels, and the inputs to run them on.
#pragma once

#include <random>

#include "ir/builder.h"
#include "ir/interpreter.h"

namespace lanefold::simplify {

// The cases that a test tries: effort(quick) of them, from LANEFOLD_SEED on.
struct Seeds {
    explicit Seeds(int quick);
    int first;
    int end;
};

class Dice {
public:
    explicit Dice(int seed) : engine_(seed) {}

    int64_t between(int64_t low, int64_t high) {
        const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
        return static_cast<int64_t>(low +
                                    (span == UINT64_MAX ? engine_() : engine_() % (span + 1)));
    }
    bool one_in(int chances) { return between(1, chances) == 1; }
    template <class Items>
    auto pick(const Items& items) {
        return items[between(0, std::ssize(items) - 1)];
    }
    // A value of the variable's type that keeps its promise, and is often small or extreme.
    uint64_t lane(ir::Value variable);

private:
    std::mt19937_64 engine_;
};

// A kernel that yields one expression over its parameters, which have this integer type.
ir::Kernel random_expression(int seed, ir::Scalar type, bool with_invalid);

// Loops, branches and checked accesses over four arrays, as the front end writes them.
ir::Kernel random_program(int seed);

struct Observation {
    std::vector<uint64_t> results;
    std::string failure;
    std::vector<uint8_t> memory;  // empty after a failure, which leaves it unspecified
    bool operator==(const Observation&) const = default;
};

// Runs a random program on arrays that may overlap and have any strides.
Observation observe(const ir::Kernel& program, int seed);

}  // namespace lanefold::simplify
