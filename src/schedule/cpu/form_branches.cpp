// The `form-branches` pass. It needs the marks of a finished plan.
//
// Gates suit lanes, but scalar code does better with a branch whenever that is predicted. Only the
// processor can tell whether it is. So a small loop gets both forms, which compute the same bits,
// and a long run of it takes turns:
//
//     while some are left:
//         time a sample with branches, and one with gates
//         run a stretch in the faster form, which is longer than the last if that had it too
//
// In lanes, a select with a dear arm and the gate of a gather become branches too, which a step
// skips if no lane takes them.
#include <algorithm>
#include <utility>

#include "ir/routines.h"
#include "schedule/canonical/gate_branches.h"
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
constexpr int most_operations_with_gates_untimed = 12;
constexpr int64_t shortest_strip = 64;
constexpr int64_t longest_strip = 256;

struct Lengths {
    int64_t untimed;  // a loop this short only branches
    int64_t shortest_sample;
    int64_t longest_sample;
    int64_t first_stretch;
    int64_t longest_stretch;
};
constexpr Lengths usual_lengths{2048, 32, 128, 16384, 65536};
constexpr Lengths lengths_in_tests{2, 1, 1, 1, 4};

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

Value read_clock(Builder& build) {
    Statement call{.kind = Kind::Call,
                   .results = {build.context().variable(Scalar::I64)},
                   .callee = Callee::Routine};
    call.number = clock_routine;
    return build.append(std::move(call)).results[0];
}

// Each turn runs one form and then the other. A stretch is a turn in which one has no iterations.
Values build_in_turns(Builder& build, const Statement& gated, const Statement& branchy,
                      const Lengths& lengths) {
    Context& context = build.context();
    const size_t count = gated.results.size();
    const Value end = maximum(gated.begin(), gated.end());
    const Value is_short = cast(Scalar::U64, end - gated.begin()) < lengths.untimed;
    const Value zero = context.i64(0);
    // The slower form may take ten times as long.
    const Value sample = minimum(maximum((end - gated.begin()) >> 7, lengths.shortest_sample),
                                 lengths.longest_sample);
    Values start(gated.initial().begin(), gated.initial().end());
    // The last stretch counts as negative if it had gates.
    start.insert(start.end(),
                 {gated.begin(), select(is_short, lengths.untimed, sample), sample, zero});
    Values results = build.repeat(start, [&](const Values& before) {
        const auto [first, with_branches, with_gates, stretch] =
            std::array{before[count], before[count + 1], before[count + 2], before[count + 3]};
        Values state(before.begin(), before.begin() + static_cast<ptrdiff_t>(count));
        const auto run = [&](const Statement& form, Value from, Value to) {
            state = run_part(build, form, from, to, state);
            Values results = state;
            results.resize(before.size(), zero);
            results[count] = zero;
            build.exit_if(state.back() | eq(to, end), results);
            state.pop_back();
            return read_clock(build);
        };
        const Value began = build.branch(
            is_short, [&] { return Values{zero}; }, [&] { return Values{read_clock(build)}; })[0];
        const Value middle = end_of_strip(first, with_branches, end);
        const Value last = end_of_strip(middle, with_gates, end);
        // The clamps change nothing, but keep what is known of the index.
        const Value halfway = run(branchy, maximum(first, gated.begin()), middle);
        const Value gates_win =
            run(gated, maximum(middle, gated.begin()), last) - halfway < halfway - began;

        const Value has_sampled = eq(with_branches, with_gates);
        const Value length = select(
            eq(gates_win, stretch < 0),
            maximum(minimum(abs(stretch) * 2, lengths.longest_stretch), lengths.first_stretch),
            lengths.first_stretch);
        state.insert(state.end(),
                     {last, select(has_sampled, select(gates_win, 0, length), sample),
                      select(has_sampled, select(gates_win, length, 0), sample),
                      select(has_sampled, select(gates_win, -length, length), stretch)});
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
        const Branching branching{settings_.machine, true, saving_in_scalars,
                                  [](Value) { return true; }};
        const int most = settings_.machine.has_threads ? most_operations_with_gates
                                                       : most_operations_with_gates_untimed;
        std::optional<Statement> gated;
        if (is_straight_but_for_branches(statement) && count_operations(statement.body()) <= most) {
            Statement trial = gated.emplace(without_branches(statement));
            Values tests = form_branches_in(trial, branching);
            for (const Statement& kept : statement.body().statements) {
                if (kept.is(Kind::If)) tests.push_back(kept.condition());
            }
            if (std::ranges::none_of(tests, std::ref(is_data))) gated.reset();
        }
        // A C object has no clock, and a strip is too short to time. Both have little under their
        // gates.
        if (gated && (!settings_.machine.has_threads || is_a_strip(statement))) {
            statement = *std::move(gated);
            return std::nullopt;
        }
        form_branches_in(statement, branching);
        if (!gated) return std::nullopt;
        if (!statement.derived)
            kernel_.remarks.push_back(
                {statement.position, "with branches or without, whichever is seen to be faster"});
        return build_in_turns(build, *gated, statement,
                              settings_.eager_schedule ? lengths_in_tests : usual_lengths);
    }

    // Of a longer loop, as `stage` makes.
    static bool is_a_strip(const Statement& loop) {
        const Value step = loop.end().is(Op::Min) ? loop.end()[0] : loop.end();
        const Value most = (analysis::Polynomial::of(step) - analysis::Polynomial::of(loop.begin()))
                               .to_value(step.context());
        const analysis::Interval trips = analysis::Facts().rough_interval(most);
        return trips.max >= shortest_strip && trips.max <= longest_strip;
    }

    static bool is_straight_but_for_branches(const Statement& loop) {
        bool is_straight = true;
        walk(loop.body(), [&](const Statement& it) {
            is_straight &= it.is_access() || it.is(Kind::Check) || it.is(Kind::Exit) ||
                           (it.is(Kind::If) && !it.rare);
        });
        return is_counted(loop) && loop.marks == Marks{} &&
               (loop.end() - loop.begin()).as_integer().value_or(INT64_MAX) >=
                   usual_lengths.untimed &&
               is_straight;
    }

    Kernel& kernel_;
    const target::Settings& settings_;
};

}  // namespace

void form_branches(Kernel& kernel, const target::Settings& settings) {
    Former(kernel, settings).run(kernel.body);
}

}  // namespace lanefold::schedule
