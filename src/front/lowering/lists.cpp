// Lists that change, or whose length is known only at run time. library/lists.py stores them.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/builtins.h"
#include "front/lowering/list_changes.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {

bool may_be_list(const Object& object) {
    if (const auto* either = object.as<Either>()) {
        return std::any_of(either->cases.begin(), either->cases.end(),
                           [](const Case& each) { return may_be_list(each.object); });
    }
    return is_growing(object) || (object.as<Tuple>() && object.as<Tuple>()->kind == Tuple::List);
}

Object Lowering::change_list(const Node& variable, const std::string& how, Arguments arguments) {
    const Node& function = *frame_->function.node;
    if (!variable.is(Syntax::Name) || !frame_->locals ||
        !frame_->locals->holds_list(variable.text)) {
        emitter.fail("a list can be changed only through the variable that it was made for",
                     "change it in the function that says `x = [...]`, or use an array");
    }
    if (const Node* use = find_sharing(function, variable.text)) {
        const uint32_t line = emitter.place().at.line;
        const Visit visit(emitter, place_of(*use));
        emitter.fail(fmt::format("the list `{}` may get another name here, and line {} changes it",
                                 use->text, line),
                     "copy it with list(), or use an array");
    }
    const Object outcome = distribute(arrays, read(variable.text), [&](const Object& list) {
        if (!may_be_list(list)) {
            emitter.fail(fmt::format("`{}` is a list on only some paths", variable.text));
        }
        Arguments all = arguments;
        all.positional.insert(all.positional.begin(), call_library("as_growing", {list}));
        return call(import(*find_in_library("list_" + how), how), std::move(all));
    });
    frame_->slots[frame_->locals->slot(variable.text)] = outcome.as<Tuple>()->items[0];
    return outcome.as<Tuple>()->items[1];
}

// Gives nothing unless the call changes a list.
Object Lowering::call_on_list(const Node& node) {
    const Node* variable = frame_->is_library ? nullptr : changed_by_call(node);
    if (!variable || !may_be_list(evaluate(*variable))) return {};
    const bool is_method = node[0].is(Syntax::Attribute) && &node[0][0] == variable;
    if (!is_method) {
        const Object callee = evaluate(node[0]);
        if (!is_symbol(callee, Symbol::Builtin) ||
            callee.as<Symbol>()->text != "heapq." + node[0].text) {
            return {};
        }
    }
    Arguments arguments = evaluate_arguments(node);
    if (!is_method) arguments.positional.erase(arguments.positional.begin());
    return change_list(*variable, node[0].text, std::move(arguments));
}

bool Lowering::has_fixed_length(const Object& iterable) {
    const auto* generator = iterable.as<Function>();
    if (!generator || !generator->node->is(Syntax::Generator)) {
        return sequence(iterable).count().as_integer().has_value();
    }
    if (is_library(*generator->module)) return true;
    // Its first iterable is evaluated aside, in a copy of the frame that made it.
    const Override inside(frame_, &frames_.emplace_back(*generator->parent));
    Region aside = emitter.open(Region::Arm);
    bool is_fixed = true;
    emitter.within(aside,
                   [&] { is_fixed = has_fixed_length(evaluate((*generator->node->body[0])[1])); });
    return is_fixed;
}

Object Lowering::list_from(const Object& iterable) {
    if (has_fixed_length(iterable)) return Tuple{items_of(iterable), Tuple::List};
    return call_library("gathered", {iterable});
}

}  // namespace lanefold::front
