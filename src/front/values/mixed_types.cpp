#include "front/values/mixed_types.h"

#include <algorithm>

namespace lanefold::front {
namespace {

// When an array of the numbers so far has each dtype.
using Dtypes = std::map<Scalar, Value>;

bool is_mixed(const Object& object) {
    return object.as<Either>() ||
           (is_sequence(object) && std::ranges::any_of(object.as<Tuple>()->items, is_mixed));
}

bool has_only_numbers(const Object& object) {
    if (is_sequence(object))
        return std::ranges::all_of(object.as<Tuple>()->items, has_only_numbers);
    const auto is_number = [](const Case& each) { return each.object.as<Number>() != nullptr; };
    const auto* either = object.as<Either>();
    return either ? std::ranges::all_of(either->cases, is_number) : object.as<Number>() != nullptr;
}

void promote_by(ir::Context& context, const Object& object, Dtypes& dtypes) {
    if (is_sequence(object)) {
        for (const Object& item : object.as<Tuple>()->items) promote_by(context, item, dtypes);
        return;
    }
    Dtypes after;
    for (const auto& [dtype, when] : dtypes) {
        for (const Case& each : cases_of(context, object)) {
            const Number& number = *each.object.as<Number>();
            const Scalar own = promote(type_of(number), type_of(number)).scalar;
            Value& condition = after[promote({dtype}, {own}).scalar];
            condition = condition ? condition | (when & each.when) : when & each.when;
        }
    }
    dtypes = std::move(after);
}

Object settled_as(Emitter& emitter, const Object& object, Scalar dtype) {
    if (!is_mixed(object)) return object;
    if (object.as<Either>()) {
        const auto as_dtype = [&](const Number& number) { return convert(emitter, number, dtype); };
        return Number{settle(emitter, object, as_dtype)};
    }
    Tuple tuple = *object.as<Tuple>();
    for (Object& item : tuple.items) item = settled_as(emitter, item, dtype);
    return tuple;
}

}  // namespace

Object with_complex_cases(ir::Context& context, const Object& object) {
    if (!is_complex(object) || !object.as<Tuple>()->items[0].as<Either>()) return object;
    const Tuple& whole = *object.as<Tuple>();
    std::vector<Case> cases = whole.items[0].as<Either>()->cases;
    for (Case& real : cases) {
        Tuple one = whole;
        one.items[0] = real.object;
        for (const Case& imaginary : cases_of(context, whole.items[1])) {
            if (type_of(*imaginary.object.as<Number>()) == type_of(*real.object.as<Number>()))
                one.items[1] = imaginary.object;
        }
        real.object = std::move(one);
    }
    return Either{std::move(cases)};
}

Object for_each_dtype(Arrays& arrays, const Object& object,
                      const std::function<Object(const Object&)>& use) {
    if (!is_sequence(object) || !is_mixed(object)) return {};
    Emitter& emitter = arrays.emitter;
    if (!has_only_numbers(object)) {
        for (size_t k = 0; k < object.as<Tuple>()->items.size(); ++k) {
            const auto use_item = [&](const Object& item) {
                Tuple tuple = *object.as<Tuple>();
                tuple.items[k] = item;
                return use(tuple);
            };
            const Object& item = object.as<Tuple>()->items[k];
            if (item.as<Either>()) return distribute(arrays, item, use_item, false);
            if (Object result = for_each_dtype(arrays, item, use_item)) return result;
        }
        return {};
    }
    Dtypes dtypes{{Scalar::Bool, emitter.context.boolean(true)}};
    promote_by(emitter.context, object, dtypes);
    std::vector<Case> cases;
    for (const auto& [dtype, when] : dtypes) cases.push_back({when, dtype_object(dtype)});
    return distribute(arrays, either(std::move(cases)), [&](const Object& dtype) {
        return use(settled_as(emitter, object, *dtype_of(dtype)));
    });
}

}  // namespace lanefold::front
