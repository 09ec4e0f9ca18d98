#include "simplify/scales.h"

#include <algorithm>
#include <bitset>
#include <map>

#include "analysis/reuse.h"
#include "analysis/sum_nest.h"
#include "ir/walk.h"

namespace lanefold::simplify {
namespace {

using namespace ir;
using analysis::Facts;
using analysis::Interval;
using analysis::Polynomial;

constexpr Interval narrow_counts{0, 31};
constexpr Interval product_counts{31, 62};
constexpr Interval any_counts{0, 62};
constexpr Interval multipliers{INT32_MIN + 1, INT32_MAX};
constexpr Interval biases{-(1 << 29), 1 << 29};
constexpr Interval zero_points{-512, 512};

Value bare(Value value) {
    while (value.is(Op::Cast) && value[0].type().is_integer() &&
           value[0].type().bits() < value.type().bits())
        value = value[0];
    return value;
}

// The product in a sum, or null.
Value product_in(Value sum, int depth = 2) {
    if (sum.is(Op::Mul)) return sum[1].is(Op::Shl) && sum[1][0].is(Op::Literal) ? Value() : sum;
    if (!sum.is(Op::Add) && !sum.is(Op::Sub)) return {};
    const Value first = depth > 0 ? product_in(sum[0], depth - 1) : Value();
    return first || depth == 0 ? first : product_in(sum[1], depth - 1);
}

bool keeps_the_lower_word(Value shift) {
    return shift[1].is(Op::Literal) && shift[1].as_integer() < product_counts.min;
}

Values nodes_in(const Values& roots) {
    ValueSet seen;
    Values nodes;
    for (const Value root : roots) {
        post_order(
            root, [&](Value node) { return seen.contains(node); },
            [&](Value node) { seen.insert(node), nodes.push_back(node); });
    }
    return nodes;
}

Values uses_in(const Statement& nest) {
    Values uses;
    for_each_use(nest.body(), [&](Value use) { uses.push_back(use); });
    return uses;
}

Values variable_nodes(Value root) {
    Values nodes = nodes_in({root});
    std::erase_if(nodes, [](Value node) { return !node.is(Op::Variable); });
    return nodes;
}

// As they are once all Python ints are known to fit.
Values without_excesses(const Values& values) {
    Substitution zeros;
    for (const Value node : nodes_in(values)) {
        if (is_excess(node.op())) zeros.set(node, node.context().i64(0));
    }
    return zeros(values);
}

class Scales {
public:
    Scales(Statement& nest, Facts& facts)
        : nest_(nest),
          facts_(facts),
          context_(nest.index().context()),
          varies_(defined_within(nest)),
          holds_(context_.boolean(true)) {
        walk(nest.body(), [&](const Statement& statement) {
            has_inner_loop_ |= statement.is_loop();
            for (const Value result : statement.results) definitions_[result] = &statement;
        });
    }

    Value assume(Builder& before) {
        Values shifts = nodes_in(without_left_shifts(without_excesses(uses_in(nest_))));
        std::erase_if(shifts, [](Value node) {
            return !(node.is(Op::Shr) || node.is(Op::Shl)) || node.type() != Scalar::I64;
        });
        for (const Value shift : shifts) {
            if (shift.is(Op::Shr) && varies_(shift[0])) study(shift);
        }
        for (const Value shift : shifts) limit_count(shift[1], any_counts, false);
        for (const auto& [id, counts] : counts_) want_longest_run(counts.scale, counts.is_usual);

        for (const auto& [id, wanted] : wanted_) test(wanted.scale, wanted.range, before);
        drop_left_shifts();
        if (promised_.empty()) return holds_;
        Substitution renaming;
        for (const auto& [variable, range] : promised_) {
            renaming.set(variable, context_.variable(variable.type(), variable.name(),
                                                     {static_cast<int64_t>(range.min),
                                                      static_cast<int64_t>(range.max)}));
        }
        renaming.apply(nest_);
        walk(nest_.body(), [&](Statement& statement) {
            statement.results = renaming(statement.results);
            for (Block& block : statement.blocks) block.arguments = renaming(block.arguments);
        });
        return holds_;
    }

private:
    // The values of a scale that are tried, on either side of 0.
    static constexpr int farthest = 64;
    struct Counts {
        Value scale;
        std::bitset<2 * farthest + 1> is_usual;
    };
    struct Wanted {
        Value scale;
        Interval range;
    };

