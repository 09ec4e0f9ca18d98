#include "schedule/idioms/layer.h"

#include <algorithm>
#include <numeric>

#include "analysis/reuse.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Facts;
using analysis::Polynomial;
using analysis::SumNest;

constexpr int64_t fewest_terms = 8;
constexpr int64_t fewest_channels_for_a_patch = 4;
constexpr size_t fewest_steps_worth_lanes = 4;

// Looks through conversions that keep the lowest `bits`.
Value peeled(Value value, int bits, Facts& facts) {
    while (value.is(Op::Cast) && value[0].type().is_integer() &&
           (std::min(value.type().bits(), value[0].type().bits()) >= bits ||
            facts.rough_interval(value[0]).fits(value.type())))
        value = value[0];
    return value;
}

bool keeps_bits(Value operation, int bits, Facts& facts) {
    return operation.type().bits() >= bits || facts.is_exact(operation);
}

std::optional<Factor> factor_of(Value value, const SumNest& sum, Scalar type, Facts& facts) {
    const int bits = Type(type).bits();
    DependsOn varies(defined_within(*sum.loops[0]));
    Factor factor{.offset = value.context().integer(type, 0)};
    for (value = peeled(value, bits, facts); value.is(Op::Add) || value.is(Op::Sub);) {
        const size_t moving = varies(value[0]) ? 0 : 1;
        if (varies(value[1 - moving]) || (value.is(Op::Sub) && moving == 1) ||
            !keeps_bits(value, bits, facts))
            return std::nullopt;
        factor.offset = binary(value.op(), factor.offset, cast(type, value[1 - moving]));
        value = peeled(value[moving], bits, facts);
    }
    factor.load = sum.load_of(value);
    if (factor.load == nullptr || value.type().bits() > 16) return std::nullopt;
    const Values conditions = analysis::clauses_of(sum.condition);
    const bool is_read =
        std::ranges::all_of(analysis::clauses_of(factor.load->gate()), [&](Value clause) {
            return clause.is_true() ||
                   std::ranges::any_of(conditions, [&](Value other) { return other.is(clause); });
        });
    return is_read ? std::optional(factor) : std::nullopt;
}

}  // namespace

bool Layer::is_found() {
    const auto& body = channels_.body().statements;
    const auto is_load = [](const Statement& statement) { return statement.is(Kind::Load); };
    std::optional<SumNest> sum = analysis::sum_nest(body[place_]);
    if (!sum || body[place_].derived || sum->loads.size() != 2 || !channels_.no_overlap ||
        exits_early(channels_) || !std::ranges::all_of(std::span(body).first(place_), is_load))
        return false;
    sum_ = std::move(*sum);
    if (!find_factors()) return false;
    for (top_ = around_.size() - 1; top_ > 0 && has_same_weights(*around_[top_ - 1]);) --top_;
    return has_same_weights(channels_) && lay_out_weights() && is_worthwhile();
}

Value Layer::count() const {
    return maximum(channels_.end(), channels_.begin()) - channels_.begin();
}

Value Layer::terms() const {
    Value all = context_.i64(1);
    for (size_t k = 0; k < sum_.loops.size(); ++k) all = all * sum_.trips(k);
    return all;
}

bool Layer::is_constant() const { return root_of(address_of(w_.load->array())).is(Op::Table); }

bool Layer::find_factors() {
    const Value total = sum_.totals[0];
    const bool is_short = facts_.rough_interval(total).fits(Scalar::I32);
    type_ = total.type().bits() == 32 || is_short ? Scalar::I32 : Scalar::I64;
    const Value product = peeled(sum_.term, Type(type_).bits(), facts_);
    if (total.type().bits() < 32 || !product.is(Op::Mul) ||
        !keeps_bits(product, Type(type_).bits(), facts_))
        return false;
    const auto a = factor_of(product[0], sum_, type_, facts_);
    const auto b = factor_of(product[1], sum_, type_, facts_);
    if (!a || !b || a->type().bits() != b->type().bits()) return false;

    // All that differs between channels, apart from the indices of the sum.
    ValueSet own = defined_within(channels_);
    for (const Statement* loop : sum_.loops) own.erase(loop->index());
    DependsOn differs(own);
    const auto is_shared = [&](const Factor& factor) {
        return std::ranges::none_of(factor.load->operands, std::ref(differs)) &&
               !differs(factor.offset);
    };
    std::tie(x_, w_) = is_shared(*a) ? std::pair(*a, *b) : std::pair(*b, *a);
    return is_shared(x_) && !is_shared(w_) && !differs(sum_.condition) &&
           !reads_own_writes(channels_, *x_.load);
}

