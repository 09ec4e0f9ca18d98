// Finds out, by running small kernels, what a Vulkan driver does where the specification is loose
// or the driver is at fault.
#pragma once

#include "runtime/device.h"
#include "target/settings.h"
#include "target/spirv/emit.h"

namespace lanefold::driver {

// Corrects `features` and `machine`, which hold what the device says of itself. Throws
// runtime::DeviceError if the device has a fault that nothing can make up for.
void probe_vulkan(runtime::Device& device, target::spirv::Features& features,
                  target::Machine& machine);

}  // namespace lanefold::driver
