// The `lower-checks` pass. In a loop, a check of -n <= i < n and the wrapping of i become
//
//     position = if u64(n) <= u64(i) @rare { check; yield i + n } else { yield i }
//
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

// The subscript among `later` that is a select, and is `index` under the facts in scope.
Value wrapped_form(Value index, std::span<const Statement> later, Facts& facts) {
    for (const Statement& statement : later.first(std::min(later.size(), statements_searched))) {
        if (!statement.is_access()) continue;
        for (const Value subscript : statement.subscripts()) {
            if (!subscript.is(Op::Select) || subscript.type().is_vector()) continue;
            const bool is_first = subscript[1].is(index);
            if ((is_first || subscript[2].is(index)) && facts.decide(subscript[0]) == is_first) {
                return subscript;
            }
        }
    }
    return {};
}

// Whether the value needs a variable that one of these statements defines.
bool is_defined_in(Value value, std::span<const Statement> later) {
    ir::ValueSet results;
    for (const Statement& statement : later.first(std::min(later.size(), statements_searched))) {
        results.insert(statement.results.begin(), statement.results.end());
    }
    return ir::Dependence(results)(value);
}

void lower(Block& block) {
    ir::ValueMap<Value> positions;
    for (size_t k = 0; k < block.statements.size(); ++k) {
        Statement& statement = block.statements[k];
        if (statement.is_access()) {
            for (Value& subscript : std::span(statement.operands).subspan(3)) {
                if (positions.contains(subscript)) subscript = positions[subscript];
            }
        }
        if (!statement.is(Kind::Check) || statement.error != ir::Error::Index ||
            statement.operands.size() != 3 || !statement.condition().is(Op::And)) {
            continue;
        }
        const Value index = statement.operands[1];
        const Value extent = statement.operands[2];
        Facts facts;
        if (facts.rough_interval(extent).min < 0) continue;
        facts.assume((0 <= index) & (index < extent));
        if (!facts.proves(statement.condition())) continue;

        const auto later = std::span(block.statements).subspan(k + 1);
        const Value wrapped = wrapped_form(index, later, facts);
        const Value is_unusual = cast(ir::Scalar::U64, extent) <= cast(ir::Scalar::U64, index);
        Statement choice{Kind::If, {is_unusual}, {}, {Block{}, Block{}}, statement.position, true};
        if (wrapped && !is_defined_in(wrapped, later)) {
            choice.results = {index.context().variable(index.type())};
            choice.blocks[0].yields = {wrapped};
            choice.blocks[1].yields = {index};
            positions[wrapped] = choice.results[0];
        }
        choice.blocks[0].statements.push_back(std::move(statement));
        statement = std::move(choice);
    }
}

void lower_in_loops(Block& block, bool is_in_loop) {
    for (Statement& statement : block.statements) {
        if (statement.is_loop() && statement.rare) continue;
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