// Whether all iterations of a loop use the same weights, which are known ahead of it.
bool Layer::has_same_weights(const Statement& loop) {
    ValueSet own = defined_within(loop);
    own.erase(channels_.index());
    for (const Statement* inner : sum_.loops) own.erase(inner->index());
    DependsOn differs(own);
    DependsOn is_local(defined_within(loop));
    const bool is_same = is_counted(loop) && !exits_early(loop) &&
                         !reads_own_writes(loop, *w_.load) && !is_local(w_.load->array()) &&
                         !is_local(terms()) && !is_local(count()) && !is_local(x_.offset) &&
                         std::ranges::none_of(w_.load->subscripts(), std::ref(differs));
    if (!is_same || &loop == &channels_) return is_same;
    // Each loop between must surely run, or else the weights may be out of range.
    const Value runs = runs_ ? runs_ : context_.boolean(true);
    if (is_local(runs) || may_raise(loop)) return false;
    runs_ = runs & (loop.begin() < loop.end());
    return true;
}

// Finds the bytes between the weights of neighbouring channels, and the order of their terms.
bool Layer::lay_out_weights() {
    if (!runs_) runs_ = context_.boolean(true);
    const Value array = w_.load->array();
    std::vector<const Statement*> loops = sum_.loops;
    loops.push_back(&channels_);
    Substitution at_first;
    Substitution at_last;
    ValueSet indices;
    for (const Statement* loop : loops) {
        at_first.set(loop->index(), loop->begin());
        at_last.set(loop->index(), loop->end() - 1);
        indices.insert(loop->index());
    }
    DependsOn moves(indices);
    std::vector<Polynomial> steps(loops.size());
    std::vector<std::pair<size_t, bool>> axes(loops.size());
    Value first = context_.i64(0);
    Value is_in_range = context_.boolean(true);
    for (size_t axis = 0; axis < rank_of(array); ++axis) {
        const Value subscript = w_.load->subscripts()[axis];
        Polynomial rest = Polynomial::of(subscript);
        for (size_t k = 0; k < loops.size(); ++k) {
            const Polynomial step = rest.coefficient_of(loops[k]->index());
            rest = rest.without(loops[k]->index());
            if (step == 0) continue;
            if (moves(step.to_value(context_)) || !facts_.proves_nonnegative(step)) return false;
            steps[k] = steps[k] + step * Polynomial::of(strides_of(array)[axis]);
            axes[k] = {axis, step == 1};
        }
        if (moves(rest.to_value(context_))) return false;
        first = first + at_first(subscript) * strides_of(array)[axis];
        is_in_range = is_in_range & (0 <= at_first(subscript)) &
                      (at_last(subscript) < extents_of(array)[axis]);
    }
    if (!std::ranges::all_of(steps, &Polynomial::is_valid) || steps.back() == 0) return false;
    // A filter that slides along its input is the planner's, which gives each output a lane.
    const auto slides = [&](const auto& axis) { return axis.first == axes.back().first; };
    if (std::any_of(axes.begin(), axes.end() - 1, slides) &&
        !facts_.proves(terms() * w_.type().bytes() <= steps.back().to_value(context_)))
        return false;
    if (!sum_.condition.is_true()) holds_ = holds_ & is_in_range;

    order_.resize(sum_.loops.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](size_t k) { return std::pair(axes[k], k); });
    Value is_dense = context_.boolean(true);
    const Value item = context_.i64(w_.type().bytes());
    Value expected = item;
    for (auto k = order_.rbegin(); k != order_.rend(); ++k) {
        is_dense = is_dense & eq(steps[*k].to_value(context_), expected);
        expected = expected * sum_.trips(*k);
    }
    const bool may_be_dense =
        steps[order_.back()] == w_.type().bytes() && facts_.decide(is_dense) != false;
    packs_ = !may_be_dense && is_constant() && count().as_integer() && terms().as_integer();
    if (!packs_) holds_ = holds_ & is_dense;
    weights_ = ir::array(w_.type().scalar, offset(address_of(array), first),
                         Values{count(), terms()}, Values{steps.back().to_value(context_), item});
    return packs_ || may_be_dense;
}

bool Layer::needs_patch() const {
    return sum_.loops.size() > 1 || !sum_.condition.is_true() || x_.type() != w_.type() ||
           analysis::motion_of(*x_.load, *sum_.loops[0]) != analysis::Motion::Contiguous;
}

bool Layer::is_worthwhile() {
    if (facts_.rough_interval(terms()).max < fewest_terms || !magnitudes_.above(terms()) ||
        !magnitudes_.above(count()))
        return false;
    if (needs_patch()) return facts_.rough_interval(count()).max >= fewest_channels_for_a_patch;
    ValueSet finishing;
    for (const Statement& statement : std::span(channels_.body().statements).subspan(place_ + 1))
        for_each_use(statement, [&](Value use) { collect(use, finishing); });
    const size_t steps = std::ranges::count_if(finishing, DependsOn(sum_.totals[0]));
    return packs_ || x_.offset.as_integer() != 0 || w_.offset.as_integer() != 0 ||
           (steps > fewest_steps_worth_lanes && settings_.machine.widest_lane_bytes > 0);
}

}  // namespace lanefold::schedule
