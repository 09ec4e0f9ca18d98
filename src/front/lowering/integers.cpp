// The operators on Python's ints that take a branch. Numbers that fit 64 bits get the machine's
// operation, and library/wide.py does the rest.
#include "front/values/integers.h"

#include <algorithm>
#include <bit>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

using analysis::Interval;
using ir::Op;

std::optional<int> exact_logarithm(const Number& number) {
    const Int128 constant = integer_constant(number).value_or(0);
    if (constant <= 0 || (constant & (constant - 1)) != 0) return {};
    const auto high = static_cast<uint64_t>(constant >> 64);
    return std::countr_zero(static_cast<uint64_t>(constant)) + (high ? std::countr_zero(high) : 0);
}

class IntOperator {
public:
    IntOperator(Lowering& in, const Ufunc& ufunc, const Numbers& x)
        : in_(in), emitter_(in.emitter), ufunc_(ufunc), a_(x[0]), b_(x[1]) {}

    Object run() {
        const std::string_view symbol = ufunc_.symbol;
        if (symbol == "/") return divide();
        if (symbol == "**") return power();
        if (integer_constant(a_) && integer_constant(b_)) return {};
        if (symbol == "//" || symbol == "%") return floored(symbol == "%" ? Op::Mod : Op::FloorDiv);
        if (symbol == "|" || symbol == "^") return join_bits();
        const bool compares = symbol.find_first_of("<=>") == 0 || symbol == "!=";
        if (symbol == "<<" || !compares) return {};
        // The upper bits of a product of unsigned numbers are known only from its factors.
        const Value is_known = is_not_lost_product(a_) & is_not_lost_product(b_);
        return is_known.is_true() ? Object() : usually(is_known, [&] { return plainly(a_, b_); });
    }

private:
    Number plainly(const Number& a, const Number& b) { return ufunc_.apply(emitter_, {a, b}); }
    Number constant(Int128 value) const { return python_int(emitter_.context, value); }
    static Value fits(const Number& x) { return eq(excess_of(x), 0); }

    Value is_not_lost_product(const Number& x) const {
        if (!holds_unsigned_product(x.excess)) return emitter_.context.boolean(true);
        const bool is_surely_unsigned = x.excess.is(Op::MulExcess) &&
                                        operand_of_excess(x.excess, 0).is_unsigned_int() &&
                                        operand_of_excess(x.excess, 1).is_unsigned_int();
        return emitter_.context.boolean(!is_surely_unsigned) & ne(x.excess, ir::lost_excess);
    }

    Object usually(Value condition, const std::function<Object()>& usual,
                   const std::string& otherwise = "wide_operator") {
        const auto unusual = [&] {
            return in_.call_library(otherwise, {text(std::string(ufunc_.symbol)), a_, b_});
        };
        std::vector<ir::Statement>& statements = emitter_.regions.back()->block.statements;
        const size_t before = statements.size();
        const Value is_unusual = negate(condition);
        Object result = choose(in_.arrays, is_unusual, unusual, usual);
        if (statements.size() > before && statements.back().is(ir::Kind::If) &&
            statements.back().condition().is(is_unusual)) {
            statements.back().rare = true;
            leave_plain(statements.back().blocks[0]);
        }
        return result;
    }

    void check_divisor(const char* message) {
        emitter_.check(truth(b_), ir::Error::ZeroDivision, message);
    }

    // Up to 2^53 both convert exactly, so that the quotient is rounded only once.
    Object divide() {
        const auto converts = [&](const Number& x) {
            if (range_of(emitter_, x).magnitude() <= Int128{1} << 53)
                return emitter_.context.boolean(true);
            return eq(excess(Op::ShlExcess, low_of(x), excess_of(x), 10, 0), 0);
        };
        const Value is_usual = converts(a_) & converts(b_);
        if (is_usual.is_true()) return {};
        check_divisor("division by zero");
        return usually(is_usual, [&] {
            return python(cast(Scalar::F64, low_of(a_)) / cast(Scalar::F64, low_of(b_)));
        });
    }

