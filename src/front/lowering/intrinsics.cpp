// The primitives on which the library is built. library/intrinsics.pyi describes each one.
#include <fmt/core.h>

#include <algorithm>

#include "front/host_versions.h"
#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

Values integers(Lowering& in, const Object& tuple) {
    Values values;
    for (const Object& item : in.items_of(tuple)) values.push_back(in.index_of(item));
    if (values.size() > ir::max_rank) {
        in.emitter.fail(fmt::format("an array has at most {} axes", ir::max_rank));
    }
    return values;
}

Scalar dtype(Lowering& in, const Object& object) {
    if (const auto scalar = dtype_of(object)) return *scalar;
    const bool is_named = is_symbol(object, Symbol::Text);
    in.emitter.fail(
        fmt::format("{} is not a dtype that kernels have", is_named ? "this" : describe(object)),
        "use bool, an integer type, float32 or float64");
}

const Array& array(Lowering& in, const Object& object) {
    if (!object.as<Array>()) {
        in.emitter.type_error(fmt::format("an array is needed here, not {}", describe(object)));
    }
    return *object.as<Array>();
}

std::vector<Array> arrays_among(std::span<const Object> objects) {
    std::vector<Array> arrays;
    for (const Object& object : objects) {
        const Object& part = is_complex(object) ? object.as<Tuple>()->items[0] : object;
        if (part.as<Array>()) arrays.push_back(*part.as<Array>());
    }
    return arrays;
}

// That of a model, or C order for None.
Order order_from(Lowering& in, const Object& model, size_t rank) {
    if (is_none(model)) return c_order(rank);
    const Array& given = array(in, model);
    if (given.rank() != rank) throw std::logic_error("an order does not match its array");
    Order order = order_of(given);
    // A model that came through a branch or a loop has its order in its strides.
    if (order.trust != Order::Nested && rank > 1) order.depths = depths_of(given);
    if (rank < 2) order.trust = Order::Nested;
    order.is_part = false;
    return order;
}

Object allocate(Lowering& in, const Objects& x) {
    const Values shape = integers(in, x[0]);
    const Order order = order_from(in, x.size() > 3 ? x[3] : none(), shape.size());
    return in.arrays.allocate(dtype(in, x[1]), shape, order, in.test(x[2]).is_true());
}

Object make_lazy(Lowering& in, const Object& model, std::span<const Object> x) {
    const Values shape = integers(in, x[0]);
    const auto element = [&in, function = in.snapshot(*x[1].as<Function>()),
                          site = in.emitter.site](const Values& subscripts) {
        const Override here(in.emitter.site, site);
        const Override<Value> ungated(in.emitter.gate, {});
        const Object result = in.call(function, tuple_of(subscripts).as<Tuple>()->items);
        if (!result.as<Number>()) {
            in.emitter.type_error(fmt::format("an element cannot be {}", describe(result)));
        }
        return convert(in.emitter, *result.as<Number>(), result.as<Number>()->scalar());
    };
    Objects operands;
    for (const Object& operand : x.subspan(2)) {
        const Objects parts = is_complex(operand) ? operand.as<Tuple>()->items : Objects{operand};
        operands.insert(operands.end(), parts.begin(), parts.end());
    }
    return in.arrays.lazy(shape, order_from(in, model, shape.size()), arrays_among(operands),
                          element);
}

template <Orders::Rule rule>
Object order_following(Lowering& in, const Objects& x) {
    const std::vector<Array> operands = arrays_among(std::span(x).subspan(1));
    return model_of(in.emitter.context,
                    in.arrays.orders.following(rule, operands, integers(in, x[0])));
}

Object plain_order(Lowering& in, const Objects& x) {
    return model_of(in.emitter.context, c_order(in.index_of(x[0]).as_integer().value()));
}

Object either_order(Lowering& in, const Objects& x) {
    const auto holds = [&] { return in.test(in.call(x[0], Objects{})); };
    return model_of(in.emitter.context,
                    in.arrays.orders.either(holds, array(in, x[1]), array(in, x[2])));
}

