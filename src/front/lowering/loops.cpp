// Lowers `for` and `while`.
//
// A loop carries the live variables that it assigns. Their types at its head depend on its body,
// so the body is lowered again until they hold still. An inner loop remembers where they did, or
// the passes would multiply with each level of a nest.
#include <fmt/core.h>

#include <algorithm>
#include "front/lowering/lowering.h"
#include "front/values/static_rules.h"

namespace lanefold::front {

struct Loop {
    const Node& node;
    const Reference* iterator;     // of a `for` that steps through one
    std::map<size_t, Form> forms;  // by slot
    Lanes initial;
    std::vector<std::string> names;  // of the variable that each lane belongs to
    // For each lane: its accumulator, or its initial value if it describes an array and stays so.
    Values at_head;
    std::set<size_t> varying;
    // The slots that have no first type where the loop ends: see values/static_rules.h.
    std::set<size_t> settled_at_exit;
    bool changed = false;
    bool has_exit = false;
    bool may_break = false;
    bool may_run_out = false;

    bool is_carried(size_t lane) const {
        return initial[lane].role < Lane::Address || !initial[lane].value || varying.contains(lane);
    }

    void note_exit(const Frame& frame) {
        for (const auto& [slot, form] : forms) {
            const auto* number = frame.slots[slot].as<Number>();
            if (number && !number->first_type) settled_at_exit.insert(slot);
        }
    }

