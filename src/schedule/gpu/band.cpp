#include "schedule/gpu/band.h"

#include <algorithm>
#include <bit>

#include "analysis/divergence.h"
#include "analysis/reduction.h"
#include "analysis/reuse.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/partials.h"
#include "schedule/rewrite.h"
#include "schedule/summary/work.h"
#include "simplify/memory.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr size_t most_axes = 6;

bool passes_through(const Statement& outer, const Statement& inner) {
    if (!simplify::same_values(outer.accumulators(), inner.initial()) ||
        !simplify::same_values(outer.body().yields, inner.results))
        return false;
    DependsOn reads(ValueSet(outer.accumulators().begin(), outer.accumulators().end()));
    bool is_read = reads(inner.begin()) || reads(inner.end());
    const auto look = [&](Value use) { is_read |= reads(use); };
    for (const Statement& statement : outer.body().statements)
        &statement == &inner ? for_each_use(inner.body(), look) : for_each_use(statement, look);
    return !is_read;
}

// Every thread of the inner loop repeats what stands ahead of it.
const Statement* next_level(const Statement& loop) {
    const auto& body = loop.body().statements;
    if (body.empty() || !is_independent(body.back()) || !passes_through(loop, body.back()))
        return nullptr;
    bool may_repeat = true;
    for (const Statement& ahead : std::span(body).first(body.size() - 1)) {
        may_repeat &= ahead.is(Kind::Load) || ahead.is(Kind::Check) ||
                      (ahead.is(Kind::Store) && ahead.unordered);
        walk(body.back().body(), [&](const Statement& access) {
            may_repeat &= !(ahead.is_access() && access.is_access() && may_conflict(ahead, access));
        });
    }
    return may_repeat ? &body.back() : nullptr;
}

bool needs_ranks(const Band& band) {
    const Statement& innermost = *band.back();
    const analysis::Reductions reductions = analysis::find_reductions(innermost);
    return may_raise(*band[0]) || !reductions.choices.empty() ||
           std::ranges::any_of(reductions.folds, [&](const analysis::Fold& fold) {
               return analysis::needs_order(fold, innermost);
           });
}

bool is_valid(const Band& band, const target::Settings& settings) {
    Work work(band[0]->index().context(), *band[0]);
    const auto is_fixed = [&](const Statement* loop) { return work.has_fixed_range(*loop); };
    return obstacle_in_accumulators(*band.back(), settings).empty() &&
           (std::ranges::all_of(band, is_fixed) || !needs_ranks(band));
}

double spread_in(const Block& block, const Statement& loop, analysis::Divergence& divergence) {
    constexpr double weight_of_a_loop = 8;
    double cost = 0;
    for (const Statement& statement : block.statements) {
        for (size_t k = statement.first_hot_block(); k < statement.blocks.size(); ++k)
            cost += spread_in(statement.blocks[k], loop, divergence) *
                    (statement.is_loop() ? weight_of_a_loop : 1);
        if (!statement.is_access()) continue;
        const analysis::Motion motion = analysis::motion_of(
            statement, loop.index(), [&](Value value) { return divergence.varies(value); });
        const bool is_far =
            motion == analysis::Motion::Strided || motion == analysis::Motion::Irregular;
        // A cache can gather what is read piecemeal more easily than what is written so.
        const double weight = statement.is(Kind::Store) ? 1.5 : 1;
        if (is_far) cost += weight;
    }
    return cost;
}

class ShareBuilder {
public:
    ShareBuilder(Builder& build, const Band& band, const std::vector<Share>& shares,
                 const BandBody& body, Substitution& copy)
        : build_(build), band_(band), shares_(shares), body_(body), copy_(copy) {}

    Values level(size_t depth, const Values& state, Value outer_rank) {
        const Statement& loop = *band_[depth];
        Context& context = build_.context();
        context.position = loop.position;
        const Value trips = copy_(trips_of(loop));
        const auto iteration = [&](Value number, const Values& accumulators) {
            copy_.set(loop.index(), copy_(loop.begin()) + number);
            const Value rank = outer_rank ? outer_rank * maximum(trips, 1) + number : number;
            const size_t first = build_.block().statements.size();
            if (depth + 1 == band_.size()) {
                Values next = body_(copy_, accumulators, rank);
                rank_checks(build_.block(), first, rank);
                return next;
            }
            const auto& body = loop.body().statements;
            for (const Statement& ahead : std::span(body).first(body.size() - 1))
                build_.append(clone(ahead, copy_));
            // They rank as the first iteration that follows them.
            Value inner_rank = rank;
            for (size_t k = depth + 1; k < band_.size() && may_raise(loop); ++k)
                inner_rank = inner_rank * maximum(copy_(trips_of(*band_[k])), 1);
            rank_checks(build_.block(), first, inner_rank);
            return level(depth + 1, accumulators, rank);
        };
        const Share& share = shares_[depth];

        if (share.bits) return in_steps(share, trips, state, iteration);
        return build_.branch(
            share.first < trips, [&] { return iteration(share.first, state); },
            [&] { return state; });
    }

private:
    using Iteration = std::function<Values(Value number, const Values& accumulators)>;

    // The same statement of every iteration comes together, so that loads overlap and form runs.
    Values side_by_side(const Values& numbers, const Values& state, const Iteration& iteration) {
        const Substitution outside = copy_;
        std::vector<Block> bodies;
        Values next = state;
        for (Value number : numbers) {
            bodies.push_back(build_.nested({}, [&] { return next = iteration(number, next); }));
            copy_ = outside;
        }
        for (size_t k = 0; k < bodies[0].statements.size(); ++k) {
            for (Block& body : bodies) build_.append(std::move(body.statements[k]));
        }
        for (size_t k = 0; k < next.size(); ++k) next[k] = with_fewer_widenings(next[k]);
        return next;
    }