Object order_around(Lowering& in, const Objects& x) {
    return model_of(in.emitter.context, Orders::around(array(in, x[0]), array(in, x[1])));
}

Object usual_axes(Lowering& in, const Objects& x) {
    Values axes;
    for (const int axis : order_of(array(in, x[0])).axes) axes.push_back(in.emitter.i64(axis));
    return tuple_of(axes);
}

Object depths(Lowering& in, const Objects& x) {
    in.arrays.orders.observe(array(in, x[0]));
    return tuple_of(depths_of(array(in, x[0])));
}

Object has_order(Lowering& in, const Objects& x) {
    const Array& given = array(in, x[0]);
    const Order own = order_of(given);
    Order wanted = order_from(in, x[1], given.rank());
    const bool is_known = wanted.trust == Order::Nested && wanted.is_guess == own.is_guess;
    return python(in.emitter.context.boolean(is_known && !widen(wanted, given)));
}

Object is_part(Lowering& in, const Objects& x) {
    return python(in.emitter.context.boolean(array(in, x[0]).buffer->order.is_part));
}

Object byte_strides(Lowering& in, const Objects& x) {
    in.arrays.materialize(array(in, x[0]), "it is reshaped, or its strides are read");
    const auto strides = strides_of(memory_of(array(in, x[0])));
    return tuple_of({strides.begin(), strides.end()});
}

Object fold(Lowering& in, const Objects& x) {
    const auto values_of = [&](const Object& state) {
        Values values;
        for (const Object& item : state.as<Tuple>() ? state.as<Tuple>()->items : Objects{state}) {
            values.push_back(item.as<Number>()->value);
        }
        return values;
    };
    const auto state_of = [&](const Values& values) -> Object {
        if (!x[1].as<Tuple>()) return Number{values[0]};
        Tuple state;
        for (Value value : values) state.items.emplace_back(Number{value});
        return state;
    };
    const auto step = [&](const Values& subscripts, const Values& carried) {
        Objects arguments = tuple_of(subscripts).as<Tuple>()->items;
        arguments.insert(arguments.begin(), state_of(carried));
        return values_of(in.call(x[2], arguments));
    };
    return state_of(in.arrays.fold(integers(in, x[0]), values_of(x[1]), step));
}

Object cast_to(Lowering& in, const Objects& x) {
    const auto as_dtype = [&in, type = dtype(in, x[1])](const Number& number) {
        return convert(in.emitter, number, type);
    };
    if (!x[0].as<Array>()) return Number{settle(in.emitter, x[0], as_dtype)};
    std::optional<Order> order;
    if (x.size() > 2) order = order_from(in, x[2], x[0].as<Array>()->rank());
    const auto element = [as_dtype](const Numbers& one) { return Number{as_dtype(one[0])}; };
    return in.arrays.map({x[0]}, element, std::move(order));
}

Object as_term(Lowering& in, const Objects& x) {
    return Number{settle(in.emitter, x[0], [](const Number& term) {
        if (term.type().is_half()) return cast(Scalar::F32, term.value);
        if (term.scalar() != Scalar::F32) return term.value;
        return ir::make(ir::Op::Cast, Scalar::F64, {&term.value, 1}, ir::loose_cast);
    })};
}

Object stored_as(Lowering& in, const Objects& x) {
    if (const auto* given = x[0].as<Array>(); given && given->rank() == 0) {
        return Number{convert(in.emitter, {in.arrays.only_element(*given)}, dtype(in, x[1]))};
    }
    return Number{settle(in.emitter, x[0], [&](const Number& number) {
        return convert_for_store(in.emitter, number, dtype(in, x[1]));
    })};
}

