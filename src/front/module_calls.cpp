#include "front/module_calls.h"

#include <algorithm>

#include "front/lower.h"

namespace lanefold::front {

ModuleCalls::ModuleCalls(const Module& module) : ModuleObjects(module) {
    const auto gives_own_name = [&](const Node& node) {
        if (node.is(Syntax::String)) return is_own_name(node.text.substr(node.text.rfind('.') + 1));
        if (node.is(Syntax::Attribute)) return node.text == "__module__";
        return node.is(Syntax::Name) &&
               (node.text == "__name__" || node.text == "__file__" || node.text == "__spec__");
    };
    // Each test of `__name__ == "__main__"` holds two that lead nowhere.
    may_name_itself_ = std::ranges::count_if(module.nodes, gives_own_name) >
                       2 * std::ranges::count_if(module.body, [](const Node* statement) {
                           return is_main_guard(*statement);
                       });
}

Sites ModuleCalls::module_named(const Node& name) {
    const bool may_be_own = name.is(Syntax::String)
                                ? is_own_name(name.text.substr(name.text.rfind('.') + 1))
                                : may_name_itself_;
    return {may_be_own ? &namespace_ : &unknown_};
}

// Calls each function among `given` with the rest.
Sites ModuleCalls::call_back(const Sites& given, const Node& node) {
    if (!has_kind(given, Site::Function)) return {};
    if (count_code(given) > max_callees) return escape(given);
    Sites data = given;
    std::erase_if(data, [](const Site* site) { return site->kind == Site::Function; });
    data.merge(make(Site::Other, node, given));
    Sites results;
    for (Site* site : given) {
        if (site->kind == Site::Function) results.merge(invoke(*site, data));
    }
    return results;
}

Sites ModuleCalls::call_known(CallEffects effects, const Arguments& arguments, const Node& node) {
    Sites outputs = arguments.may_write_any ? arguments.all : arguments.outputs;
    for (size_t k = effects.first_output; k < arguments.positional.size(); ++k)
        outputs.insert(arguments.positional[k].begin(), arguments.positional[k].end());
    outputs = reachable(outputs);
    modify(outputs);
    runs_unknown_code_ |= arguments.all.contains(&unknown_);
    if (effects.result == CallEffects::Scalar) return {};
    if (effects.result == CallEffects::Held) {
        const Sites parts = part_of(arguments.all, node);
        return parts | make(Site::Other, node, parts);
    }
    Sites given = reachable(arguments.all);
    // Types and the like, as in `dtype=np.uint8`, would soon be in every set.
    const auto is_import = [](const Site* site) { return site->kind == Site::Imported; };
    if (std::erase_if(given, is_import) != 0 && effects.result == CallEffects::Shared)
        given.insert(&unknown_);
    const Sites returned = call_back(given, node);
    if (effects.result == CallEffects::Fresh) return outputs | make(Site::Array, node);
    if (effects.result == CallEffects::View) return given | make(Site::Array, node);
    return given | returned | make(Site::Other, node, given | returned);
}

// The wrapper of a function stands for that function. Given only options, it gives a decorator.
Sites ModuleCalls::wrap(const std::string& path, const Arguments& arguments) {
    if (path == "functools.wraps") return imported("functools.cache");
    Sites wrapped = arguments.positional.empty() ? arguments.all : arguments.positional[0];
    const bool takes_any = !arguments.positional.empty() && !path.starts_with("pytest.");
    if (has_kind(wrapped, Site::Function) || has_kind(wrapped, Site::Class)) return arguments.all;
    return takes_any ? imported(path) | wrapped : imported(path);
}

Sites ModuleCalls::call_imported(const std::string& path, const Arguments& arguments,
                                 const Node& node) {
    if (only_wraps(path)) return wrap(path, arguments);
    const bool is_written_out = node.is(Syntax::Call) && node.children.size() > 1;
    if (path == "inspect.getmodule") return {&namespace_};
    if (finds_module(path)) return is_written_out ? module_named(node[1]) : Sites{&namespace_};
    const bool gives_locals = path == "builtins.locals" || path == "builtins.vars";
    if (path == "builtins.globals" || (gives_locals && !is_written_out && running_ == &module_))
        return {&namespace_};
    if (path == "builtins.eval" || path == "builtins.exec") {
        // With a dictionary of its own, the code sees no more than other unknown code does.
        if (arguments.positional.size() < 2 || arguments.positional[1].empty()) note_any_change();
    }
    const Sites first = arguments.positional.empty() ? arguments.all : arguments.positional[0];
    if (path == "builtins.setattr" || path == "builtins.delattr") {
        for (Site* owner : first) note_modified(*owner);
    }
    CallEffects effects = effects_of_function(path);
    if (!effects.is_known() && !is_builtin(path)) return escape(arguments.all);
    // Such as np.sqrt(2) and np.float32(0.5).
    if (arguments.all.empty() && maps_numbers_to_numbers(path)) return {};
    Sites results = call_known(effects, arguments, node);
    if (!calls_first_argument(path)) return results;
    for (const Site* callee : first) {
        const bool is_harmless = callee->kind == Site::Imported &&
                                 effects_of_function(callee->path).first_output >=
                                     std::max<size_t>(arguments.positional.size(), 2) - 1;
        if (callee->kind != Site::Function && !is_harmless) return results | escape(arguments.all);
    }
    return results;
}

Sites ModuleCalls::call_method(Site::Kind kind, const Sites& selves, Arguments arguments,
                               const Node& node) {
    const std::string& name = node[0].text;
    const Sites given = arguments.all;
    arguments.all.insert(selves.begin(), selves.end());
    const CallEffects effects = effects_of_method(name);
    switch (kind) {
    case Site::Namespace:
        return effects.result == CallEffects::Held ? arguments.all : escape(arguments.all);
    case Site::Function:
        if (name == "setter" || name == "deleter") return arguments.all;
        [[fallthrough]];
    case Site::Class:
    case Site::Unknown: return escape(arguments.all);
    default: break;
    }
    if (name == "copy") return make(kind, node, items_of(selves));
    const bool is_container = kind == Site::Container || kind == Site::Tuple;
    if (name == "append" || name == "extend" || name == "insert" ||
        (is_container && !effects.is_known())) {
        modify(selves, part_of(given, node));
        if (name == "sort") call_back(reachable(arguments.all), node);
        return name == "append" ? Sites() : part_of(arguments.all, node);
    }
    if (!effects.is_known()) {
        modify(selves, given);
        arguments.may_write_any = true;
    }
    arguments.positional.insert(arguments.positional.begin(), selves);
    return call_known(effects, arguments, node);
}

Sites ModuleCalls::call(const Sites& callees, const Arguments& arguments, const Node& node) {
    Sites results;
    Sites arrays;  // stand for their methods, taken earlier
    Sites unknown;
    for (Site* callee : callees) {
        if (callee->kind == Site::Imported) {
            results.merge(call_imported(callee->path, arguments, node));
        } else if (callee->kind == Site::Function) {
            results.merge(invoke(*callee, arguments.others, arguments.positional));
        } else if (callee->kind != Site::Tuple) {  // a tuple only stands beside its items
            (callee->kind == Site::Array ? arrays : unknown).insert(callee);
        }
    }
    if (!arrays.empty())
        results.merge(call_known({}, {.all = arguments.all | arrays, .may_write_any = true}, node));
    if (!unknown.empty()) results.merge(escape(arguments.all | unknown));
    // A kernel can run such code, so a later store to its result has to show.
    if (unknown.contains(&untold_code_)) results.merge(make(Site::Array, node));
    return results;
}

}  // namespace lanefold::front
