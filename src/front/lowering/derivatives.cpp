// The primitives of library/derivatives.py. A function to differentiate is inlined as any other,
// inside a mark that src/derive answers once the whole kernel is lowered.
#include <fmt/core.h>

#include <algorithm>

#include "derive/derive.h"
#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

Class* class_of_instance(const Object& object) {
    if (const auto* reference = object.as<Reference>()) return reference->shape->type;
    const auto* outside = object.as<Namespace>();
    return outside && is_instance(*outside) ? outside->type : nullptr;
}

// Walks tuples, lists of a fixed length, complex numbers and dataclasses, down to floats and arrays
// of floats. A second tree, if there is one, must have the same form.
class Tree {
public:
    using Leaf =
        std::function<Object(const Object& leaf, const Object& partner, bool is_imaginary)>;

    Tree(Lowering& in, Leaf leaf) : in_(in), leaf_(std::move(leaf)) {}

    // If set, the walk makes a new tree, with what this gives in the place of all but the floats.
    std::function<Object(const Object&)> other;

    Object map(const Object& tree, const Object& partner = {}, bool is_imaginary = false) {
        if (const Object leaf = as_leaf(tree)) return leaf_(leaf, partner, is_imaginary);
        if (is_sequence(tree) || is_complex(tree)) return map_items(*tree.as<Tuple>(), partner);
        Class* type = class_of_instance(tree);
        if (const auto fields = type ? type->member("__lanefold_fields__") : std::nullopt)
            return map_fields(tree, *type, fields->items[1], partner);
        if (tree.as<Either>() || tree.as<Reference>() || type) {
            const auto is_plain = [](const Case& each) {
                return each.object.as<Number>() || each.object.as<Symbol>();
            };
            const std::vector<Case> cases = cases_of(in_.emitter.context, tree);
            const auto has_float = [](const Case& each) {
                return each.object.as<Number>() && each.object.as<Number>()->type().is_float();
            };
            if (!std::ranges::all_of(cases, is_plain) || std::ranges::any_of(cases, has_float))
                in_.emitter.type_error(
                    fmt::format("there is no derivative of, or by, {}", describe(tree)),
                    "use floats and arrays of them, in tuples or dataclasses");
        }
        return other ? other(tree) : tree;
    }

private:
    // After `total = 0`, a sum is a float whether or not it had terms.
    Object as_leaf(const Object& tree) {
        NumberType type{Scalar::Bool, true};
        for (const Case& each : cases_of(in_.emitter.context, tree)) {
            const auto* array = tree.as<Array>();
            if (!array && !each.object.as<Number>()) return {};
            type = promote(type,
                           array ? NumberType{array->dtype()} : type_of(*each.object.as<Number>()));
        }
        if (ir::Type(type.scalar).is_half())
            in_.emitter.type_error("floats of 16 bits have no derivatives",
                                   "convert them to float32");
        if (!ir::Type(type.scalar).is_float()) return {};
        if (!tree.as<Either>()) return tree;
        const auto converted = [&](const Number& number) {
            return convert(in_.emitter, number, type.scalar);
        };
        return Number{settle(in_.emitter, tree, converted), type.weak};
    }

    Object map_items(Tuple tuple, const Object& partner) {
        const bool has_parts = tuple.kind == Tuple::Complex;
        if (partner && !has_parts &&
            (!is_sequence(partner) || partner.as<Tuple>()->items.size() != tuple.items.size()))
            in_.emitter.type_error(fmt::format("{} cannot be the tangent or cotangent of {}",
                                               describe(partner), describe(tuple)));
        for (size_t k = 0; k < tuple.items.size(); ++k) {
            const Object own = !partner    ? partner
                               : has_parts ? in_.attribute(partner, k ? "imag" : "real")
                                           : partner.as<Tuple>()->items[k];
            tuple.items[k] = map(tuple.items[k], own, has_parts && k == 1);
        }
        return tuple;
    }

    // The copy is made without `__init__`, which may refuse or change a derivative.
    Object map_fields(const Object& tree, Class& type, const Datum& names, const Object& partner) {
        Objects values;
        for (const Datum& name : names.items)
            values.push_back(map(in_.attribute(tree, name.text),
                                 partner ? in_.attribute(partner, name.text) : partner));
        if (!other) return tree;
        if (!type.why_not_on_heap.empty())
            in_.emitter.fail(fmt::format("a kernel cannot make a `{}`, which {}", type.name,
                                         type.why_not_on_heap));
        const Reference copy = in_.heap.make(in_.shape_here("", &type, nullptr, instances_++));
        for (size_t k = 0; k < values.size(); ++k)
            in_.heap.set(copy, names.items[k].text, in_.storable(values[k], Texts::Constant));
        in_.heap.finish(copy);
        return copy;
    }

