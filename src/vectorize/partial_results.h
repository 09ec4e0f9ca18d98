// The accumulators of a vector loop: one partial result in each lane, merged at the end.
#pragma once

#include "analysis/reduction.h"
#include "target/settings.h"
#include "vectorize/widen.h"

namespace lanefold::vectorize {

// Positions of choices are kept in lanes of 32 bits or more, so one run has at most this many
// trips.
inline constexpr int64_t longest_run_with_choices = int64_t{1} << 30;

class PartialResults {
public:
    PartialResults(const ir::Statement& loop, const analysis::Reductions& reductions,
                   const ir::Values& initial, Shape shape, const target::Machine& machine);

    // The state as a flat list, for carrying through a loop.
    ir::Values flat() const;
    void assign(std::span<const ir::Value> flat);

    // One step: `enter` before the body is emitted, and `advance` after. `done` counts the
    // iterations before this step.
    void enter(Widener& widener) const;
    void advance(Widener& widener, ir::Value done, const Parts& in_range);

    // Merges down to one copy of this many lanes.
    void narrow_to(int lanes);
    ir::Values finish();

private:
    using Piece = ir::Values;  // the accumulators, then where each choice was last taken

    const ir::Statement& loop_;
    const analysis::Reductions& reductions_;
    ir::Values initial_;
    int lanes_;
    bool has_reductions_;  // instructions that fold a vector of any length
    // Of each accumulator: whether it is a sum that has fewer lanes than the loop.
    std::vector<bool> is_gathered_;
    ir::Values counted_;  // what a gathered sum counts, or null
    std::vector<Piece> copies_;
};

}  // namespace lanefold::vectorize
