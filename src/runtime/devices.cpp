#include "runtime/devices.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <map>

#include "runtime/cuda/device.h"
#include "runtime/float_state.h"
#include "runtime/vulkan/device.h"
#include "support/os.h"

namespace lanefold::runtime {
namespace {

std::atomic<bool> has_driver = false;
std::atomic<bool> has_parents_driver = false;

std::mutex opening;
// Never destroyed, since arrays and kernels may outlive static destructors.
auto& opened = *new std::map<std::pair<Api, int>, std::unique_ptr<Device>>;

[[maybe_unused]] const bool fork_handler =
    os::on_fork(nullptr, nullptr, [] { has_parents_driver = has_driver.load(); });

// A driver's threads are not copied by a fork, so in the child it would fail or wait for ever.
void refuse_forked_child() {
    if (!has_parents_driver) return;
    throw DeviceError(
        "a GPU cannot be used in a process that was forked after its parent used one; start "
        "processes with multiprocessing's 'spawn' or 'forkserver' method");
}

}  // namespace

std::string_view name_of(Api api) { return api == Api::Cuda ? "cuda" : "vulkan"; }

std::vector<Capabilities> list_devices(Api api) {
    refuse_forked_child();
    const DefaultFloatState floats;  // which a driver's threads inherit
    std::vector<Capabilities> devices =
        api == Api::Cuda ? cuda::list_devices() : vulkan::list_devices();
    has_driver = true;
    return devices;
}

void start_driver(Api api) {
    refuse_forked_child();
    static std::array<std::atomic<bool>, 2> has_started{};
    if (has_started.at(size_t(api))) return;
    list_devices(api);
    has_started.at(size_t(api)) = true;
}

Device& open_device(Api api, int ordinal) {
    refuse_forked_child();
    const std::lock_guard lock(opening);
    if (const auto found = opened.find({api, ordinal}); found != opened.end())
        return *found->second;

    const DefaultFloatState floats;
    const std::vector<Capabilities> devices = list_devices(api);
    if (ordinal < 0 || ordinal >= std::ssize(devices)) {
        std::string known;
        for (const Capabilities& device : devices)
            known +=
                fmt::format("{}{} ({})", known.empty() ? "" : ", ", device.ordinal, device.name);
        throw DeviceError(fmt::format("there is no {} device {}; the devices are {}", name_of(api),
                                      ordinal, known));
    }
    auto device = api == Api::Cuda ? cuda::open(ordinal) : vulkan::open(ordinal);
    return *opened.emplace(std::pair(api, ordinal), std::move(device)).first->second;
}

std::vector<Device*> open_devices() {
    if (has_parents_driver) return {};
    const std::lock_guard lock(opening);
    std::vector<Device*> devices;
    devices.reserve(opened.size());
    for (const auto& [name, device] : opened) devices.push_back(device.get());
    return devices;
}

}  // namespace lanefold::runtime
