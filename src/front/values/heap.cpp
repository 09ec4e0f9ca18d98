#include "front/values/heap.h"

#include <algorithm>
#include <ranges>

namespace lanefold::front {
namespace {

const Type& unbound() {
    static const Type type{{variant_of(Symbol{Symbol::Unbound})}};
    return type;
}

// Such an object is made whole at once, and its ints are counts.
bool is_container(const Shape& shape) {
    return !shape.type && shape.owner != "Items" && shape.owner != "Variables" &&
           shape.owner != "Generator" && shape.owner != "Parcel";
}

bool is_open(const Emitter& emitter, int home) {
    return std::ranges::find(emitter.regions, home, &Region::opened) != emitter.regions.end();
}

uint64_t owner_for(Shape& shape, const Leaf& leaf) {
    return (uint64_t{1} + shape.root().number) * 1000000 + leaf.offset;
}

Value address_of_leaf(Value address, uint64_t owner, const Leaf& leaf) {
    return offset(ir::make(ir::Op::Owned, Scalar::Pointer, {&address, 1}, owner),
                  address.context().i64(leaf.offset));
}

auto leaves_of_object(const Reference& object) {
    return [=](uint64_t owner, const Leaf& leaf) { return field_at(object.address, owner, leaf); };
}

auto leaves_of_items(const Reference& items) {
    return [=](uint64_t owner, const Leaf& leaf) {
        const Value stride = items.address.context().i64(items.shape->layout().bytes);
        return ir::array(leaf.scalar, address_of_leaf(items.address, owner, leaf),
                         Values{items.count}, Values{stride});
    };
}

}  // namespace

Value field_at(Value object, uint64_t owner, const Leaf& leaf) {
    const Value count = cast(Scalar::I64, ne(cast(Scalar::I64, object), 0));
    return ir::array(leaf.scalar, address_of_leaf(object, owner, leaf), Values{count},
                     Values{object.context().i64(ir::Type(leaf.scalar).bytes())});
}

void Heap::keep_order() {
    if (breaks_promise != nullptr) *breaks_promise = true;
    if (is_in_function) shapes_.kernel().note("functions keep order");
}

bool Heap::do_functions_keep_order() { return shapes_.kernel().is_noted("functions keep order"); }

Reference Heap::make(Shape& shape) {
    if (breaks_promise == nullptr) shape.note(Shape::shared);
    const Shape::Layout& layout = shape.layout();
    const Reference object{&shape, emitter_.builder().allocate(emitter_.i64(layout.bytes), true)};
    emitter_.builder().last().traced = layout.has_pointers || shape.owner == "Parcel";
    if (shape.type) unfinished_.push_back({object, emitter_.regions.back()->opened});
    return object;
}

void Heap::finish(const Reference& object) {
    std::erase_if(unfinished_,
                  [&](const Unfinished& other) { return other.object.address.is(object.address); });
    std::vector<std::string> unset;
    for (const Shape::Field& field : object.shape->fields()) {
        if (!last_sure_store(object.address, field.name)) unset.push_back(field.name);
    }
    for (const std::string& name : unset) object.shape->include(name, unbound());
}

const Heap::Stored* Heap::last_sure_store(Value address, const std::string& name) const {
    const auto found = stores_.find({address.id(), name});
    if (found == stores_.end()) return nullptr;
    for (const Stored& stored : std::views::reverse(found->second)) {
        if (is_open(emitter_, stored.home)) return &stored;
    }
    return nullptr;
}

int Heap::last_write(Shape& shape, const std::string& name) const {
    const auto found = last_writes_.find({&shape.root(), name});
    return found == last_writes_.end() ? 0 : found->second;
}

bool Heap::is_still_there(const Stored& stored, Shape& shape, const std::string& name) const {
    return last_call_ < stored.time && last_write(shape, name) <= stored.time &&
           std::ranges::none_of(
               emitter_.regions,
               [&](const Region* region) {
                   return region->kind != Region::Arm && region->opened > stored.time;
               });
}

bool Heap::is_written_since(const Watch& fields, int time) const {
    return std::ranges::any_of(fields, [&](const auto& field) {
        const auto& [shape, name] = field;
        return last_write(*shape, name) > time ||
               (last_call_ > time && shape->is_noted("a function writes " + name));
    });
}

Object Heap::get(const Reference& object, const std::string& name) {
    Shape& shape = *object.shape;
    if (watch) watch->emplace_back(&shape, name);
    const Stored* stored = last_sure_store(object.address, name);
    // What was just stored keeps all that is known of it, such as that it is a constant.
    if (stored && is_still_there(*stored, shape, name)) return stored->value;

    const auto lacks_it = [&](const Unfinished& other) {
        return &other.object.shape->root() == &shape.root() &&
               !last_sure_store(other.object.address, name);
    };
    const bool has_variables = shape.owner == "Variables" || shape.owner == "Generator";
    const bool is_new =
        shape.type && (!shape.find(name) || shape.find(name)->type.variants.empty());
    if (!stored && (has_variables || (is_new && shape.is_noted(Shape::callers)) ||
                    std::ranges::any_of(unfinished_, lacks_it)))
        shape.include(name, unbound());
    return load(shape, name, leaves_of_object(object), emitter_.i64(0));
}

void Heap::set(const Reference& object, const std::string& name, const Object& value) {
    Shape& shape = *object.shape;
    if (shape.type && !shape.find(name) && shape.is_noted(Shape::callers))
        shape.include(name, unbound());
    store(shape, name, leaves_of_object(object), emitter_.i64(0), value);
    const int now = emitter_.tick();
    last_writes_[{&shape.root(), name}] = now;
    stores_[{object.address.id(), name}].push_back({value, now, emitter_.regions.back()->opened});
    if (is_in_function) shape.note("a function writes " + name);
}

Reference Heap::make_items(Shape& shape, Value count, bool zeroed) {
    if (breaks_promise == nullptr) shape.note(Shape::shared);
    const Shape::Layout& layout = shape.layout();
    const Value bytes = select(count > ir::max_extent / 256, -1, count * layout.bytes);
    const Value address = emitter_.builder().allocate(bytes, zeroed || layout.has_pointers);
    emitter_.builder().last().traced = layout.has_pointers;
    return {&shape, address, count};
}

Object Heap::get_item(const Reference& items, Value place) {
    return load(*items.shape, "item", leaves_of_items(items), place);
}

void Heap::set_item(const Reference& items, Value place, const Object& value) {
    store(*items.shape, "item", leaves_of_items(items), place, value);
}

Object Heap::load(Shape& shape, const std::string& name,
                  const std::function<Value(uint64_t, const Leaf&)>& array, Value place) {
    shape.field(name).is_read = true;
    const Type& type = shape.field(name).type;
    const bool is_count = is_container(shape) && type.variants.size() == 1 &&
                          type.variants[0].kind == Variant::Number;
    Values values;
    for (Leaf leaf : Leaves(shape.layout().leaves.at(name))) {
        leaf.is_count |= is_count;
        ir::Builder build = emitter_.builder();
        build.load(array(owner_for(shape, leaf), leaf), {place});
        values.push_back(build.last().results[0] =
                             emitter_.context.variable(leaf.scalar, "", promise_of(leaf)));
    }
    return from_leaves(emitter_, type, values);
}

void Heap::store(Shape& shape, const std::string& name,
                 const std::function<Value(uint64_t, const Leaf&)>& array, Value place,
                 const Object& value) {
    shape.include(name, stored_type(value));
    shape.field(name).is_written = true;
    if ((shape.owner != "Items" || shape.layout().has_pointers) &&
        (is_in_function || (breaks_promise != nullptr && shape.is_noted(Shape::shared))))
        keep_order();
    const Values values = to_leaves(emitter_, shape.field(name).type, value);
    const Leaves leaves = shape.layout().leaves.at(name);
    for (size_t k = 0; k < std::min(values.size(), leaves.size()); ++k) {
        // They differ only in an attempt that is bound to be given up.
        if (values[k] && values[k].type() == leaves[k].scalar)
            emitter_.builder().store(array(owner_for(shape, leaves[k]), leaves[k]), {place},
                                     values[k]);
    }
}

}  // namespace lanefold::front
