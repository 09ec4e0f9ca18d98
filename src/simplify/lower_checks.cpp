// The `lower-checks` pass. In a loop, a check of -n <= i < n and the wrapping of i become
//
//     position = if u64(n) <= u64(i) @rare { check; yield i + n } else { yield i }
//
// Where several checks stand close together, the accesses between them get two copies: one as they
// were, and a usual one behind a single test. See usual_test.h.
// It runs last, since the If hides the subscript from every analysis.
#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/facts.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/passes.h"
#include "simplify/usual_test.h"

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
constexpr size_t longest_run = 24;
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

void lower_index_check(Statement& check, std::span<const Statement> later, ir::DependsOn& varies,
                       ir::Substitution& known) {
    if (check.error != ir::Error::Index || check.operands.size() != 3) return;
    // A check from an inner loop also passes where that loop does not run.
    ir::Values cases = analysis::clauses_of(check.condition(), Op::Or);
    std::erase_if(cases, [&](Value it) { return !varies(it); });
    if (cases.size() != 1 || !cases[0].is(Op::And)) return;
    const Value index = check.operands[1];
    Value extent = check.operands[2];
    Facts facts;
    const bool may_be_negative = facts.rough_interval(extent).min < 0;
    facts.assume((0 <= index) & (index < extent));
    if (may_be_negative) extent = maximum(extent, 0);
    for (const Value clause : analysis::clauses_of(cases[0])) {
        if (facts.proves(clause)) continue;
        if (!clause.is(Op::Le) || !clause[1].is(index) || varies(clause[0])) return;
        extent = select(clause[0] <= 0, extent, 0);
    }

    check = unless(cast(ir::Scalar::U64, index) < cast(ir::Scalar::U64, extent), std::move(check));
    for (const auto& [select, usual] : decided_in(later, facts)) {
        check.blocks[0].yields.push_back(select);
        check.blocks[1].yields.push_back(usual);
        known.set(select, check.results.emplace_back(index.context().variable(select.type())));
    }
}

void note_wraps(Value value, int depth, ir::DependsOn& is_late, UsualTest& test, Choices& found) {
    const auto is_it = [&](const auto& choice) { return choice.first.is(value); };
    if (depth == 0 || value.type().is_vector() || std::ranges::any_of(found, is_it)) return;
    if (value.is(Op::Select) && !is_late(value) && test.add_if_wrap(value))
        return void(found.emplace_back(value, value[2]));
    for (const Value operand : value.operands())
        note_wraps(operand, depth - 1, is_late, test, found);
}

bool uses_any(const Statement& access, const Choices& choices) {
    ir::ValueSet nodes;
    for (const Value operand : access.operands) collect(operand, nodes);
    return std::ranges::any_of(choices, [&](const auto& it) { return nodes.contains(it.first); });
}

// Statements from a check on, some of whose checks and wraps can be tested ahead of them all.
struct Run {
    size_t length = 0;
    std::vector<size_t> checks;
    Choices wraps;
    UsualTest test;
};

Run run_from(std::span<const Statement> statements, bool may_copy_accesses) {
    Run run;
    ir::DependsOn is_late{ir::ValueSet{}};
    for (size_t k = 0; k < std::min(statements.size(), longest_run); ++k) {
        const Statement& it = statements[k];
        if (it.is(Kind::Check) && !is_late(it.condition())) {
            run.checks.push_back(k);
            run.test.add_check(it.condition());
            run.length = k + 1;
        } else if (it.is_access() && may_copy_accesses) {
            const size_t known = run.wraps.size();
            if (it.gate().is_true()) {
                note_wraps(it.array(), address_depth, is_late, run.test, run.wraps);
                for (const Value subscript : it.subscripts())
                    note_wraps(subscript, 1, is_late, run.test, run.wraps);
            }
            if (run.wraps.size() > known || uses_any(it, run.wraps)) run.length = k + 1;
            for (const Value result : it.results) is_late.add(result);
        } else if (!it.is(Kind::Check)) {
            break;
        }
    }
    return run;
}

void lower(Block& block, ir::DependsOn& varies, const target::Machine& machine);

// Later accesses take their subscripts from `known`.
Statement in_two_copies(std::span<const Statement> statements, const Run& run,
                        ir::DependsOn& varies, const target::Machine& machine,
                        ir::Substitution& known) {
    Block original;
    for (const Statement& it : statements.first(run.length)) {
        original.statements.push_back(it);
        original.yields.insert(original.yields.end(), it.results.begin(), it.results.end());
    }
    ir::Values results = original.yields;
    ir::Substitution fresh;
    ir::Substitution unwrapped;
    for (const auto& [select, usual] : run.wraps) {
        unwrapped.set(select, usual);
        original.yields.push_back(select);
        known.set(select, results.emplace_back(select.context().variable(select.type())));
    }
    Block usual = clone(original, unwrapped);
    for (const size_t place : run.checks | std::views::reverse)
        usual.statements.erase(usual.statements.begin() + static_cast<ptrdiff_t>(place));
    for (const Statement& it : usual.statements) {
        for (const Value result : it.results) varies.add(result);
    }
    lower(usual, varies, machine);
    return {Kind::If,
            {~run.test.condition()},
            results,
            {clone(original, fresh), std::move(usual)},
            statements[0].position,
            /*rare=*/true};
}

bool tests_a_float(const Statement& check) {
    return check.condition().is(Op::Eq) && check.condition()[0].type().is_float();
}

void lower(Block& block, ir::DependsOn& varies, const target::Machine& machine) {
    ir::Substitution known;
    std::vector<Statement> statements = std::exchange(block.statements, {});
    for (size_t k = 0; k < statements.size(); ++k) {
        Statement& statement = statements[k];
        const auto rest = std::span(statements).subspan(k);
        if (statement.is_access() || (statement.is(Kind::If) && !statement.rare))
            known.apply(statement);
        if (statement.is(Kind::Check)) {
            // A small machine has no room for copies.
            const Run run = run_from(rest, machine.has_caches);
            if (run.wraps.size() > 1 ||
                (run.checks.size() > 1 && (!run.wraps.empty() || tests_a_float(statement)))) {
                block.statements.push_back(in_two_copies(rest, run, varies, machine, known));
                k += run.length - 1;
                continue;
            }
            lower_index_check(statement, rest.subspan(1), varies, known);
        }
        block.statements.push_back(std::move(statement));
    }
}

// `varies` is about the innermost loop around the block, if there is one.
void lower_in_loops(Block& block, ir::DependsOn* varies, const target::Machine& machine) {
    for (Statement& statement : block.statements) {
        if (statement.plain) continue;
        std::optional<ir::DependsOn> own;
        if (statement.is_loop()) own.emplace(defined_within(statement));
        for (Block& inner : statement.blocks) lower_in_loops(inner, own ? &*own : varies, machine);
    }
    if (varies) lower(block, *varies, machine);
}

}  // namespace

void lower_checks(ir::Kernel& kernel, const target::Settings& settings) {
    lower_in_loops(kernel.body, nullptr, settings.machine);
}

}  // namespace lanefold::simplify
