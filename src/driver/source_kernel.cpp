#include "driver/source_kernel.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "front/lower.h"
#include "front/module_resolver.h"
#include "front/syntax/unicode.h"

namespace lanefold::driver {
namespace {

using front::Datum;
using front::Node;
using front::Syntax;
using Kind = Datum::Kind;

Datum part_of(Datum expression, const Node& part) {
    expression.node = &part;
    return expression;
}

// `lf.kernel`, or a call of it.
bool is_wrapper(const Datum& expression) {
    const Node& node = *expression.node;
    return front::builtin_name(part_of(expression, node.is(Syntax::Call) ? node[0] : node)) ==
           "lanefold.kernel";
}

// The module of that name in the same folder, where Python looks first. Null if there is none.
std::shared_ptr<const front::Module> module_beside(const front::Module& module, std::string name) {
    if (name.starts_with('.')) name.erase(0, 1);
    if (name.empty() || name.find('.') != std::string::npos) return nullptr;
    const std::filesystem::path own = module.source.name();
    const std::filesystem::path path = own.parent_path() / (name + ".py");
    std::error_code error;
    if (!is_regular_file(own, error) || exists(own.parent_path() / name, error) ||
        file_size(path, error) > front::max_source_bytes) {
        return nullptr;
    }
    std::ifstream file(path, std::ios::binary);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    return file ? front::parse_module(path.string(), text) : nullptr;
}

std::string missing_function(const front::Module& module, const std::string& name) {
    constexpr size_t most_listed = 12;
    std::vector<std::string_view> names;
    for (const Node* statement : module.body) {
        if (statement->is(Syntax::Function)) names.push_back(statement->text);
    }
    const bool is_listed = !names.empty() && names.size() <= most_listed;
    return fmt::format("{} defines no function `{}` at its top level{}", module.source.name(), name,
                       is_listed ? fmt::format("; it has {}", fmt::join(names, ", ")) : "");
}

}  // namespace

SourceKernel::SourceKernel(const std::shared_ptr<const front::Module>& module,
                           const std::string& name) {
    const auto find_module = [&](const std::string& other) {
        return module_beside(*module, other);
    };
    std::optional<Datum> found =
        front::module_resolver(module, find_module)->find(front::normalized_name(name));
    // `fast = lf.kernel(slow)` and `fast = slow` name the function too.
    while (found && found->kind == Kind::Expression) {
        const Node* node = found->node;
        if (node->is(Syntax::Call) && node->children.size() > 1 && is_wrapper(*found)) {
            if (!wrapper_) wrapper_ = found;
            found->node = node->children[1];
        } else if (node->is(Syntax::Lambda)) {
            found->kind = Kind::Function;
        } else {
            found = node->is(Syntax::Name) ? found->resolver->find(node->text) : std::nullopt;
        }
    }
    if (found && found->kind == Kind::Unsupported) {
        throw std::invalid_argument(
            fmt::format("in {}, `{}` is {}", module->source.name(), name, found->text));
    }
    if (!found || found->kind != Kind::Function)
        throw std::invalid_argument(missing_function(*module, name));

    function_ = *found;
    for (const Node* decorator : function_.node->otherwise) {
        // Like a default, it is evaluated where the function is defined.
        const Datum expression = function_.resolver->default_of(*decorator);
        if (!wrapper_ && is_wrapper(expression)) wrapper_ = expression;
    }
}

// The expression that gives the option, or the `**` that may. Names of constants are followed.
std::optional<Datum> SourceKernel::option(std::string_view name) const {
    if (!wrapper_) return {};
    std::optional<Datum> value;
    for (const Node* argument : wrapper_->node->children) {
        if (!argument->is(Syntax::Keyword)) continue;
        if (argument->text == name) value = part_of(*wrapper_, (*argument)[0]);
        if (argument->text.empty() && !value) value = part_of(*wrapper_, *argument);
    }
    while (value && value->node->is(Syntax::Name)) {
        const std::optional<Datum> bound = value->resolver->find(value->node->text);
        if (!bound || bound->kind != Kind::Expression) break;
        value = bound;
    }
    return value;
}

target::MathMode SourceKernel::math() const {
    const std::optional<Datum> value = option("math");
    if (!value) return target::MathMode::Accurate;
    const Node& node = *value->node;
    if (const auto mode = math_mode_named(node.text); mode && node.is(Syntax::String)) return *mode;
    throw front::CompileError(
        value->module->source, node.at, "the math mode cannot be told without running the file",
        R"(write math="accurate", "reproducible" or "fast" here, or give --math)");
}

bool SourceKernel::bounds() const {
    const std::optional<Datum> value = option("bounds");
    return !value || !value->node->is(Syntax::Constant) || value->node->text != "False";
}

std::optional<target::MathMode> math_mode_named(std::string_view name) {
    if (name == "accurate") return target::MathMode::Accurate;
    if (name == "reproducible") return target::MathMode::Reproducible;
    if (name == "fast") return target::MathMode::Fast;
    return {};
}

}  // namespace lanefold::driver
