// The `fit-ints` pass. It needs a simplified kernel, and leaves one.
//
// A Python int almost always fits 64 bits, so its excess is 0. In order of preference:
//  1. a test before the loop shows that, and a plain copy of the loop runs if it fails;
//  2. a sum is split into plain sums, from which its excess follows after the loop;
//  3. the loop takes it for 0, and hands over to a plain copy after a trip that makes it otherwise.
#include <algorithm>
#include <utility>

#include "analysis/facts.h"
#include "analysis/reduction.h"
#include "ir/builder.h"
#include "ir/effects.h"
#include "simplify/excesses.h"
#include "simplify/nodes.h"
#include "simplify/overflow_exits.h"
#include "simplify/passes.h"
#include "simplify/scales.h"
#include "simplify/sizes.h"
#include "simplify/wide_sums.h"

namespace lanefold::simplify {
namespace {

using namespace ir;

// A size is summed in float32, so half the range is left for its rounding.
constexpr double largest_tested_size = 0x1p62;
constexpr double largest_proved_size = 0x1.fffffp62;

// Those that the loop computes, and those from outside that it tests or computes with.
Values excesses_in(const Statement& loop) {
    DependsOn varies(defined_within(loop));
    Values found;
    ValueSet seen;
    const auto is_done = [&](Value node) {
        if (seen.contains(node)) return true;
        const bool is_choice = node.is(Op::Select) && node.type() == Scalar::I64;
        if (varies(node) || node.type().is_bool() || is_choice) return false;
        if (stands_for_excess(node)) found.push_back(node);
        seen.insert(node);
        return true;
    };
    for_each_use(loop, [&](Value use) {
        post_order(use, is_done, [&](Value node) {
            seen.insert(node);
            if (stands_for_excess(node)) found.push_back(node);
        });
    });
    return found;
}

// Makes 0 of each excess that a test before the loop can show to be, and returns that test. All are
// taken for 0 at first, and those that do not follow from the others are given up.
Value hoist(Context& context, Statement& loop, const ValueSet& untested) {
    Values kept = excesses_in(loop);
    DependsOn varies(defined_within(loop));
    const YieldedSizes yielded = yielded_sizes(loop);
    for (;;) {
        Substitution zeros = as_zeros(kept);
        Sizes sizes(context, loop, yielded, zeros);
        Value test = context.boolean(true);
        const auto is_zero = [&](Value value) { return is_zero_on_every_path(zeros(value)); };
        const auto holds = [&](Value excess) {
            if (!varies(excess)) {
                test = test & eq(excess, 0);
                return true;
            }
            if (excess.is(Op::Variable)) {
                const Values sources = sizes.sources_of(excess);
                return !sources.empty() && std::ranges::all_of(sources, is_zero);
            }
            if (!is_zero(excess[1]) || !is_zero(excess[3])) return false;
            const Size size = sizes.of_exact_result(excess);
            if (size.most < largest_proved_size) return true;
            if (excess.is(Op::MulExcess) && (untested.contains(excess[0] * excess[2]) ||
                                             untested.contains(excess[2] * excess[0])))
                return false;
            test = test & (size.now < largest_tested_size);
            return size.usual < largest_tested_size;
        };
        if (std::erase_if(kept, std::not_fn(holds)) > 0) continue;
        zeros.apply(loop);
        return test;
    }
}

// For x * c + d with a small d, as when digits are gathered, one test of x stands for two of
// overflow. Else null.
Value is_near_overflow(Value sum) {
    constexpr int64_t margin = int64_t{1} << 32;
    if (!sum.is(Op::AddExcess) && !sum.is(Op::SubExcess)) return {};
    const size_t side = sum[1].is(Op::MulExcess) ? 0 : 2;
    const Value product = sum[side + 1];
    const analysis::Interval term = analysis::Facts().rough_interval(sum[2 - side]);
    if (!product.is(Op::MulExcess) || !sum[side].is(Op::Mul) || term.min < -margin ||
        term.max > margin || sum[3 - side].as_integer() != 0 || product[1].as_integer() != 0 ||
        product[3].as_integer() != 0)
        return {};
    const size_t factor = product[0].is(Op::Literal) ? 0 : 2;
    if (!(product[factor].as_integer() > 1)) return {};
    const int64_t most = (INT64_MAX - margin) / *product[factor].as_integer();
    return 2 * most < cast(Scalar::U64, product[2 - factor] + most);
}

// It may be true for an excess that is 0, as when two others cancel.
Value may_not_be_zero(Value excess, int depth = 4) {
    if (depth > 0 && excess.is(Op::Select)) {
        return select(excess[0], may_not_be_zero(excess[1], depth - 1),
                      may_not_be_zero(excess[2], depth - 1));
    }
    if (depth == 0 || !is_excess(excess.op())) return ne(excess, 0);
    if (const Value is_near = is_near_overflow(excess)) return is_near;
    return may_not_be_zero(excess[1], depth - 1) | may_not_be_zero(excess[3], depth - 1) |
           ne(ir::excess(excess.op(), excess[0], 0, excess[2], 0), 0);
}

// As `run = max(0, run + int(k[i]))` does. A comparison reads an excess in many instructions, and a
// sum seldom has one.
bool compares_sums_in_a_recurrence(const Statement& loop) {
    const Values nodes = nodes_used_by(loop.body());
    const auto is_product = [](Value it) { return it.is(Op::MulExcess) || it.is(Op::ShlExcess); };
    const auto compares = [](Value it) {
        return (it.is(Op::Lt) || it.is(Op::Le)) && (is_excess(it[0].op()) || is_excess(it[1].op()));
    };
    return std::ranges::any_of(nodes, compares) && std::ranges::none_of(nodes, is_product) &&
           !analysis::find_reductions(loop).recurrences.empty();
}

Values append_plain(Builder& build, const Statement& loop, const Values& operands) {
    Substitution fresh;
    Statement& copy = build.append(clone(loop, fresh));
    copy.operands = operands;
    leave_plain(copy);
    return copy.results;
}

Values unless(Builder& build, Value is_rare, const Builder::Branch& rare,
              const Builder::Branch& usual) {
    if (is_rare.is_false()) return usual();
    build.branch(is_rare, rare, usual);
    Statement& choice = build.last();
    choice.rare = true;
    for (size_t k = 0; k < choice.results.size(); ++k) {
        const Value like = choice.blocks[0].yields[k];
        if (stands_for_excess(like))
            choice.results[k] = like.context().variable(Scalar::I64, "", {.is_excess = true});
    }
    return choice.results;
}

// `plain` is the loop as it was written, from which the plain copies are made.
class LoopFitter {
public:
    LoopFitter(Builder& build, Statement loop, bool has_scales)
        : build_(build),
          context_(build.context()),
          loop_(std::move(loop)),
          plain_(loop_),
          has_scales_(has_scales) {}

