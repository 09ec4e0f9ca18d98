#include <fmt/core.h>

#include "analysis/polynomial.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t most_trips = 7;  // a longer loop fills a vector
constexpr size_t most_nodes = 1200;

size_t size_of(const Statement& loop) {
    ValueSet nodes;
    for_each_use(loop.body(), [&](Value use) { collect(use, nodes); });
    Dependence is_inside(defined_within(loop));
    return std::count_if(nodes.begin(), nodes.end(), std::ref(is_inside));
}

}  // namespace

void unroll(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::InnerFirst,
                  [&](Statement& loop, analysis::Facts&, Builder& build) -> std::optional<Values> {
                      const int64_t trips = analysis::Polynomial::of(loop.end() - loop.begin())
                                                .as_constant()
                                                .value_or(INT64_MAX);
                                    if (trips < 1 || trips > most_trips || !is_innermost(loop) || exits_early(loop) ||
                          loop.marks != Marks{})
                          return std::nullopt;
                      if (trips * size_of(loop) > most_nodes) return std::nullopt;

                      Values accumulators(loop.initial().begin(), loop.initial().end());
                      const auto copies = [&] {
                          for (int64_t trip = 0; trip < trips; ++trip) {
                              Substitution renaming;
                              renaming.set(loop.index(), loop.begin() + trip);
                              renaming.set(loop.accumulators(), accumulators);
                              accumulators = splice(loop.body(), renaming, build.block());
                          }
                          return accumulators;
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
