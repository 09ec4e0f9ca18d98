#include "gpu_call.h"

#include <fmt/core.h>

#include "device_array.h"
#include "driver/gpu_targets.h"
#include "runtime/devices.h"

namespace lanefold::python {

runtime::Device& Destination::open() const { return runtime::open_device(api(), ordinal); }

std::unique_ptr<driver::Specialization> Destination::compile(front::Invocation invocation,
                                                             const target::Settings& settings,
                                                             bool cached) const {
    if (is_gpu()) {
        auto emitter = [&] {
            const Unlocked unlocked;
            return driver::device_emitter(api(), ordinal, cached);
        }();
        return std::make_unique<driver::Specialization>(std::move(invocation), std::move(emitter),
                                                        settings);
    }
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
        auto results = driver::run_with_transfers(code, device, call.lanes, arrays);
        if (must_wait) device.synchronize();
        return results;
    });
}

}  // namespace lanefold::python
