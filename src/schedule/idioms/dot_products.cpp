// The `dot-products` pass: a quantized layer, as an instruction that multiplies and adds bytes
// needs it.
//
//     for p:                                      for c: weights[c] = SUM w[c, :]
//         for c:                                  for p:
//             s = SUM over k, if inside:    ->        patch[k] = x[p + k] if inside else -a
//                 (x[p + k] + a) * w[c, k]            for c: dots[c] = SUM patch[:] * w[c, :]
//             out[p, c] = f(s)                        for c: out[p, c] = f(dots[c] + a *
//             weights[c])
//
// Integers wrap, so the laws of a ring are all that it needs. The last loop can have lanes of its
// own.
#include <algorithm>
#include <numeric>

#include "analysis/magnitude.h"
#include "analysis/reuse.h"
#include "analysis/sum_nest.h"
#include "schedule/canonical/trim.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"
#include "simplify/passes.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Facts;
using analysis::Polynomial;
using analysis::SumNest;

constexpr int64_t fewest_terms = 8;
constexpr int64_t fewest_channels_for_a_patch = 4;
constexpr size_t fewest_steps_worth_lanes = 4;

// A narrow element, plus an offset that is the same for all terms.
struct Factor {
    const Statement* load = nullptr;
    Value offset;

    Type type() const { return load->array().type(); }
};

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

class Layer {
public:
    // The last of `around` runs over the channels, and holds the sum at `place`.
    Layer(std::span<Statement* const> around, size_t place, Facts& facts,
          const target::Settings& settings, analysis::Magnitudes& magnitudes)
        : around_(around),
          channels_(*around.back()),
          place_(place),
          facts_(facts),
          settings_(settings),
          magnitudes_(magnitudes),
          context_(channels_.index().context()),
          holds_(context_.boolean(true)) {}

