// A band: perfectly nested loops, all of whose iterations may run at once.
#pragma once

#include <functional>
#include <string>

#include "ir/builder.h"
#include "ir/walk.h"
#include "schedule/summary/work.h"
#include "target/settings.h"

namespace lanefold::schedule::gpu {

// Outermost first. Only loads and checks stand between one loop and the next, and accumulators
// pass straight through to the innermost, where they are reductions.
using Band = std::vector<const ir::Statement*>;

// Empty unless the statement is a loop that threads can share out.
Band band_at(const ir::Statement& statement, const target::Settings& settings);
bool holds_a_band(const ir::Block& block, const target::Settings& settings);

// The first levels of a nest that is known to be such a band.
Band levels_of(const ir::Statement& nest, size_t count);
ir::Block& innermost_body(ir::Statement& nest, size_t levels);

// Whether a store of the band may touch what the load reads.
bool is_overwritten(const Band& band, const ir::Statement& load);

// What one iteration of a band runs: the statements between its loops, and the innermost body.
std::vector<const ir::Statement*> statements_of(const Band& band);
ir::Values trips_of_each(const Band& band);
ir::Value iterations_of(const Band& band, Work& work);  // an F64

// Why a loop's accumulators cannot be computed in pieces, or an empty string.
std::string obstacle_in_accumulators(const ir::Statement& loop, const target::Settings& settings);

// How often accesses lie far apart if neighbouring threads run neighbouring iterations of `loop`,
// which is `nest` or stands in it. It is 0 if they all coalesce.
double spread(const ir::Statement& nest, const ir::Statement& loop);
size_t lane_axis(const Band& band);  // the level that coalesces best

// The iterations of one loop that a thread runs, counted from 0: `first`, and with `bits` every
// 2^bits-th after it up to `end` or the loop's own.
struct Share {
    ir::Value first;
    ir::Value bits;
    ir::Value end;
    int unrolled = 1;  // a power of two: steps in one trip, so that their loads overlap
    // With `bits`, the numbers count runs of so many iterations. What is left over is thread 0's.
    int run = 1;
};

// A thread that fails a check ends, and would leave the others waiting.
bool may_use_barriers(const ir::Statement& nest);
// Whether the loop holds nothing but accesses, none of which needs its accumulators.
bool is_straight(const ir::Statement& loop);

inline constexpr int usual_unrolling = 4;
// How many iterations of the loop a thread can run side by side in its registers: a power of two.
int copies_that_fit(const ir::Statement& loop, const target::Gpu& gpu);

// Copies the innermost body, and returns the next accumulators. `copy` knows the band's indices,
// and `rank` numbers the iteration in source order.
using BandBody =
    std::function<ir::Values(ir::Substitution& copy, const ir::Values& state, ir::Value rank)>;

// Builds one thread's part of a band, from and to `state`. Checks get their ranks.
ir::Values build_shares(ir::Builder& build, const Band& band, const std::vector<Share>& shares,
                        const ir::Values& state, const BandBody& body, ir::Substitution copy = {});

// Gives a rank to each check in the statements from number `first` on.
void rank_checks(ir::Block& block, size_t first, ir::Value rank);

}  // namespace lanefold::schedule::gpu