    Object floored(Op op) {
        if (const auto bits = exact_logarithm(b_); bits && !(is_narrow(a_) && is_narrow(b_))) {
            if (op == Op::FloorDiv) {
                return usually(is_not_lost_product(a_),
                               [&] { return exact_quotient(emitter_, a_, *bits); });
            }
            if (*bits < 63) return python(mod(low_of(a_), low_of(b_)));
            if (*bits <= 64)
                return exact(emitter_, Op::And, a_, constant((Int128{1} << *bits) - 1));
        }
        check_divisor("integer division or modulo by zero");
        const bool is_unsigned = a_.is_unsigned_int() || b_.is_unsigned_int();
        const auto is_usual = [&](const Number& x) {
            if (!is_unsigned) return fits(x);
            if (range_of(emitter_, x).fits(Scalar::U64)) return emitter_.context.boolean(true);
            return fits(x) & (0 <= low_of(x));
        };
        Object result = usually(is_usual(a_) & is_usual(b_), [&] {
            return is_unsigned ? unsigned_floored(op) : signed_floored(op);
        });
        if (op == Op::FloorDiv && !a_.is_unsigned_int()) return result;
        const Number whole = settle_int(emitter_, result, std::identity());
        // A remainder lies between 0 and the divisor.
        if (op == Op::Mod && is_narrow(b_)) return python(low_of(whole));
        if (op == Op::Mod && b_.is_unsigned_int()) return python(cast(Scalar::U64, whole.value));
        return result;
    }

    Number unsigned_floored(Op op) {
        return {binary(op, cast(Scalar::U64, a_.value), cast(Scalar::U64, b_.value)), true};
    }

    // Only -2^63 // -1 overflows.
    Number signed_floored(Op op) {
        const Value result = binary(op, low_of(a_), low_of(b_));
        if (op == Op::Mod || !range_of(emitter_, b_).contains(-1) ||
            !range_of(emitter_, a_).contains(INT64_MIN))
            return {result, true};
        const Value negated = select(eq(low_of(b_), -1), low_of(a_), 0);
        return python_int(result, excess(Op::SubExcess, 0, 0, negated, 0));
    }

    // An unsigned int stays so beside one that is not negative, which keeps a hash in 64 bits.
    Object join_bits() {
        const bool is_left = a_.is_unsigned_int();
        const Number& other = is_left ? b_ : a_;
        if (is_left == b_.is_unsigned_int() || range_of(emitter_, other).fits(Scalar::U64))
            return {};
        const Value is_natural = is_narrow(other)
                                     ? 0 <= low_of(other)
                                     : eq(excess_of(other), cast(Scalar::I64, low_of(other) < 0));
        return choose(
            in_.arrays, is_natural,
            [&] { return plainly(is_left ? a_ : b_, {cast(Scalar::U64, other.value), true}); },
            [&] { return plainly(a_, b_); });
    }

    Object power() {
        const Interval exponent = range_of(emitter_, b_);
        if (exponent.min >= 0) return whole_power();
        check_not_lost(emitter_, b_);
        const auto reciprocal = [&] {
            emitter_.check(truth(a_), ir::Error::ZeroDivision,
                           "0.0 cannot be raised to a negative power");
            const Override cannot_fail(emitter_.has_float_errors, false);
            return plainly({convert(emitter_, a_, Scalar::F64), true}, b_);
        };
        const bool is_negated =
            b_.value.is(Op::Neg) || (b_.value.is(Op::Sub) && b_.value[0].as_integer() == 0);
        emitter_.power_of_either_sign =
            std::max(emitter_.power_of_either_sign,
                     is_negated ? Emitter::Power::Float : Emitter::Power::Int);
        return choose(in_.arrays, is_negative(b_), reciprocal, [&] { return whole_power(); });
    }

    Object whole_power() {
        if (const auto exponent = integer_constant(b_); exponent && *exponent < 128) {
            Number power = constant(1);
            for (int bit = std::bit_width(static_cast<unsigned>(*exponent)); bit-- > 0;) {
                power = times(power, power);
                if ((*exponent >> bit & 1) != 0) power = times(power, a_);
            }
            return power;
        }
        if (const auto bits = exact_logarithm(a_))
            return exact(emitter_, Op::Shl, constant(1), times(b_, constant(*bits)));
        if (integer_constant(a_) == -1) return python(1 - 2 * (low_of(b_) & 1));
        // The bits of the factors add up.
        const Value bits = 64 - unary(Op::LeadingZeros, abs(low_of(a_)));
        const Value is_small = range_of(emitter_, a_).within({-1, 1})
                                   ? emitter_.context.boolean(true)
                                   : (low_of(b_) < 64) & (bits * low_of(b_) < 64);
        const auto wrapping = [&] {
            return python(call(ir::Function::PowInt, std::array{low_of(a_), low_of(b_)}));
        };
        return usually(fits(a_) & fits(b_) & is_small, wrapping, "wide_power");
    }

