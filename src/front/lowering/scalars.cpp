// Functions of scalars, applied to any objects that hold them.
#include <fmt/core.h>

#include <algorithm>

#include "front/host_versions.h"
#include "front/lowering/lowering.h"
#include "front/values/float_errors.h"
#include "front/values/integers.h"
#include "front/values/mixed_types.h"
#include "front/values/static_rules.h"

namespace lanefold::front {
namespace {

// The type that every case of `either` would be converted to when it meets `other`, if there is
// one. Converting first spares computing the operation once for each case.
std::optional<Scalar> common_type(const Either& either, const Object& other, bool may_be_integer) {
    const auto* number = other.as<Number>();
    if (number ? number->weak : !other.as<Array>()) return {};
    const ir::Type sized = number ? number->scalar() : other.as<Array>()->dtype();
    std::optional<Scalar> common;
    for (const Case& each : either.cases) {
        const auto* one = each.object.as<Number>();
        if (!one) return {};
        const ir::Type type = promote(type_of(*one), {sized.scalar}).scalar;
        const bool is_exact = may_be_integer && type.is_integer() && surely_fits(*one, type.scalar);
        if (common.value_or(type.scalar) != type.scalar || !(sized.is_float() || is_exact))
            return {};
        common = type.scalar;
    }
    return common;
}

// A product of unsigned ints needs all of 128 bits, which only its own factors can give. So the
// cases of such an int are joined before it is multiplied.
bool mixes_signs(const Either& either) {
    const auto is_int = [](const Case& each) {
        const auto* number = each.object.as<Number>();
        return number && is_python_int(*number) && !number->subclass;
    };
    return std::ranges::all_of(either.cases, is_int) &&
           std::ranges::any_of(either.cases, [](const Case& each) {
               return each.object.as<Number>()->is_unsigned_int();
           });
}

// NumPy's power takes these on arrays, and they show in the result.
const Ufunc* power_shortcut(const Objects& operands, bool as_operator) {
    const auto* base = operands[0].as<Array>();
    const auto* exponent = operands[1].as<Number>();
    if (!base || !exponent || !exponent->weak) return nullptr;
    const ir::Type type = base->dtype();
    if (type.is_float() && exponent->value.as_float() == 0.5) return find_ufunc("sqrt");
    const bool squares = type.is_bool() && as_operator && integer_constant(*exponent) == 2;
    return squares ? find_ufunc("square") : nullptr;
}

NumberType element_type(const Object& operand) {
    if (const auto* array = operand.as<Array>()) return NumberType{array->dtype()};
    return type_of(*operand.as<Number>());
}

}  // namespace

Object Lowering::apply(const Ufunc& ufunc, Objects operands, bool as_operator) {
    if (frame_->has_static_types) {
        if (Object result = static_typing.apply(ufunc, operands, as_operator)) return result;
    }
    if (ufunc.symbol == "**" && as_operator && host_versions().numpy < 3 && !frame_->is_library &&
        !frame_->has_static_types && is_array(operands[0]) && operands[1].as<Number>())
        return call_library("power_before_numpy_2_3", operands);
    if (const Ufunc* shortcut =
            ufunc.symbol == "**" ? power_shortcut(operands, as_operator) : nullptr)
        return apply(*shortcut, {operands[0]}, false);
    for (size_t k = 0; k < operands.size(); ++k) {
        const Object cases = with_complex_cases(emitter.context, operands[k]);
        if (cases.is(operands[k])) continue;
        return distribute(arrays, cases, [&](const Object& one) {
            operands[k] = one;
            return apply(ufunc, operands, as_operator);
        });
    }
    for (size_t k = 0; k < operands.size(); ++k) {
        Object& operand = operands[k];
        operand = rule_out_none(emitter, operand);
        const bool is_lone = as_operator && ufunc.arity == 1 && !frame_->is_library;
        if ((is_sequence(operand) || is_list(operand)) && !is_lone)
            operand = call(builtin("numpy.array"), Objects{operand});
        if (is_complex(operand)) {
            return call_library("complex_ufunc", {text(std::string(ufunc.name)), Tuple{operands},
                                                  python(emitter.context.boolean(as_operator))});
        }
        if (const auto* array = operand.as<Array>(); array && array->rank() == 0) {
            operand = Number{arrays.only_element(*array)};
        }
        if (operand.as<Number>() || operand.as<Array>()) continue;
        if (!operand.as<Either>()) {
            emitter.type_error(
                fmt::format("`{}` does not apply to {}", as_operator ? ufunc.symbol : ufunc.name,
                            describe(operand)),
                "it takes numbers and arrays");
        }
        const auto is_weak = [](const Case& each) {
            return each.object.as<Number>() && each.object.as<Number>()->weak;
        };
        if (ufunc.symbol == "*" && as_operator &&
            std::ranges::all_of(cases_of(emitter.context, operands[1 - k]), is_weak) &&
            mixes_signs(*operand.as<Either>())) {
            operand = settle_int(emitter, operand, std::identity());
            continue;
        }
        const bool is_binary_operator = ufunc.arity == 2 && !ufunc.symbol.empty();
        if (const auto type =
                is_binary_operator
                    ? common_type(*operand.as<Either>(), operands[1 - k], ufunc.symbol != "**")
                    : std::nullopt) {
            operand = Number{settle(
                emitter, operand, [&](const Number& one) { return convert(emitter, one, *type); })};
            continue;
        }
        return distribute(arrays, operand, [&](const Object& one) {
            Objects chosen = operands;
            chosen[k] = one;
            return apply(ufunc, std::move(chosen), as_operator);
        });
    }

    if (ufunc.symbol == "**") check_integer_exponent(operands, as_operator);
    Numbers numbers;
    for (const Object& operand : operands) {
        if (operand.as<Number>()) numbers.push_back(*operand.as<Number>());
    }
    if (numbers.size() < operands.size()) {
        return arrays.map(operands,
                          [this, &ufunc](const Numbers& x) { return ufunc.apply(emitter, x); });
    }
    const auto is_weak = [](const Number& number) { return number.weak; };
    if (!as_operator && std::all_of(numbers.begin(), numbers.end(), is_weak)) {
        for (Number& number : numbers) {
            const Scalar usual = promote(type_of(number), type_of(number)).scalar;
            number = {convert(emitter, number, number.big ? Scalar::U64 : usual)};
        }
    }
    return apply_to_numbers(ufunc, numbers);
}

Object Lowering::apply_to_numbers(const Ufunc& ufunc, const Numbers& x) {
    const Override exact_ints(emitter.has_exact_ints, frame_->follows_python);
    const Override errors(emitter.has_float_errors, frame_->follows_python && !invocation_.fast);
    // The library often asks whether a length is negative, as the -1 of a shape is.
    if (frame_->is_library && ufunc.symbol == "<" && is_python_int(x[0]) && x[1].weak &&
        integer_constant(x[1]) == 0 && range_of(emitter, x[0]).min >= 0)
        return python(emitter.context.boolean(false));
    if (x.size() == 2 && are_exact_ints(emitter, x)) {
        if (Object result = operate_on_ints(ufunc, x)) return result;
    }
    return ufunc.apply(emitter, x);
}

// NumPy's integers have no negative powers.
void Lowering::check_integer_exponent(const Objects& operands, bool as_operator) {
    const NumberType exponent = element_type(operands[1]);
    const NumberType type = promote(element_type(operands[0]), exponent);
    if ((type.weak && as_operator) || !ir::Type(type.scalar).is_signed() ||
        !ir::Type(exponent.scalar).is_signed())
        return;
    const auto* number = operands[1].as<Number>();
    if (!number || range_of(emitter, *number).min < 0) call_library("check_exponents", operands);
}

Object Lowering::call_math(const Ufunc& ufunc, const Objects& given) {
    Numbers reals;
    for (const Object& argument : given) {
        const auto* array = argument.as<Array>();
        const Object number =
            array && array->rank() == 0 ? Number{arrays.only_element(*array)} : argument;
        if (number.as<Array>()) {
            emitter.type_error(
                fmt::format("math.{}() takes a number, not an array", ufunc.math_name),
                "use NumPy's function, or loop over the elements");
        }
        reals.push_back({settle(emitter, number, [&](const Number& one) {
            const bool keeps_type = frame_->has_static_types && number.as<Number>();
            return keeps_type ? one.value : convert(emitter, one, Scalar::F64);
        })});
    }
    if (frame_->has_static_types) return static_math(emitter, ufunc, reals);
    const Value result = ufunc.apply(emitter, reals).value;
    const Override errors(emitter.has_float_errors, frame_->follows_python && !invocation_.fast);
    check_math_function(emitter, ufunc.math_name, reals.front().value, reals.back().value, result);
    return python(result);
}

// Python's min or max, which gives one of its operands with the type that it has.
Object Lowering::extreme(ir::Op op, const Object& a, const Object& b) {
    if (Object result = static_typing.extreme(op, a, b)) return result;
    const Value takes_b = test(operate(op == ir::Op::Min ? "<" : ">", b, a));
    Object result = choose(arrays, takes_b, [&] { return Object(b); }, [&] { return Object(a); });
    if (takes_b.is(ir::Op::Literal)) return result;

    // Where all the cases meet in one type, the result there is one instruction.
    Numbers numbers;
    for (const Object* side : {&a, &b}) {
        for (const Case& each : cases_of(emitter.context, *side)) {
            if (!each.object.as<Number>()) return result;
            numbers.push_back(*each.object.as<Number>());
        }
    }
    NumberType type = type_of(numbers[0]);
    for (const Number& number : numbers) type = promote(type, type_of(number));
    const auto meets = [&](const Number& number) {
        if (number.big || number.excess || type.scalar == Scalar::Bool) return false;
        if (number.scalar() == type.scalar) return true;
        return number.weak &&
               (ir::Type(type.scalar).is_float() || surely_fits(number, type.scalar));
    };
    if (!std::all_of(numbers.begin(), numbers.end(), meets)) return result;
    const auto in_type = [&](const Number& number) {
        return convert(emitter, number, type.scalar);
    };
    const Value first = settle(emitter, a, in_type);
    const Value value = binary(op, first, settle(emitter, b, in_type));
    std::vector<Case> cases = cases_of(emitter.context, result);
    for (Case& each : cases) {
        const Number& old = *each.object.as<Number>();
        const bool is_seed = old.weak && cases.size() > 1 &&
                             (old.value.is(ir::Op::Literal) || old.scalar() != type.scalar);
        if (is_seed) emitter.imply(each.when, value, in_type({old.value, true}));
        each.object =
            Number{old.scalar() == type.scalar && !is_seed ? value : old.value, old.weak, value};
    }
    return either(std::move(cases));
}

}  // namespace lanefold::front
