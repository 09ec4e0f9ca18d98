#include "analysis/reduction.h"

#include <algorithm>
#include <stdexcept>

#include "analysis/facts.h"
#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::analysis {
namespace {

using namespace ir;

constexpr size_t max_accumulators = 64;  // each costs a walk of the body

// Follows one accumulator through the body.
class FoldTracer {
public:
    std::optional<Fold> trace(const Statement& loop, size_t accumulator) {
        roles_[loop.accumulators()[accumulator]] = Role::Partial;
        follow(loop.body(), nullptr);
        for (size_t k = 0; k < loop.results.size(); ++k)
            expect(loop.body().yields[k], k == accumulator ? Role::Partial : Role::Other);
        if (!is_fold_ || !op_) return std::nullopt;
        return Fold{accumulator, *op_, std::move(updates_)};
    }

private:
    enum class Role { Other, Partial };

    // The operation by which a node extends the partial result in operand `place`, if it does.
    static std::optional<Op> extension(Value value, size_t place) {
        switch (value.op()) {
        case Op::Add:
        case Op::Mul:
        case Op::And:
        case Op::Or:
        case Op::Xor: return value.op();
        case Op::Min:
        case Op::Max:
            return place == 0 || !value.type().is_float() ? std::optional(value.op())
                                                          : std::nullopt;
        case Op::Sub: return place == 0 ? std::optional(Op::Add) : std::nullopt;
        case Op::Fma: return place == 2 ? std::optional(Op::Add) : std::nullopt;
        default: return std::nullopt;
        }
    }

    Role classify(Value value) {
        size_t count = 0;
        size_t place = 0;
        for (size_t k = 0; k < value.operands().size(); ++k) {
            if (roles_.at(value[k]) == Role::Partial && count++ == 0) place = k;
        }
        if (count == 0) return Role::Other;
        if (value.is(Op::Select) && count == 2 && place == 1) return Role::Partial;
        const std::optional<Op> op = extension(value, place);
        is_fold_ &= count == 1 && op && op_.value_or(*op) == op;
        op_ = op;
        updates_.push_back(value);
        return Role::Partial;
    }

    Role role(Value root) {
        post_order(
            root, [&](Value value) { return roles_.contains(value); },
            [&](Value value) { roles_[value] = classify(value); });
        return roles_.at(root);
    }

    void expect(Value value, Role wanted) { is_fold_ &= role(value) == wanted; }

    void follow(const Block& block, const Statement* inner_loop) {
        for (const Statement& statement : block.statements) {
            if (!is_fold_) return;
            const size_t carried = statement.is_loop()        ? statement.results.size()
                                   : statement.is(Kind::Exit) ? statement.operands.size() - 1
                                                              : 0;
            const size_t plain = statement.operands.size() - carried;
            for (size_t k = 0; k < plain; ++k) expect(statement.operands[k], Role::Other);
            for (size_t k = 0; k < carried; ++k) {
                const Value given = statement.operands[plain + k];
                if (statement.is_loop()) {
                    roles_[statement.accumulators()[k]] = roles_[statement.results[k]] =
                        role(given);
                } else if (inner_loop != nullptr) {
                    expect(given, role(inner_loop->results[k]));
                }
            }
            for (const Block& inner : statement.blocks) {
                follow(inner, &statement);
                for (size_t k = 0; k < inner.yields.size(); ++k) {
                    expect(inner.yields[k],
                           roles_.try_emplace(statement.results[k], role(inner.yields[k]))
                               .first->second);
                }
            }
        }
    }

