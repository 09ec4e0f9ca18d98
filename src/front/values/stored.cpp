#include "front/values/stored.h"

#include <fmt/core.h>

namespace lanefold::front {
namespace {

Variant variant_of_array(const Array& array) {
    const Value memory = memory_of(array);
    Order order = order_of(array);
    if (!order.depths.empty()) order.trust = Order::Usual;
    order.depths.clear();
    return {.kind = Variant::Array,
            .scalar = array.dtype(),
            .weak = array.has_python_items,
            .rank = array.rank(),
            .has_unit_stride =
                array.rank() > 0 && strides_of(memory).back().as_integer() == memory.type().bytes(),
            .exporter = array.exporter,
            .origins = array.buffer->origins,
            .read_only = array.buffer->read_only,
            .order = std::move(order)};
}

Variant variant_of_case(const Object& object) {
    if (const auto* number = object.as<Number>())
        return {.kind = Variant::Number,
                .scalar = number->scalar(),
                .weak = number->weak,
                .subclass = number->subclass};
    if (const auto* array = object.as<Array>()) return variant_of_array(*array);
    if (const auto* reference = object.as<Reference>()) return variant_of(*reference->shape);
    if (const auto* tuple = object.as<Tuple>()) {
        Variant variant{.kind = Variant::Tuple,
                        .tuple = tuple->kind,
                        .fields = tuple->fields,
                        .shape = tuple->shape};
        for (const Object& item : tuple->items) variant.items.push_back(stored_type(item));
        return variant;
    }
    return {.kind = object.as<Symbol>()     ? Variant::Symbol
                    : object.as<Function>() ? Variant::Function
                                            : Variant::Namespace,
            .constant = object};
}

size_t count_leaves(const Variant& variant) {
    Leaves leaves;
    variant.add_leaves(leaves);
    return leaves.size();
}

Values leaves_of_case(Emitter& emitter, const Variant& variant, const Object& object) {
    Values values;
    if (const auto* number = object.as<Number>()) values = {number->value};
    if (const auto* reference = object.as<Reference>())
        values = {reference->address, reference->count};
    if (const auto* array = object.as<Array>()) {
        const auto parts = memory_of(*array).operands();
        values.assign(parts.begin(), parts.end());
    }
    for (size_t k = 0; k < variant.items.size(); ++k) {
        const Values item = to_leaves(emitter, variant.items[k], object.as<Tuple>()->items[k]);
        values.insert(values.end(), item.begin(), item.end());
    }
    values.resize(count_leaves(variant));
    return values;
}

Object rebuild(Emitter& emitter, const Type& type, const Value*& leaves, Value is_present);

Object rebuild_case(Emitter& emitter, const Variant& variant, const Value*& leaves,
                    Value is_present) {
    switch (variant.kind) {
    case Variant::Number:
        return Number{.value = *leaves++, .weak = variant.weak, .subclass = variant.subclass};
    case Variant::Reference: {
        const Value address = *leaves++;
        return Reference{variant.shape, address, variant.shape->has_count() ? *leaves++ : Value()};
    }
    case Variant::Array: {
        Values parts(leaves, leaves + count_leaves(variant));
        leaves += parts.size();
        if (variant.has_unit_stride) parts.push_back(emitter.i64(ir::Type(variant.scalar).bytes()));
        if (variant.rank == 0)
            parts[0] =
                pick(is_present, parts[0], Lane{.role = Lane::Address}.or_filler(emitter.context));
        Array array = view_of_memory(make(ir::Op::Array, variant.scalar, parts), variant.origins,
                                     variant.read_only, variant.order);
        array.has_python_items = variant.weak;
        array.exporter = variant.exporter;
        return array;
    }
    case Variant::Tuple: {
        Tuple tuple{{}, variant.tuple, variant.fields, variant.shape};
        for (const Type& item : variant.items)
            tuple.items.push_back(rebuild(emitter, item, leaves, is_present));
        return tuple;
    }
    default: return variant.constant;
    }
}

Object rebuild(Emitter& emitter, const Type& type, const Value*& leaves, Value is_present) {
    const Value tag = type.variants.size() > 1 ? *leaves++ : Value();
    std::vector<Case> cases;
    Value is_earlier = emitter.context.boolean(false);
    const Value* first = leaves;
    for (const Variant& variant : type.variants) {
        if (type.differ_only_in_tag()) leaves = first;
        const Value when =
            &variant == &type.variants.back() ? negate(is_earlier) : eq(tag, cases.size());
        is_earlier = is_earlier | when;
        cases.push_back({when, rebuild_case(emitter, variant, leaves, is_present & when)});
    }
    return either(std::move(cases));
}

}  // namespace

Type stored_type(const Object& object) {
    const auto* choice = object.as<Either>();
    if (choice == nullptr) return {{variant_of_case(object)}};
    Type type;
    for (const Case& each : choice->cases) type.include({{variant_of_case(each.object)}});
    return type;
}

Values to_leaves(Emitter& emitter, const Type& type, const Object& object) {
    if (type.variants.size() > Type::max_variants || type.depth() > 64)
        emitter.fail(fmt::format("a stored value has at most {} types, nested at most 64 deep",
                                 Type::max_variants),
                     "use a list for what grows");
    Value tag;
    std::vector<Values> by_variant(type.differ_only_in_tag() ? 1 : type.variants.size());
    for (const Case& each : cases_of(emitter.context, object)) {
        const int k = type.find(variant_of_case(each.object));
        const Value number = emitter.context.integer(Scalar::U8, k);
        tag = tag ? pick(each.when, number, tag) : number;
        const Values own = leaves_of_case(emitter, type.variants.at(k), each.object);
        Values& so_far = by_variant[type.differ_only_in_tag() ? 0 : k];
        so_far.resize(own.size());
        for (size_t leaf = 0; leaf < own.size(); ++leaf) {
            Value& value = so_far[leaf];
            if (own[leaf]) value = value ? pick(each.when, own[leaf], value) : own[leaf];
        }
    }
    Values values(type.variants.size() > 1, tag);
    for (size_t k = 0; k < by_variant.size(); ++k) {
        by_variant[k].resize(count_leaves(type.variants[k]));
        values.insert(values.end(), by_variant[k].begin(), by_variant[k].end());
    }
    return values;
}

Object from_leaves(Emitter& emitter, const Type& type, const Values& leaves) {
    // A list that turns out to be resized loses a leaf, and the attempt is given up. Until then,
    // what was laid out earlier must not be misread, since types never forget.
    Leaves wanted;
    type.add_leaves(wanted);
    if (type.variants.empty() || wanted.size() != leaves.size()) {
        emitter.check(emitter.context.boolean(false), "SystemError",
                      "a value is read that nothing has made");
        throw Unreachable();
    }
    const Value* next = leaves.data();
    return rebuild(emitter, type, next, emitter.context.boolean(true));
}

}  // namespace lanefold::front
