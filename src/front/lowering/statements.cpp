// Executes statements.
//
// The IR has no jumps, so `continue`, `break` and `return` set flags, and what follows them runs
// under an If. A path that has jumped forgets the variables that its destination does not need.
#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

// Up to here, all that follows a jump is nested in one If, where the jump's condition is known.
constexpr int max_nested_guards = 16;

constexpr std::initializer_list<Control> all_flags{Control::Stopped, Control::Leaving,
                                                   Control::Broke, Control::Returned};

bool may_jump(const Node* statement) {
    bool found = false;
    walk(*statement, [&](const Node& node) {
        found |= node.is(Syntax::Break) || node.is(Syntax::Continue) || node.is(Syntax::Return);
        return !found;
    });
    return found;
}

// How many statements hold half of the block's jumps. With an If for each jump in turn, every flag
// would be made of all those before it.
ptrdiff_t half_of(std::span<const Node* const> block) {
    std::vector<ptrdiff_t> ends;
    for (ptrdiff_t k = 0; k < std::ssize(block); ++k) {
        if (may_jump(block[k]) || k + 1 == std::ssize(block)) ends.push_back(k + 1);
    }
    return ends[(ends.size() - 1) / 2];
}

}  // namespace

void Lowering::execute(std::span<const Node* const> block, Loop* directly_in) {
    const Override rules(emitter.has_static_types, frame_->has_static_types);
    for (auto next = block.begin(); next != block.end();) {
        const Value stopped = frame_->flag(Control::Stopped);
        if (stopped.is_true()) return;
        if (stopped.is_false()) {
            execute(**next++);
        } else {
            const auto first = next;
            next = frame_->guards < max_nested_guards ? block.end()
                                                      : first + half_of({first, block.end()});
            const Visit visit(emitter, place_of(**first));
            const Override deeper(frame_->guards, frame_->guards + 1);
            unless_stopped(frame_->locals->after(*next[-1]), [&] { execute({first, next}); });
        }
        if (directly_in) exit_if_leaving(*directly_in);
    }
}

void Lowering::execute(const Node& statement) {
    const Visit visit(emitter, place_of(statement));
    const Override site(emitter.site, {frame_->site, &statement});
    const Liveness& locals = *frame_->locals;
    switch (statement.kind) {
    case Syntax::Nonlocal:
    case Syntax::Pass: return;
    case Syntax::Try: return execute_try(statement);
    case Syntax::Finally: return execute_finally(statement);
    case Syntax::Expression: return void(evaluate(statement[0]));
    case Syntax::Update: return update(statement);
    case Syntax::For: {
        const Override quiet(frame_->raises_on_zero,
                             frame_->raises_on_zero && !is_promised_parallel(statement));
        return execute_loop(statement);
    }
    case Syntax::While: return execute_loop(statement);
    case Syntax::Assign: {
        const bool is_unpacked = statement[0].is(Syntax::Generator) &&
                                 statement[0].text[0] != '{' && statement.children.size() == 2 &&
                                 statement[1].is(Syntax::Tuple);
        const Object value = !is_unpacked         ? evaluate(statement[0])
                             : frame_->is_library ? tuple_from(make_function(statement[0]))
                                                  : list_from(make_function(statement[0]));
        for (const Node* target : std::span(statement.children).subspan(1)) assign(*target, value);
        return;
    }
    case Syntax::If:
        if (statement.text == "with" &&
            builtin_named(*frame_->function.node, statement[0][0]) != "numpy.errstate") {
            emitter.fail("`with` is not supported in a kernel, but for np.errstate",
                         "move it to the code that calls the kernel");
        }
        return fork_state(
            condition(statement[0]), locals.after(statement), [&] { execute(statement.body); },
            [&] { execute(statement.otherwise); });
    case Syntax::Return:
        (*frame_)[Control::Result] =
            statement.has(0) ? static_typing.declared(*frame_, "<return>", evaluate(statement[0]))
                             : none();
        if (calls_.size() == 1) check_result_fits((*frame_)[Control::Result]);
        return jump({Control::Stopped, Control::Leaving, Control::Returned}, locals.captured());
    case Syntax::Break:
    case Syntax::Continue:
        if (!frame_->loop) emitter.fail("this is outside a loop", {}, "SyntaxError");
        if (statement.is(Syntax::Continue)) {
            return jump({Control::Stopped}, locals.at_head(*frame_->loop));
        }
        return jump({Control::Stopped, Control::Leaving, Control::Broke},
                    locals.after(*frame_->loop));
    case Syntax::Assert: {
        const Value holds = condition(statement[0]);
        fail_unless(holds, statement.children[1]);
        if (holds.is_false()) throw Unreachable();
        return;
    }
    case Syntax::Raise:
        if (statement.has(0)) {
            raise(statement[0]);
        } else if (frame_->handling >= 0) {
            raise_again(caught_[frame_->handling]);
        } else {
            emitter.fail("there is nothing to raise again", "name an exception");
        }
        throw Unreachable();
    case Syntax::Delete: return erase(statement[0]);
    case Syntax::Function: {
        Objects decorators;
        for (const Node* line : statement.otherwise) decorators.push_back(evaluate((*line)[0]));
        Object function = make_function(statement);
        for (const Object& decorator : std::views::reverse(decorators)) {
            const Override own(emitter.site, {plan_.number(emitter.site), &statement});
            function = call(decorator, Objects{function});
        }
        return bind(statement.text, function);
    }
    case Syntax::Global:
        return for_each_target(statement[0], [&](const std::string& name) {
            for (const Frame* outer = frame_->function.parent; outer;
                 outer = outer->function.parent) {
                if (!outer->locals || outer->locals->slot(name) < 0) continue;
                emitter.fail(
                    fmt::format("the global `{}` is hidden by a variable of the kernel", name),
                    "rename the variable");
            }
            if (locals.slot(name) < 0) return;
            emitter.fail(fmt::format("a kernel cannot assign the global `{}`", name),
                         "return the value, or keep it in an array");
        });
    case Syntax::Import:
        for (const Node* alias : statement.children) {
            if (!alias->has(0)) emitter.fail("`import *` must be at the top", {}, "SyntaxError");
            assign((*alias)[0], resolve_builtin(alias->text));
        }
        return;
    default:
        emitter.fail(fmt::format("{} is not supported in a kernel",
                                 statement.is(Syntax::Class) ? "`class`" : statement.text),
                     "move it to the code that calls the kernel");
    }
}

