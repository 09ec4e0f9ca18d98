#include "driver/aot/output_files.h"

#include <fmt/core.h>

#include "driver/aot/object.h"
#include "driver/gpu/gpu_targets.h"

namespace lanefold::driver {

const target::CpuTarget& cpu_target(const std::string& name) {
    if (const target::CpuTarget* found = target::find_cpu_target(name)) return *found;
    if (find_gpu_target(name) != nullptr)
        throw std::invalid_argument(fmt::format("this command takes a CPU, and {} is a GPU", name));
    if (name == "cuda")
        throw std::invalid_argument("for CUDA, name an architecture such as --target sm_86");
    throw std::invalid_argument(
        fmt::format("there is no target '{}'; `lanefold targets` lists them", name));
}

std::map<std::string, std::string> output_files(const std::string& name,
                                                front::Invocation invocation,
                                                const std::string& target,
                                                const target::Settings& settings) {
    if (const GpuTarget* gpu = find_gpu_target(target)) {
        std::map<std::string, std::string> files;
        for (GpuFile& file : compile_for_gpu(invocation, *gpu, settings, name))
            files[name + file.extension] = std::move(file.contents);
        return files;
    }
    const ObjectKernel code(name, std::move(invocation), cpu_target(target), settings);
    return {{name + ".o", code.object()}, {name + ".h", code.header()}};
}

}  // namespace lanefold::driver
