#include "front/values/merge.h"

#include <fmt/core.h>

#include "front/values/integers.h"
#include "ir/walk.h"

namespace lanefold::front {
namespace {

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
        statements[0].set_condition(negate(condition));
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

    const auto defines_nothing = [](const Arm& arm) {
        return std::ranges::all_of(arm.region.block.statements,
                                   [](const ir::Statement& s) { return s.results.empty(); });
    };
    const bool may_share = defines_nothing(yes) && defines_nothing(no);

    Values joined(yes.lanes.size());
    std::vector<size_t> yield_of(joined.size());
    std::map<std::tuple<uint32_t, uint32_t, bool>, size_t> yields;  // flags often travel together
    std::vector<ir::Promise> promises;
    for (size_t k = 0; k < joined.size(); ++k) {
        const Lane& lane = yes.lanes[k];
        const Value a = lane.or_filler(emitter.context);
        const Value b = no.lanes[k].or_filler(emitter.context);
        const bool has_both = lane.needs_filler() || (lane.value && no.lanes[k].value);
        if (const Value only = lane.value ? a : b; !has_both && is_outside(only)) {
            joined[k] = only;
        } else if (const Value shared =
                       has_both && may_share ? emitter.serving_both(condition, a, b) : Value()) {
            joined[k] = shared;
        } else if (has_both && (a.is(b) || (is_outside(a) && is_outside(b)))) {
            joined[k] = pick(condition, a, b);
        } else {
            const auto [entry, is_new] = yields.emplace(
                std::tuple(a.id(), b.id(), lane.role == Lane::Excess), yields.size());
            yield_of[k] = entry->second;
            if (!is_new) continue;
            yes.region.block.yields.push_back(a);
            no.region.block.yields.push_back(b);
            promises.push_back(lane.promise());
        }
    }
    if (is_pure) return joined;
    const Values results =
        emitter.close(ir::Kind::If, {condition}, {&yes.region, &no.region}, promises);
    for (size_t k = 0; k < joined.size(); ++k) {
        if (!joined[k]) joined[k] = results[yield_of[k]];
    }
    return joined;
}

Objects join_arms(Arrays& arrays, Value condition, Arm& yes, Arm& no, const Objects& before) {
    for (size_t k = 0; k < before.size(); ++k) {
        if (!yes.objects[k] && no.objects[k].is(before[k])) yes.objects[k] = before[k];
        if (!no.objects[k] && yes.objects[k].is(before[k])) no.objects[k] = before[k];
    }
    std::map<size_t, Form> forms;
    for (size_t k = 0; k < yes.objects.size(); ++k) {
        if (yes.objects[k].is(no.objects[k])) continue;
        if (arrays.emitter.has_static_types) forms[k].unify_numbers();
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
    for (const auto& [k, form] : forms) yes.objects[k] = form.rebuild(arrays.emitter, next);
    return std::move(yes.objects);
}

}  // namespace

Value join(const Emitter& emitter, Value condition, Value if_true, Value if_false) {
    const Value shared = emitter.serving_both(condition, if_true, if_false);
    return shared ? shared : pick(condition, if_true, if_false);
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
             const std::function<Objects()>& if_false, const Objects& before) {
    Emitter& emitter = arrays.emitter;
    condition = emitter.decide(condition);
    if (condition.is(ir::Op::Literal)) return condition.is_true() ? if_true() : if_false();

    Arm yes = lower_arm(emitter, condition, if_true);
    Arm no = lower_arm(emitter, negate(condition), if_false);
    if (yes.is_reached && no.is_reached) return join_arms(arrays, condition, yes, no, before);

    Arm& rest = yes.is_reached ? yes : no;
    emit_raising(emitter, yes.is_reached ? negate(condition) : condition,
                 yes.is_reached ? no : yes);
    for (ir::Statement& statement : rest.region.block.statements) {
        emitter.builder().append(std::move(statement));
    }
    if (!rest.is_reached) throw Unreachable();
    emitter.regions.back()->passed.push_back(yes.is_reached ? condition : negate(condition));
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
            const Override in_a_case(arrays.emitter.is_in_a_case, true);
            return use(either->cases[k].object);
        } catch (const CompileError& error) {
            if (error.python_error.empty() || ++rejected == either->cases.size()) throw;
            arrays.emitter.raise(error);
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

// A case that Python would reject raises only if it occurs, unless all of them are rejected.
static void for_each_number(Emitter& emitter, const Object& object,
                            const std::function<void(Value when, const Number&)>& use) {
    const std::vector<Case> cases = cases_of(emitter.context, rule_out_none(emitter, object));
    size_t rejected = 0;
    for (const Case& each : cases) {
        const auto* number = each.object.as<Number>();
        if (!number) {
            emitter.type_error(fmt::format("a number is needed here, not {}", describe(object)));
        }
        const Override gated(emitter.gate, emitter.gate ? emitter.gate & each.when : each.when);
        try {
            use(each.when, *number);
        } catch (const CompileError& error) {
            if (error.python_error.empty() || ++rejected == cases.size()) throw;
            emitter.check(emitter.context.boolean(false), error.python_error,
                          escape_braces(error.problem));
        }
    }
}

Value settle(Emitter& emitter, const Object& object,
             const std::function<Value(const Number&)>& convert) {
    Value settled;
    for_each_number(emitter, object, [&](Value when, const Number& number) {
        const Value converted = convert(number);
        settled = settled ? join(emitter, when, converted, settled) : converted;
    });
    return settled;
}

Number settle_int(Emitter& emitter, const Object& object,
                  const std::function<Number(const Number&)>& convert) {
    std::optional<Number> settled;
    for_each_number(emitter, object, [&](Value when, const Number& number) {
        const Number own = convert(number);
        settled = settled ? python_int(join(emitter, when, low_of(own), low_of(*settled)),
                                       join(emitter, when, excess_of(own), excess_of(*settled)))
                          : own;
    });
    return *settled;
}

}  // namespace lanefold::front
