// Beside the sum that wraps, the loop adds up the upper halves of its terms. Those two tell the
// exact sum, as long as the lower halves cannot add up to 2^63.
#include "simplify/wide_sums.h"

#include <algorithm>

#include "analysis/reduction.h"
#include "ir/walk.h"

namespace lanefold::simplify {
namespace {

using namespace ir;

constexpr int64_t most_terms = int64_t{1} << 31;
constexpr int max_chain_nodes = 200;

// The values through which an excess passes from the head of a loop to its end.
class Chain {
public:
    Chain(const Statement& loop, size_t place)
        : base_(loop.accumulators()[place]), low_(loop.accumulators()[place - 1]) {
        choices_ = choices_in(loop.body());
        is_sum = follows(loop.body().yields[place]) && !updates.empty();
    }

    // Whether the update's first operand is the sum so far. Otherwise its second is.
    bool continues_first(Value update) const { return members.contains(update[1]); }

    bool is_sum;
    Values updates;
    ValueSet members;

private:
    bool follows(Value value) {
        if (members.contains(value)) return true;
        if (--budget_ < 0 || !(value.is(base_) || extends(value))) return false;
        members.insert(value);
        return true;
    }

    bool extends(Value value) {
        if (value.is(Op::Select)) return follows(value[1]) && follows(value[2]);
        if (const auto choice = choices_.find(value); choice != choices_.end())
            return follows(choice->second[0]) && follows(choice->second[1]);
        if (!value.is(Op::AddExcess) && !value.is(Op::SubExcess)) return false;
        const auto continues = [&](size_t k) {
            return follows(value[k + 1]) && value[k + 1].is(base_) == value[k].is(low_);
        };
        if (!continues(0) && !(value.is(Op::AddExcess) && continues(2))) return false;
        updates.push_back(value);
        return true;
    }

    Value base_;
    Value low_;
    ValueMap<std::array<Value, 2>> choices_;
    int budget_ = max_chain_nodes;
};

struct WideTerm {
    Op op;  // Add or Sub
    Value low;
    Value excess;
};

using Update = Value (*)(Value so_far, const WideTerm& term);

// Gives the loop a new accumulator, which is updated wherever the chain is.
class Shadow {
public:
    Shadow(Statement& loop, const Chain& chain, size_t place, Update update)
        : loop_(loop), chain_(chain), update_(update) {
        Context& context = loop.index().context();
        loop.operands.push_back(context.i64(0));
        const Value own = loop.body().arguments.emplace_back(context.variable(Scalar::I64));
        copies_[loop.accumulators()[place]] = own;
        loop.body().yields.push_back(copy(loop.body().yields[place]));
        result = loop.results.emplace_back(context.variable(Scalar::I64));
    }

    Value result;

private:
    Value copy(Value value) {
        if (const auto known = copies_.find(value); known != copies_.end()) return known->second;
        const Value made = value.is(Op::Select) ? select(value[0], copy(value[1]), copy(value[2]))
                           : value.is(Op::Variable) ? copy_result(value)
                                                    : copy_update(value);
        return copies_[value] = made;
    }

    Value copy_update(Value update) {
        const size_t term = chain_.continues_first(update) ? 2 : 0;
        const Op op = update.is(Op::AddExcess) ? Op::Add : Op::Sub;
        return update_(copy(update[3 - term]), {op, update[term], update[term + 1]});
    }

    Value copy_result(Value old) {
        const Value made = old.context().variable(Scalar::I64);
        walk(loop_.body(), [&](Statement& branch) {
            const size_t k =
                std::ranges::find_if(branch.results, [&](Value it) { return it.is(old); }) -
                branch.results.begin();
            if (k == branch.results.size()) return;
            for (Block& block : branch.blocks) block.yields.push_back(copy(block.yields[k]));
            branch.results.push_back(made);
        });
        return made;
    }

    Statement& loop_;
    const Chain& chain_;
    Update update_;
    ValueMap<Value> copies_;
};

// The loop with no updates of that excess.
void cut_out(Statement& loop, const Chain& chain, size_t place) {
    Substitution unchanged;
    for (const Value update : chain.updates) unchanged.set(update, loop.accumulators()[place]);
    unchanged.apply(loop.body());
    loop.body().yields[place] = loop.accumulators()[place];
}

bool is_wide_sum(const Statement& loop, size_t place) {
    const Chain chain(loop, place);
    if (!chain.is_sum) return false;
    // With each update a plain sum of its term's two parts, both must be folds.
    Statement trial = loop;
    Substitution plain;
    for (const Value update : chain.updates) {
        const size_t term = chain.continues_first(update) ? 2 : 0;
        plain.set(update,
                  plain(update[3 - term]) + (plain(update[term]) ^ plain(update[term + 1])));
    }
    plain.apply(trial.body());
    const std::vector<analysis::Fold> folds = analysis::find_reductions(trial).folds;
    return std::ranges::count_if(folds, [&](const analysis::Fold& fold) {
               return fold.op == Op::Add &&
                      (fold.accumulator == place || fold.accumulator + 1 == place);
           }) == 2;
}

}  // namespace

std::vector<size_t> find_wide_sums(const Statement& loop) {
    std::vector<size_t> sums;
    if (!loop.is(Kind::For) || exits_early(loop)) return sums;
    for (size_t k = 1; k < loop.results.size(); ++k) {
        const bool is_pair = loop.accumulators()[k].promise().is_excess &&
                             loop.accumulators()[k - 1].type() == Scalar::I64;
        if (is_pair && is_wide_sum(loop, k)) sums.push_back(k);
    }
    return sums;
}

Value may_split_sums(const Statement& loop, const std::vector<size_t>& sums) {
    size_t updates = 1;
    for (const size_t place : sums) updates = std::max(updates, Chain(loop, place).updates.size());
    return trip_count(loop.begin(), loop.end(), loop.step()) < most_terms / updates;
}

Values build_split_sums(Builder& build, Statement loop, const std::vector<size_t>& sums) {
    Values results = loop.results;
    for (const size_t place : sums) {
        const Chain chain(loop, place);
        const auto shadow = [&](Update update) {
            return Shadow(loop, chain, place, update).result;
        };
        const Value upper = shadow(
            [](Value sum, const WideTerm& term) { return binary(term.op, sum, term.low >> 32); });
        const Value above = shadow(
            [](Value sum, const WideTerm& term) { return binary(term.op, sum, term.excess); });
        const Value bits_above = shadow([](Value bits, const WideTerm& term) {
            return bits | (term.excess ^ (term.excess >> 63));
        });
        cut_out(loop, chain, place);

        const Value lower = results[place - 1] - (upper << 32);
        const Value carried =
            excess(Op::AddExcess, upper << 32, excess(Op::ShlExcess, upper, 0, 32, 0), lower, 0);
        results[place] = select(bits_above < most_terms, above + carried, lost_excess);
    }
    build.append(std::move(loop));
    return results;
}

}  // namespace lanefold::simplify
