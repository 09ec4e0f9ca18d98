// The rules for If and Try: decided branches are inlined, and small ones become selects and gates.
#include <algorithm>

#include "ir/effects.h"
#include "ir/operations.h"
#include "simplify/excesses.h"
#include "simplify/simplifier.h"

namespace lanefold::simplify {
namespace {

using ir::Block;
using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;

constexpr size_t max_gated_statements = 12;

bool has_vector_results(const Statement& statement) {
    return std::any_of(statement.results.begin(), statement.results.end(),
                       [](Value result) { return result.type().is_vector(); });
}

// Its work may have moved out since `keep-branches` marked it.
bool has_nothing_to_compute(const Statement& branch) {
    const std::function<bool(Value)> is_at_hand = [&](Value value) {
        if (value.operands().empty()) return true;
        if (value.is(Op::Neg) || value.is(Op::Not)) return is_at_hand(value[0]);
        return value.type().is_bool() ||
               std::ranges::any_of(branch.condition().operands(),
                                   [&](Value it) { return it.is(value); });
    };
    return std::ranges::all_of(branch.blocks, [&](const Block& arm) {
        return arm.statements.empty() && std::ranges::all_of(arm.yields, is_at_hand);
    });
}

// As in `if x == 1: x = 1`.
bool are_equal_where_chosen(Value condition, Value if_true, Value if_false) {
    if (if_true.is(if_false)) return true;
    return if_true.type().is_integer() && (condition.is(Op::Eq) || condition.is(Op::Ne)) &&
           ((condition[0].is(if_true) && condition[1].is(if_false)) ||
            (condition[1].is(if_true) && condition[0].is(if_false)));
}

// The results of the statements that stand directly in the branches.
ir::ValueSet local_variables(const Statement& branch) {
    ir::ValueSet variables;
    for (const Block& block : branch.blocks) {
        for (const Statement& statement : block.statements) {
            variables.insert(statement.results.begin(), statement.results.end());
        }
    }
    return variables;
}

// A node that is older than all of these variables holds none of them, which ends a search early.
uint32_t oldest_of(const ir::ValueSet& variables) {
    uint32_t oldest = UINT32_MAX;
    for (const Value variable : variables) oldest = std::min(oldest, variable.id());
    return oldest;
}

// A substitution for the variables of a branch, which does not descend into older values.
ir::Substitution substitution_within(const Statement& branch) {
    const uint32_t oldest = oldest_of(local_variables(branch));
    ir::Substitution substitution;
    ir::ValueSet seen;
    const auto is_done = [&](Value node) {
        if (node.id() < oldest) substitution.set(node, node);
        return node.id() < oldest || seen.contains(node);
    };
    ir::for_each_use(branch, [&](Value use) {
        ir::post_order(use, is_done, [&](Value node) { seen.insert(node); });
    });
    return substitution;
}

}  // namespace

void Simplifier::visit_if(Statement branch, Output& out) {
    if (branch.condition().is(Op::Literal) && admits(Step::InlineBranch, branch)) {
        return inline_block(std::move(branch.blocks[branch.condition().is_true() ? 0 : 1]),
                            branch.results, out);
    }
    if (!branch.rare && branch.condition().is(Op::Not) && !may_be_invalid(branch) &&
        admits(Step::SwapBranches, branch)) {
        branch.set_condition(branch.condition()[0]);
        std::swap(branch.blocks[0], branch.blocks[1]);
    }
    rebuild(branch, 0);
    rebuild(branch, 1);
    if (branch.rare || keeps_branches || has_vector_results(branch) || may_be_invalid(branch)) {
        return emit(std::move(branch), out);
    }
    branch.serial &= !has_nothing_to_compute(branch);
    if (branch.serial) {
        select_results(branch);
        show_conditions(branch);
        return emit(std::move(branch), out);
    }

    std::vector<Statement> after;
    merge_final_stores(branch, after);
    if (is_worth_gating(branch) && admits(Step::BranchToGates, branch)) {
        convert_to_gates(branch, out);
    } else {
        select_results(branch);
        show_conditions(branch);
        const bool is_empty = branch.results.empty() && branch.blocks[0].statements.empty() &&
                              branch.blocks[1].statements.empty();
        if (!is_empty) emit(std::move(branch), out);
    }
    for (Statement& store : after) visit(std::move(store), out);
}

// Stores that end both branches and name one element become one store, after the If.
void Simplifier::merge_final_stores(Statement& branch, std::vector<Statement>& after) {
    auto& first = branch.blocks[0].statements;
    auto& second = branch.blocks[1].statements;
    const auto ends_in_store = [&](const std::vector<Statement>& statements) {
        if (statements.empty() || !statements.back().is(Kind::Store)) return false;
        const Statement& store = statements.back();
        return store.gate().is_true() && !store.stored().type().is_vector() &&
               !may_be_invalid(store);
    };
    while (ends_in_store(first) && ends_in_store(second) &&
           same_element(first.back(), second.back()) && admits(Step::MergeStores, branch)) {
        Statement store = first.back();
        store.set_stored(kernel_.context->variable(store.stored().type()));
        rewriter_.mark(store.stored(), HasData);
        branch.results.push_back(store.stored());
        for (Block& block : branch.blocks) {
            block.yields.push_back(block.statements.back().stored());
            block.statements.pop_back();
        }
        after.insert(after.begin(), std::move(store));
    }
}

void Simplifier::select_results(Statement& branch) {
    if (branch.results.empty()) return;
    const ir::ValueSet locals = local_variables(branch);
    const uint32_t oldest = oldest_of(locals);
    ir::ValueMap<bool> holds_local;
    const auto is_local = [&](Value root) {
        const auto answer = [&](Value node) { return node.id() >= oldest && holds_local.at(node); };
        ir::post_order(
            root, [&](Value node) { return node.id() < oldest || holds_local.contains(node); },
            [&](Value node) {
                const auto operands = node.operands();
                holds_local[node] =
                    locals.contains(node) || std::any_of(operands.begin(), operands.end(), answer);
            });
        return answer(root);
    };
    // A select computes both arms, which is wasteful if every trip of every loop needs just one.
    const bool is_uniform = !rewriter_.has(branch.condition(), HasData | HasIndex);
    // A branch that allocates never gets lanes, and a row of them would make ever deeper selects.
    std::optional<bool> allocates;
    const auto deepens = [&](Value arm) {
        if (arm.is(Op::Select) && !allocates) allocates = effects(branch).allocates;
        return arm.is(Op::Select) && *allocates;
    };
    ir::Values& first = branch.blocks[0].yields;
    ir::Values& second = branch.blocks[1].yields;
    size_t kept = 0;
    for (size_t k = 0; k < branch.results.size(); ++k) {
        // An excess is seldom needed, and so is better left to float out.
        const bool is_costly = !are_equal_where_chosen(branch.condition(), first[k], second[k]) &&
                               (((branch.serial || deepens(first[k]) || deepens(second[k])) &&
                                 !passes_on_excess(first[k]) && !passes_on_excess(second[k])) ||
                                (is_uniform && (rewriter_.has(first[k], HasCall) ||
                                                rewriter_.has(second[k], HasCall))));
        if (!is_costly && !is_local(first[k]) && !is_local(second[k]) &&
            admits(Step::BranchToSelect, branch)) {
            replace(branch.results[k], rewriter_(select(branch.condition(), first[k], second[k])));
            continue;
        }
        first[kept] = first[k];
        second[kept] = second[k];
        branch.results[kept++] = branch.results[k];
    }
    for (ir::Values* values : {&first, &second, &branch.results}) values->resize(kept);
}

// The result of `c and ...` holds only where c does, which later tests should see.
void Simplifier::show_conditions(const Statement& branch) {
    for (size_t k = 0; k < branch.results.size(); ++k) {
        const Value result = branch.results[k];
        if (result.type() != ir::Scalar::Bool) continue;
        if (branch.blocks[1].yields[k].is_false()) {
            replace(result, branch.condition() & result);
        } else if (branch.blocks[0].yields[k].is_true()) {
            replace(result, branch.condition() | result);
        }
    }
}

bool Simplifier::is_worth_gating(const Statement& branch) {
    size_t count = 0;
    for (const Block& block : branch.blocks) {
        count += block.statements.size();
        const auto is_costly = [&](Value value) {
            return value.type().is_vector() || rewriter_.has(value, HasCall | HasInvalid);
        };
        if (std::any_of(block.yields.begin(), block.yields.end(), is_costly)) return false;
        for (const Statement& statement : block.statements) {
            // A check of a subscript says more to later passes where it stands.
            const bool can_gate = statement.is_access() || (statement.is(Kind::Check) &&
                                                            statement.error != ir::Error::Index);
            if (!can_gate ||
                std::any_of(statement.operands.begin(), statement.operands.end(), is_costly)) {
                return false;
            }
        }
    }
    return count > 0 && count <= max_gated_statements;
}

void Simplifier::convert_to_gates(const Statement& branch, Output& out) {
    std::array<ir::Values, 2> yields;
    std::array<ir::Values, 2> yields_when_off;
    for (size_t side = 0; side < 2; ++side) {
        const Value taken = side == 0 ? branch.condition() : ~branch.condition();
        // Fresh variables, because values over the old ones have been rewritten for good.
        ir::Substitution fresh = substitution_within(branch);
        ir::Substitution switched_off = fresh;
        Block copy = clone(branch.blocks[side], fresh);
        for (Statement& statement : copy.statements) {
            if (statement.is(Kind::Check)) {
                statement.set_condition(~taken | statement.condition());
            } else {
                statement.set_gate(taken & statement.gate());
            }
            if (statement.is(Kind::Load)) {
                rewriter_.mark(statement.results[0], HasData);
                switched_off.set(statement.results[0], switched_off(statement.fallback()));
            }
            visit(std::move(statement), out);
        }
        yields[side] = renamed_(copy.yields);
        if (!copy.statements.empty()) yields_when_off[side] = renamed_(switched_off(copy.yields));
    }
    for (size_t k = 0; k < branch.results.size(); ++k) {
        // In g ? total + load A[i @ g] : total, the gate already does the select's work.
        const auto covers_other = [&](size_t side) {
            return !yields_when_off[side].empty() &&
                   rewriter_(yields_when_off[side][k]).is(rewriter_(yields[1 - side][k]));
        };
        replace(
            branch.results[k],
            rewriter_(covers_other(0)   ? yields[0][k]
                      : covers_other(1) ? yields[1][k]
                                        : select(branch.condition(), yields[0][k], yields[1][k])));
    }
}

void Simplifier::visit_try(Statement attempt, Output& out) {
    if (!effects(attempt.blocks[0]).may_fail() && admits(Step::InlineTry, attempt)) {
        return inline_block(std::move(attempt.blocks[0]), attempt.results, out);
    }
    rebuild(attempt, 0);
    rebuild(attempt, 1);
    emit(std::move(attempt), out);
}

}  // namespace lanefold::simplify
