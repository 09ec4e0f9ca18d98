// The `unorder-checks` pass. A check of a value protects no access, so a nest that has only such
// checks may run in any order, as long as the error that it reports is the first:
//
//     try { the nest, whose checks only notice a failure } replay { its checks in source order }
//
// In other nests such checks are moved side by side, which lets lanes report them in order.
#include <algorithm>
#include <utility>

#include "analysis/raising.h"
#include "schedule/canonical/value_checks.h"
#include "schedule/passes.h"
#include "schedule/replay.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// Whether a place that the nest touches, or the range of a loop in it, depends on them.
bool is_steered_by(const Statement& nest, const ValueSet& values) {
    DependsOn depends(values);
    bool found = false;
    walk(nest.body(), [&](const Statement& statement) {
        if (statement.is_access()) {
            found |= depends(statement.array()) ||
                     std::ranges::any_of(statement.subscripts(), std::ref(depends));
        } else if (statement.is(Kind::For) && !statement.plain) {
            found |= std::ranges::any_of(std::span(statement.operands).first(3), std::ref(depends));
        }
    });
    return found;
}

// Tells the checks from which no pass can have learned that an access is in range or a loop ends.
class ValueChecks {
public:
    explicit ValueChecks(const Statement& nest) {
        ValueSet data;
        ValueSet handed_on;  // by branches and loops
        const auto note = [&](const Statement& statement) {
            ValueSet& results = statement.is(Kind::Load) ? data : handed_on;
            results.insert(statement.results.begin(), statement.results.end());
            if (statement.is_loop())
                handed_on.insert(statement.accumulators().begin(), statement.accumulators().end());
        };
        note(nest);
        walk(nest.body(), [&](const Statement& statement) {
            note(statement);
            may_not_end_ |= statement.is(Kind::While) && !statement.plain;
            may_not_end_ |= statement.is(Kind::Allocate);
        });
        data.insert(handed_on.begin(), handed_on.end());
        is_data_ = DependsOn(data);
        data_steers_ = is_steered_by(nest, data);

        ValueSet from_floats;
        for_each_use(nest.body(), [&](Value use) { collect(use, from_floats); });
        std::erase_if(from_floats, [](Value node) {
            return !node.is(Op::Cast) || !node[0].type().is_float() || !node.type().is_integer();
        });
        if (from_floats.empty()) return;
        from_floats.merge(handed_on);
        floats_steer_ = is_steered_by(nest, from_floats);
    }

    bool operator()(const Statement& check) {
        const auto is_harmless = [&](Value clause) {
            return std::ranges::any_of(analysis::clauses_of(clause, Op::Or),
                                       [&](Value option) { return tests_a_value(option); });
        };
        return !may_not_end_ && check.error != Error::Index &&
               std::ranges::all_of(analysis::clauses_of(check.condition()), is_harmless);
    }

private:
    bool tests_a_value(Value test) {
        if (test.is(Op::Not) || test.is(Op::And) || test.is(Op::Or))
            return std::ranges::all_of(test.operands(),
                                       [&](Value it) { return tests_a_value(it); });
        if (is_comparison(test.op()) && test[0].type().is_float()) return !floats_steer_;
        if (data_steers_ || !is_data_(test)) return false;
        return !is_comparison(test.op()) || std::ranges::all_of(test.operands(), [&](Value side) {
            return std::ranges::all_of(analysis::Polynomial::of(side).atoms(), std::ref(is_data_));
        });
    }

    DependsOn is_data_{ValueSet{}};
    bool data_steers_ = false;
    bool floats_steer_ = false;
    bool may_not_end_ = false;
};

// Each waits for the next check, past any accesses.
void gather_checks(Block& block, ValueChecks& is_value_check) {
    std::vector<Statement> placed;
    std::vector<Statement> waiting;
    size_t next_place = 0;  // where they would stand had they not waited
    const auto release = [&](size_t place) {
        placed.insert(placed.begin() + static_cast<ptrdiff_t>(place), waiting.begin(),
                      waiting.end());
        waiting.clear();
    };
    for (Statement& statement : std::exchange(block.statements, {})) {
        for (Block& inner : statement.blocks) gather_checks(inner, is_value_check);
        if (statement.is(Kind::Check) && is_value_check(statement)) {
            waiting.push_back(std::move(statement));
            next_place = placed.size();
            continue;
        }
        if (!statement.is_access()) release(next_place);
        placed.push_back(std::move(statement));
        if (waiting.empty()) next_place = placed.size();
    }
    release(next_place);
    block.statements = std::move(placed);
}

std::optional<Replay> replay_for(const Statement& nest) {
    Context& context = nest.index().context();
    if (analysis::has_one_error(nest)) {
        Block replay;
        walk(nest.body(), [&](const Statement& check) {
            if (check.is(Kind::Check)) replay.statements = {check};
        });
        replay.statements[0].set_condition(context.boolean(false));
        return Replay{std::move(replay), context.boolean(true)};
    }
    std::optional<Replay> replay = replay_unless_in_place(nest);
    // A single loop has its lanes anyway, and is not worth a second version.
    if (!replay || (is_innermost(nest) && !replay->are_apart.is_true())) return std::nullopt;
    leave_plain(replay->block);
    return replay;
}

Values build_attempt(Builder& build, const Statement& nest, Block replay) {
    Substitution renaming;
    Statement unordered = clone(nest, renaming);
    merge_checks(unordered.body());
    walk(unordered.body(), [](Statement& check) { check.unordered = check.is(Kind::Check); });
    const Values results = unordered.results;
    return build.compound(Kind::Try, {},
                          {Block{{}, {std::move(unordered)}, results}, std::move(replay)});
}

std::optional<Values> unorder(Statement& nest, analysis::Facts& /*facts*/, Builder& build) {
    if (!has_ordered_effects(nest)) return build.append(std::move(nest)).results;
    ValueChecks is_value_check(nest);
    const bool has_only_those = nest.marks == Marks{} && has_only_value_checks(nest);
    gather_checks(nest.body(), is_value_check);
    std::optional<Replay> replay = has_only_those ? replay_for(nest) : std::nullopt;
    if (!replay) return build.append(std::move(nest)).results;
    const auto attempt = [&] { return build_attempt(build, nest, std::move(replay->block)); };
    return replay->are_apart.is_true() ? attempt()
                                       : build_versions(build, nest, replay->are_apart, attempt);
}

}  // namespace

bool has_only_value_checks(const Statement& nest) {
    ValueChecks is_value_check(nest);
    bool has_only_those = true;
    walk(nest.body(), [&](const Statement& statement) {
        has_only_those &= !statement.is(Kind::Check) || is_value_check(statement);
    });
    return has_only_those;
}

void unorder_checks(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::OuterFirst, unorder);
}

}  // namespace lanefold::schedule