    Values fit(bool is_outermost) {
        if (!is_outermost) return fit_inner_loops_first(true);
        return hoisted([&] { return fit_inner_loops_first(false); });
    }

    static bool fit_all(Context& context, Block& block, bool is_outermost, bool has_scales) {
        Builder build(context, block);
        Substitution results;
        bool has_changed = false;
        for (Statement& statement : std::exchange(block.statements, {})) {
            context.position = statement.position;
            if (has_changed) results.apply(statement);
            if (statement.is_loop() && !statement.plain && !excesses_in(statement).empty()) {
                const Values old_results = statement.results;
                for (Value& result : statement.results) result = fresh_like(result);
                results.set(old_results,
                            LoopFitter(build, std::move(statement), has_scales).fit(is_outermost));
                has_changed = true;
                continue;
            }
            for (size_t k = statement.first_hot_block(); k < statement.blocks.size(); ++k) {
                if (!statement.is_loop())
                    has_changed |= fit_all(context, statement.blocks[k], is_outermost, has_scales);
            }
            build.append(std::move(statement));
        }
        if (has_changed) block.yields = results(block.yields);
        return has_changed;
    }

private:
    size_t first_initial() const { return loop_.is(Kind::For) ? 3 : 0; }

    Values as_written() { return append_plain(build_, plain_, plain_.operands); }

    Values hoisted(const Builder::Branch& then) {
        // A multiplier fills its word, so a test of sizes would fail where the guard's passes.
        const Value holds =
            hoist(context_, loop_, has_scales_ ? rescaled_products(loop_) : ValueSet());
        return unless(build_, ~holds, [&] { return as_written(); }, then);
    }

    // A sum that starts from 0, and is added to the variable afterwards, asks nothing of the
    // variable. So a loop around this one still has a sum.
    Values fit_inner_loops_first(bool may_hoist) {
        fit_all(context_, loop_.body(), false, has_scales_);
        context_.position = loop_.position;
        const Values initial(loop_.initial().begin(), loop_.initial().end());
        const std::vector<size_t> sums = find_wide_sums(loop_);
        for (const size_t place : sums) {
            for (Statement* version : {&loop_, &plain_}) {
                version->operands[first_initial() + place - 1] = context_.i64(0);
                version->operands[first_initial() + place] = context_.i64(0);
            }
        }
        const auto rest = [&] { return split(sums.empty() ? sums : find_wide_sums(loop_)); };
        Values results = may_hoist ? hoisted(rest) : rest();
        for (const size_t k : sums) {
            results[k] =
                excess(Op::AddExcess, initial[k - 1], initial[k], results[k - 1], results[k]);
            results[k - 1] = initial[k - 1] + results[k - 1];
        }
        return results;
    }

