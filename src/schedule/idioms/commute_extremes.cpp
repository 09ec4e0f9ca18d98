// Python's `max(x, best)` is no reduction on floats: a NaN in x replaces the best, and of two
// zeros the later wins. It equals `max(best, x)`, which is one, unless a NaN or a negative zero
// turns up. So the loop runs in that form and watches for them; if it sees one, it runs again.
#include <algorithm>

#include "analysis/reduction.h"
#include "analysis/reuse.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

Value is_odd_one(Value x) {
    const Scalar bits = integer_scalar(x.type().bits(), false);
    return ne(x, x) | eq(bitcast(bits, x), bitcast(bits, x.context().real(x.type(), -0.0)));
}

// Otherwise the lanes belong to a loop further out, where the order of operands costs nothing.
bool only_reads_in_order(const Statement& loop) {
    const auto& body = loop.body().statements;
    return std::all_of(body.begin(), body.end(), [&](const Statement& load) {
        return load.is(Kind::Load) &&
               analysis::motion_of(load, loop) == analysis::Motion::Contiguous;
    });
}

}  // namespace

void commute_extremes(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::InnerFirst,
                  [](Statement& loop, analysis::Facts&, Builder& build) -> std::optional<Values> {
                      Statement commuted = loop;
                      Value seen = build.context().boolean(false);
                      Values initial(loop.initial().begin(), loop.initial().end());
                      Value is_odd_start = seen;
                      for (size_t k = 0; k < loop.results.size(); ++k) {
                          const Value next = loop.body().yields[k];
                          if (!next.type().is_float() || !(next.is(Op::Min) || next.is(Op::Max)) ||
                              !next[1].is(loop.accumulators()[k]))
                              continue;
                          commuted.body().yields[k] = binary(next.op(), next[1], next[0]);
                          seen = seen | is_odd_one(next[0]);
                          is_odd_start = is_odd_start | is_odd_one(initial[k]);
                      }
                      if (seen.is_false() || loop.marks != Marks{} || !only_reads_in_order(loop))
                          return std::nullopt;
                      const Value flag = commuted.body().arguments.emplace_back(
                          build.context().variable(Scalar::Bool));
                      commuted.body().yields.push_back(flag | seen);
                      commuted.results.push_back(fresh_like(flag));
                      commuted.operands.push_back(is_odd_start);
                      if (!analysis::find_reductions(commuted).recurrences.empty())
                          return std::nullopt;

                      Substitution renaming;
                      Values results = build.append(clone(commuted, renaming)).results;
                      const Value must_repeat = results.back();
                      results.pop_back();
                      loop.plain = true;
                      return build_versions(build, loop, ~must_repeat, [&] { return results; });
                  });
}

}  // namespace lanefold::schedule