    ValueMap<Role> roles_;
    std::optional<Op> op_;
    Values updates_;
    bool is_fold_ = true;
};

// `next = all(clauses) ? value : accumulator`
struct Overwrite {
    Values clauses;
    Value value;
};

Value opposite(Value condition) {
    if (condition.is(Op::Le) && condition[0].type().is_integer())
        return condition[1] < condition[0];
    return condition.is(Op::Not) ? condition[0] : ~condition;
}

Overwrite overwrite_of(Value accumulator, Value next) {
    // As when it is set only on the way out of the loop.
    Context& context = next.context();
    if (next.is(accumulator)) return {{context.boolean(false)}, context.literal(next.type(), 0)};
    Values clauses;
    const auto require = [&](Value condition) {
        for (Value clause : clauses_of(condition)) clauses.push_back(clause);
    };
    while (next.is(Op::Select) && (next[1].is(accumulator) || next[2].is(accumulator))) {
        const bool when_true = next[2].is(accumulator);
        require(when_true ? next[0] : ~next[0]);
        next = next[when_true ? 1 : 2];
    }
    if (next.type().is_bool() && (next.is(Op::And) || next.is(Op::Or)) &&
        (next[0].is(accumulator) || next[1].is(accumulator))) {
        const Value other = next[next[0].is(accumulator) ? 1 : 0];
        require(next.is(Op::Or) ? other : opposite(other));
        next = context.boolean(next.is(Op::Or));
    }
    if (next.is(Op::Min) || next.is(Op::Max)) {
        const bool is_left = next[0].is(accumulator);
        if (is_left || (next[1].is(accumulator) && next.type().is_integer())) {
            const Value other = next[is_left ? 1 : 0];
            require(next.is(Op::Min) ? other < accumulator : accumulator < other);
            next = other;
        }
    }
    std::sort(clauses.begin(), clauses.end(), [](Value a, Value b) { return a.id() < b.id(); });
    return {std::move(clauses), next};
}

bool is_read_by_statements(const Statement& loop, DependsOn& reads) {
    bool found = false;
    for (const Statement& statement : loop.body().statements) {
        if (statement.is(Kind::Exit)) {
            found |= reads(statement.condition());
        } else {
            for_each_use(statement, [&](Value use) { found |= reads(use); });
        }
    }
    return found;
}

// The choice of all the open accumulators that are overwritten when `first` is.
std::optional<Choice> choice_with(const Statement& loop, size_t first,
                                  const std::vector<bool>& is_open) {
    const auto accumulators = loop.accumulators();
    const Values& yields = loop.body().yields;
    const Values clauses = overwrite_of(accumulators[first], yields[first]).clauses;
    Choice choice;
    Values new_values(yields.size());
    ValueSet members;
    for (size_t k = 0; k < yields.size(); ++k) {
        const Overwrite overwrite = overwrite_of(accumulators[k], yields[k]);
        const bool is_together =
            std::equal(clauses.begin(), clauses.end(), overwrite.clauses.begin(),
                       overwrite.clauses.end(), std::equal_to<Value>());
        const bool is_member =
            is_open[k] && is_together && !DependsOn(accumulators[k])(overwrite.value);
        new_values[k] = is_member ? overwrite.value : yields[k];
        if (!is_member) continue;
        choice.members.push_back(k);
        members.insert(accumulators[k]);
    }
    if (!members.contains(accumulators[first])) return std::nullopt;
    DependsOn reads(members);
    if (std::any_of(new_values.begin(), new_values.end(), std::ref(reads)) ||
        is_read_by_statements(loop, reads))
        return std::nullopt;

    choice.taken = loop.index().context().boolean(true);
    for (Value clause : clauses) {
        choice.taken = choice.taken & clause;
        if (!reads(clause)) continue;
        if (choice.comparison || !(clause.is(Op::Lt) || clause.is(Op::Le))) return std::nullopt;
        choice.seeks_largest = members.contains(clause[0]);
        const auto key = std::find_if(choice.members.begin(), choice.members.end(), [&](size_t k) {
            return clause[choice.seeks_largest ? 0 : 1].is(accumulators[k]) &&
                   clause[choice.seeks_largest ? 1 : 0].is(new_values[k]);
        });
        if (key == choice.members.end()) return std::nullopt;
        std::iter_swap(choice.members.begin(), key);
        choice.comparison = clause.op();
    }
    return choice;
}

// A best key that an inner loop seeks, and that the loop only hands from one run of it to the next.
std::optional<Choice> choice_through(const Statement& loop, const Statement& inner, Choice choice,
                                     const std::vector<bool>& is_open) {
    if (choice.comparison != Op::Lt) return std::nullopt;
    const Values& yields = loop.body().yields;
    ValueSet carriers;
    for (size_t& member : choice.members) {
        const auto is_result = [&](Value yield) { return yield.is(inner.results[member]); };
        const size_t own = std::ranges::find_if(yields, is_result) - yields.begin();
        if (own == yields.size() || !is_open[own] ||
            !inner.initial()[member].is(loop.accumulators()[own]))
            return std::nullopt;
        carriers.insert({inner.results[member], loop.accumulators()[own]});
        member = own;
    }
    DependsOn reads(carriers);
    size_t uses = 0;
    for_each_use(loop.body(), [&](Value use) { uses += reads(use); });
    if (uses != carriers.size()) return std::nullopt;
    const size_t key = choice.members[0];
    choice.taken = choice.prefers(loop.accumulators()[key], yields[key]);
    return choice;
}

Value improves(Value from, Value to, bool seeks_largest) {
    return seeks_largest ? from < to : to < from;
}

bool requires_clause(const Overwrite& overwrite, Value clause) {
    return std::ranges::any_of(overwrite.clauses, [&](Value own) { return own.is(clause); });
}

// Whether an accumulator changes only by improving, in the loop's own body or in loops inside it.
bool only_improves(const Statement& loop, size_t k, bool seeks_largest) {
    const Value key = loop.accumulators()[k];
    const Overwrite overwrite = overwrite_of(key, loop.body().yields[k]);
    if (requires_clause(overwrite, improves(key, overwrite.value, seeks_largest))) return true;
    for (const Statement& inner : loop.body().statements) {
        for (size_t n = 0; inner.is(Kind::For) && n < inner.results.size(); ++n) {
            if (inner.results[n].is(overwrite.value) && inner.initial()[n].is(key))
                return !exits_early(inner) && only_improves(inner, n, seeks_largest);
        }
    }
    return false;
}

}  // namespace