void Lowering::assign(const Node& target, const Object& value) {
    const Visit visit(emitter, place_of(target));
    const Override site(emitter.site, {frame_->site, &target});
    if (target.is(Syntax::Name)) {
        const bool has_place =
            !frame_->is_library && value.as<Tuple>() && value.as<Tuple>()->is_iterator();
        bind(target.text,
             has_place ? call(builtin("builtins.iter"), Objects{value})
                       : static_typing.declared(*frame_, "<" + target.text + ">", value),
             &target);
    } else if (target.is(Syntax::Attribute)) {
        const Object object = evaluate(target[0]);
        if (target.text == "shape" && is_array(object))
            return reshape_in_place(target[0], object, value);
        set_attribute(object, target.text, value);
    } else if (target.is(Syntax::Subscript)) {
        const Object container = evaluate(target[0]);
        const Object index = evaluate(target[1]);
        set_item(container, index, value);
    } else if (target.is(Syntax::Tuple) || target.is(Syntax::List)) {
        const Nodes& parts = target.children;
        const auto is_starred = [](const Node* part) { return part->is(Syntax::Starred); };
        const size_t star = std::find_if(parts.begin(), parts.end(), is_starred) - parts.begin();
        const bool has_star = star < parts.size();
        const auto count = [&](size_t number) {
            return python(emitter.i64(static_cast<int64_t>(number)));
        };
        Objects items =
            !has_star ? unpack(value, parts.size())
            : has_fixed_length(value)
                ? items_of(value)
                : items_of(call_library("around_a_star",
                                        {value, count(star), count(parts.size() - star - 1)}));
        if (items.size() + 1 < parts.size()) {
            emitter.fail("not enough values to unpack", {}, "ValueError");
        }
        if (has_star && has_fixed_length(value)) {
            const auto first = items.begin() + star;
            const auto last = items.end() - (parts.size() - star - 1);
            int lists = 0;
            const Object rest = own_lists(Tuple{{first, last}, Tuple::List}, lists);
            items.insert(items.erase(first, last), rest);
        }
        for (size_t k = 0; k < parts.size(); ++k) {
            assign(k == star ? (*parts[k])[0] : *parts[k], items[k]);
        }
    } else {
        emitter.fail("this cannot be assigned", {}, "SyntaxError");
    }
}

void Lowering::erase(const Node& target) {
    const Visit visit(emitter, place_of(target));
    const Override site(emitter.site, {frame_->site, &target});
    if (target.is(Syntax::Name)) {
        read(target.text);
        bind(target.text, Symbol{Symbol::Unbound});
    } else if (target.is(Syntax::Subscript)) {
        const Object container = evaluate(target[0]);
        const Object index = evaluate(target[1]);
        distribute(arrays, container, [&](const Object& one) {
            if (Object result = call_special(one, "__delitem__", {index})) return result;
            emitter.type_error(fmt::format("the items of {} cannot be deleted", describe(one)));
        });
    } else if (target.is(Syntax::Attribute)) {
        const Object object = evaluate(target[0]);
        attribute(object, target.text);
        set_attribute(object, target.text, Symbol{Symbol::Unbound});
    } else {
        for (const Node* part : target.children) erase(*part);
    }
}

