// The `emulate-float64` pass, for devices that have none. It gives IEEE 754's results from integer
// arithmetic. Afterwards a launch only moves its float64 values: loads, stores, selects, bitcasts.
#include <bit>

#include "lower/float_format.h"
#include "lower/gpu.h"

namespace lanefold::lower {
namespace {

using namespace ir;

constexpr int places = 55;  // of a quotient or root: two more than the precision

Value has_sign(Value x) { return bitcast(Scalar::I64, x) < 0; }
Value negated(Value x) { return Format(x).with_sign(Format(x).magnitude(x), ~has_sign(x)); }
Value one_if(Value condition) { return cast(Scalar::U64, condition); }

Value sum(Value x, Value y) {
    constexpr int spare = 9;  // bits below the last, which leave room for a carry above
    const Format f(x);
    const Value is_ordered = f.magnitude(y) <= f.magnitude(x);
    const Parts a = f.parts(select(is_ordered, x, y));
    const Parts b = f.parts(select(is_ordered, y, x));
    const Value full = select(b.is_zero, 0, b.significand << spare);
    const Value distance = cast(Scalar::U64, a.exponent - b.exponent);
    const Value aligned = full >> distance | one_if(ne(full >> distance << distance, full));
    const Value is_difference = a.is_negative ^ b.is_negative;
    const Value digits = (a.significand << spare) + select(is_difference, -aligned, aligned);
    return select(a.is_regular() & ne(digits, 0),
                  f.rounded(digits, a.exponent - (f.precision - 1 + spare), a.is_negative),
                  f.special(a.is_nan | (b.is_infinite & is_difference), a.is_infinite,
                            a.is_negative & (a.is_infinite | b.is_negative)));
}

Value product(Value x, Value y) {
    const Format f(x);
    const Parts a = f.parts(x);
    const Parts b = f.parts(y);
    const Value left = a.significand << (64 - f.precision);
    const Value right = b.significand << (64 - f.precision);
    const Value digits = binary(Op::MulHigh, left, right) | one_if(ne(left * right, 0));
    const Value is_negative = a.is_negative ^ b.is_negative;
    const Value is_infinite = a.is_infinite | b.is_infinite;
    return select(a.is_regular() & b.is_regular(),
                  f.rounded(digits, a.exponent + b.exponent - 62, is_negative),
                  f.special(a.is_nan | b.is_nan | (is_infinite & (a.is_zero | b.is_zero)),
                            is_infinite, is_negative));
}

// A bit at a time, since these devices have no 64-bit division either.
Value quotient(Value x, Value y) {
    const Format f(x);
    const Parts a = f.parts(x);
    const Parts b = f.parts(y);
    Value rest = a.significand;
    Value digits = f.context.integer(Scalar::U64, 0);
    for (int place = 0; place <= places; ++place) {
        const Value fits = b.significand <= rest;
        digits = digits << 1 | one_if(fits);
        rest = select(fits, rest - b.significand, rest) << 1;
    }
    return f.quotient(a, b, digits << 1 | one_if(ne(rest, 0)), places + 1);
}

Value root(Value x) {
    const Format f(x);
    const Parts a = f.parts(x);
    Value rest = a.significand << (cast(Scalar::U64, a.exponent & 1) + (places + 1 - f.precision));
    Value digits = f.context.integer(Scalar::U64, 0);
    for (int64_t bit = int64_t{1} << places; bit > 0; bit /= 2) {
        const Value growth = (digits << 1) + bit;  // of the square, if this bit is set
        const Value fits = growth <= rest;
        digits = select(fits, digits + bit, digits);
        rest = select(fits, rest - growth, rest) << 1;
    }
    return f.root(x, digits << 1 | one_if(ne(rest, 0)), places + 1);
}

Value compared(Op op, Value x, Value y) {
    const Format f(x);
    const auto key = [&](Value value) {
        const Value size = cast(Scalar::I64, f.magnitude(value));
        return select(has_sign(value), -size, size);
    };
    const Value is_ordered = maximum(f.magnitude(x), f.magnitude(y)) <= f.infinity();
    const Value holds = binary(op, key(x), key(y));
    return op == Op::Ne ? holds | ~is_ordered : holds & is_ordered;
}

Value made_whole(Op op, Value x) {
    const Format f(x);
    const auto bits_of = [&](double value) {
        return f.context.literal(Scalar::U64, std::bit_cast<uint64_t>(value));
    };
    const Value size = f.magnitude(x);
    const Value is_small = size < bits_of(1);
    const Value mask = (f.unit() - 1) >> ((size >> (f.precision - 1)) - f.bias);
    const Value fraction = select(is_small, size, size & mask);
    const Value whole = size - fraction;
    const Value step = select(is_small, bits_of(1), mask + 1);
    const Value half = select(is_small, bits_of(0.5), step >> 1);
    const Value goes_away = op == Op::Floor   ? has_sign(x)
                            : op == Op::Ceil  ? ~has_sign(x)
                            : op == Op::Trunc ? f.context.boolean(false)
                                              : half < fraction + one_if(ne(whole & step, 0));
    return f.with_sign(select(goes_away & ne(fraction, 0), whole + step, whole), has_sign(x));
}

Value converted(Scalar to, Value x) {
    Context& context = x.context();
    if (!x.type().is_float()) {
        const Value is_negative = x.type().is_signed() ? x < 0 : context.boolean(false);
        const Value bits = cast(Scalar::U64, x);
        const Value size = select(is_negative, -bits, bits);
        const Value scale = context.integer(Scalar::I32, 0);
        return select(eq(size, 0), 0.0, Format(context, to).rounded(size, scale, is_negative));
    }
    const Format from(x);
    const Parts a = from.parts(x);
    if (to == Scalar::Bool) return ~a.is_zero;
    const Value digits = cast(Scalar::U64, a.significand);
    const Value scale = a.exponent - (from.precision - 1);
    if (Type(to).is_float()) {
        const Format f(context, to);
        return select(a.is_regular(), f.rounded(digits, scale, a.is_negative),
                      f.special(a.is_nan, a.is_infinite, a.is_negative));
    }
    // A negative count shifts everything out.
    const Value size = digits << cast(Scalar::U64, scale) | digits >> cast(Scalar::U64, -scale);
    return cast(to, select(a.is_negative, -size, size));
}

Value emulated(Value node, const Values& operands) {
    const Value x = operands.front();
    const Value y = operands.back();
    if (node.type() != Scalar::F64 && x.type() != Scalar::F64) return {};
    const Format f(node.context(), Scalar::F64);
    switch (node.op()) {
    case Op::Add: return sum(x, y);
    case Op::Sub: return sum(x, negated(y));
    case Op::Mul: return product(x, y);
    case Op::Div: return quotient(x, y);
    case Op::Sqrt: return root(x);
    case Op::Neg: return negated(x);
    case Op::Abs: return bitcast(Scalar::F64, f.magnitude(x));
    case Op::CopySign: return f.with_sign(f.magnitude(x), has_sign(y));
    case Op::Min: return select(compared(Op::Lt, y, x), y, x);
    case Op::Max: return select(compared(Op::Lt, x, y), y, x);
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Rint: return made_whole(node.op(), x);
    case Op::Cast: return converted(node.type().scalar, x);
    default: return is_comparison(node.op()) ? compared(node.op(), x, y) : Value();
    }
}

}  // namespace

void emulate_float64(Kernel& kernel, const target::Settings& settings) {
    if (settings.machine.has_float64) return;
    // What stands for an fma still has float operations, for special operands.
    replace_in_launches(kernel, [](Value node, const Values& operands) {
        return node.is(Op::Fma) && node.type() == Scalar::F64
                   ? exact_fma(operands[0], operands[1], operands[2])
                   : Value();
    });
    replace_in_launches(kernel, emulated);
}

}  // namespace lanefold::lower