Value flag_from_extreme(const Statement& loop, size_t flag) {
    const auto accumulators = loop.accumulators();
    if (!accumulators[flag].type().is_bool() || accumulators.size() > max_accumulators) return {};
    const Overwrite set = overwrite_of(accumulators[flag], loop.body().yields[flag]);
    if (!set.value.is(Op::Literal)) return {};
    for (size_t k = 0; k < accumulators.size(); ++k) {
        const Value key = accumulators[k];
        if (!key.type().is_float() && !key.type().is_integer()) continue;
        const Overwrite own = overwrite_of(key, loop.body().yields[k]);
        for (const bool seeks_largest : {true, false}) {
            const Value is_better = improves(key, own.value, seeks_largest);
            const auto is_shared = [&](Value clause) { return requires_clause(set, clause); };
            const size_t count = own.clauses.size() + !requires_clause(own, is_better);
            if (is_shared(is_better) && std::ranges::all_of(own.clauses, is_shared) &&
                set.clauses.size() == count && only_improves(loop, k, seeks_largest)) {
                return select(improves(loop.initial()[k], loop.results[k], seeks_largest),
                              set.value, loop.initial()[flag]);
            }
        }
    }
    return {};
}

Value Fold::start_of_piece(Value initial) const {
    Context& context = initial.context();
    // -0.0, since adding +0.0 would change a sum of negative zeros.
    if (op == Op::Add || op == Op::Xor) return context.real(initial.type(), -0.0);
    return op == Op::Mul ? context.integer(initial.type(), 1) : initial;
}

Value Choice::prefers(Value earlier_key, Value later_key) const {
    if (!comparison) return earlier_key.context().boolean(true, earlier_key.type().lanes);
    return seeks_largest ? binary(*comparison, earlier_key, later_key)
                         : binary(*comparison, later_key, earlier_key);
}

void Reductions::require_all(size_t accumulators) const {
    size_t known = folds.size();
    for (const Choice& choice : choices) known += choice.members.size();
    if (known != accumulators)
        throw std::logic_error("internal error: a loop was cut into pieces that cannot be merged");
}

Values Reductions::merge(const Values& a, const Values& b) const {
    Values merged = a;
    for (const Fold& fold : folds)
        merged[fold.accumulator] = binary(fold.op, a[fold.accumulator], b[fold.accumulator]);
    size_t rank = a.size() - choices.size();
    for (const Choice& choice : choices) {
        // Deciding as the loop would have keeps the right one of equal keys, and of two zeros.
        const size_t key = choice.members[0];
        const Value takes_b = select(a[rank] < b[rank], choice.prefers(a[key], b[key]),
                                     ~choice.prefers(b[key], a[key]));
        for (size_t member : choice.members) merged[member] = select(takes_b, b[member], a[member]);
        merged[rank] = select(takes_b, b[rank], a[rank]);
        ++rank;
    }
    return merged;
}

