// How an object whose type may vary is laid out in IR values.
//
// A Python scalar beside a type that it would give way to is also kept in that type's lane. So
// after `total = 0`, `total + x` reads one lane whichever type `total` has, and stays a plain sum.
#include <fmt/core.h>

#include <algorithm>

#include "front/types/shape.h"
#include "front/values/integers.h"
#include "front/values/merge.h"
#include "front/values/static_rules.h"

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
        // The parts of a complex array have one type, and a closure has one function.
        if ((is_complex(a) && is_complex(b) && (is_array(a) || is_array(b))) ||
            (is_record_of(a, "Closure") && is_record_of(b, "Closure"))) {
            return have_one_type(x->items[0], y->items[0]);
        }
        return x->kind == y->kind && x->items.size() == y->items.size() && x->fields == y->fields;
    }
    if (const auto *x = a.as<Reference>(), *y = b.as<Reference>(); x && y)
        return x->shape->is_like(*y->shape) && !x->count == !y->count;
    if (const auto *x = a.as<Function>(), *y = b.as<Function>(); x && y) {
        return x->node == y->node && x->parent == y->parent && x->resolver == y->resolver;
    }
    if (const auto *x = a.as<Namespace>(), *y = b.as<Namespace>(); x && y) {
        return x->resolver == y->resolver;
    }
    return a.as<Symbol>() && b.as<Symbol>() && *a.as<Symbol>() == *b.as<Symbol>();
}

Shape* shape_of(const Object& object) {
    if (const auto* tuple = object.as<Tuple>()) return tuple->shape;
    return object.as<Reference>() ? object.as<Reference>()->shape : nullptr;
}

bool gives_way(const Object& object, const Object& to) {
    const auto* weak = object.as<Number>();
    const auto* other = to.as<Number>();
    if (!weak || !other || !weak->weak || weak->subclass || other->subclass) return false;
    if (weak->is_unsigned_int() && other->weak) return other->type().is_float();
    if (other->is_unsigned_int()) return !weak->type().is_float();
    return promote(type_of(*weak), type_of(*other)) == type_of(*other);
}

bool is_plain_number(const Object& object) {
    return object.as<Number>() && !object.as<Number>()->subclass;
}

bool is_plain_int(const Object& object) {
    const auto* number = object.as<Number>();
    return number && number->weak && number->type().is_integer() && !number->subclass;
}

// Adds the sign of the low word to an excess, or takes it away again.
Value moved(Value excess, Value by) {
    return select(eq(excess, ir::lost_excess), excess, excess + by);
}

// A Python int has the same value, signed or not.
bool passes_for_unsigned(const Object& object, const Object& sample) {
    const auto* number = object.as<Number>();
    return number && !number->subclass && sample.as<Number>() &&
           sample.as<Number>()->is_unsigned_int() &&
           type_of(*number) == NumberType{Scalar::I64, true} && surely_fits(*number, Scalar::U64);
}

Value unchecked_conversion(Emitter& emitter, const Number& number, Scalar to) {
    const Override unchecked(emitter.gate, emitter.context.boolean(false));
    return convert(emitter, number, to);
}

}  // namespace

int Form::find(const Object& object) const {
    for (int k = 0; unifies_ && is_plain_number(object) && k < std::ssize(variants_); ++k) {
        if (is_plain_number(variants_[k].sample)) return k;
    }
    for (const auto suits : {have_one_type, passes_for_unsigned}) {
        for (int k = 0; k < std::ssize(variants_); ++k) {
            if (suits(object, variants_[k].sample)) return k;
        }
    }
    return -1;
}

// The widest type that a Python scalar would give way to.
const Form::Variant* Form::adopter_of(const Variant& variant) const {
    const auto width = [](const Variant& of) {
        const Number& number = *of.sample.as<Number>();
        return std::pair(!number.weak, number.type().bytes());
    };
    const Variant* adopter = nullptr;
    for (const Variant& other : variants_) {
        // Two that would give way to each other stay apart.
        if (gives_way(variant.sample, other.sample) && !gives_way(other.sample, variant.sample) &&
            (adopter == nullptr || width(*adopter) < width(other)))
            adopter = &other;
    }
    return adopter;
}

bool Form::is_fixed(const Number& number) const {
    return !number.excess && (number.value.is(ir::Op::Literal) || number.value.id() < first_node_);
}

// A fixed number that a variable starts from needs no lane of its own.
bool Form::is_seed(const Variant& variant) const {
    return variant.is_constant && adopter_of(variant) != nullptr &&
           !(has_both_signs() && is_plain_int(variant.sample));
}

int Form::place_of_int(Scalar scalar) const {
    for (int k = 0; k < std::ssize(variants_); ++k) {
        const Object& sample = variants_[k].sample;
        if (is_plain_int(sample) && sample.as<Number>()->scalar() == scalar) return k;
    }
    return -1;
}

