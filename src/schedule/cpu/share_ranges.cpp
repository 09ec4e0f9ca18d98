// Iterations that run side by side part company in a sum such as `for k in range(i + 1)`. But over
// one group of them that range hardly changes: most of it can run together, and only the rest
// apart.
#include "schedule/cpu/triangle.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

void find_sliding(const Statement& loop, const Block& block, analysis::Facts& facts,
                  DependsOn& is_local, ValueSet& indices) {
    for (const Statement& inner : block.statements) {
        if (!is_counted(inner)) continue;
        const Value slider = is_local(inner.begin()) ? inner.begin() : inner.end();
        if (!inner.results.empty() && !exits_early(inner) && is_innermost(inner) &&
            is_local(inner.begin()) != is_local(inner.end()) && is_monotonic(slider, loop, facts))
            indices.insert(inner.index());
        find_sliding(loop, inner.body(), facts, is_local, indices);
    }
}

// Cuts each sliding loop into what comes before, within and after the range that the iterations
// `first` to `last` share. The order of its iterations stays.
void cut_sliding(Block& block, const ValueSet& indices, Substitution& first, Substitution& last) {
    Block cut;
    for (Statement& inner : block.statements) {
        if (!inner.is(Kind::For) || !indices.contains(inner.index())) {
            if (inner.is(Kind::For)) cut_sliding(inner.body(), indices, first, last);
            cut.statements.push_back(std::move(inner));
            continue;
        }
        Builder build(inner.index().context(), cut);
        Values sums(inner.initial().begin(), inner.initial().end());
        const auto part = [&](Value begin, Value end, Marks marks) {
            sums = copy_over(build, inner, begin, end, sums);
            build.last().marks = marks;
        };
        if (first(inner.end()).is(inner.end())) {
            const Value low = maximum(first(inner.begin()), last(inner.begin()));
            part(inner.begin(), minimum(low, inner.end()), {});
            part(low, inner.end(), inner.marks);
        } else {
            const Value high = minimum(first(inner.end()), last(inner.end()));
            part(inner.begin(), high, inner.marks);
            part(maximum(high, inner.begin()), inner.end(), {});
        }
        build.last().results = inner.results;
    }
    block.statements = std::move(cut.statements);
}

}  // namespace

ValueSet sliding_sums(const Statement& loop, analysis::Facts& facts,
                      const target::Machine& machine) {
    ValueSet indices;
    // Groups have a fixed size, which a scalable vector has not.
    if (!is_counted(loop) || exits_early(loop) || is_innermost(loop) || machine.is_scalable())
        return indices;
    DependsOn is_local(defined_within(loop));
    const analysis::Facts::Scope scope(facts);
    facts.enter(loop);
    find_sliding(loop, loop.body(), facts, is_local, indices);
    return indices;
}

void share_ranges(Kernel& kernel, const target::Settings& settings) {
    rewrite_loops(
        kernel, Order::InnerFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            const int size = loop.marks.lanes * loop.marks.copies;
            const ValueSet indices =
                size > 1 ? sliding_sums(loop, facts, settings.machine) : ValueSet();
            if (indices.empty()) return std::nullopt;
            // A thread's piece has a low end that nothing bounds, but it is then empty.
            const bool is_exact = facts.is_exact(loop.end() - loop.begin() + size);
            if (!is_exact && (facts.interval(loop.begin()).min < -max_extent ||
                              facts.interval(loop.end()).max > 4 * max_extent))
                return std::nullopt;
            const Value last_end = is_exact ? loop.end() : maximum(loop.end(), loop.begin());
            if (loop.marks.tail == Tail::Overlapping) loop.marks.tail = Tail::Narrowing;
            const Value groups = ceildiv(last_end - loop.begin(), size);
            return loop_like(build, loop, build.context().i64(0), groups,
                             Values(loop.initial().begin(), loop.initial().end()),
                             [&](Value group, const Values& so_far) {
                                 const Value begin = loop.begin() + group * size;
                                 const Value end = end_of_strip(begin, size, loop.end());
                                 Substitution first;
                                 Substitution last;
                                 first.set(loop.index(), begin);
                                 last.set(loop.index(), end - 1);
                                 cut_sliding(loop.body(), indices, first, last);
                                 return copy_over(build, loop, begin, end, so_far);
                             });
        });
}

}  // namespace lanefold::schedule
