// lanefold compile: kernels as object files with C headers.
#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "source_options.h"

namespace lanefold::cli {
namespace {

struct Request {
    SourceOptions source;
    std::vector<std::string> kernels;
    std::string folder;
};

void write(const std::filesystem::path& path, const std::string& contents) {
    std::ofstream file(path, std::ios::binary);
    if (!(file << contents << std::flush))
        throw std::runtime_error("cannot write " + path.string());
}

// Nothing is written unless every kernel compiles.
ExitStatus compile(const Request& request) {
    const target::Settings settings = request.source.settings();
    std::map<std::string, std::string> files;
    const ExitStatus status = request.source.for_each(
        request.kernels, [&](const std::string& name, front::Invocation invocation) {
            const driver::ObjectKernel code(name, std::move(invocation),
                                            cpu_target(request.source.target), settings);
            files[name + ".o"] = code.object();
            files[name + ".h"] = code.header();
        });
    if (status != ExitStatus::Success) return status;
    std::filesystem::create_directories(request.folder);
    for (const auto& [name, contents] : files)
        write(std::filesystem::path(request.folder) / name, contents);
    return status;
}

void describe(Command& command) {
    const auto request = std::make_shared<Request>();
    command.required("file", request->source.file, "A Python file; it is read, and not run");
    command.required("kernels", request->kernels, "Names of functions in it");
    request->source.add_to(command);
    command.required("-o,--output", request->folder, "The folder for KERNEL.o and KERNEL.h");
    command.on_run([request] { return compile(*request); });
}

const Registration registration("compile", "Compile kernels to object files with C headers",
                                describe);

}  // namespace
}  // namespace lanefold::cli
