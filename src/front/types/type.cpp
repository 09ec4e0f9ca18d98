#include "front/types/type.h"

#include <algorithm>

#include "front/types/shape.h"

namespace lanefold::front {
namespace {

bool are_same_constant(const Object& a, const Object& b) {
    if (const auto *x = a.as<Function>(), *y = b.as<Function>(); x && y)
        return x->node == y->node && x->resolver->identity() == y->resolver->identity();
    if (const auto *x = a.as<Namespace>(), *y = b.as<Namespace>(); x && y)
        return x->resolver == y->resolver;
    return *a.as<Symbol>() == *b.as<Symbol>();
}

bool widen_array(Variant& array, const Variant& other) {
    const Variant before = array;
    array.has_unit_stride &= other.has_unit_stride;
    array.origins.insert(other.origins.begin(), other.origins.end());
    if (array.read_only.empty()) array.read_only = other.read_only;
    Order& order = array.order;
    order.trust =
        order.axes == other.order.axes ? std::max(order.trust, other.order.trust) : Order::Usual;
    order.is_guess |= other.order.is_guess;
    order.is_part &= other.order.is_part;
    return array.has_unit_stride != before.has_unit_stride || array.origins != before.origins ||
           array.read_only != before.read_only || order.trust != before.order.trust ||
           order.is_guess != before.order.is_guess || order.is_part != before.order.is_part;
}

Variant record_of(std::string owner, std::vector<std::string> names, std::vector<Variant> items) {
    Variant record{.kind = Variant::Tuple,
                   .tuple = Tuple::Record,
                   .fields = {std::move(names), nullptr, std::move(owner)}};
    for (Variant& item : items) record.items.push_back({{std::move(item)}});
    return record;
}

}  // namespace

bool Variant::is_like(const Variant& other) const {
    if (kind != other.kind) return false;
    switch (kind) {
    case Number: return scalar == other.scalar && weak == other.weak && subclass == other.subclass;
    case Array:
        return scalar == other.scalar && weak == other.weak && rank == other.rank &&
               exporter == other.exporter;
    case Reference: return shape->is_like(*other.shape);
    case Tuple: {
        if (tuple != other.tuple || items.size() != other.items.size() || fields != other.fields)
            return false;
        // The parts of a complex array have one type, and a closure has one function.
        const auto is_settled = [](const Variant& whole) {
            return whole.fields.owner == "Closure" || (whole.tuple == front::Tuple::Complex &&
                                                       whole.items[0].variants[0].kind == Array);
        };
        return (!is_settled(*this) && !is_settled(other)) ||
               items[0].variants[0].is_like(other.items[0].variants[0]);
    }
    default: return are_same_constant(constant, other.constant);
    }
}

int Type::find(const Variant& like) const {
    const auto found =
        std::ranges::find_if(variants, [&](const Variant& own) { return own.is_like(like); });
    return found == variants.end() ? -1 : static_cast<int>(found - variants.begin());
}

bool Type::include(const Type& other) {
    bool has_grown = false;
    for (const Variant& added : other.variants) {
        for (const Variant& own : variants) {
            if (!own.shape || !added.shape || !own.shape->is_like(*added.shape)) continue;
            if (!own.is_like(added)) own.shape->note(Shape::in_memory);
            own.shape->merge_later(*added.shape);
        }
        const int k = find(added);
        if (k < 0) {
            variants.insert(added.is(Symbol::Unbound) ? variants.begin() : variants.end(), added);
            has_grown = true;
            continue;
        }
        Variant& own = variants[k];
        if (own.shape == nullptr && added.shape != nullptr) {
            own.shape = added.shape;
            has_grown = true;
        }
        if (own.kind == Variant::Array) has_grown |= widen_array(own, added);
        for (size_t item = 0; item < own.items.size(); ++item)
            has_grown |= own.items[item].include(added.items[item]);
    }
    return has_grown;
}

bool Type::matches(const Type& other, bool by_shape) const {
    return variants.size() == other.variants.size() &&
           std::ranges::all_of(variants, [&](const Variant& own) {
               const int k = other.find(own);
               if (k < 0) return false;
               const Variant& like = other.variants[k];
               if (by_shape && own.shape && like.shape && &own.shape->root() != &like.shape->root())
                   return false;
               return own.read_only.empty() == like.read_only.empty() &&
                      std::ranges::equal(own.items, like.items, [&](const Type& a, const Type& b) {
                          return a.matches(b, by_shape);
                      });
           });
}

int Type::depth() const {
    int deepest = 0;
    for (const Variant& variant : variants) {
        for (const Type& item : variant.items) deepest = std::max(deepest, item.depth());
    }
    return deepest + 1;
}

void Type::add_leaves(Leaves& leaves) const {
    if (variants.size() > 1) leaves.push_back({Scalar::U8});
    if (differ_only_in_tag()) return variants[0].add_leaves(leaves);
    for (const Variant& variant : variants) variant.add_leaves(leaves);
}

bool Type::differ_only_in_tag() const {
    return variants.size() > 1 && std::ranges::all_of(variants, [&](const Variant& each) {
               return each.kind == Variant::Number && each.scalar == variants[0].scalar;
           });
}

void Variant::add_leaves(Leaves& leaves) const {
    if (kind == Number) leaves.push_back({scalar});
    if (kind == Array || kind == Reference) leaves.push_back({Scalar::Pointer});
    if (kind == Reference && shape->has_count()) leaves.push_back({Scalar::I64, true});
    leaves.insert(leaves.end(), rank, {Scalar::I64, true});
    leaves.insert(leaves.end(), rank - has_unit_stride, {Scalar::I64});
    for (const Type& item : items) item.add_leaves(leaves);
}

Variant variant_of(Symbol symbol) {
    return {.kind = Variant::Symbol, .constant = std::move(symbol)};
}

Variant variant_of(Shape& shape) { return {.kind = Variant::Reference, .shape = &shape}; }

Variant variant_of_text() {
    return record_of("Text", {"codes"},
                     {{.kind = Variant::Array,
                       .scalar = Scalar::U32,
                       .rank = 1,
                       .has_unit_stride = true,
                       .order = {{0}}}});
}

Variant variant_of_opaque(std::string description) {
    return record_of("Opaque", {std::move(description)}, {{.kind = Variant::Number, .weak = true}});
}

void place(std::span<Leaf> leaves, int& bytes) {
    for (Leaf& leaf : leaves) {
        const int size = ir::Type(leaf.scalar).bytes();
        leaf.offset = (bytes + size - 1) / size * size;
        bytes = leaf.offset + size;
    }
}

}  // namespace lanefold::front