    // Whether its range can be tested ahead of the nest.
    bool is_scale(Value variable) {
        if (!variable.is(Op::Variable) || !variable.type().is_integer()) return false;
        if (!varies_(variable)) return !variable.promise().is_excess;
        const auto found = definitions_.find(variable);
        if (found == definitions_.end() || !found->second->is(Kind::Load)) return false;
        const Statement& load = *found->second;
        bool is_fixed = load.gate().is_true() && !varies_(load.array());
        walk(nest_.body(), [&](const Statement& store) {
            is_fixed &= !store.is(Kind::Store) || !analysis::may_read_back(load, store);
        });
        return is_fixed;
    }

    bool is_long(Value value) { return facts_.rough_interval(value).magnitude() > 1LL << 32; }

    // Where the sign of one count gives the direction, a sum goes left before it is multiplied.
    // That takes a scale above 1, which a layer seldom has.
    Values without_left_shifts(const Values& values) {
        Substitution unshifted;
        for (const Value node : nodes_in(values)) {
            if (!node.is(Op::Shr) || keeps_the_lower_word(node)) continue;
            for (Values pending{product_in(node[0])}; !pending.empty();) {
                const Value factor = pending.back();
                pending.pop_back();
                if (!factor || factor.type() != Scalar::I64) continue;
                if (factor.is(Op::Mul)) pending.insert(pending.end(), {factor[0], factor[1]});
                if (!factor.is(Op::Shl) || bare(factor[1]).operands().size() < 2) continue;
                limit_count(factor[1], Interval::point(0), true);
                left_counts_.push_back(factor[1]);
                unshifted.set(factor, factor[0]);
            }
        }
        return unshifted(values);
    }

    // The simplifier would keep a count that is also used ahead of the nest.
    void drop_left_shifts() {
        const Facts::Scope scope(facts_);
        for (const auto& [id, wanted] : wanted_) facts_.assume(within(wanted.scale, wanted.range));
        Substitution zeros;
        for (const Value count : left_counts_) {
            if (facts_.interval(count).within({0, 0})) zeros.set(count, context_.i64(0));
        }
        if (!left_counts_.empty()) zeros.apply(nest_.body());
    }

    void study(Value shift) {
        const Value product = product_in(shift[0]);
        if (!product || !is_long(product)) {
            if (is_short_but_for(shift[0], shift[1])) limit_count(shift[1], narrow_counts, true);
            return;
        }
        if (keeps_the_lower_word(shift)) return;
        const auto fits = [&](Value factor) {
            return facts_.rough_interval(factor).fits(Scalar::I32);
        };
        const size_t scale = is_scale(bare(product[1])) || product[1].is(Op::Literal) ? 1 : 0;
        const Value multiplier = bare(product[scale]);
        // To scan an array that is read only once would take as long as the nest.
        const bool is_cheap = is_scale(multiplier) && (has_inner_loop_ || !varies_(multiplier));
        if (!(is_cheap || (multiplier.is(Op::Literal) && fits(multiplier))) ||
            (!fits(product[1 - scale]) && !limit_sum(product[1 - scale])))
            return;
        if (is_cheap) want(multiplier, multipliers);
        rescaled_[shift] = product[1 - scale];
        limit_count(shift[1], product_counts, true);
    }

