// Functions of scalars, applied to any objects that hold them.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/lowering.h"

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

// Python's ints wrap at 64 bits, which loses nothing until an operator looks at the upper ones.
bool needs_unsigned_rules(const Ufunc& ufunc, const Numbers& x) {
    constexpr std::string_view symbols[] = {"&", "|", "^", ">>", "//", "%"};
    const auto is_int = [](const Number& n) { return n.weak && !n.type().is_float(); };
    const auto is_wide = [](const Number& n) { return n.big || n.is_unsigned_int(); };
    return std::any_of(x.begin(), x.end(), is_wide) && std::all_of(x.begin(), x.end(), is_int) &&
           std::find(std::begin(symbols), std::end(symbols), ufunc.symbol) != std::end(symbols) &&
           !(integer_constant(x[0]) && integer_constant(x[1]));
}

}  // namespace

Object Lowering::apply(const Ufunc& ufunc, Objects operands, bool as_operator) {
    for (size_t k = 0; k < operands.size(); ++k) {
        Object& operand = operands[k];
        operand = rule_out_none(emitter, operand);
        if (is_sequence(operand) || is_growing(operand))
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

    Numbers numbers;
    for (const Object& operand : operands) {
        if (operand.as<Number>()) numbers.push_back(*operand.as<Number>());
    }
    if (numbers.size() < operands.size()) {
        // NumPy's power takes these shortcuts on arrays, and they show in the result.
        const bool is_power = ufunc.symbol == "**" && operands[0].as<Array>() && !numbers.empty();
        const ir::Type base = is_power ? operands[0].as<Array>()->dtype() : Scalar::I64;
        if (base.is_float() && numbers[0].weak && numbers[0].value.as_float() == 0.5) {
            return apply(*find_ufunc("sqrt"), {operands[0]}, false);
        }
        if (base.is_bool() && as_operator && numbers[0].weak && integer_constant(numbers[0]) == 2) {
            return apply(*find_ufunc("square"), {operands[0]}, false);
        }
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
    if (needs_unsigned_rules(ufunc, numbers)) {
        return call_library("unsigned_operator",
                            {text(std::string(ufunc.symbol)), operands[0], operands[1]});
    }
    return ufunc.apply(emitter, numbers);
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
            return convert(emitter, one, Scalar::F64);
        })});
    }
    return python(ufunc.apply(emitter, reals).value);
}

// Python's min or max, which gives one of its operands with the type that it has.
Object Lowering::extreme(ir::Op op, const Object& a, const Object& b) {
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
        if (number.big || type.scalar == Scalar::Bool) return false;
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
        each.object = Number{old.scalar() == type.scalar ? value : old.value, old.weak, value};
    }
    return either(std::move(cases));
}

Datum Lowering::export_number(const Number& number) {
    Values& yields = lowered_.kernel.body.yields;
    Datum datum{.lane = static_cast<int>(yields.size())};
    datum.kind = Datum::Kind::Number;
    if (number.big && !number.is_unsigned_int()) {
        emitter.fail("a kernel cannot return an int of more than 64 bits", "return a float");
    }
    datum.scalar = number.scalar();
    datum.weak = number.weak;
    yields.push_back(number.value);
    return datum;
}

}  // namespace lanefold::front
