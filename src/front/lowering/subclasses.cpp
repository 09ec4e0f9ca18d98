// Values whose class is the caller's: members of IntEnum and IntFlag, other subclasses of numbers,
// subclasses of ndarray, and tensors. A kernel works on what they derive from, and this file
// follows or refuses each use in which they differ from that.
//
// A number carries its class. An array does not, since NumPy hands a subclass on to views and
// results: once one has come in, any array that is not known to be plain may be of its class.
#include <fmt/core.h>

#include <algorithm>

#include "front/host_versions.h"
#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

bool any_case(const Object& object, bool (*holds)(const Object&)) {
    const auto* either = object.as<Either>();
    if (!either) return holds(object);
    return std::ranges::any_of(either->cases, [&](const Case& each) { return holds(each.object); });
}

bool is_member(const Object& object) { return object.as<Number>() && class_of(object); }
bool is_flags(const Object& object) { return is_member(object) && class_of(object)->flags; }
bool is_callers_object(const Object& object) { return object.as<Namespace>() != nullptr; }

bool is_numpys(const Object& object) {
    if (is_complex(object)) return any_case(object.as<Tuple>()->items[0], is_numpys);
    return object.as<Number>() ? !object.as<Number>()->weak : object.as<Array>() != nullptr;
}

bool may_be_derived(const Object& object) {
    if (const auto* array = object.as<Array>()) return !array->is_plain && !array->has_python_items;
    if (const auto* tuple = object.as<Tuple>())
        return tuple->kind != Tuple::Record && std::ranges::any_of(tuple->items, may_be_derived);
    return object.as<Either>() && any_case(object, may_be_derived);
}

Object as_plain(const Object& object) {
    if (const auto* array = object.as<Array>()) {
        Array plain = *array;
        plain.is_plain = true;
        return plain;
    }
    if (const auto* tuple = object.as<Tuple>(); tuple && may_be_derived(object)) {
        Tuple plain = *tuple;
        for (Object& item : plain.items) item = as_plain(item);
        return plain;
    }
    if (const auto* either = object.as<Either>()) {
        Either plain = *either;
        for (Case& each : plain.cases) each.object = as_plain(each.object);
        return plain;
    }
    return object;
}

bool is_float64_array(const Object& object) {
    return object.as<Array>() && object.as<Array>()->dtype() == Scalar::F64;
}

Object with_class(const Object& number, Class* type) {
    Number member = *number.as<Number>();
    member.subclass = type;
    return member;
}

// The natives that turn a member into a plain number may hand it back as it is.
bool gives_plain_numbers(std::string_view function) {
    return function.starts_with("numpy.") || function.starts_with("ndarray.") ||
           function.starts_with("math.") ||
           is_among(function, {"builtins.abs", "builtins.int", "builtins.round"});
}

bool promotes_operands(std::string_view function) {
    const std::string_view last = function.substr(function.find('.') + 1);
    return (function.starts_with("numpy.") && find_ufunc(last)) ||
           is_among(last, {"where", "clip", "result_type"});
}

}  // namespace

Class* class_of(const Object& object) {
    if (const auto* number = object.as<Number>()) return number->subclass;
    return object.as<Tuple>() ? object.as<Tuple>()->fields.type : nullptr;
}

// From NumPy 2.1 on only an exact int is weak, and a subclass of it is an int64.
Object Lowering::as_base(const Object& object, bool is_numpy_operand) {
    if (!any_case(object, is_member)) return object;
    const auto convert_case = [&](const Object& one) -> Object {
        if (!is_member(one)) return one;
        Object base = with_class(one, nullptr);
        if (!is_numpy_operand || !one.as<Number>()->weak || host_versions().numpy == 0) return base;
        return Number{convert(emitter, *base.as<Number>(), Scalar::I64)};
    };
    return distribute(arrays, object, convert_case, false);
}

void Lowering::refuse_departure(const Object& object, const std::string& use, bool has_arguments) {
    if (frame_->is_library) return;
    std::vector<Class*> classes = may_be_derived(object) ? array_classes_ : std::vector<Class*>();
    if (use.starts_with("numpy.") && class_of(object)) classes.push_back(class_of(object));
    if (is_sequence(object) && !use.starts_with("numpy.")) return;
    for (Class* type : classes) {
        if (!type->departs_in(use, has_arguments)) continue;
        emitter.fail(
            fmt::format("this may be a {}, for which `{}` need not mean what it does for NumPy's "
                        "arrays",
                        type->name, use),
            "for NumPy's meaning, convert it with np.asarray");
    }
}

