// Decides when a number that would be compiled in as a constant may be a parameter instead.
//
// A call must give the same outcome either way, since which it is depends only on the values that a
// name had in earlier calls. But constants are exact up to 128 bits, and a known exponent, divisor
// or trip count changes how floats are rounded.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::abi {

// The values for which one lane may be a parameter.
struct Limit {
    ir::Scalar scalar;
    bool is_never = false;
    int max_bits = 64;              // of an integer's magnitude
    bool excludes_neutral = false;  // 0, 1 and -1, with which an operation would vanish
    bool excludes_powers_of_two = false;

    bool allows(uint64_t lane) const;
};

using Limits = std::map<size_t, Limit>;  // by lane

inline bool are_within(const Limits& limits, std::span<const uint64_t> lanes) {
    return std::ranges::all_of(
        limits, [&](const auto& entry) { return entry.second.allows(lanes[entry.first]); });
}

// The kernel has been lowered with the `lanes` as parameters. Those with no limit are left out.
Limits limits_of(const ir::Kernel& kernel, const std::set<size_t>& lanes, target::MathMode math);

}  // namespace lanefold::abi