    void restore(Emitter& emitter, Frame& frame, const Values& lanes) const {
        const Value* next = lanes.data();
        for (const auto& [slot, form] : forms) frame.slots[slot] = form.rebuild(emitter, next);
    }
};

namespace {

constexpr int max_passes = 24;
constexpr int64_t max_unrolled_tuple = ir::max_rank;

bool has_return(const Node& loop) {
    bool found = false;
    for (const Node* statement : loop.body) {
        walk(*statement, [&](const Node& node) {
            found |= node.is(Syntax::Return);
            return !node.is(Syntax::Function) && !node.is(Syntax::Lambda) &&
                   !node.is(Syntax::Generator);
        });
    }
    return found;
}

std::map<size_t, Form> carried_slots(const Node& node, const Liveness& locals) {
    std::map<size_t, Form> forms;
    const Slots assigned = locals.assigned_in(node);
    const Slots live = locals.at_head(node) | locals.after(node);
    for (size_t slot = 0; slot < locals.size(); ++slot) {
        if (assigned[slot] && live[slot]) forms.emplace(slot, Form::Rule::Loop);
    }
    const auto carry = [&](Control control) { forms[locals.size() + size_t(control)]; };
    if (!node.otherwise.empty()) carry(Control::Broke);
    if (has_return(node)) carry(Control::Returned), carry(Control::Result);
    return forms;
}

// All that the types of what is computed from it can depend on.
void spell(const Object& object, std::string& text) {
    text += object ? describe(object) : "";
    if (const auto* number = object.as<Number>()) {
        text += number->excess ? "+" : "";
        if (number->value.is(ir::Op::Literal)) text += std::to_string(number->value.payload());
    } else if (const auto* symbol = object.as<Symbol>()) {
        text += symbol->text;
    } else if (const auto* tuple = object.as<Tuple>()) {
        for (const Object& item : tuple->items) spell(item, text);
    } else if (const auto* choice = object.as<Either>()) {
        for (const Case& each : choice->cases) spell(each.object, text);
    }
    text += ';';
}

std::string types_used_by(const Node& loop, const Frame& frame) {
    std::string text;
    for (const Node* statement : loop.body) {
        walk(*statement, [&](const Node& node) {
            const int slot = node.is(Syntax::Name) ? frame.locals->slot(node.text) : -1;
            if (slot >= 0) spell(frame.slots[slot], text);
            return true;
        });
    }
    return text;
}

// Arithmetic on it can then seldom overflow, and needs no excess.
void bound_index(Emitter& emitter, Value index, const Sequence& items) {
    const auto least = static_cast<int64_t>(emitter.ranges.rough_interval(items.begin).min);
    const auto limit = static_cast<int64_t>(emitter.ranges.rough_interval(items.end).max);
    if (least < limit) emitter.ranges.assume((least <= index) & (index < limit));
}

}  // namespace

void Lowering::execute_loop(const Node& node) {
    if (node.is(Syntax::While)) return emit_loop(node, nullptr);
    const Object iterable = evaluate(node[1]);
    const int site = plan_.number(emitter.site);
    Heap::Watch fields;
    std::optional<Sequence> found;
    if (!plan_.stepped_loops.contains(site)) {
        const Override watching(heap.watch, &fields);
        found = as_sequence(iterable);
    }
    if (!found) {
        if (frame_->unrolls)
            emitter.fail("the length of a tuple must be a constant", "make a list");
        const Object iterator = call(builtin("builtins.iter"), Objects{iterable});
        if (!iterator.as<Reference>())
            emitter.fail(fmt::format("a loop cannot run over {}", describe(iterable)),
                         "convert it with list()");
        return emit_loop(node, nullptr, iterator.as<Reference>());
    }
    const Sequence& items = *found;
    const int start = emitter.tick();
    const int64_t limit = frame_->unrolls   ? max_tuple_length
                          : items.has_tuple ? max_unrolled_tuple
                                            : 0;
    if (const auto count = items.count().as_integer(); count && *count >= 0 && *count <= limit) {
        return unroll(node, items, *count);
    }
    if (frame_->unrolls) {
        emitter.fail("the length of a tuple must be a constant", "make a list");
    }
    is_promised_parallel(node) ? emit_promised_loop(node, items, site)
                               : emit_loop_that_may_draw(node, items, site);
    // Its length, or the place of its items, has to be read in each iteration.
    if (heap.is_written_since(fields, start))
        plan_.has_changed |= plan_.stepped_loops.insert(site).second;
}

void Lowering::unroll(const Node& node, const Sequence& items, int64_t count) {
    {
        const Override inside(frame_->loop, &node);
        for (int64_t k = 0; k < count; ++k) {
            unless_stopped(frame_->locals->at_head(node), [&] {
                assign(node[0], items.item(items.begin + k));
                execute(node.body);
            });
            set_flags({Control::Stopped}, frame_->flag(Control::Leaving));
        }
    }
    finish_loop(node, true);
}

void Lowering::emit_loop(const Node& node, const Sequence* items, const Reference* iterator) {
    const Liveness& locals = *frame_->locals;
    keep_only(locals.at_head(node));
    const Objects entry = frame_->slots;
    Loop loop{node, iterator, carried_slots(node, locals)};
    std::erase_if(loop.forms, [&](const auto& form) { return is_private_to(node, form.first); });
    const bool is_inner = std::ranges::count(emitter.regions, Region::Loop, &Region::kind) > 1;
    std::map<size_t, Form>* settled =
        is_inner
            ? &settled_loops_[{plan_.number({frame_->site, &node}), types_used_by(node, *frame_)}]
            : nullptr;
    for (auto& [slot, form] : loop.forms) {
        if (settled && settled->contains(slot)) form = settled->at(slot);
    }
    for (auto& [slot, form] : loop.forms) {
        if (frame_->has_static_types) form.unify_numbers();
    }
    const std::exception_ptr earlier_error = emitter.pending_error;
    const auto first_node = static_cast<uint32_t>(emitter.context.node_count());

    for (int pass = 0; pass < max_passes; ++pass) {
        count_copy_of_variables();
        Region prelude = emitter.open(Region::Arm);
        loop.initial.clear();
        loop.names.clear();
        for (auto& [slot, form] : loop.forms) {
            do {
                form.start_pass(first_node);
            } while (form.include(entry[slot]));
            emitter.within(prelude, [&] { form.flatten(arrays, entry[slot], loop.initial); });
            const bool is_users =
                slot < locals.size() && !frame_->is_library && locals.name(slot)[0] != '<';
            loop.names.resize(loop.initial.size(), is_users ? locals.name(slot) : "");
        }
        frame_->slots = entry;
        emitter.pending_error = earlier_error;
        Region body = emitter.open(Region::Loop);
        lower_pass(loop, items, body);
        if (loop.changed) continue;
        if (emitter.pending_error && emitter.unsettled_loops == 0) {
            std::rethrow_exception(emitter.pending_error);
        }

        for (const auto& [slot, form] : loop.forms) {
            if (settled && form.is_reusable()) settled->insert_or_assign(slot, form);
        }

        for (ir::Statement& check : prelude.block.statements) {
            emitter.builder().append(std::move(check));
        }
        std::vector<ir::Promise> promises;
        Values operands = items ? Values{items->begin, items->end, emitter.i64(1)} : Values{};
        for (size_t k = 0; k < loop.initial.size(); ++k) {
            const Lane& lane = loop.initial[k];
            if (!loop.is_carried(k)) continue;
            operands.push_back(lane.or_filler(emitter.context));
            promises.push_back(lane.promise());
        }
        const Values results =
            emitter.close(items ? ir::Kind::For : ir::Kind::While, operands, {&body}, promises);
        if (!items && !loop.has_exit) throw Unreachable();

        auto result = results.begin();
        for (size_t k = 0; k < loop.initial.size(); ++k) {
            if (loop.is_carried(k)) loop.at_head[k] = *result++;
        }
        frame_->slots = entry;
        loop.restore(emitter, *frame_, loop.at_head);
        for (const size_t slot : loop.settled_at_exit) {
            const auto* number = frame_->slots[slot].as<Number>();
            if (number && number->first_type)
                frame_->slots[slot] = with_first_type(*number, number->scalar());
        }
        if (!loop.may_run_out && !loop.may_break) {
            set_flags({Control::Returned}, emitter.context.boolean(true));
        }
        for (const auto& [slot, form] : loop.forms) {
            const auto* first = entry[slot].as<Number>();
            if (const auto narrow = form.narrow_integer(); narrow && first && first->weak) {
                emitter.remark(
                    fmt::format("warning: `{}` starts as a Python scalar and becomes {}, which "
                                "wraps at {} bits",
                                locals.name(slot), dtype_name(*narrow), ir::Type(*narrow).bits()));
            }
        }
        return finish_loop(node, loop.may_run_out);
    }
    emitter.fail("the type of a variable changes on every iteration of this loop",
                 "a tuple cannot grow in a loop; use a list");
}

void Lowering::lower_pass(Loop& loop, const Sequence* items, Region& body) {
    const Node& node = loop.node;
    Values& arguments = body.block.arguments;
    if (items) {
        const bool is_named = node[0].is(Syntax::Name) && !items->has_tuple;
        arguments.push_back(emitter.context.variable(Scalar::I64, is_named ? node[0].text : "i"));
        if (frame_->follows_python || frame_->has_static_types)
            bound_index(emitter, arguments[0], *items);
    }
    loop.at_head.clear();
    for (size_t k = 0; k < loop.initial.size(); ++k) {
        const Lane& lane = loop.initial[k];
        loop.at_head.push_back(loop.is_carried(k) ? arguments.emplace_back(emitter.context.variable(
                                                        lane.type, loop.names[k], lane.promise()))
                                                  : lane.value);
    }
    loop.restore(emitter, *frame_, loop.at_head);
    loop.changed = loop.has_exit = loop.may_break = false;
    loop.settled_at_exit.clear();
    loop.may_run_out = items != nullptr;
    body.block.yields.assign(arguments.begin() + (items ? 1 : 0), arguments.end());

    const Override inside(frame_->loop, &node);
    const Override unsettled(emitter.unsettled_loops, emitter.unsettled_loops + 1);
    const Value no = emitter.context.boolean(false);
    const auto start_iteration = [&] {
        set_flags({Control::Stopped, Control::Leaving, Control::Broke, Control::Returned}, no);
        (*frame_)[Control::Result] = {};
        keep_only(frame_->locals->at_head(node));
    };
    emitter.try_within(body, [&] {
        start_iteration();
        if (items) {
            assign(node[0], items->item(arguments[0]));
        } else if (const Value ends =
                       negate(loop.iterator ? advance(*loop.iterator) : condition(node[0]));
                   !ends.is_false()) {
            loop.has_exit = loop.may_run_out = true;
            emitter.builder().exit_if(ends, carried_values(loop));
            if (ends.is_true()) return;
        }
        if (loop.iterator) assign(node[0], attribute_of_object(*loop.iterator, "<value>"));
        execute(node.body, &loop);
        if (frame_->flag(Control::Leaving).is_true()) return;
        start_iteration();
        // Python tests the condition of a `while` again at the end of its body.
        if (node.is(Syntax::While) && loop.may_run_out) loop.note_exit(*frame_);
        body.block.yields = carried_values(loop);
    });
}

void Lowering::exit_if_leaving(Loop& loop) {
    const Value leaving = frame_->flag(Control::Leaving);
    if (leaving.is_false()) return;
    loop.has_exit = true;
    loop.may_break |= !frame_->flag(Control::Broke).is_false();
    {
        const Override state(frame_->slots, frame_->slots);
        for (const Control flag : {Control::Broke, Control::Returned}) {
            if (frame_->flag(flag).is(leaving)) set_flags({flag}, emitter.context.boolean(true));
        }
        keep_only(frame_->locals->after(loop.node));
        loop.note_exit(*frame_);
        emitter.builder().exit_if(leaving, carried_values(loop));
    }
    if (leaving.is_true()) return;
    const Value no = emitter.context.boolean(false);
    if (frame_->flag(Control::Stopped).is(leaving)) set_flags({Control::Stopped}, no);
    set_flags({Control::Leaving, Control::Broke, Control::Returned}, no);
    (*frame_)[Control::Result] = {};
}

// The variables as the loop's lanes. If they do not fit, the loop learns so, and this is void.
Values Lowering::carried_values(Loop& loop) {
    for (auto& [slot, form] : loop.forms) {
        if (!form.include(frame_->slots[slot])) continue;
        loop.changed = true;
        loop.varying.clear();
        loop.initial.clear();
    }
    if (loop.initial.empty()) return {};
    Lanes lanes;
    for (const auto& [slot, form] : loop.forms) form.flatten(arrays, frame_->slots[slot], lanes);
    Values values;
    for (size_t k = 0; k < lanes.size(); ++k) {
        const Value value = lanes[k].value ? lanes[k].value : loop.at_head[k];
        if (loop.is_carried(k)) {
            values.push_back(value);
        } else if (!value.is(loop.at_head[k])) {
            loop.varying.insert(k);
            loop.changed = true;
        }
    }
    return values;
}

void Lowering::finish_loop(const Node& node, bool may_run_out) {
    const Value returned = frame_->flag(Control::Returned);
    const Value broke = frame_->flag(Control::Broke);
    set_flags({Control::Stopped, Control::Leaving}, returned);
    set_flags({Control::Broke}, emitter.context.boolean(false));
    if (node.otherwise.empty() || !may_run_out) return;
    const auto run_else = [&] {
        set_flags({Control::Stopped, Control::Leaving, Control::Returned},
                  emitter.context.boolean(false));
        execute(node.otherwise);
    };
    fork_state(negate(broke | returned), frame_->locals->after(node), run_else, [] {});
}

}  // namespace lanefold::front
