// Parses each file of the embedded library when it is first needed, and answers which names are
// built in.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "front/lower.h"
#include "front/lowering/builtins.h"
#include "front/module_resolver.h"
#include "front/values/numbers.h"

namespace lanefold::front {
namespace {

using namespace std::string_view_literals;

struct File {
    const char* name;
    std::string_view text;
};

constexpr File files[] = {
#include "front_library.inc"
};

struct Parsed {
    std::once_flag once;
    std::atomic<const Module*> module;
    std::map<std::string, Datum> definitions;
};

std::array<Parsed, std::size(files)>& parsed_files() {
    static std::array<Parsed, std::size(files)> all;
    return all;
}

void parse(const File& file, Parsed& parsed) {
    const auto module = parse_module(file.name, file.text);
    const auto resolver = library_resolver(module);
    for (const Node* statement : module->body) {
        if (statement->is(Syntax::Import)) continue;
        if (statement->is(Syntax::Class)) {
            for (const Node* method : statement->body) {
                if (method->is(Syntax::Function))
                    parsed.definitions[statement->text + "_" + method->text] = {
                        .kind = Datum::Kind::Function,
                        .module = module,
                        .node = method,
                        .resolver = resolver};
            }
            parsed.definitions[statement->text] = {.kind = Datum::Kind::Unsupported,
                                                   .node = statement};
            continue;
        }
        for_each_binding(*statement, [&](const std::string& name) {
            parsed.definitions.emplace(name, *resolver->find(name));
        });
    }
    parsed.module = module.get();
}

// The file of each name, read from the lines that start with `def name(`, `class name` or `name =
// `. Parsing all the files would take longer than loading a kernel from the cache.
std::unordered_multimap<std::string_view, size_t> index_names() {
    std::unordered_multimap<std::string_view, size_t> index;
    for (size_t k = 0; k < std::size(files); ++k) {
        for (std::string_view rest = files[k].text; !rest.empty();) {
            std::string_view line = rest.substr(0, rest.find('\n'));
            rest.remove_prefix(std::min(line.size() + 1, rest.size()));
            if (line.starts_with("def ")) {
                index.emplace(line.substr(4, line.find('(') - 4), k);
            }
            if (line.starts_with("class "))
                index.emplace(line.substr(6, line.find_first_of("(:") - 6), k);
            for (size_t end = line.find(' '); end < line.size() && line.substr(end, 3) == " = ";
                 end = line.find(' ')) {
                index.emplace(line.substr(0, end), k);
                line.remove_prefix(end + 3);
            }
        }
    }
    return index;
}

}  // namespace

const Native* find_native(std::string_view name) {
    for (const std::span<const Native> table :
         {python_natives(), intrinsics(), routine_intrinsics(), integer_intrinsics(),
          mask_intrinsics(), object_natives(), reflection_natives(), heap_intrinsics(),
          static_intrinsics(), derivative_intrinsics()}) {
        for (const Native& native : table) {
            if (native.name == name) return &native;
        }
    }
    return nullptr;
}

// `key` is the name, or that of a method of the class with the name.
static const Datum* find_definition(std::string_view name, const std::string& key,
                                    const std::string& file = "") {
    static const auto index = index_names();
    const auto [first, end] = index.equal_range(name);
    const auto place = std::find_if(first, end, [&](const auto& entry) {
        return file.empty() || files[entry.second].name == file;
    });
    if (place == end) return nullptr;
    Parsed& parsed = parsed_files()[place->second];
    std::call_once(parsed.once, parse, files[place->second], parsed);
    const auto found = parsed.definitions.find(key);
    return found == parsed.definitions.end() ? nullptr : &found->second;
}

const Datum* find_in_library(std::string name) {
    // One file of the library imports from another as `from .file import name`.
    if (const size_t dot = name.rfind('.'); name.starts_with('.') && dot > 0) {
        const std::string own = name.substr(dot + 1);
        return find_definition(own, own, name.substr(1, dot - 1) + ".py");
    }
    std::replace(name.begin(), name.end(), '.', '_');
    return find_definition(name, name);
}

const Datum* find_method(std::string_view owner, std::string_view name) {
    if (const Datum* own = find_definition(owner, fmt::format("{}_{}", owner, name))) return own;
    const Datum* type = find_definition(owner, std::string(owner));
    return type && !type->node->children.empty() ? find_method((*type->node)[0].text, name)
                                                 : nullptr;
}

bool is_library(const Module& module) {
    return std::any_of(parsed_files().begin(), parsed_files().end(),
                       [&](const Parsed& parsed) { return parsed.module == &module; });
}

bool is_pythons(const Module& library_file) {
    constexpr std::string_view names[] = {"integers.py", "iteration.py", "operators.py",
                                          "reals.py"};
    return std::ranges::any_of(
        names, [&](std::string_view name) { return library_file.source.name().ends_with(name); });
}

bool is_known_module(std::string_view name) {
    constexpr std::string_view modules[] = {
        "builtins",
        "bisect",
        "cmath",
        "functools",
        "heapq",
        "itertools",
        "math",
        "operator",
        "numpy",
        "numpy.lib",
        "numpy.linalg",
        "numpy.lib.stride_tricks",
        "scipy",
        "scipy.special",
        "numba",
        "lanefold",
        "collections",
        "numpy.fft",
        "numpy.polynomial",
        "numpy.polynomial.polynomial",
    };
    return std::find(std::begin(modules), std::end(modules), name) != std::end(modules);
}

bool is_builtin(const std::string& name) {
    const std::string_view last = std::string_view(name).substr(name.rfind('.') + 1);
    const auto is_in = [&](std::string_view module) {
        return name.size() == module.size() + 1 + last.size() && name.starts_with(module);
    };
    if (is_in("numpy") || is_in(".intrinsics")) {
        if (find_ufunc(last) && last.starts_with('_') != is_in("numpy")) return true;
        if (const auto dtype = dtype_of(builtin(name)); dtype && dtype_name(*dtype) == last)
            return true;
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