    Values in_steps(const Share& share, Value trips, Values state, const Iteration& iteration) {
        Context& context = build_.context();
        const Value runs = trips >> std::countr_zero<unsigned>(share.run);
        const Value end = share.end ? minimum(share.end, runs) : runs;
        // A plain count is the cheapest loop, and the one that drivers unroll best.
        const Value count = maximum(((end - 1 - share.first) >> share.bits) + 1, 0);
        const auto steps = [&](Value first, Value last, int at_once) {
            state = build_.loop(first, last, state, [&](Value trip, const Values& so_far) {
                Values numbers;
                for (int k = 0; k < at_once * share.run; ++k) {
                    const Value step = trip * at_once + k / share.run;
                    numbers.push_back((share.first + step * (1 << share.bits)) * share.run +
                                      k % share.run);
                }
                return side_by_side(numbers, so_far, iteration);
            });
        };
        const Value whole = count >> std::countr_zero<unsigned>(share.unrolled);
        steps(context.i64(0), whole, share.unrolled);
        if (share.unrolled > 1) steps(whole * share.unrolled, count, 1);
        if (share.run == 1) return state;
        return build_.loop(select(eq(share.first, 0), runs * share.run, trips), trips, state,
                           [&](Value number, const Values& so_far) {
                               return side_by_side({number}, so_far, iteration);
                           });
    }

    Builder& build_;
    const Band& band_;
    const std::vector<Share>& shares_;
    const BandBody& body_;
    Substitution& copy_;
};

}  // namespace

std::string obstacle_in_accumulators(const Statement& loop, const target::Settings& settings) {
    analysis::Facts none;
    return loop.results.empty() ? "" : Summary(loop, none).why_results_keep_order(settings.math);
}

Band band_at(const Statement& statement, const target::Settings& settings) {
    Band band;
    for (const Statement* loop = is_independent(statement) ? &statement : nullptr;
         loop != nullptr && band.size() < most_axes; loop = next_level(*loop))
        band.push_back(loop);
    while (!band.empty() && !is_valid(band, settings)) band.pop_back();
    return band;
}

bool holds_a_band(const Block& block, const target::Settings& settings) {
    bool found = false;
    walk(block, [&](const Statement& statement) {
        found = found || !band_at(statement, settings).empty();
    });
    return found;
}

Band levels_of(const Statement& nest, size_t count) {
    Band band{&nest};
    while (band.size() < count) band.push_back(&band.back()->body().statements.back());
    return band;
}

Block& innermost_body(Statement& nest, size_t levels) {
    return levels == 1 ? nest.body() : innermost_body(nest.body().statements.back(), levels - 1);
}

bool is_overwritten(const Band& band, const Statement& load) {
    bool found = false;
    walk(band[0]->body(),
         [&](const Statement& other) { found |= other.is_access() && may_conflict(load, other); });
    return found;
}

std::vector<const Statement*> statements_of(const Band& band) {
    std::vector<const Statement*> statements;
    for (const Statement* loop : band) {
        if (loop != band[0]) statements.pop_back();
        for (const Statement& statement : loop->body().statements) statements.push_back(&statement);
    }
    return statements;
}

Values trips_of_each(const Band& band) {
    Values trips;
    for (const Statement* loop : band) trips.push_back(trips_of(*loop));
    return trips;
}

Value iterations_of(const Band& band, Work& work) {
    Value iterations = band[0]->index().context().real(Scalar::F64, 1);
    for (const Statement* loop : band)
        iterations = iterations * cast(Scalar::F64, work.trips(*loop));
    return iterations;
}

double spread(const Statement& nest, const Statement& loop) {
    analysis::Divergence divergence(loop);
    return spread_in(nest.body(), loop, divergence);
}

size_t lane_axis(const Band& band) {
    size_t best = 0;
    double least = spread(*band[0], *band[0]);
    for (size_t level = 1; level < band.size(); ++level) {
        const double cost = spread(*band[0], *band[level]);
        if (cost > least) continue;
        best = level;
        least = cost;
    }
    return best;
}

bool may_use_barriers(const Statement& nest) {
    return !may_raise(nest) && !contains(nest.body(), Kind::Allocate) &&
           (nest.no_overlap || !contains(nest.body(), Kind::Store));
}

bool is_straight(const Statement& loop) {
    DependsOn is_carried(ValueSet(loop.accumulators().begin(), loop.accumulators().end()));
    return std::ranges::all_of(loop.body().statements, [&](const Statement& it) {
        return it.is_access() && std::ranges::none_of(it.operands, std::ref(is_carried));
    });
}

int copies_that_fit(const Statement& loop, const target::Gpu& gpu) {
    if (!is_straight(loop)) return 1;
    const int copies = gpu.registers / std::max(count_operations(loop.body()), 1);
    return static_cast<int>(std::bit_floor<unsigned>(std::clamp(copies, 1, 32)));
}

Values build_shares(Builder& build, const Band& band, const std::vector<Share>& shares,
                    const Values& state, const BandBody& body, Substitution copy) {
    return ShareBuilder(build, band, shares, body, copy).level(0, state, {});
}

void rank_checks(Block& block, size_t first, Value rank) {
    for (Statement& statement : std::span(block.statements).subspan(first)) {
        if (statement.is(Kind::Check)) statement.operands.push_back(rank);
        for (Block& inner : statement.blocks) rank_checks(inner, 0, rank);
    }
}

}  // namespace lanefold::schedule::gpu
