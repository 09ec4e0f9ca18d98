// What one path through the code has assumed about unknown values, so that its later branches
// agree with its earlier ones.
#pragma once

#include <optional>
#include <span>

#include "sass/stages/terms.h"

namespace lanefold::sass {

// A term is one of `first`, `first + 1`, ... `first + more`, which may wrap around.
struct Fact {
    uint32_t term = 0;
    uint32_t first = 0;
    uint32_t more = 0;

    bool allows(uint32_t value) const { return value - first <= more; }
    Fact opposite() const { return {term, first + more + 1, ~more - 1}; }
    bool operator==(const Fact&) const = default;
};

// A value without the choices that `facts` settle. If some are left, `open` is set to something
// that would help to settle them, and that may go either way.
struct Resolver {
    std::span<const Fact> facts;
    Terms& terms;
    std::optional<Fact> open;

    Value predicate(Value value, int depth = 0);
    Value number(Value value, int depth = 0);
    // The value, if the facts leave only one for each unknown in it.
    std::optional<Value> pinned(Value value, int depth = 0);
    Value of_counts(uint32_t whole, int depth);
};

}  // namespace lanefold::sass