// Gives nothing unless the class of an operand has a say.
Object Lowering::operate_by_class(std::string_view symbol, const Object& left,
                                  const Object& right) {
    if (symbol == "is" || symbol == "is not" || symbol == "not in") return {};
    const bool is_equality = symbol == "==" || symbol == "!=";
    if (Object result = is_equality ? compare_objects(symbol, left, right) : Object())
        return result;
    if (Object result = operate_on_bytes(symbol, left, right)) return result;
    check_buffer_operands(symbol, left, right);
    for (const Object* side : {&left, &right}) {
        if (is_complex(*side) && class_of(*side) && is_numpys(left) != is_numpys(right))
            emitter.fail("NumPy widens a subclass of complex", "convert it with complex()");
    }
    if (Object result = operate_on_tensors(symbol, left, right)) return result;
    if (symbol == "in" || (!any_case(left, is_member) && !any_case(right, is_member))) return {};

    const auto with_cases = [&](const Object& a, const Object& b) {
        if (is_numpys(a) || is_numpys(b))
            return operate(symbol, as_base(a, true), as_base(b, true));
        if (a.as<Number>() && b.as<Number>())
            return operate_on_members(symbol, *a.as<Number>(), *b.as<Number>());
        return operate(symbol, as_base(a, false), as_base(b, false));
    };
    const auto with_left = [&](const Object& a) {
        return distribute(arrays, right, [&](const Object& b) { return with_cases(a, b); }, false);
    };
    return distribute(arrays, left, with_left, false);
}

// Of Python's numbers. Only `&`, `|` and `^` keep a class, and only that of flags.
Object Lowering::operate_on_members(std::string_view symbol, const Number& left,
                                    const Number& right) {
    Object result = operate(symbol, as_base(left, false), as_base(right, false));
    // The right side is asked first only if its class derives from that of the left.
    Class* type = left.subclass || left.type().is_bool() ? left.subclass : right.subclass;
    if (!type || !type->flags || !is_among(symbol, {"&", "|", "^"})) return result;

    // A class may fold a negative number, or drop or reject bits that it does not name.
    const Object zero = python(emitter.i64(0));
    const Object named = python_int(emitter.context, type->flags->bits.value_or(0));
    const bool cannot_gain_bits = symbol == "&" || left.subclass == right.subclass;
    if (!cannot_gain_bits) {
        const Object is_valid = type->flags->keeps_other_bits
                                    ? operate(">=", result, zero)
                                    : operate("==", operate("&", result, named), result);
        emitter.check(test(is_valid), ir::Error::Value,
                      escape_braces(fmt::format("a kernel cannot set bits that {} does not name",
                                                type->name)));
    }
    return distribute(arrays, result, [&](const Object& one) { return with_class(one, type); });
}

Object Lowering::invert_flags(const Number& flags) {
    Class* type = flags.subclass;
    if (!type->flags->bits) {
        emitter.fail(fmt::format("a kernel cannot tell what `~` does to a {}", type->name),
                     "use `^` with the flags that should flip");
    }
    const Object value = as_base(flags, false);
    const Object named = python_int(emitter.context, *type->flags->bits);
    // What becomes of other bits depends on the version of Python.
    emitter.check(
        test(operate("==", operate("&", value, named), value)), ir::Error::Value,
        escape_braces(fmt::format("a kernel cannot flip bits that {} does not name", type->name)));
    return distribute(arrays, operate("^", value, named),
                      [&](const Object& one) { return with_class(one, type); });
}

Object Lowering::operate_unary(std::string_view symbol, const Object& operand) {
    refuse_departure(operand, std::string(symbol), false);
    if (any_case(operand, is_object) || is_callers_object(operand)) {
        const char* name = symbol == "-" ? "__neg__" : symbol == "+" ? "__pos__" : "__invert__";
        return distribute(arrays, operand, [&](const Object& one) {
            if (Object result = call_special(one, name)) return result;
            return apply(find_operator(symbol, 1), {one}, true);
        });
    }
    if (symbol == "~" && operand.as<Either>() && any_case(operand, is_flags)) {
        return distribute(arrays, operand,
                          [&](const Object& one) { return operate_unary(symbol, one); });
    }
    if (symbol == "~" && is_flags(operand)) return invert_flags(*operand.as<Number>());
    if (is_buffer(operand) && !frame_->is_library) {
        emitter.type_error(fmt::format("`{}` does not apply to bytes or another buffer", symbol),
                           "to work on each element, view it with np.frombuffer");
    }
    return apply(find_operator(symbol, 1), {as_base(operand, false)}, true);
}

