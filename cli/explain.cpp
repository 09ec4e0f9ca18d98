// lanefold explain: what becomes of each loop of a kernel, without Python.
#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "commands.h"
#include "driver/signature.h"
#include "driver/specialization.h"

namespace lanefold::cli {
namespace {

struct Request {
    std::string file;
    std::string kernel;
    std::string target = "cpu";
    std::string signature;
    std::string math = "accurate";
    bool no_bounds = false;
};

target::Settings settings_for(const Request& request) {
    if (request.target != "cpu") {
        throw std::invalid_argument(fmt::format(
            "the target '{}' is not available in this version; use cpu", request.target));
    }
    constexpr std::string_view modes[] = {"accurate", "reproducible", "fast"};
    for (const std::string_view& mode : modes) {
        if (mode != request.math) continue;
        return {.machine = target::host_machine(),
                .math = static_cast<target::MathMode>(&mode - modes),
                .bounds = !request.no_bounds};
    }
    throw std::invalid_argument("--math must be accurate, reproducible or fast");
}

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

ExitStatus explain(const Request& request) {
    const target::Settings settings = settings_for(request);
    try {
        const auto module = front::parse_module(request.file, read_source(request.file));
        const front::Datum function = driver::find_kernel(module, request.kernel);
        const driver::Specialization code(driver::invocation_of(function, request.signature),
                                          driver::Backend::Cpu, settings);
        fmt::print("{}", code.explain());
        return ExitStatus::Success;
    } catch (const front::CompileError& error) {
        fmt::print(stderr, "{}\n", error.what());
        return error.file == "<signature>" ? ExitStatus::Usage : ExitStatus::InputHasErrors;
    }
}

void describe(Command& command) {
    const auto request = std::make_shared<Request>();
    command.required("file", request->file, "A Python file; it is read, and not run");
    command.required("kernel", request->kernel, "The name of a function in it");
    command.optional("--target", request->target, "The machine to compile for");
    command.optional(
        "--signature", request->signature,
        "Argument types, such as \"f32, f32[::1], f32[:, :]\", in place of annotations");
    command.optional("--math", request->math, "accurate, reproducible or fast");
    command.flag("--no-bounds", request->no_bounds, "Do not check indices");
    command.on_run([request] { return explain(*request); });
}

const Registration registration("explain", "Show what becomes of each loop of a kernel", describe);

}  // namespace
}  // namespace lanefold::cli
