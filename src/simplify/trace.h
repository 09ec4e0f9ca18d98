// Watches the rewrites of `simplify`, and can stop them after a count, to bisect a fault.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "ir/value.h"

namespace lanefold::simplify {

struct Rewrite {
    std::string_view rule;
    ir::Position position;
    ir::Value before;  // both are null when the rule changes statements
    ir::Value after;
    // The conditions of the selects and conjunctions that `before` stands under.
    std::span<const ir::Value> assumptions;
};

class Trace {
public:
    int64_t limit = INT64_MAX;
    std::function<void(const Rewrite&)> observer;

    // Asked before each rewrite is made.
    bool admits(const Rewrite& rewrite) {
        if (count_ >= limit) return false;
        ++count_;
        if (observer) observer(rewrite);
        return true;
    }
    int64_t count() const { return count_; }

private:
    int64_t count_ = 0;
};

}  // namespace lanefold::simplify
