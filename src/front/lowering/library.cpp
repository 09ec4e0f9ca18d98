// Parses the embedded library once, and answers which names are built in.
#include <algorithm>

#include "front/lower.h"
#include "front/lowering/builtins.h"
#include "front/module_resolver.h"
#include "front/values/numbers.h"

namespace lanefold::front {
namespace {

struct File {
    const char* name;
    std::string_view text;
};

constexpr File files[] = {
#include "front_library.inc"
};

struct Library {
    std::map<std::string, Datum> definitions;
    std::set<const Module*> modules;

    Library() {
        for (const File& file : files) {
            const auto module = parse_module(file.name, file.text);
            const auto resolver = module_resolver(module);
            modules.insert(module.get());
            for (const Node* statement : module->body) {
                if (statement->is(Syntax::Import)) continue;
                for_each_binding(*statement, [&](const std::string& name) {
                    definitions.emplace(name, *resolver->find(name));
                });
            }
        }
    }
};

const Library& library() {
    static const Library parsed;
    return parsed;
}

}  // namespace

const Native* find_native(std::string_view name) {
    for (const std::span<const Native> table : {python_natives(), intrinsics()}) {
        for (const Native& native : table) {
            if (native.name == name) return &native;
        }
    }
    return nullptr;
}

const Datum* find_in_library(std::string name) {
    // One file of the library imports from another as `from .file import name`.
    if (name.starts_with('.')) name.erase(0, name.rfind('.') + 1);
    std::replace(name.begin(), name.end(), '.', '_');
    const auto found = library().definitions.find(name);
    return found == library().definitions.end() ? nullptr : &found->second;
}

bool is_library(const Module& module) { return library().modules.contains(&module); }

bool is_known_module(std::string_view name) {
    constexpr std::string_view modules[] = {"math",          "cmath",    "numpy",
                                            "numpy.linalg",  "numba",    "scipy",
                                            "scipy.special", "lanefold", "builtins"};
    return std::find(std::begin(modules), std::end(modules), name) != std::end(modules);
}

bool is_builtin(const std::string& name) {
    const std::string_view last = std::string_view(name).substr(name.rfind('.') + 1);
    const auto is_in = [&](std::string_view module) {
        return name.size() == module.size() + 1 + last.size() && name.starts_with(module);
    };
    if (is_in("numpy") || is_in(".intrinsics")) {
        if (find_ufunc(last) && last.starts_with('_') != is_in("numpy")) return true;
        if (const auto dtype = dtype_of(builtin(name))) return dtype_name(*dtype) == last;
    }
    if (is_in("math") && find_math_function(last)) return true;
    return is_known_module(name) || find_native(name) || find_in_library(name);
}

std::string builtin_name(const Datum& expression) {
    Datum datum = expression;
    std::string attributes;
    // Each step goes to an earlier statement of the module, so this ends.
    while (datum.kind == Datum::Kind::Expression) {
        const Node* node = datum.node;
        for (; node->is(Syntax::Attribute); node = node->children[0]) {
            attributes.insert(0, "." + node->text);
        }
        if (!node->is(Syntax::Name)) return {};
        datum = datum.resolver->find(node->text).value_or(Datum());
    }
    return datum.kind == Datum::Kind::Builtin ? datum.text + attributes : "";
}

}  // namespace lanefold::front
