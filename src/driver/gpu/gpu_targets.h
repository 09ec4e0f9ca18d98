// The GPUs that Lanefold compiles for: by name, or as devices of this machine.
#pragma once

#include <string>
#include <vector>

#include "driver/specialization.h"
#include "runtime/device.h"

namespace lanefold::driver {

struct GpuTarget {
    std::string name;
    std::string summary;
    int sm = 0;  // the compute capability; 0 for Vulkan

    std::shared_ptr<const GpuEmitter> emitter() const;
};

std::span<const GpuTarget> gpu_targets();
const GpuTarget* find_gpu_target(std::string_view name);

struct GpuFile {
    std::string extension;  // ".spv", ".ptx", ".cubin" or ".json"
    std::string contents;
};

// Throws front::CompileError. The launch description expects each file to be named `stem` and its
// extension.
std::vector<GpuFile> compile_for_gpu(const front::Invocation& invocation, const GpuTarget& target,
                                     const target::Settings& settings, const std::string& stem);

// For code that is only shown. To start a driver would bar the process's forked children from it.
inline constexpr int no_device = -1;

// With no driver it is for a typical device, so that `explain` and `source` still work. It may take
// the device's mutex. Throws runtime::DeviceError.
std::shared_ptr<const GpuEmitter> device_emitter(runtime::Api api, int ordinal, bool cached);

// A line for each device of this machine, or for an API that has none the reason.
std::string describe_devices();

}  // namespace lanefold::driver
