// The `share-divisors` pass. An exact division takes a GPU a dozen instructions. With the exact
// reciprocal r of d it takes three, by Markstein's theorem: q = x r, corrected by (x - q d) r. So
// the quotients that a run of stores needs share their reciprocal, and one test of their range.
#include <map>

#include "ir/builder.h"
#include "ir/placement.h"
#include "ir/walk.h"
#include "lower/gpu.h"

namespace lanefold::lower {
namespace {

using namespace ir;

constexpr size_t fewest_quotients = 4;

// Within these bounds neither a quotient nor a remainder overflows or is subnormal.
Value is_moderate(Value x, double bound) { return (1 / bound <= abs(x)) & (abs(x) <= bound); }

Values divide(Builder& build, const Values& dividends, Value divisor) {
    Value is_safe = is_moderate(divisor, 0x1p30);
    Values plain;
    Values quick;
    const Value reciprocal = 1.0 / divisor;
    for (Value x : dividends) {
        is_safe = is_safe & is_moderate(x, 0x1p90);
        const Value estimate = x * reciprocal;
        quick.push_back(fma(fma(-divisor, estimate, x), reciprocal, estimate));
        plain.push_back(x / divisor);
    }
    const Values quotients = build.branch(~is_safe, [&] { return plain; }, [&] { return quick; });
    build.last().rare = true;
    return quotients;
}

Block share(Context& context, Block& block, const Placement& placement, Substitution& shared) {
    Block result{block.arguments};
    Builder build(context, result);
    for (size_t index = 0; index < block.statements.size(); ++index) {
        Statement& statement = block.statements[index];
        std::map<uint32_t, Values> by_divisor;
        ValueSet taken;
        for (int k = 0; statement.is(Kind::Store) && k < statement.marks.lanes; ++k) {
            for (Value value : placement.before(block, index + k)) {
                if (!value.is(Op::Div) || value.type() != Scalar::F32 || DependsOn(taken)(value))
                    continue;
                taken.insert(value);
                by_divisor[value[1].id()].push_back(value);
            }
        }
        for (const auto& [divisor, quotients] : by_divisor) {
            if (quotients.size() < fewest_quotients) continue;
            Values dividends;
            for (Value quotient : quotients) dividends.push_back(shared(quotient[0]));
            shared.set(quotients, divide(build, dividends, shared(quotients[0][1])));
        }
        statement.operands = shared(statement.operands);
        for (Block& inner : statement.blocks) inner = share(context, inner, placement, shared);
        result.statements.push_back(std::move(statement));
    }
    result.yields = shared(block.yields);
    return result;
}

}  // namespace

void share_divisors(Kernel& kernel, const target::Settings& settings) {
    if (!settings.machine.has_fma || !settings.machine.gpu.has_exact_division) return;
    walk(kernel.body, [&](Statement& launch) {
        if (!launch.is(Kind::Launch)) return;
        Substitution shared;
        launch.body() = share(*kernel.context, launch.body(), Placement(launch.body()), shared);
    });
}

}  // namespace lanefold::lower
