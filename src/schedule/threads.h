// Cuts a loop into chunks for threads.
//
// The number of chunks follows from the amount of work alone, and partial results merge in chunk
// order. So the result does not depend on how many threads there are.
#pragma once

#include "analysis/reduction.h"
#include "schedule/model.h"
#include "schedule/rewrite.h"
#include "schedule/summary/work.h"

namespace lanefold::schedule {

inline constexpr int64_t most_chunks = 128;

// Builds the iterations [begin, end) of a loop from the given accumulators, and returns its
// results.
using RangeBuilder =
    std::function<ir::Values(ir::Value begin, ir::Value end, const ir::Values& initial)>;

// An estimate that is not negative, rounded down to an I64 of at most `most`.
ir::Value whole_number(ir::Value estimate, int32_t most);

// The loads with which a body starts, such as those of a row's bounds.
std::span<const ir::Statement> leading_loads(const ir::Statement& loop);
// Makes them for one iteration, where the gate holds. The answer puts a value in those terms.
ir::Substitution repeat_leading_loads(ir::Builder& build, const ir::Statement& loop,
                                      ir::Value index, ir::Value gate);

// A loop inside the threaded one, which is cut too when that has too few iterations.
struct InnerCut {
    ir::Statement loop;  // only its bounds count
    int64_t granule = 1;
    ir::Value begin;  // variables that stand for the piece in the code that `range` builds
    ir::Value end;
};

struct Threading {
    ir::Value cycles;
    int64_t granule = 1;  // chunks hold whole multiples of this many iterations, but for the last
    // Keeps a copy for short runs, which then skip the call into the runtime.
    bool with_inline_copy = false;
    analysis::Reductions reductions;  // as they were before anything inside the loop was rewritten
    std::vector<InnerCut> inner;      // outermost first
};

ir::Values build_threaded(ir::Builder& build, const ir::Statement& loop, const Threading& threading,
                          const Model& model, const RangeBuilder& range);

// A loop's range as at most `wanted` pieces of nearly equal length, and at least one.
class Pieces {
public:
    Pieces(const ir::Statement& loop, ir::Value wanted, int64_t granule);

    ir::Value count() const { return count_; }
    ir::Value begin(ir::Value piece) const;
    ir::Value end(ir::Value piece) const;

private:
    ir::Value border(ir::Value piece) const;

    const ir::Statement& loop_;
    int64_t granule_;
    ir::Value granules_;
    ir::Value count_;
};

// Gives each piece to a thread, and merges their results in order. `piece` builds one from the
// given accumulators. A loop with results has at most `most_chunks` pieces.
ir::Values build_pieces(ir::Builder& build, const ir::Statement& loop, ir::Value count,
                        const analysis::Reductions& reductions,
                        const std::function<ir::Values(ir::Value, const ir::Values&)>& piece);

// The results of a loop over two pieces, the later of which began at `start_of_piece`.
ir::Values merged(const analysis::Reductions& reductions, ir::Values earlier,
                  const ir::Values& later);
ir::Values start_of_piece(const analysis::Reductions& reductions, ir::Values initial);

using LoopTest = std::function<bool(const ir::Statement&)>;

// Offers `rewrite` the loops whose iterations meet in memory, outermost first. It does not look
// inside a loop that threads can take as it is, nor inside one that holds no candidate.
void rewrite_sequential_loops(ir::Kernel& kernel, const LoopTest& is_candidate,
                              const LoopRewrite& rewrite);
// The same with a rewrite for each kind of loop. Either may be null.
void rewrite_outer_loops(ir::Kernel& kernel, const LoopTest& is_candidate,
                         const LoopRewrite& sequential, const LoopRewrite& parallel);
// Offers it the outermost loops that threads can take.
void rewrite_parallel_loops(ir::Kernel& kernel, const LoopTest& is_candidate,
                            const LoopRewrite& rewrite);

}  // namespace lanefold::schedule
