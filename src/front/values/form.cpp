// How an object whose type may vary is laid out in IR values.
#include <fmt/core.h>

#include <algorithm>

#include "front/values/merge.h"

namespace lanefold::front {
namespace {

constexpr size_t max_variants = 32;

bool have_one_type(const Object& a, const Object& b) {
    if (const auto *x = a.as<Number>(), *y = b.as<Number>(); x && y) {
        return type_of(*x) == type_of(*y) && x->subclass == y->subclass;
    }
    if (const auto *x = a.as<Array>(), *y = b.as<Array>(); x && y) {
        return x->dtype() == y->dtype() && x->rank() == y->rank() &&
               x->has_python_items == y->has_python_items && x->exporter == y->exporter;
    }
    if (const auto *x = a.as<Tuple>(), *y = b.as<Tuple>(); x && y) {
        if (is_complex(a) && is_complex(b) && (is_array(a) || is_array(b))) {
            return have_one_type(x->items[0], y->items[0]);
        }
        return x->kind == y->kind && x->items.size() == y->items.size() && x->fields == y->fields;
    }
    if (const auto *x = a.as<Function>(), *y = b.as<Function>(); x && y) {
        return x->node == y->node && x->parent == y->parent && x->resolver == y->resolver;
    }
    if (const auto *x = a.as<Namespace>(), *y = b.as<Namespace>(); x && y) {
        return x->resolver == y->resolver;
    }
    return a.as<Symbol>() && b.as<Symbol>() && *a.as<Symbol>() == *b.as<Symbol>();
}

bool gives_way(const Object& object, const Object& to) {
    const auto* weak = object.as<Number>();
    const auto* other = to.as<Number>();
    if (!weak || !other || !weak->weak || weak->subclass || other->subclass) return false;
    if (weak->is_unsigned_int() && other->weak) return other->type().is_float();
    if (other->is_unsigned_int()) return !weak->type().is_float();
    return promote(type_of(*weak), type_of(*other)) == type_of(*other);
}

// A number that may not fit 32 bits is checked. For narrower types that would fail too often.
bool can_adopt(const Number& number, const Number& to) {
    const ir::Type type = to.type();
    if (!type.is_integer() || surely_fits(number, type.scalar)) return true;
    return !to.weak && !integer_constant(number) && type.bytes() >= 4;
}

}  // namespace

int Form::find(const Object& object) const {
    int adopter = -1;
    for (int k = 0; k < static_cast<int>(variants_.size()); ++k) {
        const Object& sample = variants_[k].sample;
        if (have_one_type(sample, object)) return k;
        if (rule_ == Rule::Adopting && gives_way(object, sample) &&
            can_adopt(*object.as<Number>(), *sample.as<Number>()) &&
            (adopter < 0 || variants_[adopter].sample.as<Number>()->type().bytes() <
                                sample.as<Number>()->type().bytes())) {
            adopter = k;
        }
    }
    return adopter;
}

void Form::start_pass() {
    has_just_adopted_ = false;
    for (Variant& variant : variants_) {
        for (Form& item : variant.items) item.start_pass();
    }
}

bool Form::include(const Object& object) {
    const auto* either = object.as<Either>();
    if (!either) return object && include_case(object);
    bool changed = false;
    for (const Case& each : either->cases) changed |= include_case(each.object);
    return changed;
}

bool Form::include_case(const Object& object) {
    // Python scalars in this pass may only echo the type that was just given up.
    if (has_just_adopted_ && object.as<Number>() && object.as<Number>()->weak) return false;
    int k = find(object);
    bool changed = k < 0;
    if (changed) {
        if (rule_ == Rule::Adopting) {
            const auto is_adopted = [&](const Variant& v) { return gives_way(v.sample, object); };
            has_just_adopted_ |= std::erase_if(variants_, is_adopted) > 0;
        }
        k = static_cast<int>(variants_.size());
        variants_.push_back({object});
    }
    Variant& variant = variants_[k];
    if (const auto* tuple = object.as<Tuple>()) {
        variant.items.resize(tuple->items.size(), Form(rule_));
        for (size_t item = 0; item < tuple->items.size(); ++item) {
            changed |= variant.items[item].include(tuple->items[item]);
        }
    } else if (const auto* array = object.as<Array>()) {
        for (const int origin : array->buffer->origins) {
            changed |= variant.origins.insert(origin).second;
        }
        if (!variant.order) variant.order = Order{.axes = order_of(*array).axes, .is_part = true};
        changed |= widen(*variant.order, *array);
        if (variant.read_only.empty() && !array->buffer->read_only.empty()) {
            variant.read_only = array->buffer->read_only;
            changed = true;
        }
    }
    return changed;
}

// Numbers of one scalar type share a lane. Around a loop, so do those that a wider one holds, which
// leaves a plain accumulator when the body only ever widens it.
Scalar Form::storage(const Variant& variant) const {
    Scalar widest = variant.sample.as<Number>()->scalar();
    for (size_t k = 0; rule_ == Rule::Adopting && k < variants_.size(); ++k) {
        const auto* other = variants_[k].sample.as<Number>();
        if (other && holds_exactly(other->scalar(), widest)) widest = other->scalar();
    }
    return widest;
}

std::vector<Scalar> Form::storages() const {
    std::set<Scalar> found;
    for (const Variant& variant : variants_) {
        if (variant.sample.as<Number>()) found.insert(storage(variant));
    }
    return {found.begin(), found.end()};
}

// The layout: a flag for each variant but the last, the numbers, and then the other variants.
void Form::flatten(Arrays& arrays, const Object& object, Lanes& lanes) const {
    Emitter& emitter = arrays.emitter;
    if (variants_.size() > max_variants) {
        emitter.fail(fmt::format("a value may have more than {} types here", max_variants));
    }
    Values flags(variants_.size(), object ? emitter.context.boolean(false) : Value());
    Objects members(variants_.size());
    std::map<Scalar, Value> numbers;
    for (const Case& each : cases_of(emitter.context, object)) {
        const int k = find(each.object);
        flags[k] = flags[k] | each.when;
        members[k] = each.object;
        if (const auto* number = each.object.as<Number>()) {
            const Override gated(emitter.gate, each.when);
            const NumberType type = type_of(*variants_[k].sample.as<Number>());
            Number own = *number;
            own.big = type == type_of(own) ? std::nullopt : own.big;
            if (type != type_of(own)) own = {convert(emitter, own, type.scalar)};
            const Value stored = convert(emitter, own, storage(variants_[k]));
            Value& lane = numbers[stored.type().scalar];
            lane = lane ? pick(each.when, stored, lane) : stored;
        }
    }
    for (size_t k = 0; k + 1 < variants_.size(); ++k) lanes.push_back({Scalar::Bool, flags[k]});
    for (const Scalar scalar : storages()) lanes.push_back({scalar, numbers[scalar]});
    for (size_t k = 0; k < variants_.size(); ++k) {
        flatten_variant(arrays, variants_[k], members[k], lanes);
    }
}

void Form::flatten_variant(Arrays& arrays, const Variant& variant, const Object& object,
                           Lanes& lanes) const {
    for (size_t k = 0; k < variant.items.size(); ++k) {
        variant.items[k].flatten(arrays, object ? object.as<Tuple>()->items[k] : Object(), lanes);
    }
    if (const auto* sample = variant.sample.as<Array>()) {
        Value memory;
        if (object) {
            arrays.materialize(*object.as<Array>());
            memory = memory_of(*object.as<Array>());
        }
        for (size_t k = 0; k <= 2 * sample->rank(); ++k) {
            lanes.push_back({k == 0 ? Scalar::Pointer : Scalar::I64, memory ? memory[k] : Value(),
                             k == 0                ? Lane::Address
                             : k <= sample->rank() ? Lane::Extent
                                                   : Lane::Stride});
        }
    }
    if (const auto* function = object.as<Function>();
        function && (function->parent || !function->self.empty())) {
        const bool has_defaults = std::any_of(function->defaults.begin(), function->defaults.end(),
                                              [](const Object& value) { return bool(value); });
        if (has_defaults || !function->parent || !is_running(*function->parent)) {
            arrays.emitter.fail("a function that holds values is chosen at run time",
                                "call it inside the branch or loop that makes it");
        }
    }
}

Object Form::rebuild(const Value*& values) const {
    if (variants_.empty()) return {};
    std::vector<Case> cases(variants_.size());
    Value any;
    for (size_t k = 0; k + 1 < cases.size(); ++k) {
        cases[k].when = *values++;
        any = any ? any | cases[k].when : cases[k].when;
    }
    std::map<Scalar, Value> numbers;
    for (const Scalar scalar : storages()) numbers[scalar] = *values++;
    for (size_t k = 0; k < cases.size(); ++k) {
        if (const auto* sample = variants_[k].sample.as<Number>()) {
            const Value stored = numbers[storage(variants_[k])];
            Number number{cast(sample->scalar(), stored), sample->weak, stored};
            number.subclass = sample->subclass;
            cases[k].object = number;
        } else {
            cases[k].object = rebuild_variant(variants_[k], values);
        }
    }
    if (!any) return cases[0].object;
    cases.back().when = negate(any);
    return either(std::move(cases));
}

Object Form::rebuild_variant(const Variant& variant, const Value*& values) {
    if (const auto* sample = variant.sample.as<Tuple>()) {
        Tuple tuple{{}, sample->kind, sample->fields};
        for (const Form& item : variant.items) tuple.items.push_back(item.rebuild(values));
        return tuple;
    }
    if (const auto* sample = variant.sample.as<Array>()) {
        const std::span<const Value> parts(values, 1 + 2 * sample->rank());
        values += parts.size();
        Array array = view_of_memory(make(ir::Op::Array, sample->dtype(), parts), variant.origins,
                                     variant.read_only, variant.order.value());
        array.has_python_items = sample->has_python_items;
        array.exporter = sample->exporter;
        return array;
    }
    return variant.sample;
}

std::optional<Scalar> Form::narrow_integer() const {
    for (const Variant& variant : variants_) {
        const auto* number = variant.sample.as<Number>();
        if (number && number->type().is_integer() && number->type().bytes() <= 2) {
            return number->scalar();
        }
    }
    return {};
}

}  // namespace lanefold::front