    Lowering& in_;
    Leaf leaf_;
    int instances_ = 0;
};

Object float_leaves(Lowering& in, const Objects& x) {
    Tuple leaves;
    Tree(in, [&](const Object& leaf, const Object& partner, bool is_imaginary) {
        leaves.items.emplace_back(Tuple{
            {leaf, partner ? partner : none(), python(in.emitter.context.boolean(is_imaginary))}});
        return leaf;
    }).map(x[0], x.size() > 1 ? x[1] : Object());
    return leaves;
}

Object with_leaves(Lowering& in, const Objects& x) {
    auto next = x[1].as<Tuple>()->items.begin();
    Tree tree(in, [&](const Object&, const Object&, bool) { return *next++; });
    tree.other = [&](const Object& other) { return in.call(x[2], Objects{other}); };
    return tree.map(x[0]);
}

// The function sees copies of the dataclasses among its inputs, so the caller would miss a change.
Object call_without_changing(Lowering& in, const Objects& x) {
    Heap::Watch fields;
    {
        const Override watched(in.heap.watch, &fields);
        Tree(in, [](const Object& leaf, const Object&, bool) { return leaf; }).map(x[1]);
    }
    const int before = in.emitter.tick();
    Object result = in.call(x[0], Objects{});
    if (in.heap.is_written_since(fields, before))
        in.emitter.fail("the function assigns a field of a dataclass that it is differentiated by",
                        "keep the new value in a variable");
    return result;
}

Object with_derivative_of(Lowering& in, const Objects& x) {
    const Value value = x[0].as<Number>()->value;
    const Value model = convert(in.emitter, *x[1].as<Number>(), value.type().scalar);
    return Number{in.emitter.builder().append(derive::surrogate(value, model)).results[0]};
}

Object with_slopes(Lowering& in, const Objects& x) {
    const Number& given = *x[0].as<Number>();
    Values rest;
    for (const Object& number : std::span(x).subspan(1))
        rest.push_back(convert(in.emitter, *number.as<Number>(), given.value.type().scalar));
    const ir::Statement& call =
        in.emitter.builder().append(derive::surrogate_with_slopes(given.value, rest));
    return Number{call.results[0], given.weak};
}

Object one_order_lower(Lowering& in, const Objects& x) {
    const Override lower(in.open_derivatives, in.open_derivatives - 1);
    return in.call(x[0], Objects{});
}

Object outside_derivatives(Lowering& in, const Objects& x) {
    const Override outside(in.open_derivatives, 0);
    return in.call(x[0], Objects{});
}

// The operands of an Op::Array, or the one value of a number.
Values parts_of(Arrays& arrays, const Object& leaf) {
    if (const auto* number = leaf.as<Number>()) return {number->value};
    arrays.materialize(*leaf.as<Array>());
    const auto parts = memory_of(*leaf.as<Array>()).operands();
    return {parts.begin(), parts.end()};
}

Value whole_of(Arrays& arrays, const Object& leaf) {
    const Values parts = parts_of(arrays, leaf);
    return leaf.as<Number>() ? parts[0] : memory_of(*leaf.as<Array>());
}

void collect_arrays(const Object& object, Values& found) {
    if (const auto* array = object.as<Array>(); array && array->buffer->memory)
        found.push_back(memory_of(*array));
    for (const Object& item : object.as<Tuple>() ? object.as<Tuple>()->items : Objects{})
        collect_arrays(item, found);
}

constexpr Native derivative_table[] = {
    {".intrinsics.differentiate", 5, 5,
     [](Lowering& in, const Objects& x) { return in.differentiate(x); }},
    {".intrinsics.float_leaves", 1, 2, float_leaves, true},
    {".intrinsics.with_leaves", 3, 3, with_leaves, true},
    {".intrinsics.call_without_changing", 2, 2, call_without_changing},
    {".intrinsics.with_derivative_of", 2, 2, with_derivative_of},
    {".intrinsics.with_slopes", 3, 9, with_slopes},
    {".intrinsics.one_order_lower", 1, 1, one_order_lower},
    {".intrinsics.outside_derivatives", 1, 1, outside_derivatives},
    {".intrinsics.derivative_order", 0, 0,
     [](Lowering& in, const Objects&) { return python(in.emitter.i64(in.open_derivatives)); }},
};

}  // namespace

