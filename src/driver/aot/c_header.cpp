#include "driver/aot/c_header.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "driver/signature.h"
#include "ir/walk.h"
#include "target/status.h"

namespace lanefold::driver {
namespace {

// The user's text can neither end the comment, nor open another, nor splice lines.
std::string as_comment(std::string_view text) {
    std::string safe;
    for (const char letter : text) {
        const char last = safe.empty() ? ' ' : safe.back();
        if ((last == '*' && letter == '/') || (last == '/' && letter == '*') ||
            (last == '?' && letter == '?'))
            safe += ' ';
        safe += static_cast<unsigned char>(letter) < ' ' && letter != '\n' ? ' ' : letter;
    }
    std::string comment = "/*\n";
    std::istringstream lines(safe);
    for (std::string line; std::getline(lines, line);) {
        line.erase(line.find_last_not_of(" \\") + 1);
        comment += line.empty() ? " *\n" : " * " + line + "\n";
    }
    return comment + " */\n";
}

std::string docstring_of(const front::Node& function) {
    if (function.body.empty()) return "";
    const front::Node& first = *function.body[0];
    if (!first.is(front::Syntax::Expression) || !first[0].is(front::Syntax::String)) return "";
    std::string text;
    std::istringstream lines(first[0].text);
    for (std::string line; std::getline(lines >> std::ws, line);) text += line + "\n";
    return text + "\n";
}

std::string status_definitions() {
    std::string text = "#ifndef LANEFOLD_STATUS\n#define LANEFOLD_STATUS\nenum {\n";
    for (size_t number = 0; number < target::statuses.size(); ++number) {
        const target::Status& status = target::statuses[number];
        const bool is_last = number + 1 == target::statuses.size();
        text += fmt::format("    {:34}/* {} */\n",
                            fmt::format("{} = {}{}", status.name, number, is_last ? "" : ","),
                            status.meaning);
    }
    return text + "};\n#endif\n";
}

std::string workspace_macro(const std::string& macro, const CInterface& interface,
                            std::span<const analysis::Polynomial> parts) {
    std::vector<std::string> names;
    ir::ValueMap<std::string> sizes;
    for (const CParameter& parameter : interface.parameters) {
        const ir::Value value = parameter.sizes_workspace;
        if (!value) continue;
        names.push_back(parameter.name);
        sizes[value] = fmt::format(fmt::runtime(value.type().is_signed() && value.promise().min < 0
                                                    ? "(size_t)(({0}) < 0 ? -({0}) : ({0}))"
                                                    : "(size_t)({0})"),
                                   parameter.name);
    }
    int64_t constant = 0;
    std::string terms;
    for (const analysis::Polynomial& part : parts) {
        constant += part.constant();
        for (const analysis::Term& term : part.terms()) {
            terms += fmt::format(" + {}", term.coefficient);
            for (const ir::Value factor : term.factors()) terms += " * " + sizes.at(factor);
        }
    }
    const std::string sum = fmt::format("(size_t){}{}", constant, terms);
    const std::string_view about =
        constant == 0
            ? "This kernel needs no workspace, so NULL and 0 will do."
            : "A workspace of this many bytes is always enough. It may have any alignment.";
    return fmt::format("/* {} */\n#define {}({}) ({})\n", about, macro, fmt::join(names, ", "),
                       sum);
}

// Any program may have a macro named like `N`, and <complex.h> has `I`. Gives the lines that hide
// such macros from the declaration, and those that bring them back.
std::pair<std::string, std::string> shield_from_macros(const CInterface& interface) {
    std::string before;
    std::string after;
    for (const CParameter& parameter : interface.parameters) {
        const std::string& name = parameter.name;
        const bool is_derived =
            name.find("_size") != std::string::npos || name.find("_stride") != std::string::npos;
        if (name[0] < 'A' || name[0] > 'Z' || is_derived) continue;
        before += fmt::format("#pragma push_macro(\"{0}\")\n#undef {0}\n", name);
        after += fmt::format("#pragma pop_macro(\"{}\")\n", name);
    }
    return {before, after};
}

std::string contract(const CInterface& interface, const target::Settings& settings) {
    size_t width = 0;
    for (const CParameter& parameter : interface.parameters)
        width = std::max(width, parameter.name.size());
    std::string text;
    for (const CParameter& parameter : interface.parameters)
        text += fmt::format("{:{}}  {}\n", parameter.name, width, parameter.meaning);
    text += fmt::format(
        "\nReturns LANEFOLD_OK or an error. After an error, the results and the elements that the\n"
        "kernel would have written are unspecified. No length or step may exceed 2^{}.\n",
        std::countr_zero<uint64_t>(longest_axis(settings.machine)));
    if (!settings.bounds) text += "Indices are not checked: each must be in range.\n";
    if (!settings.may_overlap)
        text += "An array that is written must overlap neither another nor itself.\n";
    if (settings.machine.flushes_vector_subnormals)
        text += "Vector arithmetic flushes subnormal floats to zero.\n";
    return text;
}

std::string in_capitals(std::string name) {
    for (char& letter : name) {
        if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
    }
    return name;
}

std::string footprint_macros(const std::string& kernel, const Footprint& footprint) {
    return fmt::format(
        "\n/* A call takes {1}. */\n#define {0}_STACK_BYTES {2}\n#define {0}_FLASH_BYTES {3}\n",
        in_capitals(kernel), describe(footprint), footprint.stack_bytes,
        footprint.loaded.code + footprint.loaded.constants);
}

}  // namespace

std::string describe(const Footprint& footprint) {
    const auto& [loaded, stack_bytes, helpers] = footprint;
    return fmt::format("{} bytes of stack, and {} of flash: {} of code and {} of constants{}{}",
                       stack_bytes, loaded.code + loaded.constants, loaded.code, loaded.constants,
                       helpers.empty() ? "" : ", besides the compiler's ",
                       fmt::join(helpers, ", "));
}

std::string workspace_macro_name(std::string kernel) {
    return in_capitals(std::move(kernel)) + "_WORKSPACE_BYTES";
}

std::string c_header(const front::Invocation& invocation, const CInterface& interface,
                     std::span<const analysis::Polynomial> workspace, const Footprint& footprint,
                     const target::Settings& settings) {
    const std::string& name = interface.kernel.name;
    const auto [shield, unshield] = shield_from_macros(interface);
    std::vector<std::string> declarations;
    declarations.reserve(interface.parameters.size());
    for (const CParameter& parameter : interface.parameters)
        declarations.push_back(parameter.type + parameter.name);
    const std::filesystem::path file = invocation.function.module->source.name();
    return fmt::format(
        "{origin}"
        "#ifndef LANEFOLD_KERNEL_{name}_H\n#define LANEFOLD_KERNEL_{name}_H\n\n"
        "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n"
        "{statuses}\n{macro}{footprint}\n"
        "#ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n"
        "{shield}{contract}int {name}(\n    {parameters});\n{unshield}\n"
        "#ifdef __cplusplus\n}}\n#endif\n\n#endif\n",
        fmt::arg("origin",
                 as_comment(fmt::format("{}({}) of {}, compiled by Lanefold for {}.", name,
                                        signature_text(invocation.arguments),
                                        file.filename().string(), settings.machine.name))),
        fmt::arg("shield", shield), fmt::arg("unshield", unshield), fmt::arg("name", name),
        fmt::arg("statuses", status_definitions()),
        fmt::arg("macro", workspace_macro(workspace_macro_name(name), interface, workspace)),
        fmt::arg("footprint",
                 is_microcontroller(settings.machine) ? footprint_macros(name, footprint) : ""),
        fmt::arg("contract", as_comment(docstring_of(*invocation.function.node) +
                                        contract(interface, settings))),
        fmt::arg("parameters", fmt::join(declarations, ",\n    ")));
}

}  // namespace lanefold::driver
