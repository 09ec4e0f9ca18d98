// A load of something that an earlier iteration had in a register becomes an accumulator. That
// takes memory out of a recurrence, and shows `if x[i] > x[best]` to be an argmax.
#include <algorithm>

#include "analysis/reuse.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Polynomial;

class Carrier {
public:
    Carrier(Statement& loop, analysis::Facts& facts, Builder& before)
        : loop_(loop), body_(loop.body().statements), facts_(facts), before_(before) {
        walk(loop.body(), [&](const Statement& statement) {
            if (statement.is(Kind::Store)) ++store_counts_[address_of(statement.array())];
        });
    }

    // What follows a branch, or a check that stays, may not run in the first iteration.
    void run() {
        for (size_t at = 0;
             at < body_.size() && (body_[at].is_access() || body_[at].is(Kind::Check));) {
            const bool is_gone = body_[at].is(Kind::Check)
                                     ? lift_check(at)
                                     : body_[at].is(Kind::Load) && body_[at].gate().is_true() &&
                                           (carry_stored(at) || carry_chosen(at));
            if (!is_gone && body_[at].is(Kind::Check)) return;
            if (!is_gone) ++at;
        }
    }

private:
    // An accumulator that either keeps its value or takes `taken`, which does not depend on it.
    struct Chosen {
        size_t accumulator;
        Value condition;
        Value taken;
    };

    // The one that a statement's operands depend on, if they depend on nothing else in the loop.
    std::optional<Chosen> chosen_by(const Statement& statement) const {
        for (size_t k = 0; k < loop_.results.size(); ++k) {
            const Value accumulator = loop_.accumulators()[k];
            const Value next = loop_.body().yields[k];
            if (!next.is(Op::Select) || !next[2].is(accumulator) || DependsOn(accumulator)(next[1]))
                continue;
            ValueSet others = defined_within(loop_);
            others.erase(accumulator);
            const Values& operands = statement.operands;
            if (std::any_of(operands.begin(), operands.end(), DependsOn(accumulator)) &&
                std::none_of(operands.begin(), operands.end(), DependsOn(others))) {
                return Chosen{k, next[0], next[1]};
            }
        }
        return std::nullopt;
    }

    Substitution with(Value variable, Value value) const {
        Substitution substitution;
        substitution.set(variable, value);
        return substitution;
    }

    Statement in_first_iteration(const Statement& statement) const {
        Substitution first = with(loop_.index(), loop_.begin());
        first.set(loop_.accumulators(), loop_.initial());
        return clone(statement, first);
    }

    // A check that every value which can be taken passes has only the initial one left to test.
    bool lift_check(size_t at) {
        const std::optional<Chosen> chosen = chosen_by(body_[at]);
        if (!chosen) return false;
        {
            const analysis::Facts::Scope scope(facts_);
            facts_.assume_in_range(loop_.index(), loop_.begin(), loop_.end(), loop_.step());
            if (!facts_.proves(with(loop_.accumulators()[chosen->accumulator],
                                    chosen->taken)(body_[at].condition())))
                return false;
        }
        Statement& check = before_.append(in_first_iteration(body_[at]));
        check.set_condition(check.condition() | (loop_.end() <= loop_.begin()));
        body_.erase(body_.begin() + at);
        return true;
    }

    // out[i - 1], where the loop's one store to it is out[i].
    bool carry_stored(size_t at) {
        const Statement& load = body_[at];
        if (store_counts_[address_of(load.array())] != 1) return false;
        const auto store = std::ranges::find_if(body_, [&](const Statement& other) {
            return other.is(Kind::Store) && other.array().is(load.array());
        });
        if (store == body_.end() || !store->gate().is_true()) return false;
        ValueSet others = defined_within(loop_);
        others.erase(loop_.index());
        DependsOn needs_more(others);
        Substitution next = with(loop_.index(), loop_.index() + 1);
        for (size_t axis = 0; axis < rank_of(load.array()); ++axis) {
            const Value subscript = load.subscripts()[axis];
            if (needs_more(subscript) ||
                !(Polynomial::of(next(subscript)) == Polynomial::of(store->subscripts()[axis])))
                return false;
        }
        return !needs_more(load.array()) && replace(at, store->stored());
    }

    // x[best], where best is only ever set to an i whose x[i] has been loaded.
    bool carry_chosen(size_t at) {
        const std::optional<Chosen> chosen = chosen_by(body_[at]);
        if (!chosen) return false;
        const bool is_written = std::any_of(body_.begin(), body_.end(), [](const Statement& s) {
            return s.is(Kind::Store) || !s.blocks.empty();
        });
        if (is_written) return false;
        Statement wanted = body_[at];
        with(loop_.accumulators()[chosen->accumulator], chosen->taken).apply(wanted);
        const auto other = std::find_if(body_.begin(), body_.end(), [&](const Statement& s) {
            return s.is(Kind::Load) && s.gate().is_true() && analysis::same_place(s, wanted);
        });
        return other != body_.end() &&
               replace(at, select(chosen->condition, other->results[0], body_[at].results[0]));
    }

    // The load's own variable becomes the accumulator.
    bool replace(size_t at, Value next) {
        Statement& first = before_.append(in_first_iteration(body_[at]));
        first.set_gate(loop_.begin() < loop_.end());
        loop_.operands.push_back(first.results[0]);
        loop_.body().arguments.push_back(body_[at].results[0]);
        loop_.body().yields.push_back(next);
        loop_.results.push_back(fresh_like(first.results[0]));
        body_.erase(body_.begin() + at);
        return true;
    }

    Statement& loop_;
    std::vector<Statement>& body_;
    analysis::Facts& facts_;
    Builder& before_;
    ValueMap<int> store_counts_;  // by address
};

}  // namespace

void carry_loads(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::InnerFirst,
                  [](Statement& loop, analysis::Facts& facts, Builder& build) {
                      if (loop.no_overlap && loop.marks == Marks{} && is_innermost(loop) &&
                          !exits_early(loop))
                          Carrier(loop, facts, build).run();
                      return std::nullopt;
                  });
}

}  // namespace lanefold::schedule
