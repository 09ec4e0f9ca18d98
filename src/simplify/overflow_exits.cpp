#include "simplify/overflow_exits.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/effects.h"
#include "ir/operations.h"
#include "simplify/excesses.h"

namespace lanefold::simplify {
namespace {

using namespace ir;

using Exits = std::vector<std::pair<size_t, Value>>;  // before which statement, and on what

void insert_exits(Statement& loop, const Exits& exits, const Values& results) {
    std::vector<Statement>& body = loop.body().statements;
    for (const auto& [place, test] : std::views::reverse(exits)) {
        Statement exit{Kind::Exit, {test}, {}, {}, loop.position};
        exit.operands.insert(exit.operands.end(), results.begin(), results.end());
        body.insert(body.begin() + static_cast<ptrdiff_t>(place), std::move(exit));
    }
}

// `int(x)` checks that x is no NaN, and then that it is under 2^64.
Exits exits_at_large_floats(const Statement& loop) {
    constexpr double largest = 0x1p60;  // which leaves room for sums
    const std::vector<Statement>& body = loop.body().statements;
    Exits exits;
    for (size_t k = 0; k + 1 < body.size() && !effects(body[k]).writes; ++k) {
        if (!body[k].is(Kind::Check) || !body[k + 1].is(Kind::Check)) continue;
        const Value is_number = body[k].condition();
        const Value fits = body[k + 1].condition();
        if (is_number.is(Op::Eq) && fits.is(Op::And) && fits[1].is(Op::Lt) &&
            fits[1][0].is(is_number[0]) && fits[1][1].as_float() == 0x1p64)
            exits.emplace_back(k, ~((-largest < is_number[0]) & (is_number[0] < largest)));
    }
    return exits;
}

class EarlyExits {
public:
    EarlyExits(Statement& loop, Values results)
        : loop_(loop), results_(std::move(results)), unavailable_(defined_within(loop)) {
        for (const Value argument : loop.body().arguments) unavailable_.erase(argument);
    }

    void insert(const Values& observed) {
        std::vector<Statement> statements = std::exchange(loop_.body().statements, {});
        bool has_written = false;
        for (size_t k = 0; k < statements.size(); ++k) {
            Statement& next = statements[k];
            if (!has_written) {
                has_written = effects(next).writes;
                Values uses = has_written ? observed : Values();
                for (size_t later = k; later < (has_written ? statements.size() : k + 1); ++later)
                    add_observed(statements[later], uses);
                test_ahead_of(uses);
            }
            if (!next.is(Kind::Load) || next.gate().is_true()) {
                for (const Value result : next.results) unavailable_.erase(result);
            }
            loop_.body().statements.push_back(std::move(next));
        }
        if (!has_written) test_ahead_of(observed);
        as_zeros(tested_).apply(loop_.body());
        insert_exits(loop_, exits_, results_);
    }

private:
    static constexpr size_t most_exits = 8;

    static void add_observed(const Statement& statement, Values& uses) {
        const auto add = [&](Value use) {
            if (!passes_on_excess(use)) uses.push_back(use);
        };
        if (statement.is(Kind::Exit)) return add(statement.condition());
        if (!statement.is_loop()) for_each_use(statement, add);
    }

    void test_ahead_of(const Values& uses) {
        DependsOn is_unavailable(unavailable_);
        ValueSet seen;
        const auto is_done = [&](Value node) { return seen.contains(node); };
        for (const Value use : uses) {
            post_order(use, is_done, [&](Value node) {
                seen.insert(node);
                if (!is_excess(node.op()) || exits_.size() == most_exits || is_unavailable(node) ||
                    std::ranges::any_of(tested_, [&](Value it) { return it.is(node); }))
                    return;
                const Values x = as_zeros(tested_)(node.operands());
                if (!is_zero_on_every_path(x[1]) || !is_zero_on_every_path(x[3])) return;
                exits_.emplace_back(loop_.body().statements.size(),
                                    ne(excess(node.op(), x[0], 0, x[2], 0), 0));
                tested_.push_back(node);
            });
        }
    }

    Statement& loop_;
    Values results_;
    ValueSet unavailable_;
    Values tested_;
    Exits exits_;
};

}  // namespace

bool makes_ints_of_floats(const Statement& loop) { return !exits_at_large_floats(loop).empty(); }

void leave_at_large_floats(Statement& loop, const Values& results) {
    insert_exits(loop, exits_at_large_floats(loop), results);
}

void leave_at_overflows(Statement& loop, const Values& results, const Values& observed) {
    EarlyExits(loop, results).insert(observed);
}

}  // namespace lanefold::simplify