Value loose_term(const Statement& loop, size_t accumulator) {
    const Value next = loop.body().yields[accumulator];
    if (!next.is(Op::Add)) return {};
    for (const size_t side : {0, 1}) {
        const Value term = next[1 - side];
        if (next[side].is(loop.accumulators()[accumulator]) && term.is(Op::Cast) &&
            term.payload() == loose_cast)
            return term[0];
    }
    return {};
}

Value counted_condition(const Statement& loop, size_t accumulator) {
    const Value count = loop.accumulators()[accumulator];
    const Value next = loop.body().yields[accumulator];
    if (!count.type().is_integer()) return {};
    Value condition;
    if (next.is(Op::Select) && next[1].is(count + 1) && next[2].is(count)) condition = next[0];
    if (next.is(Op::Select) && next[1].is(count) && next[2].is(count + 1)) condition = ~next[0];
    if (next.is(Op::Add) && (next[0].is(count) || next[1].is(count))) {
        Value term = next[next[0].is(count) ? 1 : 0];
        while (term.is(Op::Cast) && term.type().is_integer()) term = term[0];
        if (term.type().is_bool()) condition = term;
    }
    return condition && !DependsOn(count)(condition) ? condition : Value();
}

bool changes_rounding(const Fold& fold, const Statement& loop) {
    return loop.results[fold.accumulator].type().is_float() &&
           (fold.op == Op::Add || fold.op == Op::Mul);
}

bool must_keep_order(const Fold& fold, const Statement& loop, target::MathMode math) {
    return changes_rounding(fold, loop) && math != target::MathMode::Fast &&
           (math == target::MathMode::Reproducible || fold.op == Op::Mul);
}

const char* why_it_keeps_order(const Fold& fold) {
    return fold.op == Op::Mul ? "a float product keeps its order, since pieces of it may overflow"
                              : "math=\"reproducible\" keeps the order of a float sum";
}

bool needs_order(const Fold& fold, const Statement& loop) {
    return loop.results[fold.accumulator].type().is_float() &&
           (fold.op == Op::Min || fold.op == Op::Max);
}

Reductions find_reductions(const Statement& loop) {
    const size_t count = loop.results.size();
    Reductions found;
    std::vector<bool> is_open(count, true);
    const auto take = [&](std::optional<Choice> choice) {
        if (!choice) return;
        for (size_t member : choice->members) is_open[member] = false;
        found.choices.push_back(std::move(*choice));
    };
    if (count <= max_accumulators) {
        std::vector<Fold> folds;
        for (size_t k = 0; k < count; ++k) {
            if (std::optional<Fold> fold = FoldTracer().trace(loop, k))
                folds.push_back(std::move(*fold));
        }
        // As a choice, a float extreme can be split across lanes too.
        for (const Fold& fold : folds) is_open[fold.accumulator] = needs_order(fold, loop);
        for (size_t k = 0; k < count && loop.is(Kind::For); ++k) {
            if (is_open[k] && !loop.results[k].type().is_pointer())
                take(choice_with(loop, k, is_open));
        }
        for (const Statement& inner : loop.body().statements) {
            if (!loop.is(Kind::For) || !inner.is(Kind::For) || exits_early(inner) ||
                std::ranges::count(is_open, true) < 2)
                continue;
            for (Choice& choice : find_reductions(inner).choices) {
                if (choice.members.size() > 1)
                    take(choice_through(loop, inner, std::move(choice), is_open));
            }
        }
        for (Fold& fold : folds) {
            if (needs_order(fold, loop) && !is_open[fold.accumulator]) continue;
            is_open[fold.accumulator] = false;
            found.folds.push_back(std::move(fold));
        }
    }
    for (size_t k = 0; k < count; ++k) {
        if (is_open[k]) found.recurrences.push_back(loop.accumulators()[k]);
    }
    return found;
}

}  // namespace lanefold::analysis
