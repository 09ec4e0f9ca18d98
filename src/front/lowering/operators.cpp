// Operators on any objects: numbers, arrays, tuples and symbols.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/lowering.h"
#include "front/types/shape.h"

namespace lanefold::front {
namespace {

constexpr int longest_repeat_unrolled = 32;

bool is_numpys_type(const Object& x) {
    return is_symbol(x, Symbol::Builtin) && x.as<Symbol>()->text.starts_with("numpy.") &&
           (dtype_of(x) || is_complex_dtype(x));
}

bool name_one_dtype(const Object& a, const Object& b) {
    if (!is_complex_dtype(a) || !is_complex_dtype(b))
        return dtype_of(a) && dtype_of(a) == dtype_of(b);
    return a.as<Symbol>()->text.ends_with("64") == b.as<Symbol>()->text.ends_with("64");
}

// A dtype equals whatever names it, and a class only itself. The library and Numba's dialect do not
// tell the two apart.
bool are_same_symbol(const Lowering& in, const Object& a, const Object& b, bool by_value) {
    if (!a.as<Symbol>() || !b.as<Symbol>()) return false;
    const auto is_dtype = [&](const Object& x) {
        return x.as<Symbol>()->is_dtype || !in.follows_python();
    };
    if (by_value && ((is_numpys_type(a) && is_dtype(a)) || (is_numpys_type(b) && is_dtype(b))))
        return name_one_dtype(a, b);
    if (is_numpys_type(a) && is_numpys_type(b))
        return name_one_dtype(a, b) && is_dtype(a) == is_dtype(b);
    return *a.as<Symbol>() == *b.as<Symbol>();
}

bool is_callable(const Object& object) {
    const auto* other = object.as<Namespace>();
    return object.as<Function>() || (other && !is_instance(*other) && !is_class(object) &&
                                     !other->description.starts_with("the module"));
}

bool are_same_function(Emitter& emitter, const Object& a, const Object& b) {
    if (const auto *x = a.as<Namespace>(), *y = b.as<Namespace>(); x && y)
        return x->resolver->identity() == y->resolver->identity();
    const auto* x = a.as<Function>();
    const auto* y = b.as<Function>();
    if (!x || !y || x->node != y->node) return false;
    if (!a.is(b) && (x->parent || !x->self.empty() || !y->self.empty()))
        emitter.fail("a kernel cannot compare bound methods, or two functions that it has made",
                     "keep a number beside each");
    return x->resolver->identity() == y->resolver->identity();
}

Value identity(Lowering& in, const Object& left, const Object& right) {
    Emitter& emitter = in.emitter;
    Value same = emitter.context.boolean(false);
    for (const Case& a : cases_of(emitter.context, left)) {
        for (const Case& b : cases_of(emitter.context, right)) {
            const auto* x = a.object.as<Number>();
            const auto* y = b.object.as<Number>();
            if (const Value is_it = in.static_typing.identical(a.object, b.object)) {
                same = same | (a.when & b.when & is_it);
            } else if (const Value is_that_member = in.same_member(a.object, b.object)) {
                same = same | (a.when & b.when & is_that_member);
            } else if (x && y && (x->type().is_bool() || y->type().is_bool())) {
                if (type_of(*x) == type_of(*y))
                    same = same | (a.when & b.when & eq(x->value, y->value));
            } else if ((a.object.as<Reference>() || is_list(a.object)) &&
                       (b.object.as<Reference>() || is_list(b.object))) {
                const auto address = [&](const Object& one) {
                    return cast(
                        Scalar::I64,
                        (one.as<Tuple>() ? in.changing(one, false) : one).as<Reference>()->address);
                };
                same = same | (a.when & b.when & eq(address(a.object), address(b.object)));
            } else if (is_callable(a.object) || is_callable(b.object)) {
                if (are_same_function(emitter, a.object, b.object)) same = same | (a.when & b.when);
            } else if (is_class(a.object) || is_class(b.object)) {
                if (is_class(a.object) && is_class(b.object) &&
                    a.object.as<Namespace>()->type == b.object.as<Namespace>()->type)
                    same = same | (a.when & b.when);
            } else if (!a.object.as<Symbol>() && !b.object.as<Symbol>()) {
                for (const Object& other : {a.object, b.object}) {
                    if (other.as<Namespace>() && is_instance(*other.as<Namespace>()))
                        other.as<Namespace>()->resolver->share();
                }
                if (a.object.as<Reference>() || b.object.as<Reference>()) continue;
                emitter.fail(
                    "`is` can test only for None, True, False, lists, dicts, sets and instances",
                    "use `==`");
            } else if (are_same_symbol(in, a.object, b.object, false)) {
                same = same | (a.when & b.when);
            }
        }
    }
    return same;
}

}  // namespace

Object Lowering::operate(std::string_view symbol, const Object& left, const Object& right) {
    if (Object result = operate_by_class(symbol, left, right)) return result;
    const auto truth = [&](bool value) { return python(emitter.context.boolean(value)); };
    if (symbol == "is" || symbol == "==" || symbol == "is not" || symbol == "!=") {
        if (const Value same = same_member(left, right)) {
            return python(symbol == "is" || symbol == "==" ? same : negate(same));
        }
    }
    if (symbol == "is") return python(identity(*this, left, right));
    if (symbol == "is not") return python(negate(identity(*this, left, right)));
    if (symbol == "not in") return python(negate(test(operate("in", left, right))));
    if (Object result = operate_on_objects(symbol, left, right)) return result;
    if (symbol == "in") {
        if (!is_symbol(left, Symbol::Text) || !is_symbol(right, Symbol::Text)) {
            return call_library("contains", {right, left});
        }
        return truth(right.as<Symbol>()->text.find(left.as<Symbol>()->text) != std::string::npos);
    }
    if (symbol == "@") {
        if (is_sequence(left) && is_sequence(right))
            emitter.type_error("`@` does not apply to two tuples or lists", "use np.matmul");
        return call(builtin("numpy.matmul"), Objects{left, right});
    }

    const bool is_equality = symbol == "==" || symbol == "!=";
    for (const Object* side : {&left, &right}) {
        const auto* either = side->as<Either>();
        const auto is_number = [&](const Case& each) {
            return each.object.as<Number>() || (!is_equality && is_none(each.object));
        };
        if (!either || std::all_of(either->cases.begin(), either->cases.end(), is_number)) continue;
        const auto use = [&](const Object& one) {
            return side == &left ? operate(symbol, one, right) : operate(symbol, left, one);
        };
        return distribute(arrays, *side, use, !is_equality);
    }
    const bool has_array = is_array(left) || is_array(right);
    if (is_equality && !has_array && (is_callable(left) || is_callable(right)))
        return operate(symbol == "==" ? "is" : "is not", left, right);
    if (is_equality && !has_array && (left.as<Symbol>() || right.as<Symbol>())) {
        return truth(are_same_symbol(*this, left, right, true) == (symbol == "=="));
    }
    const auto has_python_items = [](const Object& x) {
        return x.as<Array>() && x.as<Array>()->has_python_items;
    };
    if (is_equality && has_python_items(left) && has_python_items(right)) {
        const Value same = test(call(builtin("numpy.array_equal"), Objects{left, right}));
        return python(symbol == "==" ? same : negate(same));
    }
    const auto is_sized = [](const Object& x) { return x.as<Number>() && !x.as<Number>()->weak; };
    const auto is_numpys = [&](const Object& x) {
        return is_sized(x) || (is_array(x) && !has_python_items(x));
    };
    if ((has_python_items(left) || has_python_items(right)) && !is_numpys(left) &&
        !is_numpys(right) &&
        (!frame_->is_library ||
         (frame_->follows_python && (is_buffer(left) || is_buffer(right))))) {
        emitter.fail(
            fmt::format("`{}` does not apply to bytes or another buffer in a kernel", symbol),
            "to work on each element, view it with np.frombuffer");
    }
    if (has_array || (!is_sequence(left) && !is_sequence(right)) ||
        (symbol != "*" && (is_sized(left) || is_sized(right)))) {
        return apply(find_operator(symbol, 2), {left, right}, true);
    }
    return operate_on_sequences(symbol, left, right);
}

Object Lowering::operate_on_sequences(std::string_view symbol, const Object& left,
                                      const Object& right) {
    const bool is_equality = symbol == "==" || symbol == "!=";
    const Tuple& tuple = *(is_sequence(left) ? left : right).as<Tuple>();
    const Object& other = is_sequence(left) ? right : left;
    const bool are_alike = is_sequence(other) && other.as<Tuple>()->kind == tuple.kind;
    if (is_equality) {
        const Value same = are_alike ? test(call_library("tuples_equal", {left, right}))
                                     : emitter.context.boolean(false);
        return python(symbol == "==" ? same : negate(same));
    }
    if (are_alike && (symbol == "<" || symbol == "<=" || symbol == ">" || symbol == ">=")) {
        const Object or_equal = python(emitter.context.boolean(symbol.size() == 2));
        return call_library("tuple_precedes", symbol[0] == '<' ? Objects{left, right, or_equal}
                                                               : Objects{right, left, or_equal});
    }
    Tuple result{{}, tuple.kind};
    const auto append = [&](const Objects& items) {
        result.items.insert(result.items.end(), items.begin(), items.end());
        if (result.items.size() > max_tuple_length) {
            emitter.fail(fmt::format("a tuple has at most {} items", max_tuple_length),
                         "use an array");
        }
    };
    if (symbol == "+" && are_alike) {
        append(tuple.items);
        append(other.as<Tuple>()->items);
        return result;
    }
    if (const auto* count = other.as<Number>();
        symbol == "*" && count && integer_constant(*count) &&
        (tuple.kind != Tuple::List || *integer_constant(*count) <= longest_repeat_unrolled)) {
        for (Int128 k = *integer_constant(*count); k > 0 && !tuple.items.empty(); --k)
            append(tuple.items);
        return result;
    }
    if (symbol == "*" && tuple.kind == Tuple::List) {
        return call_special(tuple, "__mul__", {other});
    }
    emitter.fail(fmt::format("`{}` is not supported between {} and {}", symbol, describe(left),
                             describe(right)),
                 "use an array, such as np.zeros(n) or np.array([...])");
}

// Refuses a result that a ufunc could not write to that array.
void Lowering::check_in_place(const Object& out, const Object& result) const {
    if (is_complex(result) && !is_complex(out))
        emitter.type_error("cannot write a complex result to a real array");
    const auto part_of = [](const Object& x) {
        return is_complex(x) ? x.as<Tuple>()->items[0] : x;
    };
    const Array target = *part_of(out).as<Array>();
    const Object part = part_of(result);
    const auto* array = part.as<Array>();
    const Scalar dtype = array ? array->dtype() : part.as<Number>()->scalar();
    if (!casts_within_kind(dtype, target.dtype())) {
        emitter.type_error(fmt::format("cannot write a result of {} in place to an array of {}",
                                       dtype_name(dtype), dtype_name(target.dtype())),
                           "convert the result with astype, and assign it to a slice");
    }
    if (array && array->rank() > target.rank()) {
        emitter.fail("the result has more axes than the array that is to hold it", {},
                     "ValueError");
    }
}

void Lowering::write_result(const Object& out, const Object& result) {
    if (is_complex(out)) return set_item(out, Symbol{Symbol::Ellipsis}, result);
    const Array& target = *out.as<Array>();
    distribute(arrays, result, [&](const Object& one) {
        check_in_place(out, one);
        arrays.assign(target, one.as<Array>()
                                  ? one
                                  : Number{convert(emitter, *one.as<Number>(), target.dtype())});
        return none();
    });
}

Value Lowering::test(const Object& object) {
    if (const auto* number = object.as<Number>()) return convert(emitter, *number, Scalar::Bool);
    if (is_complex(object)) return test(operate("!=", object, python(emitter.i64(0))));
    if (object.as<Either>()) {
        const auto as_bool = [&](const Object& one) { return python(test(one)); };
        return test(distribute(arrays, object, as_bool, false));
    }
    if (is_object(object) || (object.as<Namespace>() && is_instance(*object.as<Namespace>()))) {
        for (const char* name : {"__bool__", "__len__"}) {
            if (const Object result = call_special(object, name)) return test(result);
        }
    }
    if (const auto* array = object.as<Array>()) {
        if (array->has_python_items && array->rank() > 0) return array->axes[0].extent > 0;
        emitter.check(eq(product(emitter.context, array->shape()), 1), ir::Error::Value,
                      "The truth value of an array without exactly one element is ambiguous. Use "
                      "a.any() or a.all()");
        return truth({arrays.load(*array, Values(array->rank(), emitter.i64(0)))});
    }
    if (const auto* tuple = object.as<Tuple>(); tuple && tuple->kind == Tuple::Range) {
        return sequence(object).begin < sequence(object).end;
    }
    if (const auto* other = object.as<Namespace>();
        other && (other->resolver->find("__bool__") || other->resolver->find("__len__"))) {
        emitter.fail(fmt::format("a kernel cannot test the truth of {}", other->description),
                     "compare it with None, or test it outside the kernel");
    }
    const bool is_empty =
        is_sequence(object) ? object.as<Tuple>()->items.empty()
                            : is_symbol(object, Symbol::Text) && object.as<Symbol>()->text.empty();
    return emitter.context.boolean(!is_empty && !is_none(object));
}

Value Lowering::index_of(const Object& object) {
    if (const auto* array = object.as<Array>(); array && array->rank() == 0) {
        return to_index(emitter, {arrays.only_element(*array)});
    }
    return settle(emitter, object, [&](const Number& number) { return to_index(emitter, number); });
}

}  // namespace lanefold::front