std::span<const Native> derivative_intrinsics() { return derivative_table; }

Object Lowering::differentiate(const Objects& x) {
    const std::string& mode = x[0].as<Symbol>()->text;
    const Objects& inputs = x[2].as<Tuple>()->items;
    derive::Request request{mode == "forward"   ? derive::Mode::Forward
                            : mode == "reverse" ? derive::Mode::Reverse
                                                : derive::Mode::ReverseAgain};
    const bool is_forward = request.mode == derive::Mode::Forward;
    const auto dense = [&](const Array& like, Value address, Origins origins,
                           std::string read_only) {
        return view_of_memory(row_major_array(like.dtype(), address, like.shape()),
                              std::move(origins), std::move(read_only), c_order(like.rank()));
    };
    Tuple stand_ins;
    for (const Object& input : inputs) {
        const auto* array = input.as<Array>();
        request.inputs.push_back(whole_of(arrays, input));
        const Value variable = request.variables.emplace_back(
            emitter.context.variable(array ? Scalar::Pointer : request.inputs.back().type()));
        stand_ins.items.push_back(array ? Object(dense(*array, variable, array->buffer->origins,
                                                       array->buffer->read_only))
                                        : Number{variable, input.as<Number>()->weak});
    }
    for (const Object& tangent : x[3].as<Tuple>()->items)
        request.tangents.push_back(whole_of(arrays, tangent));

    Region body = emitter.open(Region::Arm);
    Values& yields = body.block.yields;
    Objects outputs;
    Form rest;
    Lanes lanes;
    const bool returns = emitter.try_within(body, [&] {
        const Override inside(open_derivatives, open_derivatives + 1);
        const Override<Draws*> no_draws(draws_, nullptr);
        const Objects given = call(x[1], Objects{stand_ins}).as<Tuple>()->items;
        outputs = given[0].as<Tuple>()->items;
        for (const Object& output : outputs) yields.push_back(parts_of(arrays, output)[0]);
        for (const Object& output : outputs) {
            const Values parts = parts_of(arrays, output);
            for (size_t k = 1; k < parts.size(); ++k)
                lanes.push_back(
                    {Scalar::I64, parts[k], k <= parts.size() / 2 ? Lane::Extent : Lane::Stride});
        }
        rest.include(given[1]);
        rest.flatten(arrays, given[1], lanes);
    });
    if (!returns) yields = {emitter.context.real(Scalar::F64, 0)}, lanes.clear();
    request.output_count = yields.size();
    for (const Value like : is_forward ? Values(yields) : request.variables)
        yields.push_back(emitter.context.literal(like.type(), 0));
    Values results;
    for (const Value yield : yields) results.push_back(emitter.context.variable(yield.type()));
    const size_t first_derivative = request.output_count;
    const size_t first_lane = yields.size();
    for (const Lane& lane : lanes) {
        yields.push_back(lane.or_filler(emitter.context));
        results.push_back(emitter.context.variable(lane.type, "", lane.promise()));
    }
    collect_arrays(x[4], request.arrays);
    for (const auto& [lane, array] : parameter_arrays_) collect_arrays(array, request.arrays);
    request.body = std::move(body.block);
    emitter.builder().append(derive::mark_of(std::move(request), emitter.context)).results =
        results;
    if (!returns) throw Unreachable();

    const Origins origins{plan_.number(emitter.site)};
    const Value* next = results.data() + first_lane;
    Tuple derivatives;
    for (const Object& like : is_forward ? outputs : inputs) {
        const Value first = results[first_derivative + derivatives.items.size()];
        const auto* array = like.as<Array>();
        if (!array || !is_forward) {
            derivatives.items.push_back(array ? Object(dense(*array, first, origins, ""))
                                              : Number{first, like.as<Number>()->weak});
            continue;
        }
        // It has the layout of its output, which may repeat elements or share them with another.
        const size_t rank = array->rank();
        const Value memory = ir::array(array->dtype(), first, {next, rank}, {next + rank, rank});
        next += 2 * rank;
        derivatives.items.emplace_back(view_of_memory(memory, origins, "", order_of(*array)));
    }
    return Tuple{{derivatives, rest.rebuild(emitter, next)}};
}

}  // namespace lanefold::front
