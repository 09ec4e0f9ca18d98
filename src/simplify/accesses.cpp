// The rules for loads and stores. Those that reuse a value need the same memory state, and not
// just the same address.
#include <algorithm>

#include "ir/operations.h"
#include "simplify/simplifier.h"

namespace lanefold::simplify {
namespace {

using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;

constexpr size_t max_unread_stores = 32;
constexpr size_t max_clauses_widened = 8;

bool is_vector(const Statement& access) { return access.operands[2].type().is_vector(); }

}  // namespace

void Simplifier::visit_access(Statement access, Output& out) {
    ir::Values& operands = access.operands;
    operands[0] = array_rewriter_(renamed_(operands[0]));
    for (size_t k = 1; k < operands.size(); ++k) operands[k] = rewrite(operands[k]);
    if (!is_vector(access)) absorb_gates(access);

    if (access.gate().is_false() && admits(Step::DropAccess, access)) {
        if (access.is(Kind::Load))
            replace(access.results[0], ignores_fallback(access) ? consume_invalid(access.fallback())
                                                                : access.fallback());
        return;
    }
    if (!access.gate().is(Op::Literal) && !is_vector(access) && !may_be_invalid(access)) {
        Rewriter::Supposition supposition(rewriter_);
        supposition.assume(access.gate());
        if (access.is(Kind::Store)) operands[2] = assuming_gate(access.gate(), true, operands[2]);
        for (size_t k = access.is(Kind::Load) ? 3 : 2; k < operands.size(); ++k) {
            if (rewriter_.has(operands[k], HasDecision)) operands[k] = rewriter_(operands[k]);
        }
    }
    if (access.is(Kind::Load)) return visit_load(std::move(access), out);
    visit_store(std::move(access), out);
}

// An invalid subscript or stored value turns the access off.
void Simplifier::absorb_gates(Statement& access) {
    ir::Values& operands = access.operands;
    operands[1] = consume_invalid(operands[1]);
    for (size_t k = access.is(Kind::Load) ? 3 : 2; k < operands.size(); ++k) {
        const Value operand = operands[k];
        const bool has_gate = is_gated(operand) && !rewriter_.has(operand[0], HasInvalid);
        if (!(has_gate || operand.is(Op::Invalid)) || !admits(Step::GateFromValue, access))
            continue;
        ir::Context& context = operand.context();
        operands[1] = has_gate ? rewriter_(operands[1] & operand[0]) : context.boolean(false);
        operands[k] = has_gate ? operand[1] : context.literal(operand.type(), 0);
    }
}

void Simplifier::visit_load(Statement load, Output& out) {
    const Value result = load.results[0];
    if (!may_be_invalid(load)) {
        if (const auto known = memory_.find(load); known && admits(Step::ShareLoad, load)) {
            const bool is_same = ignores_fallback(load) || (known->gate.is(load.gate()) &&
                                                            known->fallback.is(load.fallback()));
            return replace(result, is_same ? known->value
                                           : select(load.gate(), known->value, load.fallback()));
        }
        if (widen_gate(load, out)) return;
        memory_.record(load, {result, load.gate(), load.fallback()});
    }
    std::erase_if(out.unread_stores,
                  [&](size_t k) { return memory_.may_alias(out.statements[k], load); });
    emit(std::move(load), out);
}

// Drops the clauses that the subscripts do not need to be in range. Where masks are cheap, only
// those that have no loop in common with the subscripts go.
bool Simplifier::widen_gate(const Statement& load, Output& out) {
    if (load.gate().is(Op::Literal) || is_vector(load) || load.subscripts().empty()) return false;
    ir::Context& context = *kernel_.context;
    Value in_range = context.boolean(true);
    for (size_t axis = 0; axis < load.subscripts().size(); ++axis) {
        const Value subscript = load.subscripts()[axis];
        in_range = in_range & (0 <= subscript) & (subscript < extents_of(load.array())[axis]);
    }
    const auto keeps_in_range = [&](const ir::Values& clauses) {
        const analysis::Facts::Scope scope(facts_);
        for (const Value clause : clauses) facts_.assume(clause);
        return facts_.proves(in_range);
    };
    const auto is_index = [&](Value variable) { return rewriter_.has(variable, HasIndex); };

    const ir::Values clauses = analysis::clauses_of(load.gate());
    if (clauses.size() > max_clauses_widened || !keeps_in_range(clauses)) return false;
    ir::Values kept;
    if (masks_are_cheap()) {
        ir::DependsOn shares_loop(indices_in(in_range, is_index));
        for (const Value clause : clauses) {
            if (shares_loop(clause) || !rewriter_.has(clause, HasIndex)) kept.push_back(clause);
        }
    }
    if (kept.size() == clauses.size() || !keeps_in_range(kept) ||
        !admits(Step::WidenLoadGate, load)) {
        return false;
    }
    Statement wider = load;
    wider.set_gate(join(context, kept));
    wider.results[0] = fresh_like(load.results[0]);
    rewriter_.mark(wider.results[0], HasData);
    const Value element = wider.results[0];
    visit_load(std::move(wider), out);
    replace(load.results[0], ignores_fallback(load)
                                 ? renamed_(element)
                                 : select(load.gate(), renamed_(element), load.fallback()));
    return true;
}

// `old` is what the element holds before the store.
void Simplifier::choose_gate_or_select(Statement& store, Value old) {
    const Value stored = store.stored();
    if (!masks_are_cheap()) {
        if (store.gate().is_true() || !memory_.may_write_back(store) ||
            !admits(Step::StoreGateToSelect, store)) {
            return;
        }
        store.set_stored(rewriter_(select(store.gate(), stored, old)));
        store.set_gate(stored.context().boolean(true));
    } else if (stored.is(Op::Select) && (stored[1].is(old) || stored[2].is(old)) &&
               admits(Step::SelectToStoreGate, store)) {
        const bool keeps_if_false = stored[2].is(old);
        store.set_gate(rewriter_(store.gate() & (keeps_if_false ? stored[0] : ~stored[0])));
        store.set_stored(stored[keeps_if_false ? 1 : 2]);
    }
}

void Simplifier::visit_store(Statement store, Output& out) {
    // Two lanes of a vector may name one element.
    const bool is_plain = !is_vector(store) && !may_be_invalid(store);
    const auto old = is_plain ? memory_.find(store) : std::nullopt;
    const bool knows_element = old && old->gate.is_true();
    if (knows_element) choose_gate_or_select(store, old->value);
    if (old && old->value.is(store.stored()) && admits(Step::StoreOfLoad, store)) return;

    memory_.forget_overwritten(store);
    if (!is_plain) return emit(std::move(store), out);
    if (knows_element) {
        memory_.record(store, {select(store.gate(), store.stored(), old->value), old->gate, {}});
    } else {
        memory_.record(store, {store.stored(), store.gate(), {}});
    }

    std::erase_if(out.unread_stores, [&](size_t k) {
        const Statement& earlier = out.statements[k];
        const bool is_covered = same_element(earlier, store) &&
                                (store.gate().is_true() || store.gate().is(earlier.gate()));
        if (!is_covered || !admits(Step::OverwrittenStore, earlier)) return false;
        out.needless.push_back(k);
        return true;
    });
    if (out.unread_stores.size() == max_unread_stores) out.unread_stores.clear();
    out.unread_stores.push_back(out.statements.size());
    emit(std::move(store), out);
}

namespace {

// Moves the clauses of `g ? load : 0` that the load could have as its gate.
class SelectMover {
public:
    SelectMover(ir::Kernel& kernel, Trace& trace) : kernel_(kernel), trace_(trace) {}

