#include "device/gpu_call.h"

#include <fmt/core.h>

#include <set>

#include "device/sharing.h"
#include "driver/gpu/gpu_targets.h"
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

std::pair<ir::Outcome, driver::ResidentResults> run_on_gpu(
    const std::shared_ptr<const driver::Specialization>& code, runtime::Device& device,
    const Call& call) {
    std::vector<driver::ArrayArgument> arrays;
    std::vector<const DeviceArray*> placed;
    arrays.reserve(call.arrays.size());
    placed.reserve(call.arrays.size());
    for (const Call::Array& array : call.arrays) {
        arrays.push_back(array.argument);
        placed.push_back(array.on_device ? as_device_array(array.on_device) : nullptr);
        if (array.on_device) arrays.back().buffer = placed.back()->buffer;
    }
    std::pair<ir::Outcome, driver::ResidentResults> results;
    bool is_captured = false;
    Itinerary(device, placed).run([&] {
        results = driver::run_with_transfers(*code, device, call.lanes, arrays);
        if (device.capabilities().api != runtime::Api::Cuda) return;
        is_captured = runtime::cuda::is_captured(device);
        // A view of a tensor is returned as an array of ours, whose users follow the queue.
        if (!is_captured && !results.second.empty()) runtime::cuda::join_queue(device);
    });
    static auto& in_graphs = *new std::set<std::shared_ptr<const driver::Specialization>>;
    if (is_captured) in_graphs.insert(code);
    return results;
}

}  // namespace lanefold::python
