// In `d[i, j] = min(d[i, j], d[i, k] + d[k, j])`, the element d[i, k] is fixed during the loop
// over j, but one iteration writes it. Cut before and after that iteration, each of the three
// pieces can read it once, and its iterations no longer depend on each other.
#include <algorithm>

#include "analysis/dependence.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Polynomial;

// The only iteration in which the store can write what the load reads, or null.
Value iteration_of(const Statement& store, const Statement& load, Value index,
                   Dependence& is_local) {
    for (size_t axis = 0; axis < rank_of(store.array()) && store.array().is(load.array()); ++axis) {
        const Polynomial written = Polynomial::of(store.subscripts()[axis]);
        const Value rest = written.without(index).to_value(index.context());
        if (written.coefficient_of(index) == 1 && !is_local(rest))
            return load.subscripts()[axis] - rest;
    }
    return {};
}

}  // namespace

void split_at_pivot(Kernel& kernel, const target::Settings&) {
    rewrite_loops(
        kernel, Order::InnerFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            const auto& body = loop.body().statements;
            const auto is_load = [](const Statement& statement) {
                return statement.is(Kind::Load);
            };
            const auto store = std::find_if_not(body.begin(), body.end(), is_load);
            if (body.end() - store != 1 || !store->is(Kind::Store) || !loop.no_overlap ||
                !loop.results.empty() || loop.marks != Marks{})
                return std::nullopt;
            Dependence is_local(defined_within(loop));
            const auto pivot = std::find_if(body.begin(), store, [&](const Statement& load) {
                return load.array().is(store->array()) &&
                       std::none_of(load.operands.begin(), load.operands.end(), std::ref(is_local));
            });
            const Value writer =
                pivot == store ? Value() : iteration_of(*store, *pivot, loop.index(), is_local);
            if (!writer) return std::nullopt;
            Statement rest = loop;
            rest.body().statements.erase(rest.body().statements.begin() + (pivot - body.begin()));
            if (!analysis::Dependences(rest, facts).carried().empty()) return std::nullopt;

            kernel.remarks.push_back(
                {loop.position,
                 "cut around the one iteration that writes an element which all of them read"});
            const auto run = [&](Value begin, Value end, bool is_single) {
                build.branch(begin < end,
                             [&] {
                                 Substitution renaming;
                                 build.append(clone(*pivot, renaming));
                                 copy_over(build, rest, begin, end, {}, renaming);
                                 build.last().rare = is_single;
                                 return Values{};
                             },
                             {});
            };
            const Value at = minimum(maximum(writer, loop.begin()), loop.end());
            const Value after = select(at < loop.end(), at + 1, at);
            // Both sides share one copy of the loop.
            return loop_like(build, loop, build.context().i64(0), build.context().i64(2), {},
                             [&](Value side, const Values&) {
                                 const Value is_before = eq(side, 0);
                                 run(maximum(select(is_before, loop.begin(), after), loop.begin()),
                                     minimum(select(is_before, at, loop.end()), loop.end()), false);
                                 run(at, select(is_before, after, at), true);
                                 return Values{};
                             });
        });
}

}  // namespace lanefold::schedule
