// Operators and ufuncs in a function with static types.
#include <algorithm>

#include "front/lowering/lowering.h"
#include "front/values/static_rules.h"

namespace lanefold::front {
namespace {

Scalar scalar_of(const Object& operand) {
    if (is_complex(operand)) return scalar_of(operand.as<Tuple>()->items[0]);
    return operand.as<Array>() ? operand.as<Array>()->dtype() : operand.as<Number>()->scalar();
}

bool is_numeric(const Object& object) {
    return object.as<Number>() != nullptr || is_array(object) || is_complex(object);
}

bool may_wrap(const Ufunc& ufunc, ir::Type result) {
    constexpr std::string_view symbols[] = {"+", "-", "*", "**", "<<"};
    return ufunc.arity == 2 && !result.is_float() && result.bits() < 64 &&
           std::ranges::count(symbols, ufunc.symbol) > 0;
}

bool may_share_memory(const Array& a, const Array& b) {
    return a.buffer->memory && b.buffer->memory && b.rank() > 0 &&
           std::ranges::any_of(a.buffer->origins,
                               [&](int origin) { return b.buffer->origins.contains(origin); });
}

}  // namespace

Object StaticTyping::apply(const Ufunc& ufunc, Objects operands, bool as_operator) {
    for (Object& operand : operands) {
        operand = with_one_type(rule_out_none(in_.emitter, operand));
        if (operand.as<Either>()) {
            return distribute(in_.arrays, Object(operand), [&](const Object& one) {
                operand = one;
                return in_.apply(ufunc, operands, as_operator);
            });
        }
        if (is_sequence(operand) || is_list(operand))
            operand = in_.call(builtin("numpy.array"), Objects{operand});
        if (!is_numeric(operand)) return {};
        if (const auto* array = operand.as<Array>(); array && array->rank() == 0) {
            operand = static_number(in_.arrays.only_element(*array));
            as_operator = false;
        }
    }
    if (std::ranges::any_of(operands, is_complex))
        return apply_to_complex(ufunc, std::move(operands), as_operator);
    if (std::ranges::any_of(operands, is_array)) return apply_to_arrays(ufunc, operands);
    return over_all_rounds(operands, [&](const Objects& x) -> Object {
        Numbers numbers;
        for (const Object& operand : x) numbers.push_back(*operand.as<Number>());
        if (!as_operator) return static_number(static_ufunc(in_.emitter, ufunc, numbers).value);
        return static_operation(in_.emitter, ufunc, numbers, in_.frame().raises_on_zero);
    });
}

Object StaticTyping::over_all_rounds(const Objects& operands,
                                     const std::function<Object(const Objects&)>& compute) const {
    Emitter& emitter = in_.emitter;
    Objects first = operands;
    Objects last = operands;
    bool has_history = false;
    for (size_t k = 0; k < operands.size(); ++k) {
        const auto* number = operands[k].as<Number>();
        if (number == nullptr || !number->first_type) continue;
        has_history = true;
        first[k] = static_number(emitter.context.variable(*number->first_type));
        last[k] = with_first_type(*number, number->scalar());
    }
    Object result = compute(last);
    const auto is_number = [](const Object& object) { return object.as<Number>() != nullptr; };
    if (!has_history || !is_number(result) || !std::ranges::all_of(operands, is_number))
        return result;

    Object sample;
    Region aside = emitter.open(Region::Arm);
    const Override unsettled(emitter.unsettled_loops, emitter.unsettled_loops + 1);
    const Override no_error(emitter.pending_error, emitter.pending_error);
    emitter.try_within(aside, [&] { sample = compute(first); });
    if (!is_number(sample)) return result;
    const Scalar type = unified(scalar_of(sample), scalar_of(result));
    return with_first_type(static_number(static_cast_to(emitter, *result.as<Number>(), type)),
                           scalar_of(sample));
}

Object StaticTyping::apply_to_complex(const Ufunc& ufunc, Objects operands,
                                      bool as_operator) const {
    const bool is_scalar = as_operator && std::ranges::none_of(operands, is_array);
    const auto is_double = [&](const Object& operand) {
        const Scalar type = scalar_of(operand);
        return (is_scalar ? real_beside_float32(type) : type) == Scalar::F64;
    };
    const Object part =
        dtype_object(std::ranges::any_of(operands, is_double) ? Scalar::F64 : Scalar::F32);
    if (is_scalar && ufunc.symbol == "/" && in_.frame().raises_on_zero)
        in_.emitter.check(in_.test(operands[1]), ir::Error::ZeroDivision,
                          "complex division by zero");
    for (Object& operand : operands) operand = in_.call_library("with_parts_of", {operand, part});
    return in_.call_library("complex_ufunc", {text(std::string(ufunc.name)), Tuple{operands},
                                              python(in_.emitter.context.boolean(false))});
}

Object StaticTyping::apply_to_arrays(const Ufunc& ufunc, const Objects& operands) {
    Emitter& emitter = in_.emitter;
    Objects before_wrapping = operands;
    bool has_wrapped = false;
    for (Object& operand : before_wrapping) {
        const auto* array = operand.as<Array>();
        const auto found = std::ranges::find_if(unwrapped_, [&](const auto& entry) {
            return array && entry.first == array->buffer && is_whole(*array);
        });
        if (found == unwrapped_.end()) continue;
        operand = found->second;
        has_wrapped = true;
        unwrapped_.erase(found);
    }
    Array result = in_.arrays.map(
        operands, [&emitter, &ufunc](const Numbers& x) { return static_ufunc(emitter, ufunc, x); });
    const Scalar dtype = result.dtype();
    if (!has_wrapped && !may_wrap(ufunc, dtype)) return result;

    const Array wide = in_.arrays.map(before_wrapping, [&emitter, &ufunc](const Numbers& x) {
        return ufunc.symbol.empty() ? static_ufunc(emitter, ufunc, x)
                                    : static_operation(emitter, ufunc, x, false);
    });
    if (has_wrapped) {
        result = in_.arrays.map({wide}, [&emitter, dtype](const Numbers& x) {
            return Number{static_cast_to(emitter, x[0], dtype)};
        });
    }
    if (wide.dtype() != dtype) unwrapped_.emplace_back(result.buffer, wide);
    return result;
}

void StaticTyping::end_expression(const Object& value) {
    if (const auto* array = value.as<Array>())
        std::erase_if(unwrapped_, [&](const auto& entry) { return entry.first == array->buffer; });
}

// Each element is read when its turn comes, so `x[1:] += x[:-1]` sees what it has written.
Object StaticTyping::update(std::string_view symbol, const Object& target, const Object& operand) {
    const auto* to = target.as<Array>();
    const auto* from = operand.as<Array>();
    if (!in_.frame().has_static_types || to == nullptr || symbol == "@") return {};
    const auto at_once = [&] {
        end_expression(operand);
        // Numba checks no shape here, and an empty target reads nothing.
        const Override lenient(in_.arrays.extents.zero_fits_all, true);
        Object result = in_.operate(symbol, target, operand);
        if (result.as<Array>() && !ir::Type(scalar_of(result)).is_float() &&
            ir::Type(to->dtype()).is_integer())
            result = in_.call_library("with_parts_of", {result, dtype_object(to->dtype())});
        in_.write_result(target, result);
        return none();
    };
    const auto one_by_one = [&] {
        const Object ufunc = builtin("numpy." + std::string(find_operator(symbol, 2).name));
        return in_.call_library("update_in_turn", {ufunc, target, operand});
    };
    if (from == nullptr || !may_share_memory(*to, *from)) {
        at_once();
        return target;
    }
    choose(in_.arrays, may_overlap(*to, *from), one_by_one, at_once);
    return target;
}

// Numbers and arrays have no identity but their type and their contents or place.
Value StaticTyping::identical(const Object& a, const Object& b) const {
    if (!in_.frame().has_static_types) return {};
    const Value never = in_.emitter.context.boolean(false);
    if (const auto *x = a.as<Number>(), *y = b.as<Number>(); x && y)
        return x->scalar() == y->scalar() ? eq(x->value, y->value) : never;
    const auto* x = a.as<Array>();
    const auto* y = b.as<Array>();
    if (x == nullptr || y == nullptr) return {};
    if (x->dtype() != y->dtype() || x->rank() != y->rank()) return never;
    in_.arrays.materialize(*x);
    in_.arrays.materialize(*y);
    Value same = coincide(*x, *y);
    for (size_t k = 0; k < x->rank(); ++k)
        same = same & equal(x->axes[k].extent, y->axes[k].extent);
    return same;
}

Object StaticTyping::extreme(ir::Op op, const Object& a, const Object& b) const {
    if (!in_.frame().has_static_types) return {};
    const Object left = with_one_type(rule_out_none(in_.emitter, a));
    const Object right = with_one_type(rule_out_none(in_.emitter, b));
    if (!left.as<Number>() || !right.as<Number>()) return {};
    const Scalar type = unified(scalar_of(left), scalar_of(right));
    const Value x = static_cast_to(in_.emitter, *left.as<Number>(), type);
    const Value y = static_cast_to(in_.emitter, *right.as<Number>(), type);
    if (type == Scalar::Bool) return static_number(op == ir::Op::Min ? x & y : x | y);
    return static_number(binary(op, x, y));
}

}  // namespace lanefold::front
