// The `form-branches` pass. It needs the marks of a finished plan.
//
// Gates suit lanes, but scalar code does better with a branch whenever that is predicted. Only the
// data can tell whether it is, so a small loop gets both forms and takes turns between them:
//
//     while some are left:
//         run a stretch with branches
//         run a sample with gates, and count how often the test holds
//         the next stretch is long if that was nearly always or never, and otherwise empty
//
// In lanes, a select with a dear arm becomes a branch too, which a step skips if no lane takes it.
#include <algorithm>
#include <utility>

#include "schedule/cpu/branching.h"
#include "schedule/passes.h"
#include "schedule/summary/work.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// In cycles of the arm that is left out.
constexpr double saving_in_scalars = 3;
constexpr double saving_in_lanes = 8;

constexpr int most_operations_with_gates = 64;  // beyond which a misprediction costs less
constexpr size_t most_tests_counted = 3;
constexpr int64_t calm_share = 10;  // one outcome in so many may differ from the rest

struct Lengths {
    int64_t unsampled;  // a loop this short only branches
    int64_t sample;
    int64_t with_gates;
    int64_t with_branches;
};
constexpr Lengths usual_lengths{512, 48, 1024, 8192};
constexpr Lengths lengths_in_a_strip{32, 16, 1024, 1024};
constexpr Lengths lengths_in_tests{2, 2, 3, 4};

// Runs part of a loop's range. After its results, it gives whether the loop has left early.
Values run_part(Builder& build, Statement loop, Value begin, Value end, Values state) {
    Context& context = build.context();
    for (Statement& exit : loop.body().statements) {
        if (exit.is(Kind::Exit)) exit.operands.push_back(context.boolean(true));
    }
    loop.body().arguments.push_back(context.variable(Scalar::Bool));
    loop.body().yields.push_back(context.boolean(false));
    loop.results.push_back(context.variable(Scalar::Bool));
    state.push_back(context.boolean(false));
    return copy_over(build, loop, begin, end, state);
}

// With one more accumulator, which counts the iterations in which an odd number of tests hold.
Statement counting(Statement loop, const Values& tests) {
    Context& context = loop.index().context();
    const Value count = context.variable(Scalar::I64);
    Value odd = tests[0];
    for (Value test : std::span(tests).subspan(1)) odd = odd ^ test;
    for (Statement& exit : loop.body().statements) {
        if (exit.is(Kind::Exit)) exit.operands.push_back(count);
    }
    loop.body().arguments.push_back(count);
    loop.body().yields.push_back(count + cast(Scalar::I64, odd));
    loop.results.push_back(context.variable(Scalar::I64));
    return loop;
}

Values build_in_turns(Builder& build, const Statement& gated, const Statement& branchy,
                      const Values& tests, const Lengths& lengths) {
    Context& context = build.context();
    const size_t count = gated.results.size();
    const Value end = maximum(gated.begin(), gated.end());
    const Value is_short = cast(Scalar::U64, end - gated.begin()) < lengths.unsampled;
    Values start(gated.initial().begin(), gated.initial().end());
    start.insert(start.end(), {gated.begin(), select(is_short, context.i64(lengths.unsampled), 0),
                               context.i64(lengths.sample)});
    Values results = build.repeat(start, [&](const Values& before) {
        const Value first = before[count];
        const auto leave_if = [&](Value condition, Values state) {
            state.resize(count);
            state.resize(before.size(), context.i64(0));
            build.exit_if(condition, state);
        };
        const Value middle = end_of_strip(first, before[count + 1], end);
        Values state(before.begin(), before.begin() + static_cast<ptrdiff_t>(count));
        state = run_part(build, branchy, first, middle, state);
        leave_if(state.back() | eq(middle, end), state);

        const Value sampled = before[count + 2];
        const Value last = end_of_strip(middle, sampled, end);
        state.back() = context.i64(0);
        state = run_part(build, counting(gated, tests), middle, last, state);
        leave_if(state.back(), state);

        const Value is_calm = minimum(state[count], sampled - state[count]) * calm_share < sampled;
        state.resize(count);
        state.insert(state.end(), {last, select(is_calm, context.i64(lengths.with_branches), 0),
                                   select(is_calm, context.i64(lengths.sample), lengths.with_gates)});
        return state;
    });
    build.last().position = gated.position;
    results.resize(count);
    return results;
}

