#include <algorithm>

#include "analysis/reduction.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "schedule/passes.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// x + a * b as one operation, where `keeps` is the operand that stands for x.
Value fused(Op op, const Values& operands, size_t keeps) {
    const Value product = operands[1 - keeps];
    if (!product.is(Op::Mul)) return {};
    if (op == Op::Add) return fma(product[0], product[1], operands[keeps]);
    return keeps == 0 ? fma(-product[0], product[1], operands[0])
                      : fma(product[0], product[1], -operands[1]);
}

// x + fma(a, b, c * d) as fma(a, b, fma(c, d, x)): one operation fewer, in a longer chain.
Value fused_innermost(Op op, const Values& operands, size_t keeps) {
    const Value sum = operands[1 - keeps];
    if (op != Op::Add || !sum.is(Op::Fma) || !sum[2].is(Op::Mul)) return {};
    return fma(sum[0], sum[1], fma(sum[2][0], sum[2][1], operands[keeps]));
}

// In s + a * b - c * d the term is a difference, whose products cancel only if both are rounded.
// Updates that follow each other are fused only if they are copies of one, as unrolling makes.
bool has_single_terms(const analysis::Fold& fold) {
    const ValueSet updates(fold.updates.begin(), fold.updates.end());
    const auto follows_another = [&](Value update) {
        const auto is_another = [&](Value operand) {
            while (operand.is(Op::Select)) operand = operand[updates.contains(operand[1]) ? 1 : 2];
            return updates.contains(operand) && operand.position() != update.position();
        };
        return std::ranges::any_of(update.operands(), is_another);
    };
    return std::ranges::none_of(fold.updates, follows_another);
}

}  // namespace

void fuse_multiply_add(Kernel& kernel, const target::Settings& settings) {
    if (!settings.machine.has_fma || settings.math == target::MathMode::Reproducible) return;
    const bool fuses_all = settings.math == target::MathMode::Fast;
    const bool counts_instructions = settings.machine.issue_width == 1;
    ValueSet updates;
    walk(kernel.body, [&](const Statement& loop) {
        if (!loop.is_loop() || fuses_all) return;
        for (const analysis::Fold& fold : analysis::find_reductions(loop).folds) {
            if (analysis::changes_rounding(fold, loop) && has_single_terms(fold))
                updates.insert(fold.updates.begin(), fold.updates.end());
        }
    });
    if (updates.empty() && !fuses_all) return;

    // In an update the running sum is never itself a product, so either operand may be tried.
    Substitution rewritten;
    ValueSet seen;
    for_each_use(kernel.body, [&](Value root) {
        post_order(
            root, [&](Value value) { return seen.contains(value); },
            [&](Value value) {
                seen.insert(value);
                const bool is_sum = (value.is(Op::Add) || value.is(Op::Sub)) &&
                                    value.type().is_float() &&
                                    settings.machine.fuses(value.type().bytes());
                if (fuses_all && counts_instructions && value.is(Op::Fma) &&
                    value[2].as_float() == 0)
                    rewritten.set(value, rewritten(value[0]) * rewritten(value[1]));
                if (!is_sum || !(fuses_all || updates.contains(value))) return;
                const Values operands = rewritten(value.operands());
                kernel.context->position = value.position();
                Value result = fused(value.op(), operands, 0);
                if (!result) result = fused(value.op(), operands, 1);
                for (size_t k = 0; k < 2 && !result && fuses_all && counts_instructions; ++k)
                    result = fused_innermost(value.op(), operands, k);
                if (result) rewritten.set(value, result);
            });
    });
    rewritten.apply(kernel.body);
}

}  // namespace lanefold::schedule
