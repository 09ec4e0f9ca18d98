// Which iterations of a loop touch the same memory, and how far apart they are.
//
// Every access counts as if it always ran: only loop bounds narrow it, never conditions. That lets
// the vectorizer turn a conditional store into a blend without racing another thread.
#pragma once

#include <forward_list>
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
    // The iterations of a For inside by which each iteration of the loop must trail the one before.
    // With 0 the two loops may swap places.
    Wide least_lag(const ir::Statement& inner);
    // The most by which the indices of two Fors inside differ where they touch one element, one of
    // them writing.
    Wide reach(const ir::Statement& a, const ir::Statement& b);
    // Where `first` touches what `second` does in a later iteration of the loop: the index of a For
    // around both at `second`, less that at `first`.
    Interval distance(const Conflict& conflict, const ir::Statement& around);
    // Whether two accesses may touch one element, one of them writing, while the For `inner` is at
    // different iterations.
    bool carried_across(const ir::Statement& inner);
    // Whether `first` may touch what `second` does in a later iteration, one of them writing.
    bool may_precede(const ir::Statement& first, const ir::Statement& second);
    // Whether two accesses may touch one element in any two iterations, or the same one.
    bool may_meet(const ir::Statement& a, const ir::Statement& b);

private:
    // A subscript as rate * index + others + constant. The rate is 0 if the loop changes the
    // others.
    struct Line {
        ir::Value index;
        size_t axis;
        int64_t rate;
        Polynomial others;
    };
    struct Access {
        const ir::Statement* statement;
        ir::Value array;
        ir::Value address;
        bool writes;
        bool is_of_table;
        bool is_of_local_array;
        std::vector<Polynomial> subscripts;
        std::vector<Polynomial> domain;         // non-negative
        mutable std::forward_list<Line> lines;  // each is needed for many pairs
    };
    // sign * (`second` at the second access - `first` at the first) > beyond
    struct Direction {
        ir::Value first;
        ir::Value second;
        int sign = 1;
        Wide beyond = 0;
    };

    const Access* find(const ir::Statement& statement) const;
    void gather(const ir::Statement& owner, const ir::Block& block, Facts& facts);
    bool may_meet(const Access& a, const Access& b, std::span<const Direction> directions);
    bool are_comparable(const Access& a, const Access& b) const;
    bool may_meet_in_one_array(const Access& a, const Access& b,
                               std::span<const Direction> directions);
    bool is_steady(const Polynomial& form);  // the loop changes none of its atoms
    const Line& line_of(const Access& access, size_t axis, ir::Value index);
    std::optional<Wide> fixed_distance(const Access& a, const Access& b,
                                       const Direction& direction);
    // Widens `beyond` to the most by which the two accesses go in that direction.
    void stretch(Direction& direction, const Access& a, const Access& b,
                 std::vector<Direction> given);
    class Pair;
    Pair pair_of(const Access& a, const Access& b, std::span<const Direction> directions);

    const ir::Statement& loop_;
    ir::DependsOn is_local_;
    ir::ValueSet allocated_;  // inside the loop, so each iteration has its own
    ir::ValueSet written_;
    std::vector<Access> accesses_;
    int queries_left_;
};

}  // namespace lanefold::analysis
