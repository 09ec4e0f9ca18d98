// lanefold compile: kernels as object files with C headers, or as GPU code with its launches.
#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "driver/aot/c_header.h"
#include "driver/gpu/gpu_targets.h"
#include "files.h"
#include "source_options.h"

namespace lanefold::cli {
namespace {

struct Request {
    SourceOptions source;
    std::vector<std::string> kernels;
    std::string folder;
};

// Nothing is written unless every kernel compiles.
ExitStatus compile(const Request& request) {
    std::map<std::string, std::string> files;
    std::map<std::string, std::string> owners_of_macros;
    const ExitStatus status = request.source.for_each(
        request.kernels, [&](const std::string& name, front::Invocation invocation,
                             const target::Settings& settings) {
            const auto& [macro, owner] =
                *owners_of_macros.emplace(driver::workspace_macro_name(name), name).first;
            if (owner != name && driver::find_gpu_target(request.source.target) == nullptr) {
                throw front::CompileError(
                    invocation.function.module->source, invocation.function.node->at,
                    fmt::format("the headers of `{}` and `{}` would both define {}", owner, name,
                                macro),
                    "rename one of them");
            }
            files.merge(
                driver::output_files(name, std::move(invocation), request.source.target, settings));
        });
    if (status != ExitStatus::Success) return status;
    std::filesystem::create_directories(request.folder);
    for (const auto& [name, contents] : files)
        write_file(std::filesystem::path(request.folder) / name, contents);
    return status;
}

void describe_compile(Command& command) {
    const auto request = std::make_shared<Request>();
    command.required("file", request->source.file, "A Python file; it is read, and not run");
    command.required("kernels", request->kernels, "Names of functions in it");
    request->source.add_to(command);
    command.required("-o,--output", request->folder, "The folder to write to");
    command.on_run([request] { return compile(*request); });
}

const Registration compile_command("compile", "Compile kernels to C objects or to GPU code",
                                   describe_compile);

}  // namespace
}  // namespace lanefold::cli
