// A cursor is an accumulator that only counts up, as `n` in `if keep: out[n] = x; n += 1`. A store
// at a cursor that then moves on has its element to itself.
#pragma once

#include <map>
#include <set>

#include "ir/kernel.h"

namespace lanefold::schedule::gpu {

class Cursors {
public:
    explicit Cursors(const ir::Statement& loop);

    // Whether two accesses in the loop are stores that no two of its iterations aim at one element.
    bool keep_apart(const ir::Statement& a, const ir::Statement& b) const;
    bool are_unused() const { return follows_.empty(); }

private:
    // The cursor moves on from `place` where all the clauses hold.
    struct Step {
        size_t cursor;
        ir::Value place;
        ir::Values clauses;
    };

    bool trace(size_t cursor, const ir::Statement& loop, size_t accumulator);
    void note_stores(const ir::Block& block, const ir::Values& holding);

    const ir::Statement& loop_;
    std::vector<Step> steps_;
    std::map<const ir::Statement*, std::set<std::pair<size_t, size_t>>> follows_;  // axis, cursor
};

}  // namespace lanefold::schedule::gpu
