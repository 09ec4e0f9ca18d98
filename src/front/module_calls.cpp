#include "front/module_calls.h"

#include <filesystem>

#include "front/lower.h"

namespace lanefold::front {

Sites ModuleCalls::module_named(const Node& name) {
    const std::string own = std::filesystem::path(source_.name()).stem().string();
    const bool is_another =
        name.is(Syntax::String) && name.text != "__main__" && !name.text.ends_with(own);
    return {is_another ? &unknown_ : &namespace_};
}

// Calls each function among `given` with the rest.
Sites ModuleCalls::call_back(const Sites& given, const Node& node) {
    if (!has_kind(given, Site::Function)) return {};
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
    const Sites given = reachable(arguments.all);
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

Sites ModuleCalls::call_method(Site& self, Arguments arguments, const Node& node) {
    const std::string& name = node[0].text;
    const Sites given = arguments.all;
    arguments.all.insert(&self);
    const CallEffects effects = effects_of_method(name);
    switch (self.kind) {
    case Site::Namespace:
        return effects.result == CallEffects::Held ? arguments.all : escape(arguments.all);
    case Site::Function:
        if (name == "setter" || name == "deleter") return arguments.all;
        [[fallthrough]];
    case Site::Class:
    case Site::Unknown: return escape(arguments.all);
    default: break;
    }
    if (name == "copy") return make(self.kind, node, watch(self.contents));
    const bool is_container = self.kind == Site::Container || self.kind == Site::Tuple;
    if (name == "append" || name == "extend" || name == "insert" ||
        (is_container && !effects.is_known())) {
        modify({&self}, part_of(given, node));
        if (name == "sort") call_back(reachable(arguments.all), node);
        return name == "append" ? Sites() : part_of(arguments.all, node);
    }
    if (!effects.is_known()) {
        modify({&self}, given);
        arguments.may_write_any = true;
    }
    arguments.positional.insert(arguments.positional.begin(), {&self});
    return call_known(effects, arguments, node);
}

Sites ModuleCalls::call(Site& callee, const Arguments& arguments, const Node& node) {
    switch (callee.kind) {
    case Site::Imported: return call_imported(callee.path, arguments, node);
    case Site::Function: return invoke(callee, arguments.others, arguments.positional);
    case Site::Array:  // one of its methods, taken earlier
        return call_known({}, {.all = arguments.all | Sites{&callee}, .may_write_any = true}, node);
    case Site::Tuple: return {};  // it stands beside its items
    default: return escape(arguments.all | Sites{&callee});
    }
}

}  // namespace lanefold::front
