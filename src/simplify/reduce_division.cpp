// The `reduce-division` pass: within loops, a division by a literal or by an invariant value
// becomes a multiplication by a reciprocal. The reciprocal floats out of the loop as any invariant
// does. Loop bounds keep their divisions, which Facts can reason about.
#include <bit>

#include "simplify/passes.h"
#include "simplify/scoped_map.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Interval;
using ir::Op;
using ir::Scalar;
using ir::Statement;
using ir::Value;

__extension__ using WideUnsigned = unsigned __int128;

// With m = ceil(2^k / d), x * m >> k is x // d while x * (m * d - 2^k) stays below 2^k.
Value by_literal(Value dividend, uint64_t most, uint64_t divisor) {
    const int bits = dividend.type().bits();
    for (int shift = 0; shift < static_cast<int>(std::bit_width(divisor)); ++shift) {
        const WideUnsigned scale = WideUnsigned{1} << (bits + shift);
        const WideUnsigned multiplier = (scale + divisor - 1) / divisor;
        if (multiplier >> bits != 0) break;
        if ((multiplier * divisor - scale) * most < scale) {
            return ir::binary(Op::MulHigh, dividend, static_cast<uint64_t>(multiplier)) >> shift;
        }
    }
    return {};
}

// A reciprocal that is rounded down gives the quotient or one less.
Value by_reciprocal(Value dividend, Value divisor) {
    const Value reciprocal = floordiv(dividend.context().integer(dividend.type(), -1), divisor);
    const Value estimate = ir::binary(Op::MulHigh, dividend, reciprocal);
    return estimate + cast(dividend.type().scalar, divisor <= dividend - estimate * divisor);
}

// For d > 0 and x < 0, x // d is ~(~x // d). For d < 0, it is ~((x - 1) // -d).
Value quotient_of(Value x, const Interval& x_range, Value d, const Interval& d_range) {
    ir::Context& context = x.context();
    const ir::Type type = x.type();
    const Scalar natural = ir::integer_scalar(type.bits(), false);
    const Value zero = context.integer(type, 0);
    const Value d_sign = d_range.min >= 0 ? zero : d >> (type.bits() - 1);
    Value x_sign = x_range.min >= 0 ? zero : x >> (type.bits() - 1);
    if (d_range.min < 0) x_sign = select(x < -d_sign, context.integer(type, -1), zero);

    const Value dividend = cast(natural, (x + d_sign) ^ x_sign);
    const Value divisor = cast(natural, d_range.min >= 0 ? d : abs(d));
    const auto most = static_cast<uint64_t>(x_range.magnitude());
    Value quotient;
    if (divisor.is(Op::Literal)) quotient = by_literal(dividend, most, divisor.payload());
    if (!quotient) quotient = by_reciprocal(dividend, divisor);
    return cast(type.scalar, quotient) ^ x_sign ^ d_sign;
}

// In any other loop a division costs little beside the loops within.
bool runs_often(const Statement& loop) {
    return loop.marks.lanes > 1 ||
           !(contains(loop.body(), ir::Kind::For) || contains(loop.body(), ir::Kind::While));
}

class DivisionReducer {
public:
    void run(ir::Block& block, int depth, bool is_hot) {
        const auto define = [&](const ir::Values& variables) {
            for (const Value variable : variables) {
                depths_[variable] = depth;
                if (is_hot) is_hot_.add(variable);
            }
        };
        define(block.arguments);
        for (Statement& statement : block.statements) {
            ir::Values operands = statement.operands;
            const size_t first = statement.is_access() ? 1 : statement.is(ir::Kind::For) ? 3 : 0;
            for (size_t k = first; k < operands.size(); ++k) operands[k] = reduced_(operands[k]);
            for (size_t side = 0; side < statement.blocks.size() && !statement.plain; ++side) {
                const Facts::Scope scope(facts_);
                facts_.enter(statement, side);
                run(statement.blocks[side], depth + statement.is_loop(),
                    statement.is_loop() ? runs_often(statement) : is_hot);
            }
            define(statement.results);
            facts_.pass(statement);
            statement.operands = std::move(operands);
        }
        for (Value& yield : block.yields) yield = reduced_(yield);
    }

private:
    Value reduce(Value original, Value rebuilt) {
        int& depth = depths_[original];
        for (const Value operand : original.operands()) depth = std::max(depth, depths_[operand]);
        const bool is_remainder = original.is(Op::Mod);
        if ((!is_remainder && !original.is(Op::FloorDiv)) || !rebuilt.is(original.op()) ||
            original.type().is_vector() || depths_[original[1]] >= depths_[original[0]] ||
            !is_hot_(original[0])) {
            return rebuilt;
        }
        const Value x = rebuilt[0];
        const Value d = rebuilt[1];
        if (const auto number = d.as_integer(); number > 0 && std::has_single_bit(d.payload())) {
            return is_remainder ? x & (*number - 1) : x >> std::countr_zero(d.payload());
        }
        const Interval d_range = facts_.rough_interval(original[1]);
        if (d_range == Interval::point(0)) return x.context().integer(x.type(), 0);
        const Value quotient = quotient_of(x, facts_.interval(original[0]), d, d_range);
        const Value result = is_remainder ? x - quotient * d : quotient;
        return facts_.proves(ne(original[1], 0)) ? result : select(eq(d, 0), 0, result);
    }

    Facts facts_;
    ir::DependsOn is_hot_{ir::ValueSet{}};
    ScopedMap reduced_{facts_,
                       [this](Value original, Value rebuilt) { return reduce(original, rebuilt); }};
    ir::ValueMap<int> depths_;  // of the innermost loop in which a value varies
};

}  // namespace

void reduce_division(ir::Kernel& kernel, const target::Settings&) {
    DivisionReducer().run(kernel.body, 0, false);
}

}  // namespace lanefold::simplify
