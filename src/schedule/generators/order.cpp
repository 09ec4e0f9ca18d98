// The order of the loops in a nest, and which statements share them.
#include <algorithm>

#include "analysis/divergence.h"
#include "analysis/reuse.h"
#include "schedule/generators/generators.h"
#include "schedule/pivot.h"
#include "schedule/rectangle.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Motion;

// How well a loop would serve as the innermost of a body.
struct Fitness {
    bool sums_in_place =
        false;           // each store stays at one element, which can then live in a register
    int contiguous = 0;  // accesses that stay in place count too
};

Fitness fitness(const Block& body, const Statement& loop) {
    analysis::Divergence divergence(loop);
    Fitness result{contains(body, Kind::Store)};
    walk(body, [&](const Statement& access) {
        if (!access.is_access()) return;
        const Motion motion = analysis::motion_of(
            access, loop.index(), [&](Value value) { return divergence.varies(value); });
        if (access.is(Kind::Store) && motion != Motion::Invariant) result.sums_in_place = false;
        // A store outweighs a load, since it must own its cache line.
        if (motion != Motion::Strided && motion != Motion::Irregular)
            result.contiguous += access.is(Kind::Store) ? 3 : 2;
    });
    return result;
}

// How many axes lie between the one along which the loop moves an access and that of unit stride.
std::optional<int> axes_from_unit_stride(const Statement& access, const Statement& loop) {
    const auto strides = strides_of(access.array());
    const auto unit = std::ranges::find(strides, access.array().type().bytes(), &Value::as_integer);
    const auto subscripts = access.subscripts();
    DependsOn moves(loop.index());
    const auto moved = std::ranges::find_if(subscripts, std::ref(moves));
    if (unit == strides.end() || moved == subscripts.end()) return std::nullopt;
    return std::abs((unit - strides.begin()) - (moved - subscripts.begin()));
}

// Neither loop is contiguous, but the outer takes the shorter steps in every array.
bool takes_shorter_steps(const Statement& outer, const Statement& inner) {
    bool in_some = false;
    bool in_all = true;
    walk(inner.body(), [&](const Statement& access) {
        if (!access.is_access()) return;
        const std::optional<int> above = axes_from_unit_stride(access, outer);
        const std::optional<int> below = axes_from_unit_stride(access, inner);
        if (!above && !below) return;
        in_some = true;
        in_all &= above && below && *above < *below;
    });
    return in_some && in_all;
}

// The remark for `explain` if the two loops are better swapped, or else an empty string.
using ReasonToSwap = std::string (*)(const Statement& outer, const Statement& inner,
                                     analysis::Facts&);

std::string for_memory(const Statement& outer, const Statement& inner, analysis::Facts&) {
    const Fitness above = fitness(outer.body(), outer);
    const Fitness below = fitness(outer.body(), inner);
    const bool is_about_sums = above.sums_in_place != below.sums_in_place;
    const bool is_nearer = above.contiguous == below.contiguous
                               ? takes_shorter_steps(outer, inner)
                               : above.contiguous > below.contiguous;
    if (is_about_sums ? below.sums_in_place : !is_nearer) return {};
    return fmt::format("moved inside the loop of line {}, so that {}", inner.position.line,
                       is_about_sums ? "its sum stays in a register" : "memory is walked in order");
}

std::string for_parallelism(const Statement& outer, const Statement& inner,
                            analysis::Facts& facts) {
    Summary summary(outer, facts);
    if (summary.is_parallel() || summary.dependences().carried_across(inner)) return {};
    return fmt::format("moved inside the parallel loop of line {}", inner.position.line);
}

std::string why_sink(const Statement& loop, analysis::Facts& facts, ReasonToSwap reason) {
    const bool may_swap =
        is_rectangle(loop) && loop.results.empty() && sole_inner_loop(loop)->results.empty();
    return may_swap ? reason(loop, *sole_inner_loop(loop), facts) : "";
}

// The loops inside are in order already, so each loop is one round of an insertion sort.
void sink_loops(Planning& planning, ReasonToSwap reason) {
    const LoopRewrite sink = proposing(planning, [&](Draft& draft, const Label& loop) {
        for (;;) {
            std::string why = why_sink(Site(draft, loop).loop(), draft.facts, reason);
            if (why.empty() || !draft.may("reorder {}", loop)) return;
            draft.explain(loop, std::move(why));
        }
    });
    rewrite_loops(planning.kernel, Order::InnerFirst,
                  [&](Statement& loop, analysis::Facts& facts, Builder& build) {
                      return why_sink(loop, facts, reason).empty() ? std::nullopt
                                                                   : sink(loop, facts, build);
                  });
}

// The inner nests that read the same two-dimensional data in each iteration of the loop.
std::vector<const Statement*> products_in(const Statement& loop) {
    std::vector<const Statement*> products;
    if (sole_inner_loop(loop) != nullptr || !loop.results.empty()) return products;
    for (const Statement& inner : loop.body().statements) {
        if (!is_counted(inner) || !inner.results.empty() || is_innermost(inner)) continue;
        Statement alone{Kind::For, loop.operands, {}, {{loop.body().arguments, {inner}}}};
        if (has_deep_reuse(alone)) products.push_back(&inner);
    }
    return products;
}

}  // namespace

void order_by_memory(Planning& planning) { sink_loops(planning, for_memory); }

void lift_parallel_loops(Planning& planning) { sink_loops(planning, for_parallelism); }

void isolate_products(Planning& planning, bool may_buffer) {
    const char* memory = may_buffer ? "" : " unbuffered";
    rewrite_loops(planning.kernel, Order::InnerFirst,
                  [&](Statement& loop, analysis::Facts& facts, Builder& build) {
                      const std::vector<const Statement*> products = products_in(loop);
                      if (products.empty() || !Summary(loop, facts).is_parallel())
                          return std::optional<Values>();
                      return planning.propose(loop, facts, build, [&](Draft& draft, const Label&) {
                          for (const Statement* product : products) {
                              const Label& inner = planning.label(*product);
                              const Label outer = draft.label(*path_to(draft, inner)[0]);
                              for (const char* side : {"before", "after"}) {
                                  if (draft.may("fission {} {} {}{}", outer, side, inner, memory))
                                      draft.explain(
                                          outer,
                                          "split, so that a nest inside can be tiled on its own");
                              }
                          }
                      });
                  });
}

void cut_at_pivots(Planning& planning) {
    const LoopRewrite cut = proposing(planning, [](Draft& draft, const Label& loop) {
        draft.must("cut {} at pivot", loop);
        draft.explain(loop,
                      "cut around the one iteration that writes an element which all of them read");
        require(Site(draft, loop).summary().is_parallel(), "its pieces are no freer");
    });
    rewrite_loops(planning.kernel, Order::InnerFirst,
                  [&](Statement& loop, analysis::Facts& facts, Builder& build) {
                      const bool may_gain =
                          loop.no_overlap &&
                          (is_innermost(loop) || planning.settings.machine.has_threads) &&
                          pivot_of(loop) && !Summary(loop, facts).is_parallel();
                      return may_gain ? cut(loop, facts, build) : std::nullopt;
                  });
}

}  // namespace lanefold::schedule
