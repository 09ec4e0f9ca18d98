// The pieces in which threads compute a loop's reductions, and how they merge.
#pragma once

#include "analysis/reduction.h"
#include "ir/builder.h"
#include "ir/walk.h"
#include "target/settings.h"

namespace lanefold::schedule::gpu {

// A piece is the loop's accumulators, and for each choice the rank of the iteration that last took
// it. Threads run interleaved iterations, and the ranks settle ties as source order would.
class Partials {
public:
    explicit Partials(const ir::Statement& loop);

    ir::Values start(const ir::Values& initial) const;
    // Appends one iteration of the loop.
    ir::Values advance(ir::Builder& build, ir::Substitution& copy, const ir::Values& piece,
                       ir::Value rank) const;
    // The same, where `copy` already knows what the statements of a straight loop give.
    ir::Values step(ir::Substitution& copy, const ir::Values& piece, ir::Value rank) const;
    ir::Values merge(const ir::Values& a, const ir::Values& b) const {
        return reductions_.merge(a, b);
    }
    ir::Values finish(const ir::Values& initial,
                      const ir::Values& whole) const;  // the loop's results

private:
    const ir::Statement& loop_;
    analysis::Reductions reductions_;  // with each float extreme as a choice
};

// Where a sum has just gained several terms through a `loose_cast` each, adds a few of them up
// first.
ir::Value with_fewer_widenings(ir::Value sum);

// Merges the pieces of each team: `width` neighbouring threads of a group, a power of two. Every
// thread gets its team's whole. The tree pairs neighbours first, whatever the size of a subgroup.
class Tree {
public:
    // The builder stands directly in a launch, all of whose threads will reach each `merge`.
    Tree(ir::Builder& build, const target::Gpu& gpu, ir::Value thread, ir::Value width);

    ir::Values merge(const Partials& partials, ir::Values piece);

private:
    ir::Values across_subgroup(const Partials& partials, ir::Values piece, int done, int fan);
    ir::Values through_shared_memory(const ir::Values& piece, int done, int fan);

    ir::Builder& build_;
    const target::Gpu& gpu_;
    ir::Value thread_;
    ir::Value width_;  // a U32
    ir::Value words_;  // in shared memory
    int subgroup_size_;
};

}  // namespace lanefold::schedule::gpu
