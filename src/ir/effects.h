// What running a statement may do, besides giving its results. Passes ask this instead of testing
// kinds, so that a new kind cannot be reordered or dropped by mistake.
#pragma once

#include "ir/kernel.h"

namespace lanefold::ir {

struct Effects {
    bool reads = false;
    bool writes = false;
    bool raises = false;     // apart from MemoryError
    bool allocates = false;  // which may raise that
    bool may_not_end = false;
    // What follows may rely on it, so it keeps its place among other iterations' statements.
    bool ordered = false;

    Effects& operator|=(const Effects& other);

    bool may_fail() const { return raises || allocates; }
    // Whether it must run even if nothing uses its results.
    bool are_observable() const { return writes || may_fail() || may_not_end || ordered; }
};

// A `raise` or `assert`. Stores to Owned memory are not moved past it.
inline bool is_own_error(const Statement& check) {
    return check.is(Kind::Check) &&
           (check.error == Error::Raised || check.error == Error::Assertion);
}

// CPython would have gone on, so no handler may catch it, and there is no state to match.
inline bool is_a_limit_of_kernels(const Statement& check) {
    return check.message.find("a kernel") != std::string::npos &&
           check.exception.find('#') == std::string::npos;
}

Effects own_effects(const Statement& statement);  // without those of its blocks
Effects effects(const Statement& statement);
Effects effects(const Block& block);

}  // namespace lanefold::ir
