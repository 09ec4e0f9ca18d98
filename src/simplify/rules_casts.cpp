// Removes casts that lose nothing, and keeps float32 work in float32.
#include <algorithm>
#include <cmath>

#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/rewriter.h"

namespace lanefold::simplify {
namespace {

using analysis::Interval;
using analysis::Wide;
using ir::Function;
using ir::Op;
using ir::Scalar;
using ir::Type;
using ir::Value;

Interval whole_numbers_of(Type type) {
    if (!type.is_float()) return Interval::of(type);
    const Wide limit = Wide{1} << (type.scalar == Scalar::F32 ? 24 : 53);
    return {-limit, limit};
}

Value skip_middle_cast(Value value, Rewriter& rewriter) {
    if (!value[0].is(Op::Cast)) return {};
    const Value source = value[0][0];
    const Type from = source.type();
    const Type middle = value[0].type();
    const Type to = value.type();
    if (from.is_pointer() || middle.is_pointer() || to.is_pointer()) return {};
    if (from.is_float()) {
        return middle.scalar == Scalar::F64 && to.is_float() ? cast(to.scalar, source) : Value();
    }
    const Interval range = rewriter.facts().rough_interval(source);
    bool can_skip = range.within(whole_numbers_of(middle));
    // Out of range, a float does not wrap as an integer does.
    if (middle.is_float() && to.is_integer()) can_skip &= range.fits(to);
    if (middle.is_integer() && to.is_integer()) can_skip |= to.bits() <= middle.bits();
    // `narrow` made this step, because few machines convert 64-bit lanes.
    if (middle.is_integer() && to.is_float()) can_skip &= from.bits() < middle.bits();
    return can_skip ? cast(to.scalar, source) : Value();
}

Value merge_bitcasts(Value value, Rewriter&) {
    return value[0].is(Op::Bitcast) ? bitcast(value.type().scalar, value[0][0]) : Value();
}

Value truth_of_number(Value value, Rewriter&) { return ne(value[0], 0); }

// The float32 that this float64 is a copy of, if any.
Value as_float32(Value value) {
    if (value.is(Op::Cast) && value[0].type() == Scalar::F32) return value[0];
    const auto number = value.as_float();
    const bool is_exact = number && static_cast<double>(static_cast<float>(*number)) == *number;
    return is_exact ? value.context().real(Scalar::F32, *number) : Value();
}

// The operation on the float32 values that its float64 operands are copies of.
Value in_float32(Value wide, Type type) {
    ir::Values operands;
    for (const Value operand : wide.operands()) {
        operands.push_back(operand.type().is_float() ? as_float32(operand) : operand);
        if (!operands.back()) return {};
    }
    return ir::make(wide.op(), type, operands, wide.payload());
}

Value compare_before_widening(Value value, Rewriter&) {
    if (value[0].type() == Scalar::F64) return in_float32(value, value.type());
    const bool tests_zero = (value.is(Op::Ne) || value.is(Op::Eq)) && value[1].as_integer() == 0;
    if (!tests_zero || !value[0].is(Op::Cast) || !value[0][0].type().is_bool()) return {};
    return value.is(Op::Ne) ? value[0][0] : ~value[0][0];
}

// Comparing a float with an integer needs care only where converting the integer may round.
Value exact_mixed_comparison(Value value, Rewriter& rewriter) {
    const Value tie = value[0];
    const Value usual = value[2];
    if (!tie.is(Op::Eq) || !tie[0].type().is_float() || !ir::is_comparison(usual.op())) return {};
    for (const size_t side : {0, 1}) {
        const Value converted = tie[side];
        const Value real = tie[1 - side];
        if (!converted.is(Op::Cast) || !converted[0].type().is_integer() ||
            !rewriter.facts().rough_interval(converted[0]).within(whole_numbers_of(real.type()))) {
            continue;
        }
        const bool compares_them = (usual[0].is(real) && usual[1].is(converted)) ||
                                   (usual[1].is(real) && usual[0].is(converted));
        ir::Substitution at_tie;
        at_tie.set(cast(converted[0].type().scalar, real), converted[0]);
        at_tie.set(real < 0x1p63, value.context().boolean(true));
        at_tie.set(real >= 0x1p63, value.context().boolean(false));
        if (compares_them &&
            rewriter(at_tie(value[1])).as_integer() == (usual.is(Op::Le) || usual.is(Op::Eq)))
            return usual;
    }
    return {};
}

bool rounds_to_float32(Value value) {
    return value.type() == Scalar::F32 && value[0].type() == Scalar::F64;
}

// Float64 has more than twice the digits, so rounding twice is the same as rounding once.
Value arithmetic_in_float32(Value value, Rewriter&) {
    constexpr Op correctly_rounded[] = {Op::Add,   Op::Sub,  Op::Mul,   Op::Div, Op::Sqrt,
                                        Op::Neg,   Op::Abs,  Op::Min,   Op::Max, Op::CopySign,
                                        Op::Floor, Op::Ceil, Op::Trunc, Op::Rint};
    if (!rounds_to_float32(value) || std::count(std::begin(correctly_rounded),
                                                std::end(correctly_rounded), value[0].op()) == 0) {
        return {};
    }
    return in_float32(value[0], Scalar::F32);
}

Value function_in_float32(Value value, Rewriter&) {
    if (!rounds_to_float32(value) || !value[0].is(Op::Call)) return {};
    // These depend on the format, and not only on the numbers.
    const auto function = static_cast<Function>(value[0].payload());
    if (function == Function::NextAfter || function == Function::FloorDivide) return {};
    // A constant such as math.exp(2.0) has no float32 operand, so it keeps its float64 accuracy.
    const auto operands = value[0].operands();
    const bool has_float32 = std::any_of(operands.begin(), operands.end(), [](Value operand) {
        return operand.is(Op::Cast) && operand[0].type() == Scalar::F32;
    });
    return has_float32 ? in_float32(value[0], Scalar::F32) : Value();
}

}  // namespace

Rules cast_rules() {
    Rules rules{
        {"skip-middle-cast", AllTypes, {Op::Cast}, skip_middle_cast, "i32(i64(x)) -> i32(x)"},
        {"merge-bitcasts", Numbers, {Op::Bitcast}, merge_bitcasts, "bitcast(bitcast(x)) -> x"},
        {"truth-of-number", Bools, {Op::Cast}, truth_of_number, "bool(x) -> x != 0"},
        {"compare-before-widening",
         Numbers,
         {Op::Lt, Op::Le, Op::Eq, Op::Ne},
         compare_before_widening,
         "int(g) != 0 -> g; f64(x) < f64(y) -> x < y"},
        {"exact-mixed-comparison",
         Bools,
         {Op::Select},
         exact_mixed_comparison,
         "x == f64(n) ? i64(x) < n : x < f64(n) -> x < f64(n), when |n| <= 2^53"},
        {"arithmetic-in-float32",
         Floats,
         {Op::Cast},
         arithmetic_in_float32,
         "f32(f64(x) * f64(y)) -> x * y"},
        {"function-in-float32",
         Floats,
         {Op::Cast},
         function_in_float32,
         "f32(exp(f64(x))) -> exp(x)"},
    };
    rules.back().changes_rounding = true;
    return rules;
}

}  // namespace lanefold::simplify
