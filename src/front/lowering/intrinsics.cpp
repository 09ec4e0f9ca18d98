// The primitives on which the library is built. library/intrinsics.pyi describes each one.
#include <fmt/core.h>

#include <algorithm>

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

const std::string& string(const Object& object) { return object.as<Symbol>()->text; }

Object allocate(Lowering& in, const Objects& x) {
    return in.arrays.allocate(dtype(in, x[1]), integers(in, x[0]), in.test(x[2]).is_true());
}

Object lazy(Lowering& in, const Objects& x) {
    std::vector<Array> operands;
    for (const Object& operand : std::span(x).subspan(2)) {
        if (operand.as<Array>()) operands.push_back(*operand.as<Array>());
    }
    const auto element = [&in, function = in.snapshot(*x[1].as<Function>()),
                          site = in.emitter.site](const Values& subscripts) {
        const Override here(in.emitter.site, site);
        const Override<Value> ungated(in.emitter.gate, {});
        const Object result = in.call(function, tuple_of(subscripts).as<Tuple>()->items);
        if (!result.as<Number>()) {
            in.emitter.type_error(fmt::format("an element cannot be {}", describe(result)));
        }
        return result.as<Number>()->value;
    };
    return in.arrays.lazy(integers(in, x[0]), std::move(operands), element);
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
    return state_of(in.arrays.nest(integers(in, x[0]), values_of(x[1]), step));
}

Object cast_to(Lowering& in, const Objects& x) {
    const auto as_dtype = [&in, type = dtype(in, x[1])](const Number& number) {
        return convert(in.emitter, number, type);
    };
    if (!x[0].as<Array>()) return Number{settle(in.emitter, x[0], as_dtype)};
    return in.arrays.map({x[0]},
                         [as_dtype](const Numbers& one) { return Number{as_dtype(one[0])}; });
}

Object as_term(Lowering& in, const Objects& x) {
    return Number{settle(in.emitter, x[0], [](const Number& term) {
        if (term.scalar() != Scalar::F32) return term.value;
        return ir::make(ir::Op::Cast, Scalar::F64, {&term.value, 1}, ir::loose_cast);
    })};
}

Object stored_as(Lowering& in, const Objects& x) {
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

Object strided(Lowering& in, const Objects& x) {
    const Array& base = array(in, x[0]);
    in.arrays.materialize(base);
    const Value memory = ir::array(base.dtype(), address_of(memory_of(base)), integers(in, x[1]),
                                   integers(in, x[2]));
    return view_of_memory(memory, base.buffer->origins,
                          x.size() > 3 ? string(x[3]) : base.buffer->read_only);
}

Object reinterpreted(Lowering& in, const Objects& x) {
    if (const auto* number = x[0].as<Number>())
        return Number{bitcast(dtype(in, x[1]), number->value)};
    const Array& base = array(in, x[0]);
    in.arrays.materialize(base, "it is viewed as another dtype");
    return view_of_memory(make(ir::Op::Array, dtype(in, x[1]), memory_of(base).operands()),
                          base.buffer->origins, base.buffer->read_only);
}

Object with_python_items(Lowering& in, const Objects& x) {
    Array marked = array(in, x[0]);
    marked.has_python_items = in.test(x[1]).is_true();
    return marked;
}

Object has_python_items(Lowering& in, const Objects& x) {
    return python(in.emitter.context.boolean(array(in, x[0]).has_python_items));
}

Object bits_of(Lowering& /*in*/, const Objects& x) {
    const Number& number = *x[0].as<Number>();
    return Number{number.scalar() == Scalar::U64 ? number.value : cast(Scalar::I64, number.value)};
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
    Array result = in.arrays.allocate(type, shape);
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
    in.arrays.materialize(array(in, x[0]), string(x[1]));
    return x[0];
}

Object is_parameter(Lowering& in, const Objects& x) {
    return python(in.emitter.context.boolean(in.is_parameter(array(in, x[0]))));
}

Object is_constant(Lowering& in, const Objects& x) {
    const auto* number = x[0].as<Number>();
    return python(in.emitter.context.boolean(number && number->value.is(ir::Op::Literal)));
}

Object is_generator(Lowering& in, const Objects& x) {
    const auto* function = x[0].as<Function>();
    return python(in.emitter.context.boolean(function && function->node->is(Syntax::Generator)));
}

Object record(Lowering& in, const Objects& x) {
    Tuple tuple{in.items_of(x[1])};
    for (const Object& name : in.items_of(x[0])) tuple.fields.names.push_back(string(name));
    return tuple;
}

Object characters(Lowering& in, const Objects& x) {
    if (!is_symbol(x[0], Symbol::Text)) in.emitter.type_error("a constant string is needed here");
    Tuple tuple;
    for (const char c : string(x[0])) tuple.items.push_back(text({c}));
    return tuple;
}

Object refuse(Lowering& in, const Objects& x) {
    in.emitter.fail(string(x[0]), string(x[1]), x.size() > 2 ? string(x[2]) : "");
}

template <ir::Op op>
Object extreme(Lowering& in, const Objects& x) {
    return in.extreme(op, x[0], x[1]);
}

constexpr size_t many = 1 << 16;

constexpr Native natives[] = {
    {".intrinsics.allocate", 3, 3, allocate},
    {".intrinsics.lazy", 2, many, lazy},
    {".intrinsics.fold", 3, 3, fold},
    {".intrinsics.only", 1, 1,
     [](Lowering& in, const Objects& x) -> Object {
         return Number{in.arrays.only_element(array(in, x[0]))};
     }},
    {".intrinsics.cast", 2, 2, cast_to, true},
    {".intrinsics.as_term", 1, 1, as_term},
    {".intrinsics.stored_as", 2, 2, stored_as, true},
    {".intrinsics.index", 1, 1,
     [](Lowering& in, const Objects& x) { return python(in.index_of(x[0])); }, true},
    {".intrinsics.permute", 2, 2, permute},
    {".intrinsics.strided", 3, 4, strided},
    {".intrinsics.reinterpreted", 2, 2, reinterpreted},
    {".intrinsics.with_python_items", 2, 2, with_python_items},
    {".intrinsics.has_python_items", 1, 1, has_python_items},
    {".intrinsics.bits_of", 1, 1, bits_of},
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
    {".intrinsics.is_generator", 1, 1, is_generator, true},
    {".intrinsics.is_parameter", 1, 1, is_parameter},
    {".intrinsics.position", 3, 3, position},
    {".intrinsics.stored", 2, 2, stored},
    {".intrinsics.record", 2, 2, record},
    {".intrinsics.characters", 1, 1, characters},
    {".intrinsics.refuse", 2, 3, refuse},
    {".intrinsics.smaller", 2, 2, extreme<ir::Op::Min>, true},
    {".intrinsics.larger", 2, 2, extreme<ir::Op::Max>, true},
    {"numpy.result_type", 1, many, result_type},
    {"numpy.dtype", 1, 1,
     [](Lowering& in, const Objects& x) { return dtype_object(dtype(in, x[0])); }},
};

}  // namespace

std::span<const Native> intrinsics() { return natives; }

}  // namespace lanefold::front
