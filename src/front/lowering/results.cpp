// The numbers that a kernel returns.
#include <algorithm>

#include "front/lowering/lowering.h"
#include "front/values/integers.h"

namespace lanefold::front {
namespace {

bool is_exactly(const Number& constant, Scalar type) {
    if (!constant.value.is(ir::Op::Literal) || constant.excess || constant.big) return false;
    if (!ir::Type(type).is_float())
        return !constant.type().is_float() && surely_fits(constant, type);
    return cast(constant.scalar(), cast(type, constant.value)).is(constant.value);
}

// The case that holds once every loop has replaced its seeds, if that is always the same one.
const Case* usual_case(const Emitter& emitter, const Either& either) {
    ir::Substitution replaced;
    for (const Value flag : emitter.seeds) replaced.set(flag, emitter.context.boolean(false));
    const auto usual = std::ranges::find_if(
        either.cases, [&](const Case& each) { return replaced(each.when).is_true(); });
    return usual == either.cases.end() ? nullptr : &*usual;
}

// `x ** n` is an int or a float by the sign of n. A C function gives an int, or for `x ** -n` a
// float, and an error where that cannot hold the result.
Object as_power_is_meant(Emitter& emitter, const Either& result) {
    std::vector<Case> integers;
    Value is_integer = emitter.context.boolean(false);
    for (const Case& each : result.cases) {
        if (!each.object.as<Number>()) return {};
        if (each.object.as<Number>()->type().is_float()) continue;
        integers.push_back(each);
        is_integer = is_integer | each.when;
    }
    const auto is_computed = [](const Case& each) {
        return !each.object.as<Number>()->value.is(ir::Op::Literal);
    };
    if (emitter.power_of_either_sign == Emitter::Power::None ||
        integers.size() == result.cases.size() || std::ranges::none_of(integers, is_computed))
        return {};
    if (emitter.power_of_either_sign == Emitter::Power::Int) {
        emitter.check(is_integer, "TypeError", "after a negative power the result is not an int");
        return either(std::move(integers));
    }
    return python(settle(emitter, result, [&](const Number& number) {
        const Value real = convert(emitter, number, Scalar::F64);
        if (!number.type().is_float()) check_int_fits(emitter, abs(real) < 0x1p53);
        return real;
    }));
}

}  // namespace

// A `return` asks this too, so that the error names its line.
void Lowering::check_result_fits(const Object& result) {
    if (const auto* number = result.as<Number>(); number && number->excess) {
        const Value is_unsigned = eq(number->excess, 1) & (number->value < 0);
        const Value is_signed = eq(number->excess, 0);
        check_int_fits(emitter,
                       invocation_.caller == Caller::C ? is_signed : is_signed | is_unsigned);
    } else if (is_sequence(result)) {
        for (const Object& item : result.as<Tuple>()->items) check_result_fits(item);
    }
}

// After `total = 0`, a sum of no terms has the type of one with some, since its value is the same.
// A C function can have no other.
Object Lowering::exportable(const Object& result) {
    const bool is_for_c = invocation_.caller == Caller::C;
    if (const auto* number = result.as<Number>(); number && number->excess) {
        const Value is_signed = eq(number->excess, 0);
        check_result_fits(result);
        if (is_for_c) return python(number->value);
        return either({{is_signed, python(number->value)},
                       {negate(is_signed), python(cast(Scalar::U64, number->value))}});
    }
    if (is_for_c && result.as<Either>()) {
        if (const Object meant = as_power_is_meant(emitter, *result.as<Either>()))
            return exportable(meant);
    }
    const Case* usual = result.as<Either>() ? usual_case(emitter, *result.as<Either>()) : nullptr;
    if (usual == nullptr) return result;
    const auto* model = usual->object.as<Number>();
    const auto is_alike = [&](const Case& each) {
        const auto* number = each.object.as<Number>();
        if (!model || model->excess || !number) return false;
        if (&each == usual || (number->weak && is_exactly(*number, model->scalar()))) return true;
        // An int that does not fit is an error. A constant that would be rounded keeps its own
        // type.
        return is_for_c && (model->type().is_float() ? !number->value.is(ir::Op::Literal)
                                                     : !number->type().is_float());
    };
    if (std::ranges::all_of(result.as<Either>()->cases, is_alike)) {
        const auto as_model = [&](const Number& number) {
            return convert_for_store(emitter, number, model->scalar());
        };
        return Number{settle(emitter, result, as_model), model->weak};
    }
    if (model || !is_for_c) return result;
    emitter.check(usual->when, "TypeError", "after an empty loop the result has another type");
    return usual->object;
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
