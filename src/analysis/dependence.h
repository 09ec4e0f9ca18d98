// Which iterations of a loop touch the same memory.
//
// Every access counts as if it always ran: only loop bounds narrow it, never conditions. That lets
// the vectorizer turn a conditional store into a blend without racing another thread.
#pragma once

#include <vector>

#include "analysis/facts.h"
#include "ir/walk.h"

namespace lanefold::analysis {

// `first` touches an element that `second` touches in a later iteration, and one of them writes.
struct Conflict {
    const ir::Statement* first;
    const ir::Statement* second;
    bool is_forward;  // `first` also comes first in the body, so whole vectors keep their order
};

class Dependences {
public:
    // The loop is a For with a unit step, and `facts` are those just before it.
    Dependences(const ir::Statement& loop, Facts& facts);

    // Empty when the iterations may run in any order. Accumulators are not looked at. It stops at
    // the first conflict that is not forward, unless `exhaustive`.
    std::vector<Conflict> carried(bool exhaustive = false);
    // Whether the loop and a For directly inside it may swap places, once each iteration of the
    // loop trails the one before by `lag` iterations of the inner one.
    bool may_interchange(const ir::Statement& inner, int64_t lag = 0);
    // Whether something in the For `a` may touch what something in the For `b` does, one of them
    // writing, when b's index exceeds a's by more than `distance`. Both are inside the loop.
    bool reaches_beyond(const ir::Statement& a, const ir::Statement& b, int64_t distance);
    // Whether two accesses may touch one element, one of them writing, while the For `inner` is at
    // different iterations.
    bool carried_across(const ir::Statement& inner);
    // Whether `first` may touch what `second` does in a later iteration, one of them writing.
    bool may_precede(const ir::Statement& first, const ir::Statement& second);
    // Whether two accesses may touch one element in any two iterations, or the same one.
    bool may_meet(const ir::Statement& a, const ir::Statement& b);

private:
    struct Access {
        const ir::Statement* statement;
        std::vector<Polynomial> subscripts;
        std::vector<Polynomial> domain;  // non-negative
    };
    // sign * (`second` at the second access - `first` at the first) > beyond
    struct Direction {
        ir::Value first;
        ir::Value second;
        int sign = 1;
        int64_t beyond = 0;
    };

    const Access* find(const ir::Statement& statement) const;
    void gather(const ir::Statement& owner, const ir::Block& block, Facts& facts);
    bool may_meet(const Access& a, const Access& b, std::span<const Direction> directions);
    bool any_meet(std::span<const Direction> directions);
    bool is_tied(const Access& a, const Access& b, const Direction& direction);

    const ir::Statement& loop_;
    ir::DependsOn is_local_;
    ir::ValueSet allocated_;  // inside the loop, so each iteration has its own
    std::vector<Access> accesses_;
    int queries_left_;
};

}  // namespace lanefold::analysis
