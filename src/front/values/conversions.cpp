// Promotion and conversion between scalar types.
#include <fmt/core.h>

#include "front/values/integers.h"

namespace lanefold::front {
namespace {

using ir::Error;
using ir::Op;

int kind_rank(ir::Type type) { return type.is_bool() ? 0 : type.is_integer() ? 1 : 2; }

Int128 lowest(ir::Type type) { return type.is_signed() ? -(Int128{1} << (type.bits() - 1)) : 0; }
Int128 highest(ir::Type type) { return (Int128{1} << (type.bits() - type.is_signed())) - 1; }

Scalar promote_sized(ir::Type a, ir::Type b) {
    if (kind_rank(a) < kind_rank(b)) std::swap(a, b);
    if (b.is_bool()) return a.scalar;
    if (a.is_float()) {
        const int bytes = std::max(a.bytes(), b.bytes() * (b.is_float() ? 1 : 2));
        if (bytes == 2 && (a == b || !b.is_float())) return a.scalar;
        return bytes <= 4 ? Scalar::F32 : Scalar::F64;
    }
    if (a.is_signed() == b.is_signed()) return (a.bytes() > b.bytes() ? a : b).scalar;
    if (b.is_signed()) std::swap(a, b);
    if (b == Scalar::U64) return Scalar::F64;
    return ir::integer_scalar(std::max(a.bits(), 2 * b.bits()), true);
}

bool value_fits(Value value, ir::Type type, int depth) {
    const ir::Type from = value.type();
    if (lowest(type) <= lowest(from) && highest(from) <= highest(type)) return true;
    if (const auto constant = value.as_integer()) {
        return lowest(type) <= *constant && *constant <= highest(type);
    }
    if (depth == 0) return false;
    if (value.is(Op::Select)) {
        return value_fits(value[1], type, depth - 1) && value_fits(value[2], type, depth - 1);
    }
    return value.is(Op::Cast) && !value[0].type().is_float() &&
           holds_exactly(from.scalar, value[0].type().scalar) &&
           value_fits(value[0], type, depth - 1);
}

// A cast that goes inside a choice of constants, so that no lane ever has the wider type.
Value cast_through(Scalar to, Value value) {
    if (value.is(Op::Select) && value[1].is(Op::Literal) && value[2].is(Op::Literal)) {
        return pick(value[0], cast(to, value[1]), cast(to, value[2]));
    }
    return cast(to, value);
}

// The cases of a clamped integer then all convert to one value, and no choice is left among them.
Value shared_value(const Number& number) {
    const Value shared = number.converted;
    const bool is_the_same = shared && shared.type().is_integer() && number.type().is_integer() &&
                             surely_fits(number, shared.type().scalar);
    return is_the_same ? shared : number.value;
}

// C leaves a float beyond the integer's range undefined. NumPy's builds pass through a wider
// signed type, so that moderate values wrap.
Value cast_as_in_c(Value value, ir::Type to) {
    if (!value.type().is_float() || !to.is_integer()) return cast(to.scalar, value);
    if (to == Scalar::U64) {
        return select(value < 0, cast(Scalar::U64, cast(Scalar::I64, value)),
                      cast(to.scalar, value));
    }
    const bool needs_64_bits = to == Scalar::I64 || to == Scalar::U32;
    return cast(to.scalar, cast(needs_64_bits ? Scalar::I64 : Scalar::I32, value));
}

// Both limits are exact, and the truncated value needs no rounding to compare with them. Gives the
// value in a form that is plainly no NaN, even where the checks have a gate.
Value check_truncation(Emitter& emitter, Value value, Int128 least, Int128 most,
                       std::string message) {
    if (value.type().is_half()) value = cast(Scalar::F32, value);
    emitter.check(eq(value, value), Error::Value, "cannot convert float NaN to integer");
    value = select(eq(value, value), value, 0);
    const Value whole = least == INT64_MIN ? value : unary(Op::Trunc, value);
    emitter.check((static_cast<double>(least) <= whole) & (whole < static_cast<double>(most + 1)),
                  Error::Overflow, std::move(message));
    return value;
}

Value truncate_checked(Emitter& emitter, Value value, ir::Type to) {
    value = check_truncation(emitter, value, lowest(to), highest(to),
                             fmt::format("a float is out of bounds for {}", dtype_name(to.scalar)));
    return cast(to.scalar, value);
}

void check_range(Emitter& emitter, const Number& number, ir::Type to) {
    if (surely_fits(number, to.scalar)) return;
    const Value value = number.value;
    const auto message = [&](std::string_view shown) {
        return fmt::format("Python integer {}out of bounds for {}", shown, dtype_name(to.scalar));
    };
    if (number.excess && to == Scalar::U64) {
        return emitter.check(eq(number.excess, cast(Scalar::I64, value < 0)), Error::Overflow,
                             message(""));
    }
    if (number.excess && !emitter.ints_are_promised_to_fit)
        emitter.check(eq(number.excess, 0), Error::Overflow, message(""));
    Value fits = emitter.context.boolean(!number.big);
    if (lowest(to) > lowest(value.type())) fits = fits & (int64_t(lowest(to)) <= value);
    if (highest(to) < highest(value.type())) fits = fits & (value <= int64_t(highest(to)));
    const bool printable = !number.big && value.type() != Scalar::U64;
    emitter.check(fits, Error::Overflow, message(printable ? "{0} " : ""),
                  printable ? Values{cast(Scalar::I64, value)} : Values{});
}

bool is_converted_to(const Number& number, ir::Type type) {
    return number.converted && number.converted.type() == type;
}

Value narrow_checked(Emitter& emitter, const Number& number, ir::Type to) {
    check_range(emitter, number, to);
    return is_converted_to(number, to) ? number.converted
                                       : cast_through(to.scalar, shared_value(number));
}

Value convert_checked(Emitter& emitter, const Number& number, ir::Type to) {
    return number.type().is_float() ? truncate_checked(emitter, number.value, to)
                                    : narrow_checked(emitter, number, to);
}

}  // namespace

NumberType promote(NumberType a, NumberType b) {
    if (!a.weak && !b.weak) return {promote_sized(a.scalar, b.scalar)};
    if (a.weak) std::swap(a, b);
    const NumberType winner = kind_rank(b.scalar) > kind_rank(a.scalar) ? b : a;
    return {winner == NumberType{Scalar::U64, true} ? Scalar::I64 : winner.scalar, a.weak};
}

bool holds_exactly(Scalar wide, Scalar narrow) {
    const bool rounds =
        ir::Type(wide).is_float() && (narrow == Scalar::I64 || narrow == Scalar::U64);
    return promote_sized(wide, narrow) == wide && !rounds;
}

bool casts_within_kind(Scalar from, Scalar to) {
    return kind_rank(from) <= kind_rank(to) &&
           !(ir::Type(from).is_signed() && ir::Type(to).is_unsigned());
}

Number python_int(ir::Context& context, Int128 value) {
    Number number{context.i64(static_cast<int64_t>(value)), true};
    if (value != static_cast<int64_t>(value)) number.big = value;
    if (number.big && value >> 64 == 0) number.value = cast(Scalar::U64, number.value);
    return number;
}

std::optional<Int128> integer_constant(const Number& number) {
    if (number.big) return number.big;
    if (!number.value.is(Op::Literal) || number.type().is_float() || number.excess) return {};
    if (number.scalar() == Scalar::U64) return number.value.payload();
    return number.value.as_integer();
}

bool surely_fits(const Number& number, Scalar type) {
    if (number.big) return lowest(type) <= *number.big && *number.big <= highest(type);
    return !number.excess && value_fits(number.value, type, 4);
}

Value convert(Emitter& emitter, const Number& number, Scalar to) {
    const ir::Type type = to;
    if (number.weak && type.is_integer()) return convert_checked(emitter, number, type);
    if (number.excess) check_not_lost(emitter, number);
    if (is_converted_to(number, type)) return number.converted;
    if (type.is_bool()) return truth(number);
    if (!number.weak) return cast_as_in_c(number.value, type);
    if (number.big) return emitter.context.real(type, static_cast<double>(*number.big));
    if (number.excess) return cast(to, nearest_float(number));
    const Value shared = shared_value(number);
    return holds_exactly(Scalar::F64, shared.type().scalar) && !shared.is(number.value)
               ? cast(to, shared)
               : cast_through(to, cast_through(Scalar::F64, number.value));
}

Value convert_for_store(Emitter& emitter, const Number& number, Scalar to) {
    const bool is_checked = ir::Type(to).is_signed() && !holds_exactly(to, number.scalar());
    return is_checked ? convert_checked(emitter, number, to) : convert(emitter, number, to);
}

Number to_python_int(Emitter& emitter, const Number& number) {
    if (!number.type().is_float()) {
        if (!is_narrow(number)) return {number.value, true, {}, number.big, number.excess};
        return {cast(Scalar::I64, shared_value(number)), true};
    }
    if (!emitter.has_exact_ints)
        return {truncate_checked(emitter, number.value, Scalar::I64), true};
    const Value real =
        check_truncation(emitter, number.value, lowest(Scalar::I64), highest(Scalar::U64),
                         "a float is too large for the 64 bits that a Python int has in a kernel");
    // As 0 - -2^63 has, which tells later passes that it is an excess.
    const Value above =
        excess(Op::SubExcess, 0, 0, select(real < 0x1p63, emitter.i64(0), INT64_MIN), 0);
    return python_int(
        cast(Scalar::I64,
             real - select(eq(above, 0), emitter.context.real(real.type(), 0), 0x1p64)),
        above);
}

void check_is_index(Emitter& emitter, const Number& number) {
    if (number.type().is_float() || (number.type().is_bool() && !number.weak)) {
        emitter.type_error(fmt::format("an integer is needed here, not {}", describe(number)),
                           "convert it with int(), or divide with // in place of /");
    }
}

Value to_index(Emitter& emitter, const Number& number) {
    check_is_index(emitter, number);
    if (number.big) return emitter.i64(*number.big < 0 ? INT64_MIN : INT64_MAX);
    return convert_for_store(emitter, number, Scalar::I64);
}

Value truth(const Number& number) {
    if (number.big) return number.value.context().boolean(true);
    if (number.excess) return ne(number.value, 0) | ne(number.excess, 0);
    return number.type().is_bool() ? number.value : ne(number.value, 0);
}

}  // namespace lanefold::front