    Values split(const std::vector<size_t>& sums) {
        if (sums.empty() || sums.size() < carried_excesses().size()) return hopeful();
        return unless(
            build_, ~may_split_sums(loop_, sums), [&] { return as_written(); },
            [&] { return build_split_sums(build_, loop_, sums); });
    }

    std::vector<size_t> carried_excesses() const {
        ValueSet used;
        for_each_use(loop_.body(), [&](Value use) { collect(use, used); });
        std::vector<size_t> places;
        for (size_t k = 0; k < loop_.results.size(); ++k) {
            const Value accumulator = loop_.accumulators()[k];
            if (stands_for_excess(accumulator) && used.contains(accumulator)) places.push_back(k);
        }
        return places;
    }

    // The loop gains two results: the index to go on from, and whether it has given up.
    Values hopeful() {
        const std::vector<size_t> places = carried_excesses();
        const bool watches = !places.empty() || compares_sums_in_a_recurrence(loop_);
        // A loop that runs to its end may yet get threads, which an exit would deny it.
        if (!watches && !(exits_early(loop_) && makes_ints_of_floats(loop_)))
            return build_.append(std::move(loop_)).results;
        const size_t count = loop_.results.size();
        const Value zero = context_.i64(0);
        const Value yes = context_.boolean(true);
        Values at_once(loop_.initial().begin(), loop_.initial().end());
        at_once.insert(at_once.end(), {loop_.is(Kind::For) ? loop_.begin() : zero, yes});

        Value starts_wide = ~yes;
        Substitution zeros;
        for (const size_t k : places) {
            starts_wide =
                starts_wide | ne(std::exchange(loop_.operands[first_initial() + k], zero), 0);
            zeros.set(loop_.accumulators()[k], zero);
        }
        Block& body = loop_.body();
        zeros.apply(body);
        Values again = zeros(loop_.accumulators());
        again.insert(again.end(), {loop_.is(Kind::For) ? loop_.index() : zero, yes});
        Values observed;
        for (size_t k = 0; k < count; ++k) {
            if (!stands_for_excess(loop_.accumulators()[k])) observed.push_back(body.yields[k]);
        }
        for (const Value usually : {zero, ~yes}) add_constant_accumulator(usually);
        leave_at_large_floats(loop_, again);
        if (watches) leave_at_overflows(loop_, again, observed);

        // A trip that writes nothing is simply run again, so no excess needs computing here.
        Values on_overflow = again;
        if (effects(body).writes) {
            std::copy_n(body.yields.begin(), count, on_overflow.begin());
            if (loop_.is(Kind::For)) on_overflow[count] = loop_.index() + loop_.step();
        }
        Value overflows = ~yes;
        for (const size_t k : places)
            overflows = overflows | may_not_be_zero(std::exchange(body.yields[k], zero));
        Builder(context_, body).exit_if(overflows, on_overflow);

        Values results = unless(
            build_, starts_wide, [&] { return at_once; },
            [&] { return build_.append(std::move(loop_)).results; });
        Values resumed(results.begin(), results.begin() + static_cast<ptrdiff_t>(count));
        Values operands = resumed;
        if (plain_.is(Kind::For))
            operands.insert(operands.begin(), {results[count], plain_.end(), plain_.step()});
        return unless(
            build_, results.back(), [&] { return append_plain(build_, plain_, operands); },
            [&] { return resumed; });
    }

    void add_constant_accumulator(Value constant) {
        loop_.operands.push_back(constant);
        loop_.body().arguments.push_back(context_.variable(constant.type()));
        loop_.body().yields.push_back(constant);
        loop_.results.push_back(context_.variable(constant.type()));
        for (Statement& exit : loop_.body().statements) {
            if (exit.is(Kind::Exit)) exit.operands.push_back(constant);
        }
    }

    Builder& build_;
    Context& context_;
    Statement loop_;
    Statement plain_;
    bool has_scales_;
};

}  // namespace

void fit_ints(Kernel& kernel, const target::Settings& settings) {
    const Position outer = kernel.context->position;
    if (LoopFitter::fit_all(*kernel.context, kernel.body, true, assumes_scales(settings.machine)))
        simplify(kernel, settings);
    kernel.context->position = outer;
}

}  // namespace lanefold::simplify