    bool is_found() {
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

    size_t top() const { return top_; }

    // Rewrites the channel loop in `parent`. What is returned goes ahead of the loop `top`.
    struct Preparation {
        Block memory;
        Block tables;
        Value holds;
    };
    Preparation build(Block& parent, bool may_lack_workspace) {
        Preparation made;
        Builder memory(context_, made.memory);
        Builder tables(context_, made.tables);
        Block replacement;
        Builder build(context_, replacement);
        context_.position = sum_.loops[0]->position;
        const auto scratch = [&](Builder& at, Scalar type, const Values& extents, bool is_tested) {
            Value bytes = context_.i64(Type(type).bytes());
            for (const Value extent : extents) bytes = bytes * extent;
            const Value address = at.allocate(bytes);
            at.last().derived = may_lack_workspace && is_tested;
            if (at.last().derived) holds_ = holds_ & ne(cast(Scalar::I64, address), 0);
            return row_major_array(type, address, extents);
        };
        // Then no dot product tests for being empty, and 32 bits count its terms.
        const size_t outer_loops = order_.size() - 1;
        for (const size_t k : order_) {
            const size_t bits = outer_loops == 0 ? 28 : k == order_.back() ? 16 : 14 / outer_loops;
            holds_ = holds_ & (0 < sum_.trips(k)) & (sum_.trips(k) <= int64_t{1} << bits);
        }
        if (packs_)
            pack_weights(tables, scratch(memory, w_.type().scalar, {count(), terms()}, false));
        // Threads may share the loops around.
        Builder& own = settings_.machine.has_threads ? build : memory;
        Value a = x_.offset;
        if (needs_patch()) {
            patch_ = scratch(own, w_.type().scalar, {terms()}, true);
            a = a + sign_flip();
            fill_patch(build, a);
        }
        const bool needs_totals = a.as_integer() != 0;
        const bool keeps_totals = needs_totals && (top_ + 1 < around_.size() || is_constant());
        const Value totals =
            keeps_totals ? scratch(memory, type_, {count()}, !is_constant()) : Value();
        const Value dots = scratch(own, type_, {count()}, true);
        if (keeps_totals) {
            each_channel(tables, runs_, [&](Value c) {
                tables.store(totals, {c}, add_up(tables, 1, [&](Value k) {
                                 return Values{weight(tables, c, k)};
                             })[0]);
            });
        }
        each_channel(build, context_.boolean(true), [&](Value c) {
            const Values sums = add_up(build, needs_totals && !keeps_totals ? 2 : 1, [&](Value k) {
                const Value w = weight(build, c, k);
                return Values{input(build, k) * w, w};
            });
            build.store(dots, {c}, sums.size() > 1 ? sums[0] + a * sums[1] : sums[0]);
        });
        Value inputs = context_.integer(type_, 0);
        if (w_.offset.as_integer() != 0) {
            inputs = add_up(build, 1, [&](Value k) { return Values{input(build, k)}; })[0] +
                     a * cast(type_, terms());
        }
        // With no channel, the inputs were never read.
        if (patch_ || w_.offset.as_integer() != 0) holds_ = holds_ & (0 < count());
        finish(dots, totals, a, inputs);
        const auto at = parent.statements.begin() + (&channels_ - parent.statements.data());
        parent.statements.insert(at, replacement.statements.begin(), replacement.statements.end());
        made.holds = holds_;
        return made;
    }

private:
    Value count() const { return maximum(channels_.end(), channels_.begin()) - channels_.begin(); }
    Value terms() const {
        Value all = context_.i64(1);
        for (size_t k = 0; k < sum_.loops.size(); ++k) all = all * sum_.trips(k);
        return all;
    }
    bool is_constant() const { return root_of(address_of(w_.load->array())).is(Op::Table); }

    bool find_factors() {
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
    bool has_same_weights(const Statement& loop) {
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
    bool lay_out_weights() {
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
                if (moves(step.to_value(context_)) || !facts_.proves_nonnegative(step))
                    return false;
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
        weights_ =
            ir::array(w_.type().scalar, offset(address_of(array), first), Values{count(), terms()},
                      Values{steps.back().to_value(context_), item});
        return packs_ || may_be_dense;
    }

    bool needs_patch() const {
        return sum_.loops.size() > 1 || !sum_.condition.is_true() || x_.type() != w_.type() ||
               analysis::motion_of(*x_.load, *sum_.loops[0]) != analysis::Motion::Contiguous;
    }

    bool is_worthwhile() {
        if (facts_.rough_interval(terms()).max < fewest_terms || !magnitudes_.above(terms()) ||
            !magnitudes_.above(count()))
            return false;
        if (needs_patch()) return facts_.rough_interval(count()).max >= fewest_channels_for_a_patch;
        ValueSet finishing;
        for (const Statement& statement :
             std::span(channels_.body().statements).subspan(place_ + 1))
            for_each_use(statement, [&](Value use) { collect(use, finishing); });
        const size_t steps = std::ranges::count_if(finishing, DependsOn(sum_.totals[0]));
        return packs_ || x_.offset.as_integer() != 0 || w_.offset.as_integer() != 0 ||
               (steps > fewest_steps_worth_lanes && settings_.machine.widest_lane_bytes > 0);
    }

    // What an input loses by being stored in the type of the weights, with its top bit flipped.
    int64_t sign_flip() const {
        const int64_t half = int64_t{1} << (x_.type().bits() - 1);
        return x_.type() == w_.type() ? 0 : x_.type().is_signed() ? -half : half;
    }

    // `body` gets the place of each term among all, and the values of the sum's indices.
    void each_term(Builder& build, Substitution indices,
                   const std::function<void(Value, Substitution&)>& body) const {
        const std::function<void(size_t, Value)> level = [&](size_t depth, Value place) {
            if (depth == order_.size()) return body(place, indices);
            const Statement& loop = *sum_.loops[order_[depth]];
            const Value trips = sum_.trips(order_[depth]);
            loop_like(build, loop, context_.i64(0), trips, {}, [&](Value k, const Values&) {
                indices.set(loop.index(), loop.begin() + k);
                return level(depth + 1, place * trips + k), Values{};
            });
        };
        level(0, context_.i64(0));
    }

    void pack_weights(Builder& build, Value packed) {
        each_channel(build, runs_, [&](Value c) {
            Substitution channel;
            channel.set(channels_.index(), channels_.begin() + c);
            each_term(build, channel, [&](Value place, Substitution& indices) {
                build.store(packed, {c, place},
                            build.load(w_.load->array(), indices(w_.load->subscripts())));
            });
        });
        weights_ = packed;
    }

    void fill_patch(Builder& build, Value a) {
        const Scalar narrow = w_.type().scalar;
        if (!sum_.condition.is_true()) {
            const Value outside = cast(narrow, -a);
            holds_ = holds_ & eq(cast(type_, outside), -a);
            loop_like(build, *sum_.loops[0], context_.i64(0), terms(), {},
                      [&](Value k, const Values&) {
                          return build.store(patch_, {k}, outside), Values{};
                      });
        }
        // What is left of the condition once the ranges have had their part.
        Value gate = context_.boolean(true);
        std::vector<IndexRange> ranges;
        const Facts::Scope scope(facts_);
        for (const Statement* loop : sum_.loops) {
            ranges.push_back({loop->begin(), loop->end()});
            facts_.enter(*loop);
        }
        DependsOn varies(defined_within(*sum_.loops[0]));
        for (const Value clause : analysis::clauses_of(sum_.condition)) {
            const std::vector<Polynomial> gaps = facts_.constraints_from(clause, true);
            bool is_kept = false;
            for (size_t k = 0; k < ranges.size() && gaps.size() == 1 && !is_kept; ++k)
                is_kept = ranges[k].keep_where(gaps[0], sum_.loops[k]->index(), varies, facts_);
            if (!is_kept) gate = gate & clause;
        }
        copy_inputs(build, ranges, gate, {}, 0, context_.i64(0));
    }

    void copy_inputs(Builder& build, const std::vector<IndexRange>& ranges, Value gate,
                     Substitution indices, size_t depth, Value place) const {
        const auto put = [&](Value at, Value x, Value when) {
            build.store(patch_, {at}, cast(w_.type().scalar, x) ^ sign_flip(), when);
            return Values{};
        };
        const Value array = x_.load->array();
        if (depth == order_.size()) {
            put(place, build.load(array, indices(x_.load->subscripts()), indices(gate)),
                indices(gate));
            return;
        }
        const Statement& loop = *sum_.loops[order_[depth]];
        const IndexRange& range = ranges[order_[depth]];
        const auto place_of = [&](Value k) {
            return place * sum_.trips(order_[depth]) + (k - loop.begin());
        };
        const auto one_by_one = [&] {
            return loop_like(build, loop, range.begin, range.end, {}, [&](Value k, const Values&) {
                indices.set(loop.index(), k);
                return copy_inputs(build, ranges, gate, indices, depth + 1, place_of(k)), Values{};
            });
        };
        // Where the last two loops read one run of memory, as the columns and channels of an image
        // do, they are one loop.
        if (depth + 2 != order_.size() || !gate.is_true()) return void(one_by_one());
        const Statement& last = *sum_.loops[order_.back()];
        const Value width = sum_.trips(order_.back());
        Polynomial bytes;
        for (size_t axis = 0; axis < rank_of(array); ++axis)
            bytes = bytes + Polynomial::of(x_.load->subscripts()[axis]) *
                                Polynomial::of(strides_of(array)[axis]);
        const Polynomial step = bytes.coefficient_of(loop.index());
        const Polynomial rest = bytes.without(loop.index()).without(last.index());
        DependsOn moves(ValueSet{loop.index(), last.index()});
        const int64_t item = x_.type().bytes();
        if (!bytes.is_valid() || bytes.coefficient_of(last.index()) != item ||
            moves(step.to_value(context_)) || moves(rest.to_value(context_)) ||
            !ranges[order_.back()].begin.is(last.begin()) ||
            !ranges[order_.back()].end.is(last.end()))
            return void(one_by_one());
        const auto at_once = [&] {
            Substitution first = indices;
            first.set(loop.index(), range.begin);
            first.set(last.index(), last.begin());
            const Value length = (range.end - range.begin) * width;
            const Value run = row_major_array(
                x_.type().scalar, offset(address_of(array), first(bytes.to_value(context_))),
                Values{length});
            return loop_like(build, last, context_.i64(0), length, {}, [&](Value k, const Values&) {
                return put(place_of(range.begin) * width + k, build.load(run, {k}), gate);
            });
        };
        build.branch(eq(step.to_value(context_), width * item), at_once, one_by_one);
    }

    Value input(Builder& build, Value k) const {
        if (patch_) return cast(type_, build.load(patch_, {k}));
        Substitution index;
        index.set(sum_.loops[0]->index(), sum_.loops[0]->begin() + k);
        return cast(type_, build.load(x_.load->array(), index(x_.load->subscripts())));
    }

    Value weight(Builder& build, Value c, Value k) const {
        return cast(type_, build.load(weights_, {c, k}));
    }

    void each_channel(Builder& build, Value runs, const std::function<void(Value)>& body) const {
        loop_like(build, channels_, context_.i64(0), select(runs, count(), 0), {},
                  [&](Value c, const Values&) { return body(c), Values{}; });
    }

    Values add_up(Builder& build, size_t sums, const std::function<Values(Value)>& terms_at) const {
        return loop_like(build, *sum_.loops.back(), context_.i64(0), terms(),
                         Values(sums, context_.integer(type_, 0)), [&](Value k, Values so_far) {
                             const Values added = terms_at(k);
                             for (size_t n = 0; n < sums; ++n) so_far[n] = so_far[n] + added[n];
                             return so_far;
                         });
    }

    // Takes the sum out of the channel loop, which then reads its parts.
    void finish(Value dots, Value totals, Value a, Value inputs) {
        Block loads;
        Builder build(context_, loads);
        const Value c = channels_.index() - channels_.begin();
        Value total = cast(type_, sum_.loops[0]->initial()[0]) + build.load(dots, {c});
        if (totals) total = total + a * build.load(totals, {c});
        Substitution result;
        result.set(sum_.totals[0], cast(sum_.totals[0].type().scalar, total + w_.offset * inputs));
        auto& body = channels_.body().statements;
        body.insert(body.erase(body.begin() + static_cast<ptrdiff_t>(place_)),
                    loads.statements.begin(), loads.statements.end());
        result.apply(channels_.body());
    }

    std::span<Statement* const> around_;
    Statement& channels_;
    size_t place_;
    Facts& facts_;
    const target::Settings& settings_;
    analysis::Magnitudes& magnitudes_;
    Context& context_;
    Value holds_;
    SumNest sum_;
    Scalar type_ = Scalar::I32;
    Factor x_;
    Factor w_;
    size_t top_ = 0;             // the outermost of `around_` that has the same weights throughout
    Value runs_;                 // whether it gets to the channel loop
    std::vector<size_t> order_;  // of the sum's loops in memory, outermost first
    bool packs_ = false;
    Value weights_;  // channels by terms
    Value patch_;
};

class LayerFinder {
public:
    LayerFinder(Kernel& kernel, const target::Settings& settings, bool may_lack_workspace)
        : kernel_(kernel),
          settings_(settings),
          magnitudes_(kernel),
          may_lack_workspace_(may_lack_workspace) {}

    // Rewrites the first layer that it finds, and tells whether there was one.
    bool rewrite_one(Block& block) {
        for (Statement& statement : block.statements) {
            if (statement.plain) continue;
            if (!loops_.empty() && is_counted(statement) && try_layer(block, statement))
                return true;
            // Only loops that stand directly in each other share their weights.
            const bool is_chained = is_counted(statement);
            const auto outer = std::pair(loops_, parents_);
            if (!is_chained) loops_ = {}, parents_ = {};
            if (is_chained) loops_.push_back(&statement), parents_.push_back(&block);
            for (size_t side = 0; side < statement.blocks.size(); ++side) {
                const Facts::Scope scope(facts_);
                facts_.enter(statement, side);
                if (rewrite_one(statement.blocks[side])) return true;
            }
            std::tie(loops_, parents_) = outer;
            facts_.pass(statement);
        }
        return false;
    }

private:
    bool try_layer(Block& body, const Statement& sum) {
        const Facts::Scope scope(facts_);
        facts_.pass(sum);
        Layer layer(loops_, &sum - body.statements.data(), facts_, settings_, magnitudes_);
        if (!layer.is_found()) return false;
        Block& outside = *parents_[layer.top()];
        const ptrdiff_t first = loops_[layer.top()] - outside.statements.data();
        const ptrdiff_t after = std::ssize(outside.statements) - first - 1;
        Substitution renaming;
        Statement plain = clone(outside.statements[first], renaming);
        leave_plain(plain);
        kernel_.remarks.push_back(
            {loops_.back()->position,
             "its sums are plain dot products, with any offsets and borders taken out of them"});
        auto [memory, usual, holds] = layer.build(*parents_.back(), may_lack_workspace_);

        const auto begin = outside.statements.begin() + first;
        const auto end = outside.statements.end() - after;
        std::move(begin, end, std::back_inserter(usual.statements));
        const Values results = usual.statements.back().results;
        for (Value& result : usual.statements.back().results) result = fresh_like(result);
        usual.yields = usual.statements.back().results;
        Block rare{{}, {plain}, plain.results};
        memory.statements.push_back({Kind::If,
                                     {~holds},
                                     results,
                                     {std::move(rare), std::move(usual)},
                                     plain.position,
                                     true});
        outside.statements.insert(outside.statements.erase(begin, end), memory.statements.begin(),
                                  memory.statements.end());
        return true;
    }

    Kernel& kernel_;
    const target::Settings& settings_;
    analysis::Magnitudes magnitudes_;
    bool may_lack_workspace_;
    Facts facts_;
    std::vector<Statement*> loops_;
    std::vector<Block*> parents_;  // of each of those
};

}  // namespace

void form_dot_products(Kernel& kernel, const target::Settings& settings) {
    // The caller of a kernel with no temporaries may pass no workspace.
    const bool may_lack_workspace =
        !settings.machine.has_threads && !contains(kernel.body, Kind::Allocate);
    bool has_changed = false;
    while (LayerFinder(kernel, settings, may_lack_workspace).rewrite_one(kernel.body))
        has_changed = true;
    if (!has_changed) return;
    simplify::simplify(kernel, settings);
    simplify::precompute(kernel, settings);
}

}  // namespace lanefold::schedule