// Python's scalars count last, so that any sized float among the operands can absorb them.
Object result_type(Lowering& in, const Objects& x) {
    NumberType sized{Scalar::Bool, true};
    NumberType weak = sized;
    for (const Object& one : x) {
        const NumberType type = one.as<Number>()  ? type_of(*one.as<Number>())
                                : one.as<Array>() ? NumberType{one.as<Array>()->dtype()}
                                                  : NumberType{dtype(in, one)};
        NumberType& joined = type.weak ? weak : sized;
        joined = promote(joined, type);
    }
    return dtype_object(promote(sized, weak).scalar);
}

Object permute(Lowering& in, const Objects& x) {
    Array result = array(in, x[0]);
    const std::vector<Axis> axes = std::exchange(result.axes, {});
    for (Value axis : integers(in, x[1])) result.axes.push_back(axes.at(*axis.as_integer()));
    return result;
}

// The arguments are an array, a shape, strides and perhaps a name for what is read-only.
Object view_from(Lowering& in, const Objects& x, Order order) {
    const Array& base = array(in, x[0]);
    in.arrays.materialize(base);
    order.is_part = base.buffer->order.is_part;
    const Value memory = ir::array(base.dtype(), address_of(memory_of(base)), integers(in, x[1]),
                                   integers(in, x[2]));
    return view_of_memory(memory, base.buffer->origins,
                          x.size() > 3 ? symbol_text(x[3]) : base.buffer->read_only,
                          std::move(order));
}

Object strided(Lowering& in, const Objects& x) {
    Order order = c_order(integers(in, x[1]).size());
    order.trust = Order::Usual;
    order.is_guess = array(in, x[0]).buffer->order.is_guess;
    return view_from(in, x, std::move(order));
}

Object dense_view(Lowering& in, const Objects& x) {
    return view_from(in, x, c_order(integers(in, x[1]).size()));
}

Object reshaped(Lowering& in, const Objects& x) {
    const Order base = order_of(array(in, x[0]));
    return is_c_order(base) && base.trust == Order::Nested && !base.is_guess ? dense_view(in, x)
                                                                             : strided(in, x);
}

Object stretched(Lowering& in, const Objects& x) {
    const Order base = order_of(array(in, x[0]));
    const int added = static_cast<int>(integers(in, x[1]).size() - base.axes.size());
    Order order = c_order(added);
    for (const int axis : base.axes) order.axes.push_back(added + axis);
    order.trust = std::max(base.trust, Order::Repeating);
    order.is_guess = base.is_guess;
    return view_from(in, x, std::move(order));
}

Object reinterpreted(Lowering& in, const Objects& x) {
    if (const auto* number = x[0].as<Number>())
        return Number{bitcast(dtype(in, x[1]), number->value)};
    const Array& base = array(in, x[0]);
    in.arrays.materialize(base, "it is viewed as another dtype");
    return view_of_memory(make(ir::Op::Array, dtype(in, x[1]), memory_of(base).operands()),
                          base.buffer->origins, base.buffer->read_only, order_of(base));
}

Object with_python_items(Lowering& in, const Objects& x) {
    Array marked = array(in, x[0]);
    marked.has_python_items = in.test(x[1]).is_true();
    return marked;
}

Object as_bytes(Lowering& in, const Objects& x) {
    Array marked = array(in, x[0]);
    in.arrays.materialize(marked);
    const bool may_change = in.test(x[1]).is_true();
    if (!may_change) marked.buffer->read_only = "bytes";
    marked.has_python_items = true;
    marked.exporter = may_change ? Exporter::ByteArray : Exporter::Bytes;
    return marked;
}

Object has_python_items(Lowering& in, const Objects& x) {
    return python(in.emitter.context.boolean(array(in, x[0]).has_python_items));
}

Object case_by_case(Lowering& in, const Objects& x) {
    return in.call(x[0], Objects(x.begin() + 1, x.end()));
}

Object address(Lowering& in, const Objects& x) {
    in.arrays.materialize(array(in, x[0]), "it is reshaped, or its strides are read");
    return python(cast(Scalar::I64, address_of(memory_of(array(in, x[0])))));
}