    // Leaving aside what is added to it for rounding.
    bool is_short_but_for(Value shifted, Value count) {
        const Values scales = variable_nodes(count);
        DependsOn is_rounding(ValueSet(scales.begin(), scales.end()));
        return std::ranges::all_of(
            Polynomial::of(shifted, Polynomial::Expand::Linear).atoms(), [&](Value atom) {
                if (atom.is(Op::Abs)) atom = atom[0];
                return is_rounding(atom) || rescaled_.contains(atom) || !is_long(atom);
            });
    }

    void limit_count(Value count, Interval usual, bool is_reason) {
        const Values variables = variable_nodes(count);
        if (variables.size() != 1 || !is_scale(variables[0])) return;
        const Value scale = variables[0];
        if (!is_reason && !counts_.contains(scale.id())) return;
        Counts& counts =
            counts_.try_emplace(scale.id(), Counts{scale, ~decltype(Counts::is_usual)()})
                .first->second;
        for (int number = -farthest; number <= farthest; ++number) {
            Substitution sample;
            sample.set(scale, context_.integer(scale.type(), number));
            if (!Interval::of(scale.type()).contains(number) ||
                !usual.contains(sample(count).as_integer().value_or(-1)))
                counts.is_usual.reset(number + farthest);
        }
    }

    void want_longest_run(Value scale, const decltype(Counts::is_usual)& is_usual) {
        Interval longest{0, -1};
        for (int first = 0, end = 0; first < std::ssize(is_usual); first = end + 1) {
            for (end = first; end < std::ssize(is_usual) && is_usual[end];) ++end;
            if (end - first > longest.max - longest.min + 1)
                longest = {first - farthest, end - 1 - farthest};
        }
        // With fewer, the counts must have been meant for something else.
        constexpr int fewest_counts = 16;
        if (longest.max - longest.min >= fewest_counts) want(scale, longest);
    }

    // A bias plus products of bytes, each perhaps with an offset, or terms that were rescaled.
    bool limit_sum(Value total) {
        const auto before = std::tuple(wanted_, promised_, holds_, limited_);
        if (limit_terms(total, false)) return true;
        std::tie(wanted_, promised_, holds_, limited_) = before;
        return false;
    }

    bool limit_terms(Value value, bool is_factor) {
        if (facts_.rough_interval(value).magnitude() <= 1 << 16) return true;
        if (is_scale(bare(value))) {
            want(bare(value), is_factor ? zero_points : biases);
            return true;
        }
        if (!limited_.insert(value).second) return true;
        if (const auto scaled = rescaled_.find(value); scaled != rescaled_.end())
            return limit_terms(scaled->second, is_factor);
        if (value.is(Op::Shr) || value.is(Op::Shl) ||
            (value.is(Op::Cast) && value[0].type().is_integer()))
            return limit_terms(value[0], is_factor || value.is(Op::Shl));
        if (value.is(Op::Select))
            return limit_terms(value[1], is_factor) && limit_terms(value[2], is_factor);
        if (value.is(Op::Add) || value.is(Op::Sub) || value.is(Op::Mul)) {
            is_factor |= value.is(Op::Mul);
            return limit_terms(value[0], is_factor) && limit_terms(value[1], is_factor);
        }
        const auto found = definitions_.find(value);
        if (found == definitions_.end() || is_factor) return false;
        const Statement& owner = *found->second;
        if (owner.is(Kind::If) && owner.results.size() == 1)
            return limit_terms(owner.blocks[0].yields[0], false) &&
                   limit_terms(owner.blocks[1].yields[0], false);
        const std::optional<analysis::SumNest> sum = analysis::sum_nest(owner);
        return sum && limit_terms(sum->term, true) && limit_terms(owner.initial()[0], false) &&
               limit_trips(*sum);
    }

