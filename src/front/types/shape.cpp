#include "front/types/shape.h"

#include <algorithm>
#include <utility>

namespace lanefold::front {
namespace {

void invalidate(Shape& root) {
    root.shapes.has_changed |= root.is_relied_on;
    root.laid_out.reset();
}

void merge_roots(Shape& kept, Shape& gone) {
    // The caller's instances may lack the fields that only the others have.
    for (const auto& [one, other] : {std::pair(&kept, &gone), std::pair(&gone, &kept)}) {
        if (!one->type || !one->notes.contains(Shape::callers)) continue;
        for (Shape::Field& field : other->own_fields) {
            if (!one->find(field.name) && field.type.include({{variant_of({Symbol::Unbound})}}))
                invalidate(kept);
        }
    }
    gone.merged_into = &kept;
    // Its number names the memory of its fields.
    invalidate(gone);
    for (const std::string& what : gone.notes) kept.note(what);
    for (const std::string& what : gone.denied)
        kept.shapes.has_changed |= kept.notes.contains(what);
    kept.denied.merge(gone.denied);
    for (const Shape::Field& field : gone.own_fields) {
        Shape::Field& own = kept.field(field.name);
        own.is_read |= field.is_read;
        own.is_written |= field.is_written;
        if (own.type.include(field.type)) invalidate(kept);
    }
}

}  // namespace

Shape& Shape::root() {
    Shape* top = this;
    while (top->merged_into != nullptr) top = top->merged_into;
    if (top != this) merged_into = top;
    return *top;
}

void Shape::merge_later(Shape& other) {
    if (&root() != &other.root()) shapes.merges_.emplace_back(this, &other);
}

void Shape::merge(Shape& other) {
    merge_later(other);
    shapes.settle();
}

const std::deque<Shape::Field>& Shape::fields() { return root().own_fields; }

Shape::Field* Shape::find(std::string_view name) {
    std::deque<Field>& all = root().own_fields;
    const auto found = std::ranges::find(all, name, &Field::name);
    return found == all.end() ? nullptr : &*found;
}

Shape::Field& Shape::field(const std::string& name) {
    if (Field* known = find(name)) return *known;
    invalidate(root());
    return root().own_fields.emplace_back(Field{name});
}

void Shape::include(const std::string& name, const Type& type) {
    if (field(name).type.include(type)) invalidate(root());
    shapes.settle();
}

void Shape::note(std::string_view what) {
    if (root().notes.emplace(what).second) shapes.has_changed |= root().denied.contains(what);
}

bool Shape::is_noted(std::string_view what) {
    if (root().notes.contains(what)) return true;
    root().denied.emplace(what);
    return false;
}

bool Shape::is_changed() {
    return type ? std::ranges::any_of(fields(), &Field::is_written)
                : root().notes.contains("changes");
}

Shape& Shape::items() {
    if (field("items").type.variants.empty())
        include("items", {{variant_of(shapes.make("Items"))}});
    return field("items").type.variants[0].shape->root();
}

const Shape::Layout& Shape::layout() {
    Shape& own = root();
    own.is_relied_on = true;
    if (own.laid_out) return *own.laid_out;
    Layout layout;
    int alignment = 1;
    for (const Field& field : own.own_fields) {
        Leaves& leaves = layout.leaves[field.name];
        field.type.add_leaves(leaves);
        place(leaves, layout.bytes);
        for (const Leaf& leaf : leaves) {
            alignment = std::max(alignment, ir::Type(leaf.scalar).bytes());
            layout.has_pointers |= leaf.scalar == Scalar::Pointer;
        }
    }
    layout.bytes = (layout.bytes + alignment - 1) / alignment * alignment;
    return own.laid_out.emplace(std::move(layout));
}

Shape& Shapes::make(std::string owner, Class* type, const Node* code) {
    return all_.emplace_back(
        Shape{*this, static_cast<int>(all_.size()), std::move(owner), type, code});
}

void Shapes::settle() {
    while (!merges_.empty()) {
        Shape* a = &merges_.back().first->root();
        Shape* b = &merges_.back().second->root();
        merges_.pop_back();
        if (a == b) continue;
        if (std::pair(b->is_relied_on, -b->number) > std::pair(a->is_relied_on, -a->number))
            std::swap(a, b);
        merge_roots(*a, *b);
    }
}

bool Shapes::has_fields() const {
    return std::ranges::any_of(
        all_, [](const Shape& shape) { return !shape.own_fields.empty() || shape.is_relied_on; });
}

static bool holds(const Type& type, const Shape& root) {
    return std::ranges::any_of(type.variants, [&](const Variant& variant) {
        return (variant.shape && &variant.shape->root() == &root) ||
               std::ranges::any_of(variant.items,
                                   [&](const Type& item) { return holds(item, root); });
    });
}

bool Shapes::is_held(Shape& shape) const {
    return std::ranges::any_of(all_, [&](const Shape& other) {
        return std::ranges::any_of(other.own_fields, [&](const Shape::Field& field) {
            return holds(field.type, shape.root());
        });
    });
}

bool Shapes::has_changed_callers() {
    return std::ranges::any_of(all_, [](Shape& shape) {
        return shape.notes.contains(Shape::callers) && shape.is_changed();
    });
}

void Shapes::begin_attempt() {
    has_changed = false;
    kernel_.denied.clear();
    for (Shape& shape : all_) {
        shape.denied.clear();
        shape.laid_out.reset();
        shape.is_relied_on = false;
        for (Shape::Field& field : shape.own_fields) forget_tuples_now_in_memory(field.type);
    }
}

void forget_tuples_now_in_memory(Type& type) {
    for (Variant& variant : type.variants)
        std::ranges::for_each(variant.items, forget_tuples_now_in_memory);
    std::erase_if(type.variants, [](const Variant& variant) {
        return variant.kind == Variant::Tuple &&
               ((variant.shape && variant.shape->root().notes.contains(Shape::in_memory)) ||
                std::ranges::any_of(variant.items,
                                    [](const Type& item) { return item.variants.empty(); }));
    });
}

}  // namespace lanefold::front
