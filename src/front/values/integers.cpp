#include "front/values/integers.h"

namespace lanefold::front {
namespace {

using analysis::Interval;
using ir::Op;

constexpr Int128 word = Int128{1} << 64;

Op excess_op(Op op) {
    return op == Op::Add   ? Op::AddExcess
           : op == Op::Sub ? Op::SubExcess
           : op == Op::Mul ? Op::MulExcess
                           : Op::ShlExcess;
}

Interval exact_range(Op excess, const Interval& a, const Interval& b) {
    if (std::max(a.magnitude(), b.magnitude()) == analysis::unbounded) return {};
    if (excess == Op::AddExcess) return a + b;
    if (excess == Op::SubExcess) return a - b;
    if (excess == Op::MulExcess) return a * b;
    return b.within({0, 119}) ? a * Interval{Int128{1} << b.min, Int128{1} << b.max} : Interval{};
}

Interval rough_range(Emitter& emitter, const Number& integer) {
    if (integer.big) {
        return Interval::point(std::clamp(*integer.big, -analysis::unbounded, analysis::unbounded));
    }
    const Interval low = emitter.ranges.rough_interval(integer.value);
    if (!integer.excess) return low;
    const Interval above = emitter.ranges.rough_interval(integer.excess) * Interval::point(word);
    return above.magnitude() == analysis::unbounded ? Interval{} : low + above;
}

// The upper word in two's complement.
Value high_of(const Number& integer) { return excess_of(integer) + (low_of(integer) >> 63); }

Value is_lost(const Number& integer) { return eq(excess_of(integer), ir::lost_excess); }

Number natural(Value low, const Interval& range) {
    if (low.is(Op::Literal) && !range.fits(Scalar::I64))
        return python_int(low.context(), low.payload());
    return {cast(range.fits(Scalar::I64) ? Scalar::I64 : Scalar::U64, low), true};
}

Number ring(Emitter& emitter, Op op, const Number& a, const Number& b) {
    const Value low = binary(op, low_of(a), low_of(b));
    const Interval range = exact_range(excess_op(op), range_of(emitter, a), range_of(emitter, b));
    const bool stays_unsigned =
        (a.is_unsigned_int() || b.is_unsigned_int()) && range.fits(Scalar::U64);
    if (range.fits(Scalar::I64) || stays_unsigned) return natural(low, range);
    return python_int(low, excess(excess_op(op), low_of(a), excess_of(a), low_of(b), excess_of(b)));
}

Number bitwise(Emitter& emitter, Op op, const Number& a, const Number& b) {
    const Value low = binary(op, low_of(a), low_of(b));
    if (is_narrow(a) && is_narrow(b)) return {low, true};
    const Interval left = range_of(emitter, a);
    const Interval right = range_of(emitter, b);
    if (op == Op::And && (left.fits(Scalar::U64) || right.fits(Scalar::U64))) {
        return natural(
            low, {0, std::min(left.min < 0 ? word : left.max, right.min < 0 ? word : right.max)});
    }
    if (left.fits(Scalar::U64) && right.fits(Scalar::U64)) return natural(low, hull(left, right));

    const auto is_mask = [](const Number& x) { return eq(excess_of(x), 0) & (0 <= low_of(x)); };
    Value fits = eq(excess_of(a), 0) & eq(excess_of(b), 0);
    if (op == Op::And) fits = fits | is_mask(a) | is_mask(b);
    const Value above = binary(op, high_of(a), high_of(b)) - (low >> 63);
    return python_int(low,
                      select(fits, 0, select(is_lost(a) | is_lost(b), ir::lost_excess, above)));
}

// More than 127 bits do what 127 do.
Number count_of_bits(Emitter& emitter, const Number& count) {
    if (is_narrow(count)) return count;
    check_not_lost(emitter, count);
    return {select(eq(excess_of(count), 0), low_of(count), 127), true};
}

// `shifted` is the low word alone, shifted by the count.
Number shifted_right(Emitter& emitter, const Number& a, Value count, Value shifted) {
    check_not_lost(emitter, a);
    const Value above = excess_of(a);
    Value low = select(count < 64, shifted + (above << (64 - count)), high_of(a) >> (count - 64));
    if (!count.is(Op::Literal) || count.as_integer() >= 64)
        low = select(eq(above, 0), shifted, low);

    const Interval range = range_of(emitter, a);
    const Int128 least = std::clamp<Int128>(emitter.ranges.rough_interval(count).min, 0, 127);
    const bool is_bounded = range.magnitude() < analysis::unbounded;
    if (least >= 64 ||
        (is_bounded && Interval{range.min >> least, range.max >> least}.fits(Scalar::I64)))
        return {low, true};
    return python_int(low, select(eq(above, 0), 0, (high_of(a) >> count) - (low >> 63)));
}

Number shift_right(Emitter& emitter, const Number& a, Value count) {
    if (is_narrow(a)) return {low_of(a) >> count, true};
    if (!a.is_unsigned_int()) return shifted_right(emitter, a, count, low_of(a) >> count);
    const Value shifted = a.value >> cast(Scalar::U64, count);
    return natural(shifted, emitter.ranges.rough_interval(shifted));
}

// Not so for int(x), whose excess only takes the form of a difference.
bool is_result_of_its_excess(const Number& integer) {
    const Value above = integer.excess;
    return std::ranges::any_of(std::array{Op::Add, Op::Sub, Op::Mul, Op::Shl}, [&](Op op) {
        return above.is(excess_op(op)) && low_of(integer).is(binary(op, above[0], above[2]));
    });
}

bool may_be_unsigned_product(Value excess) {
    return excess.is(Op::MulExcess) && excess[1].as_integer() != 0 && excess[3].as_integer() != 0;
}

}  // namespace

bool is_python_int(const Number& number) { return number.weak && !number.type().is_float(); }

bool is_narrow(const Number& integer) {
    return !integer.big && !integer.excess && integer.scalar() != Scalar::U64;
}

bool are_exact_ints(const Emitter& emitter, const Numbers& x) {
    return is_python_int(x[0]) && is_python_int(x[1]) &&
           (emitter.has_exact_ints || !is_narrow(x[0]) || !is_narrow(x[1]));
}

Value low_of(const Number& integer) { return cast(Scalar::I64, integer.value); }

Value excess_of(const Number& integer) {
    ir::Context& context = integer.value.context();
    if (integer.big) {
        const bool borrows = static_cast<int64_t>(*integer.big) < 0;
        return context.i64(static_cast<int64_t>((*integer.big >> 64) + borrows));
    }
    if (integer.scalar() == Scalar::U64) return cast(Scalar::I64, low_of(integer) < 0);
    return integer.excess ? integer.excess : context.i64(0);
}

Value is_negative(const Number& integer) {
    if (!integer.type().is_signed()) return integer.value.context().boolean(false);
    return pick(eq(excess_of(integer), 0), integer.value < 0, excess_of(integer) < 0);
}

Interval range_of(Emitter& emitter, const Number& integer) {
    const Value above = integer.excess;
    if (!above || !is_result_of_its_excess(integer)) return rough_range(emitter, integer);
    return exact_range(above.op(), rough_range(emitter, operand_of_excess(above, 0)),
                       rough_range(emitter, operand_of_excess(above, 1)));
}

Number python_int(Value low, Value excess) {
    const auto above = excess.as_integer();
    if (above == 0) return {low, true};
    if (above && above != ir::lost_excess && low.is(Op::Literal))
        return python_int(low.context(), *above * word + *low.as_integer());
    return {.value = low, .weak = true, .excess = excess};
}

void check_int_fits(Emitter& emitter, Value condition) {
    if (emitter.ints_are_promised_to_fit) return;
    emitter.check(condition, ir::Error::Overflow,
                  "this Python int needs more bits than a kernel has for it; to let it wrap, use "
                  "np.int64 or a mask");
}

void check_not_lost(Emitter& emitter, const Number& integer) {
    if (integer.excess && range_of(emitter, integer).magnitude() == analysis::unbounded)
        check_int_fits(emitter, ne(integer.excess, ir::lost_excess));
}

Number exact(Emitter& emitter, Op op, const Number& a, const Number& b) {
    switch (op) {
    case Op::And:
    case Op::Or:
    case Op::Xor: return bitwise(emitter, op, a, b);
    case Op::Shl: return ring(emitter, op, a, count_of_bits(emitter, b));
    case Op::Shr: return shift_right(emitter, a, low_of(count_of_bits(emitter, b)));
    default: return ring(emitter, op, a, b);
    }
}

Number exact_quotient(Emitter& emitter, const Number& a, int bits) {
    if (bits > 62 || a.is_unsigned_int()) return shift_right(emitter, a, emitter.i64(bits));
    return shifted_right(emitter, a, emitter.i64(bits), floordiv(low_of(a), int64_t{1} << bits));
}

Value exact_comparison(Emitter& emitter, Op op, const Number& a, const Number& b) {
    check_not_lost(emitter, a);
    check_not_lost(emitter, b);
    return pick(equal(excess_of(a), excess_of(b)), binary(op, low_of(a), low_of(b)),
                op == Op::Eq || op == Op::Ne ? emitter.context.boolean(op == Op::Ne)
                                             : excess_of(a) < excess_of(b));
}

// The upper 63 bits round as the whole does, once the last of them also stands for those below.
Value nearest_float(const Number& integer) {
    const Value high = high_of(integer);
    const Value spare = cast(Scalar::U64, unary(Op::LeadingZeros, high ^ (high >> 63)) - 1);
    const Value low = cast(Scalar::U64, integer.value);
    const Value top = cast(Scalar::U64, high) << spare | low >> (64 - spare) |
                      cast(Scalar::U64, ne(low << spare, 0));
    const Value scale = bitcast(Scalar::F64, (1023 + 64 - spare) << 52);
    return select(eq(excess_of(integer), 0), cast(Scalar::F64, low_of(integer)),
                  cast(Scalar::F64, cast(Scalar::I64, top)) * scale);
}

Number whole_float_as_int(Value whole) {
    const Value words = unary(Op::Rint, whole * 0x1p-64);
    const Value rest = whole - words * 0x1p64;
    const Value carries = eq(rest, 0x1p63);
    return python_int(cast(Scalar::I64, select(carries, -rest, rest)),
                      cast(Scalar::I64, words) + cast(Scalar::I64, carries));
}

bool holds_unsigned_product(Value excess) {
    if (!excess || !(excess.is(Op::AddExcess) || excess.is(Op::SubExcess)))
        return excess && may_be_unsigned_product(excess);
    return may_be_unsigned_product(excess[1]) || may_be_unsigned_product(excess[3]);
}

Number operand_of_excess(Value excess, size_t side) {
    const Value low = excess[2 * side];
    if (low.is(Op::Cast) && low[0].type() == Scalar::U64) {
        const Number as_unsigned{low[0], true};
        if (excess_of(as_unsigned).is(excess[2 * side + 1])) return as_unsigned;
    }
    return python_int(low, excess[2 * side + 1]);
}

}  // namespace lanefold::front