    Number times(const Number& a, const Number& b) {
        if (integer_constant(a) == 1 || integer_constant(b) == 1)
            return to_python_int(emitter_, integer_constant(a) == 1 ? b : a);
        return exact(emitter_, Op::Mul, a, b);
    }

    Lowering& in_;
    Emitter& emitter_;
    const Ufunc& ufunc_;
    const Number& a_;
    const Number& b_;
};

Object halves_of(Lowering& /*in*/, const Objects& x) {
    const Number& integer = *x[0].as<Number>();
    return Tuple{{Number{low_of(integer)}, Number{excess_of(integer)}}};
}

Object from_halves(Lowering& /*in*/, const Objects& x) {
    return python_int(x[0].as<Number>()->value, x[1].as<Number>()->value);
}

Object terms_of(Lowering& /*in*/, const Objects& x) {
    const Value excess = x[0].as<Number>()->excess;
    if (!holds_unsigned_product(excess)) return none();
    return Tuple{{text(excess.is(Op::MulExcess)   ? "*"
                       : excess.is(Op::AddExcess) ? "+"
                                                  : "-"),
                  operand_of_excess(excess, 0), operand_of_excess(excess, 1)}};
}

Object is_unsigned(Lowering& in, const Objects& x) {
    return python(in.emitter.context.boolean(x[0].as<Number>()->scalar() == Scalar::U64));
}

Object whole_number(Lowering& in, const Objects& x) {
    const auto* array = x[0].as<Array>();
    if (array && array->rank() == 0)
        return whole_number(in, {Number{in.arrays.only_element(*array)}});
    return settle_int(in.emitter, x[0], [&](const Number& number) {
        check_is_index(in.emitter, number);
        return to_python_int(in.emitter, number);
    });
}

constexpr Native integer_table[] = {
    {".intrinsics.halves_of", 1, 1, halves_of},
    {".intrinsics.from_halves", 2, 2, from_halves},
    {".intrinsics.terms_of", 1, 1, terms_of},
    {".intrinsics.is_unsigned", 1, 1, is_unsigned},
    {".intrinsics.whole_number", 1, 1, whole_number, true},
};

}  // namespace

std::span<const Native> integer_intrinsics() { return integer_table; }

bool Lowering::is_bit_field(const Node& binary) {
    return (binary.text == "&" || binary.text == "%") && binary[0].is(Syntax::Binary) &&
           (binary[0].text == ">>" || binary[0].text == "//");
}

// `(h >> 16) & 0xFFFF` needs only the low 64 bits of h, though the shift alone needs all.
Object Lowering::bit_field(const Node& binary) {
    const Node& shift = binary[0];
    Object whole = evaluate(shift[0]);
    const Object count = evaluate(shift[1]);
    const auto shifted = [&] {
        const Visit visit(emitter, place_of(shift));
        const Override site(emitter.site, {frame_->site, &shift});
        return operate(shift.text, whole, count);
    };
    const std::vector<Case> cases = cases_of(emitter.context, whole);
    const auto is_int = [](const Case& each) {
        return each.object.as<Number>() && is_python_int(*each.object.as<Number>());
    };
    const auto is_wide = [](const Case& each) { return bool(each.object.as<Number>()->excess); };
    if (!std::ranges::all_of(cases, is_int) || std::ranges::none_of(cases, is_wide)) {
        const Object left = shifted();
        return operate(binary.text, left, evaluate(binary[1]));
    }
    const Object mask = evaluate(binary[1]);
    const auto bits = [](const Object& operand, std::string_view symbol) -> Int128 {
        const auto* number = operand.as<Number>();
        const Int128 constant =
            number && number->weak ? integer_constant(*number).value_or(-1) : -1;
        if (constant < 0 || constant >> 64 != 0) return 128;
        if (symbol == ">>") return constant;
        return symbol == "&" ? std::bit_width(static_cast<uint64_t>(constant))
                             : exact_logarithm(*number).value_or(128);
    };
    if (bits(count, shift.text) + bits(mask, binary.text) <= 64)
        whole = operate("&", whole, python_int(emitter.context, UINT64_MAX));
    return operate(binary.text, shifted(), mask);
}

Object Lowering::operate_on_ints(const Ufunc& ufunc, const Numbers& x) {
    return IntOperator(*this, ufunc, x).run();
}

}  // namespace lanefold::front
