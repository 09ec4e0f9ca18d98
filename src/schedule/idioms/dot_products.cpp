// The `dot-products` pass: a quantized layer, as an instruction that multiplies and adds bytes
// needs it.
//
//     for p:                                      for c: totals[c] = SUM w[c, :]
//         for c:                                  for p:
//             s = SUM over k, if inside:    ->        patch[k] = x[p + k] if inside else -a
//                 (x[p + k] + a) * w[c, k]            for c: dots[c] = SUM patch[:] * w[c, :]
//             out[p, c] = f(s)                        for c: out[p, c] =
//                                                         f(dots[c] + a * totals[c])
//
// Integers wrap, so the laws of a ring are all that it needs. The last loop can have lanes of its
// own.
#include <algorithm>

#include "schedule/canonical/trim.h"
#include "schedule/idioms/layer.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"
#include "simplify/passes.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Facts;
using analysis::Polynomial;

class LayerRewriter : public Layer {
public:
    using Layer::Layer;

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
                level(depth + 1, place * trips + k);
                return Values{};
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
                          build.store(patch_, {k}, outside);
                          return Values{};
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
                copy_inputs(build, ranges, gate, indices, depth + 1, place_of(k));
                return Values{};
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
                  [&](Value c, const Values&) {
                      body(c);
                      return Values{};
                  });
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
        LayerRewriter layer(loops_, &sum - body.statements.data(), facts_, settings_, magnitudes_);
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
