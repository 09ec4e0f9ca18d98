// Python's own functions that need more than the kernel language offers.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"
#include "front/lowering/type_tests.h"
#include "front/values/integers.h"
#include "front/values/mixed_types.h"

namespace lanefold::front {
namespace {

Object range(Lowering& in, const Objects& x) {
    Objects bounds;
    for (const Object& bound : x)
        bounds.push_back(in.call(builtin(".intrinsics.whole_number"), Objects{bound}));
    if (bounds.size() == 1) bounds.insert(bounds.begin(), python(in.emitter.i64(0)));
    if (bounds.size() == 2) bounds.push_back(python(in.emitter.i64(1)));
    in.emitter.check(in.test(bounds[2]), ir::Error::Value, "range() arg 3 must not be zero");
    return Tuple{bounds, Tuple::Range};
}

Object slice(Lowering& /*in*/, const Objects& x) {
    Objects bounds = x;
    if (bounds.size() == 1) bounds.insert(bounds.begin(), none());
    bounds.resize(3, none());
    return Tuple{bounds, Tuple::Slice};
}

Object length(Lowering& in, const Objects& x) {
    const auto* array = x[0].as<Array>();
    const auto* tuple = x[0].as<Tuple>();
    if (array && array->rank() > 0) return python(array->axes[0].extent);
    if (tuple && (tuple->is_sequence() || tuple->kind == Tuple::Range || is_array(x[0]))) {
        return python(in.sequence(x[0]).count());
    }
    if (const Object members =
            is_class(x[0]) ? in.members_of_enum(*x[0].as<Namespace>()) : Object())
        return length(in, {members});
    if (library_class(x[0]) == "Items") return python(x[0].as<Reference>()->count);
    if (Object result = in.call_special(x[0], "__len__")) return result;
    in.emitter.type_error(fmt::format("{} has no len()", describe(x[0])));
}

Object without_axes(Lowering& in, const Object& x) {
    const auto* array = x.as<Array>();
    return array && array->rank() == 0 ? Number{in.arrays.only_element(*array)} : x;
}

// Gives nothing if no case of the object has the method.
Object by_method(Lowering& in, const Object& object, const char* function, const char* name) {
    const auto* choice = object.as<Either>();
    if (choice == nullptr) return in.call_special(object, name);
    if (std::ranges::none_of(choice->cases,
                             [&](const Case& each) { return bool(in.method(each.object, name)); }))
        return {};
    return distribute(in.arrays, object,
                      [&](const Object& one) { return in.call(builtin(function), Objects{one}); });
}

Object absolute(Lowering& in, const Objects& x) {
    if (Object result = by_method(in, x[0], "builtins.abs", "__abs__")) return result;
    return in.apply(find_operator("abs", 1), x, true);
}

Object to_int(Lowering& in, const Objects& x) {
    if (x.empty()) return python(in.emitter.i64(0));
    if (x.size() == 2) return in.call_library("int_of_text", x);
    if (Object result = by_method(in, x[0], "builtins.int", "__int__")) return result;
    const Object given = without_axes(in, x[0]);
    const Override exact_ints(in.emitter.has_exact_ints, in.follows_python());
    const auto as_int = [&](const Object& one) -> Object {
        return settle_int(in.emitter, one,
                          [&](const Number& number) { return to_python_int(in.emitter, number); });
    };
    for (const Case& each : cases_of(in.emitter.context, given)) {
        const auto* number = each.object.as<Number>();
        if (number && number->scalar() == Scalar::U64) return distribute(in.arrays, given, as_int);
    }
    return as_int(given);
}

Object to_float(Lowering& in, const Objects& x) {
    const auto constant = [&](double value) {
        return python(in.emitter.context.real(Scalar::F64, value));
    };
    if (x.empty()) return constant(0);
    if (is_symbol(x[0], Symbol::Text)) {
        const std::string& digits = x[0].as<Symbol>()->text;
        const char* end = digits.data() + digits.size();
        double value = 0;
        const auto [stop, status] =
            std::from_chars(digits.data() + digits.starts_with('+'), end, value);
        if (stop == end && status == std::errc()) return constant(value);
    }
    if (Object result = by_method(in, x[0], "builtins.float", "__float__")) return result;
    return python(settle(in.emitter, without_axes(in, x[0]), [&](const Number& number) {
        return convert(in.emitter, number, Scalar::F64);
    }));
}

Object only_a_type(Lowering& in, const Objects& /*x*/) {
    in.emitter.fail("a kernel can use this type only in isinstance()");
}

Object to_tuple(Lowering& in, const Objects& x) {
    return x.empty() ? Tuple() : in.tuple_of_any_length(x[0]);
}

Object to_list(Lowering& in, const Objects& x) {
    return x.empty() ? Tuple{{}, Tuple::List} : in.list_from(x[0]);
}

Object code_point(Lowering& in, const Objects& x) {
    const std::string letter = is_symbol(x[0], Symbol::Text) ? x[0].as<Symbol>()->text : "";
    if (letter.size() != 1) return in.call_library("code_point", x);
    return python(in.emitter.i64(static_cast<unsigned char>(letter[0])));
}

template <Tuple::Kind kind>
Object iterator(Lowering& /*in*/, const Objects& x) {
    return Tuple{x, kind};
}

constexpr Native python_table[] = {
    {"builtins.range", 1, 3, range, true},
    {"numba.prange", 1, 3, range, true},
    {"builtins.slice", 1, 3, slice, true},
    {"builtins.len", 1, 1, length},
    {"builtins.int", 0, 2, to_int, true},
    {"builtins.float", 0, 1, to_float, true},
    {"builtins.bool", 1, 1, [](Lowering& in, const Objects& x) { return python(in.test(x[0])); },
     true},
    {"builtins.abs", 1, 1, absolute, true},
    {"builtins.isinstance", 2, 2, isinstance, true},
    {"builtins.tuple", 0, 1, to_tuple},
    {"builtins.list", 0, 1, to_list},
    {".intrinsics.has_fixed_length", 1, 1,
     [](Lowering& in, const Objects& x) {
         return python(in.emitter.context.boolean(in.has_fixed_length(x[0])));
     }},
    {"builtins.ord", 1, 1, code_point},
    {".intrinsics.multiplied", 0, ir::max_rank, iterator<Tuple::Product>},
    {".intrinsics.mapped", 2, 2, iterator<Tuple::Map>, true},
    {".intrinsics.backwards", 1, 1, iterator<Tuple::Reversed>},
    {".intrinsics.zipped", 0, 64, iterator<Tuple::Zip>},
    {".intrinsics.indices", 0, ir::max_rank, iterator<Tuple::Indices>},
    {".intrinsics.pair", 2, 2, iterator<Tuple::Complex>, true},
    {".intrinsics.is_complex", 1, 1,
     [](Lowering& in, const Objects& x) {
         return python(in.emitter.context.boolean(is_complex(x[0]) || is_complex_dtype(x[0])));
     }},
    {".intrinsics.enumerated", 2, 2, iterator<Tuple::Enumerate>, true},
    {"numpy.generic", 0, 1, only_a_type},
    {"numpy.integer", 0, 1, only_a_type},
    {"numpy.floating", 0, 1, only_a_type},
    {"numpy.number", 0, 1, only_a_type},
    {"numpy.signedinteger", 0, 1, only_a_type},
    {"numpy.unsignedinteger", 0, 1, only_a_type},
    {"numpy.inexact", 0, 1, only_a_type},
    {"numpy.complexfloating", 0, 1, only_a_type},
};

}  // namespace

std::span<const Native> python_natives() { return python_table; }

}  // namespace lanefold::front
