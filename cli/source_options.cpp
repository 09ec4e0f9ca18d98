#include "source_options.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "driver/signature.h"

namespace lanefold::cli {
namespace {

// Reads just enough past the limit for the parser to refuse a file that is too large.
std::string read_source(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file || std::filesystem::is_directory(path))
        throw std::invalid_argument("cannot read " + path);
    std::string text;
    for (char block[1 << 16]; file && text.size() <= front::max_source_bytes;) {
        text.append(block, file.read(block, sizeof block).gcount());
    }
    return text;
}

}  // namespace

void SourceOptions::add_to(Command& command) {
    command.optional("--target", target, "The machine to compile for; see `lanefold targets`");
    command.optional(
        "--signature", signature,
        "Argument types, such as \"f32, f32[::1], f32[:, :]\", in place of annotations");
    command.optional("--math", math, "accurate, reproducible or fast");
    command.flag("--no-bounds", no_bounds, "Promise that every index is in range");
    command.flag("--no-overlap", no_overlap,
                 "Promise that written arrays share no memory with others");
}

target::Settings SourceOptions::settings() const {
    constexpr std::string_view modes[] = {"accurate", "reproducible", "fast"};
    for (const std::string_view& mode : modes) {
        if (mode != math) continue;
        const char* eager = std::getenv("LANEFOLD_EAGER_SCHEDULE");
        return {.machine = target::host_machine(),
                .math = static_cast<target::MathMode>(&mode - modes),
                .bounds = !no_bounds,
                .may_overlap = !no_overlap,
                .eager_schedule = eager != nullptr && eager == std::string_view("1")};
    }
    throw std::invalid_argument("--math must be accurate, reproducible or fast");
}

ExitStatus SourceOptions::for_each(
    const std::vector<std::string>& kernels,
    const std::function<void(const std::string&, front::Invocation)>& action) const {
    try {
        const auto module = front::parse_module(file, read_source(file));
        for (const std::string& name : kernels)
            action(name, driver::invocation_of(driver::find_kernel(module, name), signature));
        return ExitStatus::Success;
    } catch (const front::CompileError& error) {
        fmt::print(stderr, "{}\n", error.what());
        return error.file == "<signature>" ? ExitStatus::Usage : ExitStatus::InputHasErrors;
    }
}

const target::CpuTarget& cpu_target(const std::string& name) {
    if (const target::CpuTarget* found = target::find_cpu_target(name)) return *found;
    throw std::invalid_argument(
        fmt::format("there is no target '{}'; `lanefold targets` lists them", name));
}

}  // namespace lanefold::cli
