// Removes the statements, results and accumulators that no effect and no result of the kernel
// needs.
#include "ir/effects.h"
#include "simplify/simplifier.h"

namespace lanefold::simplify {
namespace {

using ir::Block;
using ir::Kind;
using ir::Statement;
using ir::Value;

class Liveness {
public:
    explicit Liveness(const ir::Kernel& kernel)
        : definitions_(kernel.context->node_count()), needed_(kernel.context->node_count()) {
        index(kernel.body, none);
        for (const Value yield : kernel.body.yields) need(yield);
        for (size_t place = 0; place < places_.size(); ++place) {
            if (own_effects(*places_[place].statement).are_observable()) keep(place);
        }
        while (!pending_.empty()) {
            const Value value = pending_.back();
            pending_.pop_back();
            for (const Value operand : value.operands()) need(operand);
            if (value.is(ir::Op::Variable)) need_definition(value);
        }
    }

    bool is_needed(Value value) const { return needed_[value.id()]; }

    // Returns whether there is anything to remove, and removes it if told to. It visits statements
    // in the order `index` did.
    bool prune(Block& block, bool apply) {
        bool changed = false;
        std::vector<bool> dead(block.statements.size());
        for (size_t k = 0; k < block.statements.size(); ++k) {
            Statement& statement = block.statements[k];
            dead[k] = !places_[next_place_++].is_kept;
            for (Block& inner : statement.blocks) changed |= prune(inner, apply);
            if (!statement.blocks.empty()) changed |= prune_results(statement, apply);
            changed |= dead[k];
        }
        if (apply) erase_where(block.statements, 0, dead);
        return changed;
    }

    void rewind() { next_place_ = 0; }

private:
    static constexpr size_t none = SIZE_MAX;
    struct Place {
        const Statement* statement;
        size_t parent;
        std::vector<size_t> exits;
        bool is_kept = false;
    };
    struct Definition {
        size_t place = none;
        size_t position = 0;
        bool is_accumulator = false;
    };

    void index(const Block& block, size_t parent) {
        for (const Statement& statement : block.statements) {
            const size_t place = places_.size();
            places_.push_back({&statement, parent});
            if (statement.is(Kind::Exit)) places_[parent].exits.push_back(place);
            for (size_t k = 0; k < statement.results.size(); ++k) {
                definitions_[statement.results[k].id()] = {place, k, false};
                if (!statement.is_loop()) continue;
                definitions_[statement.accumulators()[k].id()] = {place, k, true};
            }
            for (const Block& inner : statement.blocks) index(inner, place);
        }
    }

    void need(Value value) {
        if (needed_[value.id()]) return;
        needed_[value.id()] = true;
        pending_.push_back(value);
    }

    void keep(size_t place) {
        for (; place != none && !places_[place].is_kept; place = places_[place].parent) {
            places_[place].is_kept = true;
            const Statement& s = *places_[place].statement;
            size_t controls = s.operands.size();
            if (s.is_loop()) controls -= s.initial().size();
            if (s.is(Kind::Exit)) controls = 1;
            for (size_t k = 0; k < controls; ++k) need(s.operands[k]);
            for (const size_t exit : places_[place].exits) keep(exit);
        }
    }

    void need_definition(Value variable) {
        const auto [place, k, is_accumulator] = definitions_[variable.id()];
        if (place == none) return;
        keep(place);
        const Statement& statement = *places_[place].statement;
        if (!statement.is_loop()) {
            for (const Block& block : statement.blocks) {
                if (k < block.yields.size()) need(block.yields[k]);
            }
        } else if (is_accumulator) {
            need(statement.initial()[k]);
            need(statement.body().yields[k]);
        } else {
            if (statement.is(Kind::For)) need(statement.accumulators()[k]);
            for (const size_t exit : places_[place].exits) {
                need(places_[exit].statement->operands[1 + k]);
            }
        }
    }

    template <class Item>
    static void erase_where(std::vector<Item>& items, size_t first, const std::vector<bool>& dead) {
        size_t kept = first;
        for (size_t k = first; k < items.size(); ++k) {
            if (dead[k - first]) continue;
            if (kept != k) items[kept] = std::move(items[k]);
            ++kept;
        }
        items.erase(items.begin() + static_cast<ptrdiff_t>(kept), items.end());
    }

    // A loop keeps an accumulator and its result together. If only one of them is needed, what
    // feeds the other becomes a placeholder.
    bool prune_results(Statement& statement, bool apply) const {
        bool changed = false;
        std::vector<bool> dead;
        for (size_t k = 0; k < statement.results.size(); ++k) {
            const bool needs_result = is_needed(statement.results[k]);
            const bool is_carried = statement.is_loop() && is_needed(statement.accumulators()[k]);
            dead.push_back(!needs_result && !is_carried);
            changed |= dead.back();
            if (!statement.is_loop() || needs_result == is_carried) continue;

            const Value accumulator = statement.accumulators()[k];
            const auto blank = [&](Value& value, Value placeholder) {
                changed |= !value.is(placeholder);
                if (apply) value = placeholder;
            };
            if (is_carried) {
                for (Statement& exit : statement.body().statements) {
                    if (exit.is(Kind::Exit)) blank(exit.operands[1 + k], accumulator);
                }
            } else {
                const Value zero = accumulator.context().literal(accumulator.type(), 0);
                blank(statement.operands[k], zero);
                blank(statement.body().yields[k], zero);
            }
        }
        if (!apply) return changed;

        if (statement.is_loop()) {
            erase_where(statement.operands, statement.operands.size() - dead.size(), dead);
            erase_where(statement.body().arguments, statement.is(Kind::For) ? 1 : 0, dead);
            for (Statement& exit : statement.body().statements) {
                if (exit.is(Kind::Exit)) erase_where(exit.operands, 1, dead);
            }
        }
        for (Block& block : statement.blocks) erase_where(block.yields, 0, dead);
        erase_where(statement.results, 0, dead);
        return changed;
    }

    std::vector<Place> places_;
    std::vector<Definition> definitions_;  // by id
    std::vector<bool> needed_;
    ir::Values pending_;
    size_t next_place_ = 0;
};

}  // namespace

void remove_dead_code(ir::Kernel& kernel, Trace& trace) {
    Liveness liveness(kernel);
    if (!liveness.prune(kernel.body, false) || !admits(trace, Step::DeadCode, {})) return;
    liveness.rewind();
    liveness.prune(kernel.body, true);
}

}  // namespace lanefold::simplify
