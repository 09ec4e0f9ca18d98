// The `thread-segments` pass. Where data says which part of an array each iteration owns, a test
// ahead of the loop shows that the parts follow one another, and so cannot meet:
//
//     for row:                                      if starts never falls:
//         for k in starts[row]:starts[row + 1]:  ->     for piece @threaded: for row in the piece:
//         ...
//             out[k] = ...                          else: the loop as it was
#include <algorithm>

#include "analysis/reuse.h"
#include "schedule/passes.h"
#include "schedule/summary/freedom.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Polynomial;

constexpr int least_operations_for_one_element = 40;  // beside which the test costs little

// The subscripts from `begin` up to `end`, in terms of the loop's index and its leading loads.
struct Segment {
    Value begin;
    Value end;
};

class Finder {
public:
    explicit Finder(const Statement& loop) : loop_(loop), is_late_(late_variables(loop)) {
        walk(loop.body(), [&](const Statement& inner) {
            if (inner.is(Kind::For) && inner.step().as_integer() == 1 && !is_late_(inner.begin()) &&
                !is_late_(inner.end()))
                ranges_[inner.index()] = {inner.begin(), inner.end()};
        });
    }

    // One that holds, along the same axis, every access by which iterations might meet.
    std::optional<Segment> owned(Summary& summary) {
        std::vector<const Statement*> accesses;
        for (const analysis::Conflict& conflict : summary.dependences().carried(true)) {
            if (!conflict.first->array().is(conflict.second->array())) return std::nullopt;
            accesses.insert(accesses.end(), {conflict.first, conflict.second});
        }
        const auto leading = leading_loads(loop_);
        const auto is_leading = [&](const Statement* it) {
            return it >= leading.data() && it < leading.data() + leading.size();
        };
        if (accesses.empty() || std::ranges::any_of(accesses, is_leading) ||
            std::ranges::any_of(leading, [&](auto& it) { return reads_own_writes(loop_, it); }))
            return std::nullopt;
        for (size_t axis = 0; axis < accesses[0]->subscripts().size(); ++axis) {
            const std::optional<Segment> first = segment_of(*accesses[0], axis);
            const auto is_the_same = [&](const Statement* access) {
                const std::optional<Segment> own = segment_of(*access, axis);
                return own && own->begin.is(first->begin) && own->end.is(first->end);
            };
            if (first && moves_with_data(*first) && std::ranges::all_of(accesses, is_the_same))
                return first;
        }
        return std::nullopt;
    }

private:
    static ValueSet late_variables(const Statement& loop) {
        ValueSet late = defined_within(loop);
        late.erase(loop.index());
        for (const Statement& load : leading_loads(loop)) late.erase(load.results[0]);
        return late;
    }

    bool moves_with_data(const Segment& segment) const {
        return std::ranges::any_of(leading_loads(loop_), [&](const Statement& load) {
            return !DependsOn(loop_.index())(load.array()) &&
                   DependsOn(load.results[0])(segment.begin);
        });
    }

    // The test rules out subscripts that count from the end.
    std::optional<Segment> segment_of(const Statement& access, size_t axis) {
        if (axis >= access.subscripts().size() || is_late_(access.array())) return std::nullopt;
        const Value subscript = analysis::unwrapped(access.subscripts()[axis]);
        if (!is_late_(subscript)) return Segment{subscript, subscript + 1};
        const Polynomial sum = Polynomial::of(subscript);
        for (const Value atom : sum.atoms()) {
            if (!ranges_.contains(atom) || sum.coefficient_of(atom).as_constant() != 1) continue;
            const Value base = sum.without(atom).to_value(atom.context());
            if (!is_late_(base))
                return Segment{base + ranges_[atom].begin, base + ranges_[atom].end};
        }
        return std::nullopt;
    }

    const Statement& loop_;
    DependsOn is_late_;
    ValueMap<Segment> ranges_;  // of inner loops, by their indices
};

Values build_with_test(Builder& build, const Statement& loop, const Segment& segment,
                       const Model& model) {
    Context& context = build.context();
    const Value runs = loop.begin() < loop.end();
    const auto segment_at = [&](Value index, Value gate) {
        Substitution there = repeat_leading_loads(build, loop, index, gate);
        return Segment{there(segment.begin), there(segment.end)};
    };
    const Segment first = segment_at(loop.begin(), runs);
    const Segment last = segment_at(loop.end() - 1, runs);
    const Value span = cast(Scalar::F32, last.end) - cast(Scalar::F32, first.begin);
    const Value count = is_innermost(loop) ? cast(Scalar::F32, trips_of(loop)) : span;
    const Value cycles =
        maximum(count * (count_operations(loop.body()) / 2.0), cycles_of(loop, {}));

    const auto rises = [&] {
        return loop_like(
            build, loop, loop.begin(), loop.end() - 1, {context.boolean(true)},
            [&](Value index, const Values& so_far) {
                const Segment own = segment_at(index, context.boolean(true));
                const Segment next = segment_at(index + 1, context.boolean(true));
                return Values{so_far[0] & ((own.begin <= own.end) & (own.end <= next.begin))};
            });
    };
    const Value is_worth_it = runs & (0 <= first.begin) & (2 * model.cycles_per_chunk() <= cycles);
    const Value are_apart =
        build.branch(is_worth_it, rises, [&] { return Values{context.boolean(false)}; })[0];
    return build_rare_version(build, loop, are_apart, [&] {
        const size_t start = build.block().statements.size();
        const Values results = build_threaded(
            build, loop, {.cycles = cycles, .reductions = analysis::find_reductions(loop)}, model,
            [&](Value begin, Value end, const Values& initial) {
                return copy_over(build, loop, begin, end, initial);
            });
        for (Statement& pieces : std::span(build.block().statements).subspan(start))
            pieces.independent = pieces.marks.threaded;
        return results;
    });
}

}  // namespace

void thread_segments(Kernel& kernel, const target::Settings& settings) {
    const auto is_candidate = [](const Statement& loop) {
        return !leading_loads(loop).empty() && contains(loop.body(), Kind::Store) &&
               (!is_innermost(loop) ||
                count_operations(loop.body()) >= least_operations_for_one_element);
    };
    rewrite_sequential_loops(
        kernel, is_candidate,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            Summary summary(loop, facts);
            const std::optional<Segment> segment = Finder(loop).owned(summary);
            if (!segment || !has_divisible_results(summary, settings)) return std::nullopt;
            kernel.remarks.push_back(
                {loop.position,
                 "threaded, if the parts that its iterations write are in rising order"});
            return build_with_test(build, loop, *segment, Model(settings));
        });
}

}  // namespace lanefold::schedule
