// The `lower-checks` pass. In a loop, a check of -n <= i < n and the wrapping of i become
//
//     position = if u64(n) <= u64(i) @rare { check; yield i + n } else { yield i }
//
// and the checks of a float that becomes an integer wait behind one comparison.
// It runs last, since the If hides the subscript from every analysis.
#include <algorithm>
#include <utility>

#include "analysis/facts.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/passes.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using ir::Block;
using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;

// An access comes soon after its checks.
constexpr size_t statements_searched = 16;
constexpr int address_depth = 6;

using Choices = std::vector<std::pair<Value, Value>>;  // a select, and what it usually is

// The selects in an address that the facts in scope decide.
void find_decided(Value value, int depth, Facts& facts, Choices& found) {
    const auto is_it = [&](const auto& choice) { return choice.first.is(value); };
    if (depth == 0 || value.type().is_vector() || std::ranges::any_of(found, is_it)) return;
    if (value.is(Op::Select)) {
        if (const auto outcome = facts.decide(value[0]))
            return void(found.emplace_back(value, value[*outcome ? 1 : 2]));
    }
    for (const Value operand : value.operands()) find_decided(operand, depth - 1, facts, found);
}

// Those of the accesses among `later` that can be computed ahead of them all.
Choices decided_in(std::span<const Statement> later, Facts& facts) {
    Choices found;
    ir::ValueSet results;
    for (const Statement& statement : later.first(std::min(later.size(), statements_searched))) {
        results.insert(statement.results.begin(), statement.results.end());
        if (!statement.is_access()) continue;
        find_decided(statement.array(), address_depth, facts, found);
        for (const Value subscript : statement.subscripts())
            find_decided(subscript, 1, facts, found);
    }
    ir::DependsOn is_late(results);
    std::erase_if(found, [&](const auto& choice) { return is_late(choice.first); });
    return found;
}

Statement unless(Value is_usual, Statement check) {
    Statement choice{Kind::If, {~is_usual}, {}, {Block{}, Block{}}, check.position, true};
    choice.blocks[0].statements.push_back(std::move(check));
    return choice;
}

void lower_index_check(Statement& check, std::span<const Statement> later,
                       ir::Substitution& known) {
    if (check.error != ir::Error::Index || check.operands.size() != 3 ||
        !check.condition().is(Op::And))
        return;
    const Value index = check.operands[1];
    Value extent = check.operands[2];
    Facts facts;
    const bool may_be_negative = facts.rough_interval(extent).min < 0;
    facts.assume((0 <= index) & (index < extent));
    if (may_be_negative) extent = maximum(extent, 0);
    if (!facts.proves(check.condition())) return;

    check = unless(cast(ir::Scalar::U64, index) < cast(ir::Scalar::U64, extent), std::move(check));
    for (const auto& [select, usual] : decided_in(later, facts)) {
        check.blocks[0].yields.push_back(select);
        check.blocks[1].yields.push_back(usual);
        known.set(select, check.results.emplace_back(index.context().variable(select.type())));
    }
}

// Whether a check of a float that becomes an integer passes if its magnitude is below the limit.
bool holds_below(Value condition, Value x, double limit) {
    if (condition.is(Op::And))
        return holds_below(condition[0], x, limit) && holds_below(condition[1], x, limit);
    const auto is_it = [&](Value side) { return side.is(x) || side.is(unary(Op::Trunc, x)); };
    if (condition.is(Op::Lt)) return is_it(condition[0]) && condition[1].as_float() >= limit;
    return condition.is(Op::Le) && is_it(condition[1]) && condition[0].as_float() &&
           condition[0].as_float() <= -limit;
}

// The test that stands for the checks of a float that becomes an integer: that it is not a NaN,
// and that it lies in the integer's range. Null if the statements are not those. It takes those
// of `later` that it covers.
Value is_well_inside(const Statement& first, std::span<const Statement> later, size_t& covered) {
    const Value is_number = first.condition();
    if (later.empty() || !later[0].is(Kind::Check) || !is_number.is(Op::Eq) ||
        !is_number[0].is(is_number[1]))
        return {};
    const Value x = is_number[0];
    const Value range = later[0].condition();
    if (!range.is(Op::And) || !range[0].is(Op::Le) || !range[0][0].as_float()) return {};
    const double limit = -*range[0][0].as_float();
    while (covered < later.size() && later[covered].is(Kind::Check) &&
           holds_below(later[covered].condition(), x, limit))
        ++covered;
    return covered > 0 && limit > 0 ? abs(x) < limit : Value();
}

void lower(Block& block) {
    ir::Substitution known;
    std::vector<Statement> statements = std::exchange(block.statements, {});
    for (size_t k = 0; k < statements.size(); ++k) {
        Statement statement = std::move(statements[k]);
        const auto later = std::span(statements).subspan(k + 1);
        if (statement.is_access()) known.apply(statement);
        if (statement.is(Kind::Check)) {
            size_t covered = 0;
            if (const Value is_usual = is_well_inside(statement, later, covered)) {
                statement = unless(is_usual, std::move(statement));
                for (; covered > 0; --covered)
                    statement.blocks[0].statements.push_back(std::move(statements[++k]));
            } else {
                lower_index_check(statement, later, known);
            }
        }
        block.statements.push_back(std::move(statement));
    }
}

void lower_in_loops(Block& block, bool is_in_loop) {
    for (Statement& statement : block.statements) {
        if (statement.plain) continue;
        for (Block& inner : statement.blocks)
            lower_in_loops(inner, is_in_loop || statement.is_loop());
    }
    if (is_in_loop) lower(block);
}

}  // namespace

void lower_checks(ir::Kernel& kernel, const target::Settings&) {
    lower_in_loops(kernel.body, false);
}

}  // namespace lanefold::simplify