// Around a loop such an int travels as unsigned, with an upper word that is usually 0. A hash whose
// seed is an argument then costs nothing for the seed's sign.
bool Form::has_both_signs() const {
    return rule_ == Rule::Loop && place_of_int(Scalar::I64) >= 0 && place_of_int(Scalar::U64) >= 0;
}

bool Form::has_excess() const {
    return std::ranges::any_of(variants_,
                               [&](const Variant& v) { return v.has_excess && !is_seed(v); });
}

void Form::start_pass(uint32_t first_node) {
    first_node_ = first_node;
    has_just_adopted_ = false;
    for (Variant& variant : variants_) {
        for (Form& item : variant.items) item.start_pass(first_node);
    }
}

bool Form::is_reusable() const {
    return std::ranges::all_of(variants_, [](const Variant& variant) {
        if (const auto* number = variant.sample.as<Number>())
            return !variant.is_constant || number->value.is(ir::Op::Literal);
        return (variant.sample.as<Symbol>() || variant.sample.as<Tuple>()) &&
               std::ranges::all_of(variant.items, &Form::is_reusable);
    });
}

bool Form::include(const Object& object) {
    const auto* either = object.as<Either>();
    if (!either) return object && include_case(object);
    bool changed = false;
    for (const Case& each : either->cases) changed |= include_case(each.object);
    return changed;
}

// A loop first meets what it starts from, and a branch both its arms.
bool Form::include_unified(const Number& number) {
    const int k = find(number);
    const Number old = k < 0 ? number : *variants_[k].sample.as<Number>();
    const Scalar type = unified(old.scalar(), number.scalar());
    const Scalar first =
        unified(first_type_of(old), first_type_of(rule_ == Rule::Loop ? old : number));
    (k < 0 ? variants_.emplace_back() : variants_[k]).sample =
        with_first_type(static_number(number.value.context().literal(type, 0)), first);
    return k < 0 || type != old.scalar();
}

