// The `simplify` pass: sweeps the kernel until nothing changes, removing dead code in between.
//
// It accepts any valid kernel. Vector values, plain loops and the marks of statements stay as they
// are.
#include <fmt/core.h>

#include <algorithm>

#include "ir/effects.h"
#include "ir/operations.h"
#include "simplify/check_report.h"
#include "simplify/passes.h"
#include "simplify/simplifier.h"

namespace lanefold::simplify {
namespace {

using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;

// A sweep settles at least one level of nested accumulators.
constexpr int max_sweeps = 10;

// Whether an invalid value can get into a variable.
bool carries_invalid(const ir::Block& body, Rewriter& rewriter) {
    bool found = false;
    const auto inspect = [&](std::span<const Value> values) {
        for (const Value value : values) found |= rewriter.has(value, HasInvalid);
    };
    ir::walk(body, [&](const Statement& statement) {
        if (statement.is_loop() || statement.is(Kind::Exit)) inspect(statement.operands);
        if (statement.is(Kind::Load) && !ignores_fallback(statement))
            inspect(std::array{statement.fallback()});
        for (const ir::Block& block : statement.blocks) inspect(block.yields);
    });
    return found;
}

// Every use, in order. No rule changes a kernel and leaves these the same.
ir::Values outline(const ir::Block& body) {
    ir::Values uses;
    ir::for_each_use(body, [&](Value use) { uses.push_back(use); });
    return uses;
}

}  // namespace

bool admits(Trace& trace, Step step, ir::Position position) {
    return trace.admits({statement_rules()[static_cast<size_t>(step)].name, position});
}

ir::ValueSet indices_in(Value value, const std::function<bool(Value)>& is_index) {
    ir::ValueSet nodes;
    ir::collect(value, nodes);
    std::erase_if(nodes, [&](Value node) { return !node.is(Op::Variable) || !is_index(node); });
    return nodes;
}

Simplifier::Simplifier(ir::Kernel& kernel, const target::Settings& settings, Trace& trace,
                       analysis::Facts::Effort effort)
    : kernel_(kernel), settings_(settings), trace_(trace), facts_(effort) {
    const bool is_tainted = carries_invalid(kernel.body, array_rewriter_);
    ir::walk(kernel.body, [&](const Statement& statement) {
        const bool can_carry =
            !statement.is(Kind::Load) ||
            !(statement.fallback().is(Op::Literal) || ignores_fallback(statement));
        const int traits = HasData | (is_tainted && can_carry ? HasInvalid : 0);
        for (const Value result : statement.results) rewriter_.mark(result, traits);
        if (!statement.is_loop()) return;
        for (const Value accumulator : statement.accumulators())
            rewriter_.mark(accumulator, traits);
        if (statement.is(Kind::For)) rewriter_.mark(statement.index(), HasIndex);
    });
    for (const Value parameter : kernel.body.arguments) memory_.add_parameter(parameter);
    if (!settings.may_overlap) memory_.promise_parameters_apart();
}

void Simplifier::sweep() {
    rebuild(kernel_.body);
    if (!rewriter_.cycle().empty()) {
        std::string text = "the simplifier stopped in a cycle of rules:";
        for (const std::string_view rule : rewriter_.cycle()) text += fmt::format(" {}", rule);
        kernel_.remarks.push_back({{}, std::move(text)});
    }
}

bool Simplifier::admits(Step step, const Statement& statement) {
    return simplify::admits(trace_, step, statement.position);
}

bool Simplifier::masks_are_cheap() const {
    return settings_.machine.has_mask_registers || settings_.machine.folds_tails();
}

bool Simplifier::may_be_invalid(const Statement& statement) {
    for (size_t k = 0; k < statement.operands.size(); ++k) {
        if (k == 2 && statement.is(Kind::Load) && ignores_fallback(statement)) continue;
        if (rewriter_.has(statement.operands[k], HasInvalid)) return true;
    }
    return false;
}

// Where a plain value is needed, an invalid one reads as 0.
Value Simplifier::consume_invalid(Value value) {
    if (!value.is(Op::Invalid) && !(is_gated(value) && !rewriter_.has(value[0], HasInvalid))) {
        return value;
    }
    const Value zero = value.context().literal(value.type(), 0);
    return value.is(Op::Invalid) ? zero : rewriter_(select(value[0], value[1], zero));
}

void Simplifier::rebuild(ir::Block& block) {
    Output out;
    out.statements.reserve(block.statements.size());
    for (Statement& statement : block.statements) visit(std::move(statement), out);
    std::sort(out.needless.begin(), out.needless.end());
    block.statements.clear();
    for (size_t k = 0; k < out.statements.size(); ++k) {
        if (std::binary_search(out.needless.begin(), out.needless.end(), k)) continue;
        block.statements.push_back(std::move(out.statements[k]));
    }
    // Only a loop's body can end early. Its yields are then never read.
    if (out.has_ended) {
        block.yields.assign(block.arguments.end() - static_cast<ptrdiff_t>(block.yields.size()),
                            block.arguments.end());
    } else {
        for (Value& yield : block.yields) yield = rewrite(yield);
    }
}

void Simplifier::rebuild(Statement& owner, size_t block) {
    const analysis::Facts::Scope scope(facts_);
    const Memory::Scope memory_scope(memory_, owner);
    const auto is_tainted = [&](Value value) { return rewriter_.has(value, HasInvalid); };
    if (!may_be_invalid(owner) &&
        std::none_of(owner.results.begin(), owner.results.end(), is_tainted)) {
        facts_.enter(owner, block);
    } else if (owner.is(Kind::For) &&
               std::none_of(owner.operands.begin(), owner.operands.begin() + 3, is_tainted)) {
        facts_.assume_in_range(owner.index(), owner.begin(), owner.end(), owner.step());
    }
    rebuild(owner.blocks[block]);
}

void Simplifier::visit(Statement statement, Output& out) {
    if (!out.has_ended && !out.statements.empty() && out.statements.back().is(Kind::Exit) &&
        out.statements.back().condition().is_true()) {
        out.has_ended = admits(Step::EndAtExit, statement);
    }
    if (out.has_ended) return;
    kernel_.context->position = statement.position;
    if (statement.is_access()) return visit_access(std::move(statement), out);
    for (Value& operand : statement.operands) operand = rewrite(operand);
    if (statement.is_loop()) return visit_loop(std::move(statement), out);
    if (statement.is(Kind::Try)) return visit_try(std::move(statement), out);
    if (statement.is(Kind::Call)) {
        for (Value& operand : statement.operands) operand = consume_invalid(operand);
        memory_.forget_all();
        return emit(std::move(statement), out);
    }

    statement.operands[0] = consume_invalid(statement.operands[0]);
    switch (statement.kind) {
    case Kind::If: return visit_if(std::move(statement), out);
    case Kind::Allocate: memory_.add_allocation(statement.results[0]); break;
    case Kind::Check:
        if (statement.condition().is_true() && admits(Step::DropCheck, statement)) {
            return note_proved(kernel_, statement);
        }
        break;
    default:
        if (statement.marks != ir::Marks{}) break;
        if (statement.condition().is_false() && admits(Step::DropExit, statement)) return;
    }
    emit(std::move(statement), out);
}

void Simplifier::emit(Statement statement, Output& out) {
    if (!statement.is_access()) {
        if (!statement.is(Kind::Check)) out.unread_stores.clear();
        // The caller sees what was done to its containers before an error.
        if (statement.is(Kind::Check))
            std::erase_if(out.unread_stores, [&](size_t k) {
                return owner_of(address_of(out.statements[k].array())) != 0;
            });
        if (!may_be_invalid(statement)) facts_.pass(statement);
    } else if (statement.is(Kind::Load)) {
        facts_.pass(statement);
    }
    out.statements.push_back(std::move(statement));
}

void Simplifier::inline_block(ir::Block block, const ir::Values& results, Output& out) {
    for (Statement& statement : block.statements) visit(std::move(statement), out);
    if (out.has_ended) return;
    for (size_t k = 0; k < results.size(); ++k) replace(results[k], rewrite(block.yields[k]));
}

void simplify_traced(ir::Kernel& kernel, const target::Settings& settings, Trace& trace) {
    const ir::Position outer = kernel.context->position;
    remove_dead_code(kernel, trace);
    const bool masks_are_cheap =
        settings.machine.has_mask_registers || settings.machine.folds_tails();
    ir::Values before = outline(kernel.body);
    for (int sweep = 0; sweep < max_sweeps; ++sweep) {
        Simplifier(kernel, settings, trace, analysis::Facts::Effort::Thorough).sweep();
        if (masks_are_cheap) move_selects_into_loads(kernel, trace);
        if (same_values(before, outline(kernel.body))) break;
        remove_dead_code(kernel, trace);
        before = outline(kernel.body);
    }
    kernel.context->position = outer;
}

void clean_up(ir::Kernel& kernel, const target::Settings& settings) {
    Trace trace;
    remove_dead_code(kernel, trace);
    Simplifier simplifier(kernel, settings, trace, analysis::Facts::Effort::Quick);
    simplifier.keeps_branches = settings.machine.has_caches;
    simplifier.sweep();
    remove_dead_code(kernel, trace);
}

void simplify(ir::Kernel& kernel, const target::Settings& settings) {
    Trace trace;
    simplify_traced(kernel, settings, trace);
}

}  // namespace lanefold::simplify
