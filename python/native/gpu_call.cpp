#include "gpu_call.h"

#include <fmt/core.h>

#include "device_array.h"
#include "driver/gpu_emitter.h"
#include "runtime/devices.h"

namespace lanefold::python {
namespace {

std::unique_ptr<driver::GpuEmitter> emitter_for(const Destination& destination, bool cached) {
    const Unlocked unlocked;  // probing a device takes its mutex
    runtime::Device* device = nullptr;
    try {
        device = &destination.open();
    } catch (const runtime::DeviceError&) {
        if (destination.ordinal != 0) throw;
    }
    return destination.target == Target::Cuda ? driver::cuda_emitter(device, cached)
                                              : driver::vulkan_emitter(device);
}

}  // namespace

runtime::Device& Destination::open() const {
    return runtime::open_device(target == Target::Cuda ? runtime::Api::Cuda : runtime::Api::Vulkan,
                                ordinal);
}

std::unique_ptr<driver::Specialization> Destination::compile(front::Invocation invocation,
                                                             const target::Settings& settings,
                                                             bool cached) const {
    if (is_gpu())
        return std::make_unique<driver::Specialization>(std::move(invocation),
                                                        emitter_for(*this, cached), settings);
    const auto backend =
        target == Target::Cpu ? driver::Backend::Cpu : driver::Backend::Interpreter;
    return std::make_unique<driver::Specialization>(std::move(invocation), backend, settings,
                                                    cached);
}

void refuse_other_devices(const Call& call, const runtime::Device* device) {
    for (const Call::Array& array : call.arrays) {
        const DeviceArray* placed = array.on_device ? as_device_array(array.on_device) : nullptr;
        if (!placed || placed->device == device) continue;
        const runtime::Capabilities& other = placed->device->capabilities();
        throw nb::type_error(
            fmt::format("an array is on {}, where this kernel does not run; make the kernel with "
                        "target='{}', device={}, or pass a copy on the host",
                        placed->place(), name_of(other.api), other.ordinal)
                .c_str());
    }
}

std::pair<ir::Outcome, driver::ResidentResults> run_on_gpu(const driver::Specialization& code,
                                                           runtime::Device& device,
                                                           const Call& call) {
    std::vector<driver::ArrayArgument> arrays;
    arrays.reserve(call.arrays.size());
    bool must_wait = false;
    for (const Call::Array& array : call.arrays) {
        arrays.push_back(array.argument);
        if (!array.on_device) continue;
        const DeviceArray& placed = *as_device_array(array.on_device);
        arrays.back().buffer = placed.buffer;
        must_wait |= placed.is_on_loan;
    }
    return with_device(device, [&] {
        driver::Transfers transfers(device, call.lanes, arrays, code.program().parameter_uses());
        ir::Outcome outcome = code.run(transfers.heap(), transfers.lanes());
        driver::ResidentResults resident = transfers.finish(outcome, code.result());
        if (must_wait) device.synchronize();
        return std::pair(std::move(outcome), std::move(resident));
    });
}

}  // namespace lanefold::python