bool Form::include_case(const Object& object) {
    const auto* number = object.as<Number>();
    if (unifies_ && is_plain_number(object)) return include_unified(*number);
    // In `t = 0; for ...: t += x[i]`, t has just traded the Python int for the type of x. A Python
    // scalar met later in this pass may still come from that start, so the next pass decides.
    if (has_just_adopted_ && number && number->weak) return false;
    int k = find(object);
    bool changed = k < 0;
    if (changed) {
        if (rule_ == Rule::Loop) {
            // What the loop starts from comes back in the next pass.
            const auto is_adopted = [&](const Variant& v) { return gives_way(v.sample, object); };
            const bool is_new = number && adopters_.emplace(number->scalar(), number->weak).second;
            has_just_adopted_ |= is_new && std::erase_if(variants_, is_adopted) > 0;
        }
        const bool is_first = number && number->weak;
        k = is_first ? 0 : static_cast<int>(variants_.size());
        variants_.insert(variants_.begin() + k, {object, number && is_fixed(*number)});
    }
    Variant& variant = variants_[k];
    if (Shape* shape = shape_of(object)) {
        if (variant.shape == nullptr) variant.shape = shape;
        for (const Variant& other : variants_) {
            if (other.shape == nullptr || !other.shape->is_like(*shape)) continue;
            const bool has_reference = object.as<Reference>() || other.sample.as<Reference>();
            if (&other != &variant && (rule_ == Rule::Loop || has_reference))
                shape->note(Shape::in_memory);
            shape->merge(*other.shape);
        }
    }
    if (number) {
        const Number& sample = *variant.sample.as<Number>();
        if (!is_fixed(*number) || !number->value.is(sample.value) || number->big != sample.big) {
            changed |= is_seed(variant);
            variant.is_constant = false;
        }
        const bool needs_excess = number->excess || (number->big && !number->is_unsigned_int());
        changed |= needs_excess && !std::exchange(variant.has_excess, true);
    }
    if (const auto* tuple = object.as<Tuple>()) {
        variant.items.resize(tuple->items.size(), Form(rule_));
        for (size_t item = 0; item < tuple->items.size(); ++item) {
            variant.items[item].first_node_ = first_node_;
            variant.items[item].unifies_ = unifies_;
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
    if (is_seed(variant)) return storage(*adopter_of(variant));
    Scalar widest = variant.sample.as<Number>()->scalar();
    for (size_t k = 0; rule_ == Rule::Loop && k < variants_.size(); ++k) {
        const auto* other = variants_[k].sample.as<Number>();
        if (other && !is_seed(variants_[k]) && holds_exactly(other->scalar(), widest))
            widest = other->scalar();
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
// An excess follows the I64 that it belongs to.
void Form::flatten(Arrays& arrays, const Object& object, Lanes& lanes) const {
    Emitter& emitter = arrays.emitter;
    if (variants_.size() > max_variants) {
        emitter.fail(fmt::format("a value may have more than {} types here", max_variants));
    }
    Values flags(variants_.size(), object ? emitter.context.boolean(false) : Value());
    Objects members(variants_.size());
    std::map<Scalar, Value> numbers;
    Value excess;
    Value upper_word;
    for (const Case& each : cases_of(emitter.context, object)) {
        const bool goes_unsigned = has_both_signs() && is_plain_int(each.object);
        const int k = goes_unsigned ? place_of_int(Scalar::U64) : find(each.object);
        flags[k] = flags[k] | each.when;
        members[k] = each.object;
        const auto* number = each.object.as<Number>();
        if (!number) continue;
        const auto put = [&](Value& lane, Value value) {
            lane = lane ? join(emitter, each.when, value, lane) : value;
        };
        const Variant& variant = variants_[k];
        const Scalar own = storage(variant);
        put(numbers[own], unchecked_conversion(emitter, *number, own));
        if (goes_unsigned) {
            put(upper_word, number->is_unsigned_int()
                                ? emitter.i64(0)
                                : moved(excess_of(*number), low_of(*number) >> 63));
        }
        if (variant.has_excess) put(excess, excess_of(*number));
        if (const Variant* adopter = adopter_of(variant); adopter && storage(*adopter) != own)
            put(numbers[storage(*adopter)],
                unchecked_conversion(emitter, *number, storage(*adopter)));
    }
    for (size_t k = 0; k + 1 < variants_.size(); ++k) lanes.push_back({Scalar::Bool, flags[k]});
    for (const Scalar scalar : storages()) {
        lanes.push_back({scalar, numbers[scalar]});
        if (scalar == Scalar::I64 && has_excess()) lanes.push_back({scalar, excess, Lane::Excess});
    }
    if (has_both_signs()) lanes.push_back({Scalar::I64, upper_word, Lane::Excess});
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
    if (const auto* sample = variant.sample.as<Reference>()) {
        const Reference given = object ? *object.as<Reference>() : Reference();
        lanes.push_back({Scalar::Pointer, given.address, Lane::Link});
        if (sample->count) lanes.push_back({Scalar::I64, given.count, Lane::Extent});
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

Object Form::rebuild(Emitter& emitter, const Value*& values) const {
    if (variants_.empty()) return {};
    std::vector<Case> cases(variants_.size());
    Value any = emitter.context.boolean(false);
    for (size_t k = 0; k + 1 < cases.size(); ++k) {
        cases[k].when = *values++;
        any = any | cases[k].when;
    }
    cases.back().when = negate(any);
    std::map<Scalar, Value> numbers;
    Value excess;
    for (const Scalar scalar : storages()) {
        numbers[scalar] = *values++;
        if (scalar == Scalar::I64 && has_excess()) excess = *values++;
    }
    const Value upper_word = has_both_signs() ? *values++ : Value();
    for (size_t k = 0; k < cases.size(); ++k) {
        const Variant& variant = variants_[k];
        const auto* sample = variant.sample.as<Number>();
        cases[k].object = sample ? rebuild_number(variant, numbers, excess)
                                 : rebuild_variant(emitter, variant, values);
        if (!sample || !is_seed(variant)) continue;
        const Number constant{sample->value, true, {}, sample->big};
        emitter.imply(cases[k].when, numbers[storage(variant)],
                      unchecked_conversion(emitter, constant, storage(variant)));
        if (rule_ == Rule::Loop &&
            (sample->value.is(ir::Op::Literal) || !sample->type().is_float()))
            emitter.seeds.push_back(cases[k].when);
    }
    if (upper_word) {
        Case& as_unsigned = cases[place_of_int(Scalar::U64)];
        const Value low = low_of(*as_unsigned.object.as<Number>());
        cases[place_of_int(Scalar::I64)] = {as_unsigned.when & ne(upper_word, 0),
                                            python_int(low, moved(upper_word, -(low >> 63)))};
        as_unsigned.when = as_unsigned.when & eq(upper_word, 0);
    }
    return either(std::move(cases));
}

Number Form::rebuild_number(const Variant& variant, const std::map<Scalar, Value>& numbers,
                            Value excess) const {
    const Number& sample = *variant.sample.as<Number>();
    const Value stored = numbers.at(storage(variant));
    if (is_seed(variant)) return {sample.value, true, stored, sample.big, {}, sample.subclass};
    Number number = variant.has_excess ? python_int(stored, excess)
                                       : Number{cast(sample.scalar(), stored), sample.weak};
    number.subclass = sample.subclass;
    if (unifies_) number.first_type = sample.first_type;
    const Variant* adopter = adopter_of(variant);
    const Value converted = adopter ? numbers.at(storage(*adopter)) : stored;
    if (!converted.is(number.value)) number.converted = converted;
    return number;
}

Object Form::rebuild_variant(Emitter& emitter, const Variant& variant, const Value*& values) {
    if (const auto* sample = variant.sample.as<Tuple>()) {
        Tuple tuple{{}, sample->kind, sample->fields, variant.shape};
        for (const Form& item : variant.items) tuple.items.push_back(item.rebuild(emitter, values));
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
    if (const auto* sample = variant.sample.as<Reference>()) {
        const Value address = *values++;
        return Reference{variant.shape, address, sample->count ? *values++ : Value()};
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
