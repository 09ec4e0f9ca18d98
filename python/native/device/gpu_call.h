// One call of a kernel on a GPU.
#pragma once

#include "dispatch/call.h"

namespace lanefold::python {

enum class Target : uint8_t { Cpu, Interpreter, Vulkan, Cuda };

// Where a kernel runs.
struct Destination {
    Target target;
    int ordinal = 0;  // of a GPU

    bool is_gpu() const { return target >= Target::Vulkan; }
    runtime::Api api() const {
        return target == Target::Cuda ? runtime::Api::Cuda : runtime::Api::Vulkan;
    }
    // Throws runtime::DeviceError, which says why there is no such GPU.
    runtime::Device& open() const;
    std::unique_ptr<driver::Specialization> compile(front::Invocation invocation,
                                                    const target::Settings& settings,
                                                    bool cached) const;
};

// Raises TypeError if an array is on any device but this one, which is null for the CPU.
void refuse_other_devices(const Call& call, const runtime::Device* device);

// Copies host arrays in and out. If a CUDA graph captures the call, its code is kept for good.
std::pair<ir::Outcome, driver::ResidentResults> run_on_gpu(
    const std::shared_ptr<const driver::Specialization>& code, runtime::Device& device,
    const Call& call);

}  // namespace lanefold::python