Object literal_array(Lowering& in, const Objects& x) {
    const Scalar type = dtype(in, x[1]);
    Values values;
    for (const Object& item : in.items_of(x[0])) {
        values.push_back(stored_as(in, {item, x[1]}).as<Number>()->value);
    }
    const Values shape{in.emitter.i64(static_cast<int64_t>(values.size()))};
    const auto is_literal = [](Value value) { return value.is(ir::Op::Literal); };
    if (!values.empty() && std::all_of(values.begin(), values.end(), is_literal)) {
        return in.arrays.copy(in.table(type, values));
    }
    Array result = in.arrays.allocate(type, shape, c_order(1));
    for (size_t k = 0; k < values.size(); ++k) {
        in.arrays.store(result, {in.emitter.i64(static_cast<int64_t>(k))}, values[k]);
    }
    return result;
}

Object position(Lowering& in, const Objects& x) {
    const std::string message = out_of_bounds_message(*in.index_of(x[2]).as_integer());
    return python(in.checked_position(in.index_of(x[1]), in.index_of(x[0]), message));
}

Object stored(Lowering& in, const Objects& x) {
    if (is_complex(x[0])) {
        for (const Object& part : x[0].as<Tuple>()->items) stored(in, {part, x[1]});
        return x[0];
    }
    in.arrays.materialize(array(in, x[0]), symbol_text(x[1]));
    return x[0];
}

Object is_parameter(Lowering& in, const Objects& x) {
    return python(in.emitter.context.boolean(in.is_parameter(array(in, x[0]))));
}

Object is_constant(Lowering& in, const Objects& x) {
    const auto* number = x[0].as<Number>();
    return python(
        in.emitter.context.boolean(number && number->value.is(ir::Op::Literal) && !number->excess));
}

Object is_generator(Lowering& in, const Objects& x) {
    const auto* function = x[0].as<Function>();
    return python(in.emitter.context.boolean(function && function->node->is(Syntax::Generator)));
}

Object record(Lowering& in, const Objects& x) {
    Tuple tuple{in.items_of(x[1])};
    for (const Object& name : in.items_of(x[0])) tuple.fields.names.push_back(symbol_text(name));
    return tuple;
}

Object characters(Lowering& in, const Objects& x) {
    if (!is_symbol(x[0], Symbol::Text)) in.emitter.type_error("a constant string is needed here");
    Tuple tuple;
    for (const char c : symbol_text(x[0])) tuple.items.push_back(text({c}));
    return tuple;
}

Object refuse(Lowering& in, const Objects& x) {
    in.emitter.fail(symbol_text(x[0]), symbol_text(x[1]), x.size() > 2 ? symbol_text(x[2]) : "");
}

template <ir::Op op>
Object extreme(Lowering& in, const Objects& x) {
    return in.extreme(op, x[0], x[1]);
}

constexpr size_t many = 1 << 16;

