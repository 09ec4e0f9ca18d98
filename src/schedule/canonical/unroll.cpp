#include <fmt/core.h>

#include "analysis/polynomial.h"
#include "analysis/reuse.h"
#include "analysis/sum_nest.h"
#include "math/lower_math.h"
#include "schedule/canonical/trim.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t most_trips = 7;  // a longer loop fills a vector
constexpr int64_t most_trips_that_fold = 27;
constexpr size_t most_unrolled_nodes = 1200;
constexpr size_t most_nodes_in_small_code = 48;

size_t size_of(const Statement& loop) {
    ValueSet nodes;
    for_each_use(loop.body(), [&](Value use) { collect(use, nodes); });
    DependsOn is_inside(defined_within(loop));
    size_t size = 0;
    for (Value node : nodes) {
        if (is_inside(node))
            size += node.is(Op::Call)
                        ? math::cost(static_cast<Function>(node.payload()), node.type().scalar)
                        : 1;
    }
    return size;
}

// As in x[i + dy[k], j + dx[k]]. Once k is a constant, such subscripts are affine.
bool reads_offsets_from_a_table(const Statement& loop) {
    DependsOn is_offset{ValueSet{}};
    const auto is_fixed = [&](Value subscript) {
        return subscript.is(loop.index()) || subscript.is(Op::Literal);
    };
    bool found = false;
    walk(loop.body(), [&](const Statement& access) {
        if (!access.is_access()) return;
        const auto subscripts = access.subscripts();
        found |= std::ranges::any_of(subscripts, std::ref(is_offset));
        if (access.is(Kind::Load) && access.array().type().is_integer() &&
            std::ranges::all_of(subscripts, is_fixed))
            is_offset.add(access.results[0]);
    });
    return found;
}

// As in `mask & (1 << bit)`, whose shift is then by a constant, or gone.
bool shifts_by_its_index(const Statement& loop) {
    ValueSet nodes;
    for_each_use(loop.body(), [&](Value use) { collect(use, nodes); });
    DependsOn moves(loop.index());
    return std::ranges::any_of(nodes, [&](Value node) {
        return (node.is(Op::Shl) || node.is(Op::Shr)) && moves(node[1]);
    });
}

// Where vectors are short, a few iterations fill one. Copies of a large body would gain nothing,
// and leave the lanes to an outer loop, along which its elements lie apart.
bool suits_lanes_as_it_is(const Statement& loop, int64_t trips, const target::Machine& machine) {
    constexpr size_t fewest_nodes = 32;
    if (machine.vector_bytes != 16 || !loop.results.empty() || size_of(loop) < fewest_nodes)
        return false;
    return std::ranges::all_of(loop.body().statements, [&](const Statement& store) {
        return !store.is(Kind::Store) ||
               (trips * store.array().type().bytes() == machine.vector_bytes &&
                analysis::motion_of(store, loop) == analysis::Motion::Contiguous);
    });
}

Values build_trips(Builder& build, const Statement& loop, Value first, int64_t trips,
                   Values accumulators) {
    for (int64_t trip = 0; trip < trips; ++trip) {
        Substitution renaming;
        renaming.set(loop.index(), first + trip);
        renaming.set(loop.accumulators(), accumulators);
        accumulators = splice(loop.body(), renaming, build.block());
    }
    return accumulators;
}

}  // namespace

void unroll_scalar(Kernel& kernel, const target::Settings& settings) {
    if (settings.small_code) return;
    constexpr int64_t factor = 4;
    constexpr size_t most_scalar_nodes = 10;
    // A loop whose bounds are read from data is often short, and a second loop is a second exit to
    // mispredict.
    DependsOn is_data{ValueSet{}};
    walk(kernel.body, [&](const Statement& load) {
        if (load.is(Kind::Load)) is_data.add(load.results[0]);
    });
    rewrite_loops(
        kernel, Order::OuterFirst,
        [&](Statement& loop, analysis::Facts&, Builder& build) -> std::optional<Values> {
            if (loop.marks.lanes > 1 || loop.marks.copies > 1)
                return build.append(std::move(loop)).results;
            if (loop.marks.threaded || loop.derived || !is_innermost(loop) || exits_early(loop) ||
                contains(loop.body(), Kind::If))
                return std::nullopt;
            if (!contains(loop.body(), Kind::Store) || is_data(loop.begin()) ||
                is_data(loop.end()) || size_of(loop) > most_scalar_nodes)
                return std::nullopt;
            const Value steps =
                cast(Scalar::I64,
                     floordiv(cast(Scalar::U64, maximum(loop.end(), loop.begin()) - loop.begin()),
                              factor));
            const Values so_far =
                loop_like(build, loop, build.context().i64(0), steps,
                          Values(loop.initial().begin(), loop.initial().end()),
                          [&](Value step, const Values& accumulators) {
                              return build_trips(build, loop, loop.begin() + step * factor, factor,
                                                 accumulators);
                          });
            return copy_over(build, loop, loop.begin() + steps * factor, loop.end(), so_far);
        });
}

void unroll(Kernel& kernel, const target::Settings& settings) {
    // `dot-products` and `trim` need these whole. They come after the guard, and so does a second
    // run of this pass.
    ValueSet kept;
    if (settings.machine.has_fixed_point) kept = analysis::inner_loops_of_layers(kernel.body);
    if (settings.machine.has_fixed_point) kept.merge(loops_to_trim(kernel));
    const size_t room = settings.small_code ? most_nodes_in_small_code : most_unrolled_nodes;
    rewrite_loops(kernel, Order::InnerFirst,
                  [&](Statement& loop, analysis::Facts&, Builder& build) -> std::optional<Values> {
                      const int64_t trips = analysis::Polynomial::of(loop.end() - loop.begin())
                                                .as_constant()
                                                .value_or(INT64_MAX);
                      if (trips < 1 || trips > most_trips_that_fold || !is_innermost(loop) ||
                          (trips > most_trips && !reads_offsets_from_a_table(loop) &&
                           !(settings.machine.has_caches && shifts_by_its_index(loop))) ||
                          exits_early(loop) || loop.marks != Marks{})
                          return std::nullopt;
                      if (trips * size_of(loop) > room ||
                          suits_lanes_as_it_is(loop, trips, settings.machine) ||
                          (kept.contains(loop.index()) && !loop.no_overlap))
                          return std::nullopt;

                      const auto copies = [&] {
                          return build_trips(build, loop, loop.begin(), trips,
                                             Values(loop.initial().begin(), loop.initial().end()));
                      };
                      kernel.remarks.push_back(
                          {loop.position, fmt::format("unrolled: it always runs {} times", trips)});
                      // The loop is empty if its end wraps around, which the simplifier nearly
                      // always rules out.
                      const Value runs = loop.begin() < loop.end();
                      if (runs.is_true()) return copies();
                      return build.branch(runs, copies, [&] {
                          return Values(loop.initial().begin(), loop.initial().end());
                      });
                  });
}

}  // namespace lanefold::schedule
