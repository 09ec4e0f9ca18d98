// `try`. The IR has no way to catch an error, so the checks of its body become exits from a loop
// that runs once, and every later pass keeps the order of its stores as it would for a `break`.
//
//     try: BODY                    while:
//     except E: HANDLER     ->         BODY, where a check of E notes its number and leaves
//                                  if a number is noted: HANDLER
//
// The variables that BODY assigns are copied to an object as it goes.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/catching.h"
#include "front/lowering/lowering.h"
#include "ir/effects.h"
#include "ir/interpreter.h"

namespace lanefold::front {
namespace {

constexpr Control flags[] = {Control::Stopped, Control::Leaving, Control::Broke, Control::Returned};

std::string field_for(Control control) { return fmt::format("<control{}>", int(control)); }

std::string class_raised_by(const ir::Statement& raiser) {
    const std::string name = ir::exception_name({raiser.error, raiser.exception});
    const size_t mark = name.rfind('@');
    return name.find('#', mark) == std::string::npos ? name.substr(0, mark) : name;
}

bool builtin_derives(std::string_view name, std::string_view base) {
    constexpr std::pair<std::string_view, std::string_view> bases[] = {
        {"IndexError", "LookupError"},
        {"KeyError", "LookupError"},
        {"OverflowError", "ArithmeticError"},
        {"ZeroDivisionError", "ArithmeticError"},
        {"FloatingPointError", "ArithmeticError"},
        {"UnboundLocalError", "NameError"},
        {"RecursionError", "RuntimeError"},
        {"NotImplementedError", "RuntimeError"},
        {"LinAlgError", "ValueError"}};
    return name == base || base == "Exception" || base == "BaseException" ||
           std::ranges::count(bases, std::pair(name, base)) > 0;
}

}  // namespace

bool Lowering::matches(const ir::Statement& raiser, const Object& classes) {
    if (ir::is_a_limit_of_kernels(raiser)) return false;
    if (const auto* several = classes.as<Tuple>())
        return std::ranges::any_of(several->items,
                                   [&](const Object& one) { return matches(raiser, one); });
    if (is_none(classes)) return true;
    if (!is_symbol(classes, Symbol::Exception))
        emitter.type_error("`except` takes a class of exceptions, or a tuple of them");
    const std::string& base = classes.as<Symbol>()->text;
    return invocation_.derives_from ? invocation_.derives_from(class_raised_by(raiser), base)
                                    : builtin_derives(class_raised_by(raiser), base);
}

Caught Lowering::attempt(const Node& node,
                         const std::function<bool(const ir::Statement&)>& catches) {
    const Liveness& locals = *frame_->locals;
    Slots is_copied = locals.assigned_in(node);
    const Reference copy = heap.make(shape_here("Variables"));
    for (size_t slot = 0; slot < locals.size(); ++slot) {
        is_copied[slot] = is_copied[slot] && locals.at_head(node)[slot] &&
                          !frame_->is_in_cells(static_cast<int>(slot));
        if (is_copied[slot] && frame_->slots[slot])
            heap.set(copy, locals.name(slot), storable(frame_->slots[slot], Texts::Constant));
    }
    for (const Control flag : flags) heap.set(copy, field_for(flag), (*frame_)[flag]);

    const Objects entry = frame_->slots;
    Region body = emitter.open(Region::Arm);
    bool may_return = false;
    std::vector<Control> raised_flags;
    const bool may_end = emitter.try_within(body, [&] {
        Override copies(frame_->copies, frame_->copies);
        frame_->copies.emplace_back(copy, is_copied);
        const Override attempts(open_attempts_, open_attempts_ + 1);
        execute(node.body);
        may_return = static_cast<bool>((*frame_)[Control::Result]);
        if (may_return)
            heap.set(copy, field_for(Control::Result),
                     storable((*frame_)[Control::Result], Texts::Constant));
        for (const Control flag : flags) {
            if (frame_->flag(flag).is_false()) continue;
            heap.set(copy, field_for(flag), (*frame_)[flag]);
            raised_flags.push_back(flag);
        }
    });
    Caught caught{.home = emitter.regions.back()->opened};
    std::map<Raiser, int> numbers;
    caught.record = catch_errors(emitter.builder(), body.block, [&](const ir::Statement& check) {
        if (!catches(check)) return 0;
        const int number =
            numbers.try_emplace(Raiser(check), static_cast<int>(numbers.size()) + 1).first->second;
        caught.raisers.try_emplace(number, check);
        return number;
    });
    std::ranges::move(body.block.statements,
                      std::back_inserter(emitter.builder().block().statements));
    if (!may_end) {
        emitter.check(ne(number_caught(emitter.builder(), caught.record), 0), "SystemError",
                      "a path that always raises has ended");
        if (caught.raisers.empty()) throw Unreachable();
        caught.is_certain = true;
    }

    frame_->slots = entry;
    for (size_t slot = 0; slot < locals.size(); ++slot) {
        if (is_copied[slot]) frame_->slots[slot] = heap.get(copy, locals.name(slot));
    }
    for (const Control flag : raised_flags) (*frame_)[flag] = heap.get(copy, field_for(flag));
    if (may_return)
        (*frame_)[Control::Result] = rule_out(emitter, heap.get(copy, field_for(Control::Result)),
                                              Symbol::Unbound, [](Value) {});
    return caught;
}

void Lowering::execute_try(const Node& node) {
    Objects classes;
    for (const Node* handler : node.children)
        classes.push_back(handler->has(0) ? evaluate((*handler)[0]) : none());
    const ir::Statement too_deep{.error = ir::Error::Raised, .exception = "RecursionError"};
    if (!plan_.catches_recursion && !plan_.outlined.empty() && matches(too_deep, Tuple{classes}))
        plan_.has_changed = plan_.catches_recursion = true;
    const Caught caught =
        attempt(node, [&](const ir::Statement& raiser) { return matches(raiser, Tuple{classes}); });
    const Slots& live = frame_->locals->after(node);
    const Value number = number_caught(emitter.builder(), caught.record);

    // Each has the checks that come to it, under their own numbers.
    std::vector<Caught> shares(classes.size(), {.record = caught.record, .home = caught.home});
    for (const auto& [own, raiser] : caught.raisers)
        shares[std::ranges::find_if(
                   classes,
                   [&, &raiser = raiser](const Object& one) { return matches(raiser, one); }) -
               classes.begin()]
            .raisers.emplace(own, raiser);
    size_t last = classes.size();
    while (last > 0 && shares[last - 1].raisers.empty()) --last;

    const std::function<void(size_t)> handle_from = [&](size_t k) {
        const auto handle = [&] {
            const Node& handler = node[k];
            const Override handling(frame_->handling, static_cast<int>(caught_.size()));
            caught_.push_back(shares[k]);
            set_flags({Control::Stopped, Control::Leaving, Control::Broke, Control::Returned},
                      emitter.context.boolean(false));
            (*frame_)[Control::Result] = {};
            if (handler.has(1))
                bind(handler[1].text,
                     record_of("Caught", {"number"}, {python(emitter.i64(frame_->handling))}));
            execute(handler.body);
            if (handler.has(1)) bind(handler[1].text, Symbol{Symbol::Unbound});
        };
        if (k + 1 == last && caught.is_certain) return handle();
        if (k == last) return unless_stopped(live, [&] { execute(node.otherwise); });
        Value is_its_own = k + 1 == last ? ne(number, 0) : emitter.context.boolean(false);
        for (const auto& [own, raiser] : shares[k].raisers) {
            if (k + 1 < last) is_its_own = is_its_own | eq(number, own);
        }
        fork_state(is_its_own, live, handle, [&] { handle_from(k + 1); });
    };
    handle_from(0);
}

void Lowering::execute_finally(const Node& node) {
    const Caught caught = attempt(node, [](const ir::Statement&) { return true; });
    const Objects waiting(frame_->slots.end() - control_slots, frame_->slots.end());
    set_flags({Control::Stopped, Control::Leaving, Control::Broke, Control::Returned},
              emitter.context.boolean(false));
    (*frame_)[Control::Result] = {};
    execute(node.otherwise);
    unless_stopped(frame_->locals->after(node), [&] {
        if (caught.is_certain) {
            raise_again(caught);
            throw Unreachable();
        }
        if (!caught.raisers.empty()) {
            const auto raise = [&]() -> Object {
                raise_again(caught);
                throw Unreachable();
            };
            choose(arrays, ne(number_caught(emitter.builder(), caught.record), 0), raise, none);
        }
        std::ranges::copy(waiting, frame_->slots.end() - control_slots);
    });
}

const Caught& Lowering::caught_in(const Object& exception) {
    const std::optional<int64_t> number =
        exception.as<Tuple>()->items[0].as<Number>()->value.as_integer();
    if (!number || std::ranges::find(emitter.regions, caught_[*number].home, &Region::opened) ==
                       emitter.regions.end())
        emitter.fail("an exception can be used only in the `except` that caught it",
                     "keep `str(error)`");
    return caught_[*number];
}

void Lowering::raise_again(const Caught& caught) {
    raise_caught(emitter.builder(), caught.record, caught.raisers);
}

Object Lowering::as_python_exception(const Object& exception) {
    const Caught& caught = caught_in(exception);
    const Value number = number_caught(emitter.builder(), caught.record);
    Values details(ir::max_check_details, emitter.i64(0));
    std::vector<ir::Statement> raisers(caught.raisers.rbegin()->first + 1);
    for (const auto& [own, raiser] : caught.raisers) {
        raisers[own] = raiser;
        const Values operands = with_details_caught(emitter.builder(), caught.record, raiser);
        for (size_t k = 1; k < operands.size(); ++k)
            details[k - 1] = pick(eq(number, own), operands[k], details[k - 1]);
    }
    details.insert(details.begin(), number);
    const Override site(emitter.site, {plan_.number(emitter.site), nullptr});
    const Object like = record_of("Opaque", {"an exception"}, {python(emitter.i64(0))});
    return ask("exception", {like}, tuple_of(details), std::move(raisers));
}

}  // namespace lanefold::front
