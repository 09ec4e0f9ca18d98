// Finds and opens devices. Drivers are loaded on first use.
#pragma once

#include <vector>

#include "runtime/device.h"

namespace lanefold::runtime {

std::string_view name_of(Api api);  // "vulkan" or "cuda"

// By ordinal, the default first. Throws DeviceError, with the reason, if there is none.
std::vector<Capabilities> list_devices(Api api);

// For calls that need no device. Throws DeviceError.
void start_driver(Api api);

// The same object each time. Throws DeviceError.
Device& open_device(Api api, int ordinal);

// Those that this process has opened. It starts no driver.
std::vector<Device*> open_devices();

}  // namespace lanefold::runtime
