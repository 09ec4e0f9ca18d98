// What differs between GPU targets: the description of the device, and the code for one launch.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/kernel.h"
#include "runtime/device.h"
#include "target/settings.h"

namespace lanefold::driver {

// A launch is closed (schedule/gpu/passes.h), and `name` is that of its entry point.
class GpuEmitter {
public:
    virtual ~GpuEmitter() = default;

    virtual target::Machine machine() const = 0;

    // Throws runtime::DeviceError, naming what the launch needs and the device lacks.
    virtual void require_features(const ir::Statement& /*launch*/) const {}
    // Why the device, if there is one, cannot be trusted with a Multiply, or an empty string.
    virtual std::string objection_to(const ir::Statement& multiply) const = 0;
    // What Device::load takes.
    virtual std::string code(const ir::Statement& launch, const std::string& name) const = 0;
    // For `explain`.
    virtual std::vector<std::string> remarks(const ir::Statement& launch) const = 0;

    virtual std::vector<std::string_view> stages() const = 0;  // that `text` can show
    virtual std::string text(std::string_view stage, const ir::Statement& launch,
                             const std::string& name) const = 0;
};

// With no device, each describes a typical one.
std::unique_ptr<GpuEmitter> vulkan_emitter(runtime::Device* device);
std::unique_ptr<GpuEmitter> cuda_emitter(runtime::Device* device, bool cached = false);

}  // namespace lanefold::driver
