#include "driver/gpu/gpu_targets.h"

#include <fmt/core.h>

#include "driver/aot/launch_description.h"
#include "driver/gpu/cuda_emitter.h"
#include "driver/gpu/gpu_executable.h"
#include "ir/walk.h"
#include "runtime/devices.h"
#include "target/spirv/emit.h"

namespace lanefold::driver {
namespace {

template <class Entry>
std::vector<Entry> entries_of(const ir::Kernel& kernel) {
    std::vector<Entry> entries;
    for (const ir::Statement* launch : ir::launches_of(kernel))
        entries.push_back({launch, entry_name(kernel, entries.size())});
    return entries;
}

}  // namespace

std::shared_ptr<const GpuEmitter> GpuTarget::emitter() const {
    return sm == 0 ? vulkan_emitter(nullptr) : cubin_emitter(sm);
}

std::span<const GpuTarget> gpu_targets() {
    static const GpuTarget all[] = {
        {"vulkan", "SPIR-V for a desktop GPU with Vulkan 1.2"},
        {"sm_75", "NVIDIA Turing: GeForce RTX 20, T4", 75},
        {"sm_80", "NVIDIA Ampere: A100, A30", 80},
        {"sm_86", "NVIDIA Ampere: GeForce RTX 30, A10, A40", 86},
        {"sm_89", "NVIDIA Ada: GeForce RTX 40, L4, L40", 89},
        {"sm_90", "NVIDIA Hopper: H100, H200", 90},
        {"sm_100", "NVIDIA Blackwell: B200, GB200", 100},
        {"sm_120", "NVIDIA Blackwell: GeForce RTX 50, RTX PRO 6000", 120},
    };
    return all;
}

const GpuTarget* find_gpu_target(std::string_view name) {
    for (const GpuTarget& target : gpu_targets()) {
        if (target.name == name) return &target;
    }
    return nullptr;
}

std::vector<GpuFile> compile_for_gpu(const front::Invocation& invocation, const GpuTarget& target,
                                     const target::Settings& settings, const std::string& stem) {
    const Specialization code(invocation, target.emitter(), settings);
    const ir::Kernel& kernel = code.program().kernel();
    std::vector<GpuFile> files;
    Cubin cubin;
    if (ir::launches_of(kernel).empty()) {
        throw std::invalid_argument(fmt::format(
            "`{}` does all its work on the host, so there is no GPU code to write", stem));
    }
    if (target.sm == 0) {
        files.push_back(
            {".spv", target::spirv::emit(entries_of<target::spirv::Entry>(kernel), {})});
    } else {
        const target::Ptx ptx = target::compile_to_ptx(entries_of<target::PtxEntry>(kernel),
                                                       ptx_architecture(target.sm));
        cubin = assemble(ptx.text, target.sm);
        keep_stages(stem, ptx, cubin.bytes);
        files = {{".ptx", cubin.ptx}, {".cubin", cubin.bytes}};
    }
    const std::string loaded = stem + files.back().extension;
    files.push_back(
        {".json", launch_description(code, invocation, target.name, loaded, cubin.entries)});
    return files;
}

std::shared_ptr<const GpuEmitter> device_emitter(runtime::Api api, int ordinal, bool cached) {
    runtime::Device* device = nullptr;
    try {
        if (ordinal != no_device) device = &runtime::open_device(api, ordinal);
    } catch (const runtime::DeviceError&) {
        if (ordinal != 0) throw;
    }
    return api == runtime::Api::Cuda ? cuda_emitter(device, cached) : vulkan_emitter(device);
}

std::string describe_devices() {
    std::string text;
    for (const runtime::Api api : {runtime::Api::Vulkan, runtime::Api::Cuda}) {
        try {
            for (const runtime::Capabilities& device : runtime::list_devices(api)) {
                text += fmt::format("{:8}{:<4}{} ({}, {} MiB)\n", name_of(api), device.ordinal,
                                    device.name, device.architecture, device.memory_bytes >> 20);
            }
        } catch (const runtime::DeviceError& absence) {
            text += fmt::format("{:8}{:4}{}\n", name_of(api), "-", absence.what());
        }
    }
    return text;
}

}  // namespace lanefold::driver
