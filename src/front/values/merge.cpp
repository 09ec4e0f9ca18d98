#include "front/values/merge.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/walk.h"

namespace lanefold::front {
namespace {

constexpr size_t max_variants = 32;

bool have_one_type(const Object& a, const Object& b) {
    if (const auto *x = a.as<Number>(), *y = b.as<Number>(); x && y) {
        return type_of(*x) == type_of(*y);
    }
    if (const auto *x = a.as<Array>(), *y = b.as<Array>(); x && y) {
        return x->dtype() == y->dtype() && x->rank() == y->rank();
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
    return weak && other && weak->weak &&
           promote(type_of(*weak), type_of(*other)) == type_of(*other);
}

// A number that may not fit 32 bits is checked. For narrower types that would fail too often.
bool can_adopt(const Number& number, ir::Type type) {
    if (!type.is_integer() || surely_fits(number, type.scalar)) return true;
    return !integer_constant(number) && type.bytes() >= 4;
}

bool has_call(Value value, uint32_t first_node, ir::ValueSet& seen) {
    bool found = false;
    ir::post_order(
        value, [&](Value node) { return node.id() < first_node || seen.contains(node); },
        [&](Value node) { seen.insert(node), found |= node.is(ir::Op::Call); });
    return found;
}

struct Arm {
    Region region;
    Objects objects;
    bool is_reached = false;
    Lanes lanes;
};

Arm lower_arm(Emitter& emitter, Value fact, const std::function<Objects()>& fill) {
    Arm arm{emitter.open(Region::Arm)};
    arm.region.facts = {fact};
    for (size_t k = 0; k < arm.region.facts.size() && k < 8; ++k) {
        const Value known = arm.region.facts[k];
        if (known.is(ir::Op::And)) {
            arm.region.facts.insert(arm.region.facts.end(), {known[0], known[1]});
        } else if (known.is(ir::Op::Not) && known[0].is(ir::Op::Or)) {
            arm.region.facts.insert(arm.region.facts.end(),
                                    {negate(known[0][0]), negate(known[0][1])});
        }
    }
    arm.is_reached = emitter.try_within(arm.region, [&] { arm.objects = fill(); });
    return arm;
}

// An arm that always raises becomes a check, where it can, so that what follows may rely on it.
void emit_raising(Emitter& emitter, Value condition, Arm& arm) {
    std::vector<ir::Statement>& statements = arm.region.block.statements;
    if (statements.size() == 1 && statements[0].is(ir::Kind::Check)) {
        statements[0].operands[0] = negate(condition);
        emitter.builder().append(std::move(statements[0]));
        return;
    }
    Region empty = emitter.open(Region::Arm);
    emitter.close(ir::Kind::If, {condition}, {&arm.region, &empty});
    emitter.builder().last().rare = true;
}

Values join_lanes(Emitter& emitter, Value condition, Arm& yes, Arm& no) {
    const uint32_t first_node = yes.region.first_node;
    bool is_pure = yes.region.block.statements.empty() && no.region.block.statements.empty();
    ir::ValueSet seen;
    for (const Arm* arm : {&yes, &no}) {
        for (const Lane& lane : arm->lanes) {
            is_pure = is_pure && !(lane.value && has_call(lane.value, first_node, seen));
        }
    }
    const auto is_outside = [&](Value value) {
        return is_pure || value.id() < first_node || value.is(ir::Op::Literal);
    };

    Values joined(yes.lanes.size());
    std::vector<size_t> yield_of(joined.size());
    std::map<std::pair<uint32_t, uint32_t>, size_t> yields;  // flags often travel together
    for (size_t k = 0; k < joined.size(); ++k) {
        const Value a = yes.lanes[k].value;
        const Value b = no.lanes[k].value;
        const Value any = emitter.context.literal(yes.lanes[k].type, 0);
        if (a && b && (a.is(b) || (is_outside(a) && is_outside(b)))) {
            joined[k] = pick(condition, a, b);
        } else if (const Value only = a ? a : b ? b : any; !(a && b) && is_outside(only)) {
            joined[k] = only;
        } else {
            const auto [entry, is_new] =
                yields.emplace(std::pair((a ? a : any).id(), (b ? b : any).id()), yields.size());
            yield_of[k] = entry->second;
            if (!is_new) continue;
            yes.region.block.yields.push_back(a ? a : any);
            no.region.block.yields.push_back(b ? b : any);
        }
    }
    if (is_pure) return joined;
    const Values results = emitter.close(ir::Kind::If, {condition}, {&yes.region, &no.region});
    for (size_t k = 0; k < joined.size(); ++k) {
        if (!joined[k]) joined[k] = results[yield_of[k]];
    }
    return joined;
}

Objects join_arms(Arrays& arrays, Value condition, Arm& yes, Arm& no) {
    std::map<size_t, Form> forms;
    for (size_t k = 0; k < yes.objects.size(); ++k) {
        if (yes.objects[k].is(no.objects[k])) continue;
        forms[k].include(yes.objects[k]);
        forms[k].include(no.objects[k]);
    }
    for (Arm* arm : {&yes, &no}) {
        arrays.emitter.within(arm->region, [&] {
            for (const auto& [k, form] : forms) form.flatten(arrays, arm->objects[k], arm->lanes);
        });
    }
    const Values joined = join_lanes(arrays.emitter, condition, yes, no);
    const Value* next = joined.data();
    for (const auto& [k, form] : forms) yes.objects[k] = form.rebuild(next);
    return std::move(yes.objects);
}

}  // namespace

int Form::find(const Object& object) const {
    int adopter = -1;
    for (int k = 0; k < static_cast<int>(variants_.size()); ++k) {
        const Object& sample = variants_[k].sample;
        if (have_one_type(sample, object)) return k;
        if (rule_ == Rule::Adopting && gives_way(object, sample) &&
            can_adopt(*object.as<Number>(), sample.as<Number>()->type()) &&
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
            lanes.push_back(
                {k == 0 ? Scalar::Pointer : Scalar::I64, memory ? memory[k] : Value(), true});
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
            cases[k].object = Number{cast(sample->scalar(), stored), sample->weak, stored};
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
        return view_of_memory(make(ir::Op::Array, sample->dtype(), parts), variant.origins,
                              variant.read_only);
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

std::vector<Case> cases_of(ir::Context& context, const Object& object) {
    if (const auto* either = object.as<Either>()) return either->cases;
    if (!object) return {};
    return {{context.boolean(true), object}};
}

Object either(std::vector<Case> cases) {
    for (const Case& each : cases) {
        if (each.when.is_true()) return each.object;
    }
    std::erase_if(cases, [](const Case& each) { return each.when.is_false(); });
    if (cases.size() <= 1) return cases.empty() ? Object() : cases[0].object;
    return Either{std::move(cases)};
}

Objects fork(Arrays& arrays, Value condition, const std::function<Objects()>& if_true,
             const std::function<Objects()>& if_false) {
    Emitter& emitter = arrays.emitter;
    condition = emitter.decide(condition);
    if (condition.is(ir::Op::Literal)) return condition.is_true() ? if_true() : if_false();

    Arm yes = lower_arm(emitter, condition, if_true);
    Arm no = lower_arm(emitter, negate(condition), if_false);
    if (yes.is_reached && no.is_reached) return join_arms(arrays, condition, yes, no);

    Arm& rest = yes.is_reached ? yes : no;
    emit_raising(emitter, yes.is_reached ? negate(condition) : condition,
                 yes.is_reached ? no : yes);
    for (ir::Statement& statement : rest.region.block.statements) {
        emitter.builder().append(std::move(statement));
    }
    if (!rest.is_reached) throw Unreachable();
    return std::move(rest.objects);
}

Object choose(Arrays& arrays, Value condition, const std::function<Object()>& if_true,
              const std::function<Object()>& if_false) {
    return fork(
        arrays, condition, [&] { return Objects{if_true()}; },
        [&] { return Objects{if_false()}; })[0];
}

Object distribute(Arrays& arrays, const Object& object,
                  const std::function<Object(const Object&)>& use, bool needs_value) {
    const Object present = needs_value ? rule_out_none(arrays.emitter, object) : object;
    const auto* either = present.as<Either>();
    if (!either) return use(present);
    // A case that Python would reject raises only if it occurs, unless all of them are rejected.
    size_t rejected = 0;
    const auto use_case = [&](size_t k) {
        try {
            return use(either->cases[k].object);
        } catch (const CompileError& error) {
            if (error.python_error.empty() || ++rejected == either->cases.size()) throw;
            Emitter& emitter = arrays.emitter;
            emitter.check(emitter.context.boolean(false), error.python_error,
                          escape_braces(error.problem));
            throw Unreachable();
        }
    };
    const std::function<Object(size_t)> from = [&](size_t k) {
        if (k + 1 == either->cases.size()) return use_case(k);
        return choose(
            arrays, either->cases[k].when, [&] { return use_case(k); },
            [&] { return from(k + 1); });
    };
    return from(0);
}

Object rule_out(Emitter& emitter, const Object& object, Symbol::Kind kind,
                const std::function<void(Value)>& check) {
    if (!object.as<Either>()) return object;
    std::vector<Case> cases;
    for (const Case& each : object.as<Either>()->cases) {
        if (emitter.decide(each.when).is_true() && !is_symbol(each.object, kind))
            return each.object;
        if (is_symbol(each.object, kind)) {
            check(negate(each.when));
        } else {
            cases.push_back(each);
        }
    }
    return cases.size() == object.as<Either>()->cases.size() ? object : either(std::move(cases));
}

Object rule_out_none(Emitter& emitter, const Object& object) {
    return rule_out(emitter, object, Symbol::None, [&](Value is_present) {
        emitter.check(is_present, "TypeError", "a value that is used here is None");
    });
}

Value settle(Emitter& emitter, const Object& object,
             const std::function<Value(const Number&)>& convert) {
    if (const auto* number = object.as<Number>()) return convert(*number);
    const std::vector<Case> cases = cases_of(emitter.context, rule_out_none(emitter, object));
    Value settled;
    for (const Case& each : cases) {
        const auto* number = each.object.as<Number>();
        if (!number) {
            emitter.type_error(fmt::format("a number is needed here, not {}", describe(object)));
        }
        const Override gated(emitter.gate, each.when);
        const Value converted = convert(*number);
        settled = settled ? pick(each.when, converted, settled) : converted;
    }
    return settled;
}

}  // namespace lanefold::front