    bool limit_trips(const analysis::SumNest& sum) {
        const Facts::Scope scope(facts_);
        for (const auto& [id, wanted] : wanted_) facts_.assume(within(wanted.scale, wanted.range));
        const Interval start = facts_.interval(sum.loops[0]->initial()[0]);
        const analysis::Wide term = facts_.interval(sum.term).magnitude();
        constexpr int64_t room = int64_t{1} << 30;
        constexpr int64_t fewest_terms = 4096;
        if (!start.within(biases) || term == 0 || room / term < fewest_terms) return false;
        const auto most = static_cast<int64_t>(room / term);
        Value trips = context_.i64(1);
        for (size_t k = 0; k < sum.loops.size(); ++k) {
            if (varies_(sum.trips(k))) return false;
            trips = trips * sum.trips(k);
            holds_ = holds_ & (0 <= sum.trips(k)) & (sum.trips(k) <= most) & (trips <= most);
        }
        for (const Value total : sum.totals) promised_[total] = start + Interval{-room, room};
        return true;
    }

    void want(Value scale, Interval range) {
        Wanted& wanted = wanted_.try_emplace(scale.id(), Wanted{scale, Interval::of(scale.type())})
                             .first->second;
        wanted.range = intersection(wanted.range, range);
    }

    Value within(Value value, Interval range) const {
        const Interval whole = Interval::of(value.type());
        const Value yes = context_.boolean(true);
        return (range.min > whole.min ? static_cast<int64_t>(range.min) <= value : yes) &
               (range.max < whole.max ? value <= static_cast<int64_t>(range.max) : yes);
    }

    void test(Value scale, Interval range, Builder& build) {
        if (facts_.rough_interval(scale).within(range)) return;
        if (!varies_(scale)) return void(holds_ = holds_ & within(scale, range));
        promised_[scale] = range;
        const Statement& load = *definitions_.at(scale);
        const auto extents = extents_of(load.array());
        // One unsigned maximum tests both ends.
        const Scalar distance = integer_scalar(scale.type().bits(), false);
        Values at;
        const std::function<Values(const Values&)> scan =
            [&](const Values& farthest_yet) -> Values {
            if (at.size() == extents.size()) {
                const Value element = build.load(load.array(), at);
                return {maximum(farthest_yet[0],
                                cast(distance, element - static_cast<int64_t>(range.min)))};
            }
            const Value subscript = load.subscripts()[at.size()];
            const Value extent = extents[at.size()];
            const bool is_fixed = !varies_(subscript);
            const Values results =
                build.loop(is_fixed ? maximum(subscript, 0) : context_.i64(0),
                           is_fixed ? minimum(minimum(subscript, extent) + 1, extent) : extent,
                           farthest_yet, [&](Value index, const Values& so_far) {
                               at.push_back(index);
                               return scan(so_far);
                           });
            build.last().derived = true;
            return results;
        };
        const Value found = scan({context_.integer(distance, 0)})[0];
        holds_ = holds_ & (found <= static_cast<int64_t>(range.max - range.min));
    }

    Statement& nest_;
    Facts& facts_;
    Context& context_;
    DependsOn varies_;
    ValueMap<const Statement*> definitions_;
    bool has_inner_loop_ = false;
    ValueMap<Value> rescaled_;  // shifted products that will fit 32 bits, and what they scale
    ValueSet limited_;
    Values left_counts_;
    std::map<uint32_t, Counts> counts_;  // these two by the id of the scale, for a stable order
    std::map<uint32_t, Wanted> wanted_;
    ValueMap<Interval> promised_;
    Value holds_;
};

}  // namespace

ValueSet rescaled_products(const Statement& nest) {
    ValueSet products;
    const auto is_word = [](Value factor) { return bare(factor).type() == Scalar::I32; };
    for (const Value node : nodes_in(uses_in(nest))) {
        const Value product =
            node.is(Op::Shr) && !keeps_the_lower_word(node) ? product_in(node[0]) : Value();
        if (product && std::ranges::any_of(product.operands(), is_word)) products.insert(product);
    }
    return products;
}

Value assume_usual_scales(Statement& nest, Facts& facts, Builder& before) {
    if (!nest.is(Kind::For)) return before.context().boolean(true);
    return Scales(nest, facts).assume(before);
}

}  // namespace lanefold::simplify