    void run() {
        for (const Value parameter : kernel_.body.arguments) parameters_.insert(parameter);
        ir::ValueSet seen;
        ir::for_each_use(kernel_.body, [&](Value use) {
            ++users_[use].count;
            ir::post_order(
                use, [&](Value node) { return seen.contains(node); },
                [&](Value node) {
                    seen.insert(node);
                    for (const Value operand : node.operands()) {
                        users_[operand] = {users_[operand].count + 1, node};
                    }
                });
        });
        bool changed = false;
        ir::walk(kernel_.body, [&](Statement& statement) {
            if (statement.is(Kind::For)) indices_.insert(statement.index());
            if (statement.is(Kind::Load) && !is_vector(statement)) changed |= move(statement);
        });
        if (changed) substitution_.apply(kernel_.body);
    }

private:
    struct Users {
        int count = 0;
        Value last;
    };

    bool move(Statement& load) {
        const Value element = load.results[0];
        const auto [count, user] = users_[element];
        if (count != 1 || !user || !user.is(Op::Select) || user[0].is(element)) return false;
        const bool is_first_arm = user[1].is(element);
        const Value other = user[is_first_arm ? 2 : 1];
        // A gated load reads +0.0, so -0.0 must stay in the select.
        if (!other.is(load.fallback()) || !other.is(Op::Literal) || other.payload() != 0) {
            return false;
        }

        ir::ValueSet own;
        for (const Value subscript : load.subscripts()) ir::collect(subscript, own);
        const auto is_foreign = [&](Value node) {
            if (node.is(Op::Invalid)) return true;
            return node.is(Op::Variable) && !parameters_.contains(node) &&
                   !(indices_.contains(node) && own.contains(node));
        };
        ir::Values moved;
        ir::Values stay;
        for (const Value clause : analysis::clauses_of(is_first_arm ? user[0] : ~user[0])) {
            ir::ValueSet nodes;
            ir::collect(clause, nodes);
            const bool can_move = std::none_of(nodes.begin(), nodes.end(), is_foreign);
            (can_move ? moved : stay).push_back(clause);
        }
        if (moved.empty() || !admits(trace_, Step::SelectToLoadGate, load.position)) return false;
        load.set_gate(load.gate() & join(*kernel_.context, moved));
        substitution_.set(user,
                          select(substitution_(join(*kernel_.context, stay)), element, other));
        return true;
    }

    ir::Kernel& kernel_;
    Trace& trace_;
    ir::ValueMap<Users> users_;
    ir::ValueSet parameters_;
    ir::ValueSet indices_;
    ir::Substitution substitution_;
};

}  // namespace

void move_selects_into_loads(ir::Kernel& kernel, Trace& trace) { SelectMover(kernel, trace).run(); }

}  // namespace lanefold::simplify