void Lowering::update(const Node& statement) {
    const Node& target = statement[0];
    // What an index array or a mask picks is a copy that nothing else sees, so it is not written.
    const auto combine = [&](const Object& old, bool is_copy = false) {
        const Object operand = evaluate(statement[1]);
        const auto in_place = [&](const Object& one) -> Object {
            if (Object result = update_in_place(statement.text, one, operand)) return result;
            if (one.as<Array>() && one.as<Array>()->exporter == Exporter::Bytes)
                return operate(statement.text, one, operand);
            if (is_buffer(one)) {
                emitter.fail(
                    fmt::format("`{}=` does not change a buffer in a kernel", statement.text),
                    "to work on each element, view it with np.frombuffer");
            }
            if (statement.text == "@" && is_array(one) && is_array(operand) &&
                integer_constant(*attribute(operand, "ndim").as<Number>()) < 2)
                emitter.fail("`@=` needs a matrix on its right", "write `a = a @ b`", "ValueError");
            if (!is_copy) {
                if (Object same = static_typing.update(statement.text, one, operand)) return same;
            }
            Object result = operate(statement.text, one, operand);
            if (!is_array(one)) return result;
            if (!is_copy) {
                write_result(one, result);
                return one;
            }
            return distribute(arrays, result, [&](const Object& each) {
                check_in_place(one, each);
                return each;
            });
        };
        const auto cases = cases_of(emitter.context, old);
        const auto is_mutable = [](const Case& each) {
            return is_array(each.object) || is_list(each.object) || is_object(each.object);
        };
        return std::any_of(cases.begin(), cases.end(), is_mutable)
                   ? distribute(arrays, old, in_place)
                   : in_place(old);
    };
    if (target.is(Syntax::Attribute)) {
        const Object object = evaluate(target[0]);
        const Object old = attribute(object, target.text);
        const Object value = combine(old);
        // The caller's object need not be on the heap for an update of its array in place.
        if (!object.as<Namespace>() || !is_array(old)) set_attribute(object, target.text, value);
        return;
    }
    if (!target.is(Syntax::Subscript)) return assign(target, combine(evaluate(target)));

    const Object container = evaluate(target[0]);
    const Object index = evaluate(target[1]);
    const Visit visit(emitter, place_of(target));
    bool is_element = false;
    const auto* array = container.as<Array>();
    if (const auto part = array ? view(*array, index, is_element) : std::nullopt) {
        arrays.materialize(*part);
        if (!is_element) return void(combine(*part));
        return set_view(*part, true, combine(item_of(*part, arrays.load(*part, {}))));
    }
    const Object value =
        combine(get_item(container, index), is_array(container) && is_advanced(index));
    set_item(container, index, value);
}

void Lowering::set_flags(std::initializer_list<Control> flags, Value value) {
    for (const Control flag : flags) (*frame_)[flag] = python(value);
}

void Lowering::jump(std::initializer_list<Control> flags, const Slots& live) {
    set_flags(flags, emitter.context.boolean(true));
    keep_only(live);
}

void Lowering::keep_only(const Slots& live) {
    for (size_t slot = 0; slot < live.size(); ++slot) {
        if (!live[slot]) frame_->slots[slot] = {};
    }
}

Slots Lowering::live_at_jumps() const {
    const Liveness& locals = *frame_->locals;
    if (!frame_->loop) return locals.captured();
    return locals.at_head(*frame_->loop) | locals.after(*frame_->loop);
}

void Lowering::unless_stopped(const Slots& live_after, const std::function<void()>& run) {
    const Value stopped = frame_->flag(Control::Stopped);
    const auto go_on = [&] {
        set_flags(all_flags, emitter.context.boolean(false));
        (*frame_)[Control::Result] = {};
        run();
    };
    const auto stay_stopped = [&] {
        for (const Control flag : all_flags) {
            if (frame_->flag(flag).is(stopped)) set_flags({flag}, emitter.context.boolean(true));
        }
        keep_only(live_at_jumps());
    };
    fork_state(negate(stopped), live_after, go_on, stay_stopped);
}

void Lowering::fork_state(Value condition, const Slots& live_after,
                          const std::function<void()>& if_true,
                          const std::function<void()>& if_false) {
    count_copy_of_variables();
    const Objects before = frame_->slots;
    const auto arm = [&](const std::function<void()>& run) {
        frame_->slots = before;
        run();
        keep_only(frame_->flag(Control::Stopped).is_false() ? live_after
                                                            : live_after | live_at_jumps());
        return frame_->slots;
    };
    frame_->slots = fork(
        arrays, condition, [&] { return arm(if_true); }, [&] { return arm(if_false); }, before);
}

}  // namespace lanefold::front
