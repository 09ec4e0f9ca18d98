// Executes statements.
//
// The IR has no jumps, so `continue`, `break` and `return` set flags, and what follows them runs
// under an If. A path that has jumped forgets the variables that its destination does not need.
#include <fmt/core.h>

#include <algorithm>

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

}  // namespace

void Lowering::execute(std::span<const Node* const> block, Loop* directly_in) {
    for (auto next = block.begin(); next != block.end();) {
        const Value stopped = frame_->flag(Control::Stopped);
        if (stopped.is_true()) return;
        if (stopped.is_false()) {
            execute(**next++);
        } else {
            const auto first = next;
            next = frame_->guards < max_nested_guards
                       ? block.end()
                       : std::find_if(first, block.end() - 1, may_jump) + 1;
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
    case Syntax::Pass: return;
    case Syntax::Expression: return void(evaluate(statement[0]));
    case Syntax::Update: return update(statement);
    case Syntax::For:
    case Syntax::While: return execute_loop(statement);
    case Syntax::Assign: {
        const bool is_unpacked = statement[0].is(Syntax::Generator) &&
                                 statement.children.size() == 2 && statement[1].is(Syntax::Tuple);
        const Object value =
            is_unpacked ? tuple_from(make_function(statement[0])) : evaluate(statement[0]);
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
        (*frame_)[Control::Result] = statement.has(0) ? evaluate(statement[0]) : none();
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
        if (!statement.has(0)) emitter.fail("there is nothing to raise again", "name an exception");
        raise(statement[0]);
        throw Unreachable();
    case Syntax::Delete:
        return walk(statement[0], [&](const Node& target) {
            if (target.is(Syntax::Name)) read(target.text), assign(target, Symbol{Symbol::Unbound});
            if (target.is(Syntax::Name) || target.is(Syntax::Tuple)) return true;
            emitter.fail("only a variable can be deleted");
        });
    case Syntax::Function:
        if (!statement.otherwise.empty()) {
            emitter.fail("a function inside a kernel cannot have a decorator",
                         "remove it: the function is compiled with the kernel");
        }
        frame_->slots[locals.slot(statement.text)] = make_function(statement);
        return;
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
                     statement.text == "`nonlocal`" ? "return the value, or keep it in an array"
                                                    : "move it to the code that calls the kernel");
    }
}

void Lowering::assign(const Node& target, const Object& value) {
    const Visit visit(emitter, place_of(target));
    const Override site(emitter.site, {frame_->site, &target});
    if (target.is(Syntax::Name)) {
        if (const auto* tuple = value.as<Tuple>(); tuple && tuple->is_iterator()) {
            emitter.fail("an iterator cannot be kept in a variable", "put it in the `for` itself");
        }
        frame_->slots[frame_->locals->slot(target.text)] = value;
    } else if (target.is(Syntax::Subscript)) {
        const Object container = evaluate(target[0]);
        const Object index = evaluate(target[1]);
        if (may_be_list(container)) return void(change_list(target[0], "set", {{index, value}}));
        set_item(container, index, value);
    } else if (target.is(Syntax::Tuple) || target.is(Syntax::List)) {
        const Nodes& parts = target.children;
        const auto is_starred = [](const Node* part) { return part->is(Syntax::Starred); };
        const size_t star = std::find_if(parts.begin(), parts.end(), is_starred) - parts.begin();
        Objects items = star < parts.size() ? items_of(value) : unpack(value, parts.size());
        if (items.size() + 1 < parts.size()) {
            emitter.fail("not enough values to unpack", {}, "ValueError");
        }
        if (star < parts.size()) {
            const auto first = items.begin() + star;
            const auto last = items.end() - (parts.size() - star - 1);
            const Tuple rest{{first, last}, Tuple::List};
            items.insert(items.erase(first, last), rest);
        }
        for (size_t k = 0; k < parts.size(); ++k) {
            assign(k == star ? (*parts[k])[0] : *parts[k], items[k]);
        }
    } else {
        emitter.fail("a kernel can assign only to variables and to elements of arrays",
                     "return the value, or keep it in an array");
    }
}

void Lowering::update(const Node& statement) {
    const Node& target = statement[0];
    // What an index array or a mask picks is a copy that nothing else sees, so it is not written.
    const auto combine = [&](const Object& old, bool is_copy = false) {
        const Object operand = evaluate(statement[1]);
        const auto in_place = [&](const Object& one) -> Object {
            if (may_be_list(one)) {
                emitter.fail(
                    fmt::format("`{}=` does not change a list in a kernel", statement.text),
                    "assign a new list to the variable");
            }
            if (one.as<Array>() && one.as<Array>()->exporter != Exporter::NumPy) {
                emitter.fail(
                    fmt::format("`{}=` does not change a buffer in a kernel", statement.text),
                    "to work on each element, view it with np.frombuffer");
            }
            Object result = operate(statement.text, one, operand);
            if (!is_array(one)) return result;
            if (!is_copy) return write_result(one, result), one;
            return distribute(arrays, result,
                              [&](const Object& each) { return check_in_place(one, each), each; });
        };
        const auto cases = cases_of(emitter.context, old);
        const auto is_mutable = [](const Case& each) {
            return is_array(each.object) || may_be_list(each.object);
        };
        return std::any_of(cases.begin(), cases.end(), is_mutable)
                   ? distribute(arrays, old, in_place)
                   : in_place(old);
    };
    if (target.is(Syntax::Name) && statement.text == "+" && may_be_list(evaluate(target))) {
        return void(change_list(target, "extend", {{evaluate(statement[1])}}));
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
    if (may_be_list(container)) return void(change_list(target[0], "set", {{index, value}}));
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