// Gives nothing unless an operand may be a tensor, or of a subclass of ndarray.
Object Lowering::operate_on_tensors(std::string_view symbol, const Object& left,
                                    const Object& right) {
    const auto may_be_tensor = [](const Object& x) { return !is_sequence(x) && may_be_derived(x); };
    if (array_classes_.empty() || frame_->is_library ||
        (!may_be_tensor(left) && !may_be_tensor(right))) {
        return {};
    }
    bool has_float64 = false;
    for (const Object* side : {&left, &right}) {
        refuse_departure(*side, std::string(symbol), true);
        has_float64 |= may_be_tensor(*side) && any_case(*side, is_float64_array);
    }
    Object result = operate(symbol, as_plain(left), as_plain(right));
    for (const Class* type : array_classes_) {
        if (!type->avoids_float64 || has_float64 || !any_case(result, is_float64_array)) continue;
        emitter.fail(
            fmt::format("this may be a {}, for which `{}` does not give float64 as it does "
                        "for NumPy's arrays",
                        type->name, symbol),
            "give both sides one float dtype, or convert it with np.asarray");
    }
    return result;
}

// For a call that is written in the source.
Object Lowering::call_checking_classes(const Object& callee, Arguments arguments) {
    if (frame_->is_library) return call(callee, std::move(arguments));
    Objects given = arguments.positional;
    for (const auto& [keyword, value] : arguments.keywords) given.push_back(value);
    const auto check_use = [&](const Object& function) {
        if (!is_symbol(function, Symbol::Builtin)) return;
        const std::string& name = function.as<Symbol>()->text;
        for (const Object& value : given) refuse_departure(value, name, given.size() > 1);
    };
    for (const Case& each : cases_of(emitter.context, callee)) check_use(each.object);
    if (!is_symbol(callee, Symbol::Builtin)) return call(callee, std::move(arguments));
    for (const Object& function : given) check_use(function);  // as in map(np.mean, a)

    const std::string& name = callee.as<Symbol>()->text;
    const auto is_bytes = [](const Object& x) {
        return x.as<Array>() && x.as<Array>()->exporter == Exporter::Bytes;
    };
    if (name.starts_with("numpy.") && name != "numpy.frombuffer" &&
        std::ranges::any_of(given, is_bytes)) {
        emitter.fail("to NumPy, `bytes` are one string and no array",
                     "view them with np.frombuffer");
    }
    if (name == "builtins.isinstance" && given.size() == 2) {
        const auto test_case = [&](const Object& one) {
            if (is_callers_object(one) && one.as<Namespace>()->resolver->find("is_integer")) {
                emitter.fail(fmt::format("isinstance cannot test {}", describe(one)),
                             "convert it with float() before the call");
            }
            return call(callee, Objects{one, given[1]});
        };
        if (any_case(given[0], is_callers_object))
            return distribute(arrays, given[0], test_case, false);
    }
    const bool gives_plain =
        is_among(name, {"numpy.asarray", "numpy.array", "numpy.ascontiguousarray"}) ||
        (name.starts_with("numpy.") && std::ranges::none_of(given, may_be_derived));
    const Object result = call(callee, std::move(arguments));
    return gives_plain ? as_plain(result) : result;
}

// Takes the class from members that a builtin sees as plain numbers. Mostly it gives nothing.
Object Lowering::call_by_class(const std::string& name, Arguments& arguments) {
    Objects& x = arguments.positional;
    if (is_among(name, {".intrinsics.smaller", ".intrinsics.larger"}) &&
        (any_case(x[0], is_member) || any_case(x[1], is_member))) {
        const Value takes_second = test(operate(name.ends_with("smaller") ? "<" : ">", x[1], x[0]));
        return choose(arrays, takes_second, [&] { return x[1]; }, [&] { return x[0]; });
    }
    const auto convert_argument = [&](Object& argument) {
        if (any_case(argument, is_member) && gives_plain_numbers(name))
            argument = as_base(argument, promotes_operands(name));
    };
    for (Object& argument : x) convert_argument(argument);
    for (auto& [keyword, argument] : arguments.keywords) convert_argument(argument);
    return {};
}

}  // namespace lanefold::front
