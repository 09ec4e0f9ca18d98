// Constants, polynomials, exponents and rare branches. Double-word arithmetic is in pair.cpp.
#include "math/arithmetic.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace lanefold::math {

double two_to(int exponent) { return std::ldexp(1.0, exponent); }

Arithmetic::Arithmetic(ir::Builder& builder, ir::Scalar type, const target::Settings& settings)
    : builder(builder),
      type(type),
      precision(type == ir::Scalar::F32 ? 24 : 53),
      max_exponent(type == ir::Scalar::F32 ? 127 : 1023),
      is_fused(settings.machine.fuses(ir::Type(type).bytes()) &&
               settings.math != target::MathMode::Reproducible),
      is_fast(settings.math == target::MathMode::Fast),
      uses_builtins(is_fast && settings.machine.has_math_builtins && type == ir::Scalar::F32) {}

std::span<const double> Arithmetic::numbers(const Numbers& list) const {
    return type == ir::Scalar::F32 ? list.float32 : list.float64;
}

Pair Arithmetic::pair(const Numbers& list) const {
    return {number(numbers(list)[0]), number(numbers(list)[1])};
}

Value Arithmetic::mul_add(Operand a, Operand b, Operand c) const {
    return is_fused ? fma(a, b, c) : a * b + c;
}

// Horner's rule for the leading terms, which decide the error. A long tail is split into its even
// and odd terms, which halves the chain of dependent operations at the price of one square.
Value Arithmetic::polynomial(Value x, const Numbers& coefficients, size_t skipped) const {
    constexpr size_t leading_terms = 2;
    constexpr size_t long_tail = 6;
    const auto terms = numbers(coefficients).subspan(skipped);
    const auto horner = [&](Value at, size_t first, size_t stride) {
        size_t term = first + (terms.size() - 1 - first) / stride * stride;
        Value sum = number(terms[term]);
        while (term != first) sum = mul_add(sum, at, terms[term -= stride]);
        return sum;
    };
    if (terms.size() < leading_terms + long_tail) return horner(x, 0, 1);
    Value sum = mul_add(horner(x * x, leading_terms + 1, 2), x, horner(x * x, leading_terms, 2));
    for (size_t term = leading_terms; term-- > 0;) sum = mul_add(sum, x, terms[term]);
    return sum;
}

Value Arithmetic::times_sign_of(Value x, Value sign) const {
    return (bits(x) ^ (bits(sign) & bits(number(-0.0)))).as_float();
}

// Adding this rounds a float to a whole number, and leaves that number in the low bits.
double Arithmetic::shifter() const { return 1.5 * two_to(precision - 1) + 2 * max_exponent; }

Whole Arithmetic::nearest(Value x) const {
    const Value shifted = x + shifter();
    return {shifted - shifter(), shifted};
}

Whole Arithmetic::nearest_product(Value x, double factor) const {
    const Value shifted = mul_add(x, factor, shifter());
    return {shifted - shifter(), shifted};
}

Value Arithmetic::power_of_two(const Whole& exponent) const {
    return ((bits(exponent.shifted) - pattern(max_exponent)) << (precision - 1)).as_float();
}

Value Arithmetic::scale(Value x, const Whole& exponent) const {
    const Bits both = bits(exponent.shifted);
    const Bits first = (both >> 1) << (precision - 1);
    return x * first.as_float() * ((both << (precision - 1)) - first).as_float();
}

Value Arithmetic::leading_power(Value x) const {
    return (bits(x) & bits(number(infinity))).as_float();
}

// The exponent field becomes a float as the low bits of 2^(precision - 1), which `bias` includes:
// vector units often cannot convert 64-bit integers.
Factored Arithmetic::factor_with_bias(Value x, Value bias) const {
    const Bits least = bits(number(std::numbers::sqrt2 / 2));
    const Bits raised = bits(x) + (bits(number(1)) - least);
    const Bits fraction = raised & pattern((uint64_t{1} << (precision - 1)) - 1);
    const Bits field = (raised >> (precision - 1)) | bits(number(two_to(precision - 1)));
    return {(fraction + least).as_float(), field.as_float() - bias};
}

Factored Arithmetic::factor_normal(Value x) const {
    return factor_with_bias(x, number(two_to(precision - 1) + max_exponent));
}

Factored Arithmetic::factor(Value x) {
    const Value bias = number(two_to(precision - 1) + max_exponent);
    const Value is_normal = (x >= smallest_normal()) & (x < infinity);
    const Values normal = unless("factor", is_normal, {x, bias}, [&]() -> Values {
        const Value if_positive = select(x < infinity, bias + precision, -infinity);
        const Value otherwise = select(eq(x, 0), number(infinity), not_a_number);
        return {x * two_to(precision), select(x > 0, if_positive, otherwise)};
    });
    return factor_with_bias(normal[0], normal[1]);
}

Values Arithmetic::unless(std::string_view name, Value is_usual, const Values& usual,
                          const ir::Builder::Branch& rare) {
    if (is_usual.is_true()) return usual;
    if (is_usual.is_false()) return rare();
    std::pair request(name, std::vector{is_usual.id()});
    for (Value value : usual) request.second.push_back(value.id());
    if (const auto known = branches_.find(request); known != branches_.end()) return known->second;

    auto outside = std::exchange(branches_, {});  // results of a nested block do not outlive it
    const Values results = builder.branch(~is_usual, rare, [&] { return usual; });
    builder.last().rare = true;
    branches_ = std::move(outside);
    return branches_[request] = results;
}

}  // namespace lanefold::math