class Former {
public:
    Former(Kernel& kernel, const target::Settings& settings)
        : kernel_(kernel), settings_(settings) {}

    void run(Block& block) {
        Substitution renamed;
        Builder build(*kernel_.context, block);
        bool has_renamed = false;
        for (Statement& statement : std::exchange(block.statements, {})) {
            if (has_renamed) renamed.apply(statement);
            const Values old = statement.results;
            if (const std::optional<Values> results = visit(build, statement)) {
                renamed.set(old, *results);
                has_renamed = true;
            } else {
                block.statements.push_back(std::move(statement));
            }
        }
        if (has_renamed) block.yields = renamed(block.yields);
    }

private:
    static DependsOn data_of(const Statement& loop) {
        ValueSet data(loop.accumulators().begin(), loop.accumulators().end());
        walk(loop.body(), [&](const Statement& load) {
            if (load.is(Kind::Load)) data.insert(load.results[0]);
        });
        return DependsOn(data);
    }

    // Its reductions must stay in a form that the vectorizer knows.
    void form_in_lanes(Statement& loop) const {
        Statement changed = loop;
        DependsOn is_data = data_of(loop);
        const Branching branching{settings_.machine, false, saving_in_lanes, std::ref(is_data)};
        std::vector<Statement*> innermost;
        walk(changed.body(), [&](Statement& inner) {
            if (inner.is_loop() && is_innermost(inner)) innermost.push_back(&inner);
        });
        if (innermost.empty()) innermost.push_back(&changed);
        for (Statement* inner : innermost) form_branches_in(*inner, branching);
        const analysis::Reductions reductions = analysis::find_reductions(changed);
        if (reductions.folds.size() == loop.results.size()) loop = std::move(changed);
    }

    std::optional<Values> visit(Builder& build, Statement& statement) {
        kernel_.context->position = statement.position;
        if (statement.marks.lanes > 1 && statement.is_loop() && !exits_early(statement))
            form_in_lanes(statement);
        if (statement.plain || statement.marks.lanes > 1 || statement.marks.copies > 1)
            return std::nullopt;
        for (Block& inner : statement.blocks) run(inner);
        if (!statement.is_loop()) return std::nullopt;

        kernel_.context->position = statement.position;
        DependsOn is_data = data_of(statement);
        const std::optional<Statement> gated =
            may_keep_gates(statement) ? std::optional(statement) : std::nullopt;
        Values tests = form_branches_in(
            statement, {settings_.machine, true, saving_in_scalars, [](Value) { return true; }});
        std::erase_if(tests, [&](Value test) { return !is_data(test); });
        if (!gated || tests.empty()) return std::nullopt;
        tests.resize(std::min(tests.size(), most_tests_counted));
        if (!statement.derived)
            kernel_.remarks.push_back(
                {statement.position, "with no branch wherever its test is seen to be erratic"});
        return build_in_turns(build, *gated, statement, tests,
                              settings_.eager_schedule ? lengths_in_tests
                              : is_a_strip(statement)  ? lengths_in_a_strip
                                                       : usual_lengths);
    }

    // Of a longer loop, as `stage` makes.
    static bool is_a_strip(const Statement& loop) {
        return loop.end().is(Op::Min) && std::ranges::any_of(loop.end().operands(), [&](Value end) {
                   return analysis::Polynomial::of(end - loop.begin()).as_constant() >
                          lengths_in_a_strip.unsampled;
               });
    }

    static bool may_keep_gates(const Statement& loop) {
        const auto is_straight = [](const Statement& it) {
            return it.is_access() || it.is(Kind::Check) || it.is(Kind::Exit);
        };
        return is_counted(loop) && loop.marks == Marks{} &&
               (loop.end() - loop.begin()).as_integer().value_or(INT64_MAX) >=
                   usual_lengths.unsampled &&
               std::ranges::all_of(loop.body().statements, is_straight) &&
               count_operations(loop.body()) <= most_operations_with_gates;
    }

    Kernel& kernel_;
    const target::Settings& settings_;
};

}  // namespace

void form_branches(Kernel& kernel, const target::Settings& settings) {
    Former(kernel, settings).run(kernel.body);
}

}  // namespace lanefold::schedule