constexpr Native core_table[] = {
    {".intrinsics.allocate", 3, 4, allocate},
    {".intrinsics.lazy", 2, many,
     [](Lowering& in, const Objects& x) { return make_lazy(in, none(), x); }},
    {".intrinsics.lazy_in", 3, many,
     [](Lowering& in, const Objects& x) { return make_lazy(in, x[0], std::span(x).subspan(1)); }},
    {".intrinsics.plain_order", 1, 1, plain_order},
    {".intrinsics.ufunc_order", 1, many, order_following<Orders::Rule::Ufunc>},
    {".intrinsics.copy_order", 1, many, order_following<Orders::Rule::Copy>},
    {".intrinsics.either_order", 3, 3, either_order},
    {".intrinsics.order_around", 2, 2, order_around},
    {".intrinsics.has_order", 2, 2, has_order},
    {".intrinsics.usual_axes", 1, 1, usual_axes},
    {".intrinsics.is_part", 1, 1, is_part},
    {".intrinsics.depths", 1, 1, depths},
    {".intrinsics.byte_strides", 1, 1, byte_strides},
    {".intrinsics.fold", 3, 3, fold},
    {".intrinsics.only", 1, 1,
     [](Lowering& in, const Objects& x) -> Object {
         return Number{in.arrays.only_element(array(in, x[0]))};
     }},
    {".intrinsics.cast", 2, 3, cast_to, true},
    {".intrinsics.as_term", 1, 1, as_term},
    {".intrinsics.stored_as", 2, 2, stored_as, true},
    {".intrinsics.index", 1, 1,
     [](Lowering& in, const Objects& x) { return python(in.index_of(x[0])); }, true},
    {".intrinsics.permute", 2, 2, permute},
    {".intrinsics.strided", 3, 4, strided},
    {".intrinsics.dense_view", 3, 3, dense_view},
    {".intrinsics.reshaped", 3, 3, reshaped},
    {".intrinsics.stretched", 4, 4, stretched},
    {".intrinsics.reinterpreted", 2, 2, reinterpreted},
    {".intrinsics.with_python_items", 2, 2, with_python_items},
    {".intrinsics.is_buffer", 1, 1,
     [](Lowering& in, const Objects& x) {
         return python(in.emitter.context.boolean(is_buffer(x[0])));
     }},
    {".intrinsics.as_bytes", 2, 2, as_bytes},
    {".intrinsics.has_python_items", 1, 1, has_python_items},
    {".intrinsics.case_by_case", 1, many, case_by_case},
    {".intrinsics.address", 1, 1, address},
    {".intrinsics.literal_array", 2, 2, literal_array},
    {".intrinsics.is_constant", 1, 1, is_constant, true},
    {".intrinsics.is_reproducible", 0, 0,
     [](Lowering& in, const Objects&) {
         return python(in.emitter.context.boolean(in.invocation().reproducible));
     }},
    {".intrinsics.is_fast", 0, 0,
     [](Lowering& in, const Objects&) {
         return python(in.emitter.context.boolean(in.invocation().fast));
     }},
    {".intrinsics.python_minor", 0, 0,
     [](Lowering& in, const Objects&) {
         return python(in.emitter.context.i64(host_versions().python));
     }},
    {".intrinsics.numpy_minor", 0, 0,
     [](Lowering& in, const Objects&) {
         return python(in.emitter.context.i64(host_versions().numpy));
     }},
    {".intrinsics.numpy_patch", 0, 0,
     [](Lowering& in, const Objects&) {
         return python(in.emitter.context.i64(host_versions().numpy_patch));
     }},
    {".intrinsics.has_slow_float64", 0, 0,
     [](Lowering& in, const Objects&) {
         return python(in.emitter.context.boolean(in.invocation().has_slow_float64));
     }},
    {".intrinsics.wants_small_code", 0, 0,
     [](Lowering& in, const Objects&) {
         return python(in.emitter.context.boolean(in.invocation().small_code));
     }},
    {".intrinsics.is_generator", 1, 1, is_generator, true},
    {".intrinsics.is_parameter", 1, 1, is_parameter},
    {".intrinsics.position", 3, 3, position},
    {".intrinsics.stored", 2, 2, stored},
    {".intrinsics.as_constant", 1, 1,
     [](Lowering& in, const Objects& x) { return in.as_constant(x[0]); }},
    {".intrinsics.record", 2, 2, record},
    {".intrinsics.characters", 1, 1, characters},
    {".intrinsics.dtype_of_class", 1, 1,
     [](Lowering&, const Objects& x) { return dtype_named(symbol_text(x[0])); }},
    {".intrinsics.refuse", 2, 3, refuse},
    {".intrinsics.smaller", 2, 2, extreme<ir::Op::Min>, true},
    {".intrinsics.larger", 2, 2, extreme<ir::Op::Max>, true},
    {"numpy.result_type", 1, many, result_type},
    {"numpy.dtype", 1, 1,
     [](Lowering& in, const Objects& x) { return dtype_object(dtype(in, x[0])); }},
};

}  // namespace

std::span<const Native> intrinsics() { return core_table; }

}  // namespace lanefold::front
