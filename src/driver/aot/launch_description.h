// KERNEL.json: all that a program needs to run compiled GPU code without Lanefold.
// docs/gpu-files.md describes the format.
#pragma once

#include "driver/gpu/ptxas.h"
#include "driver/specialization.h"

namespace lanefold::driver {

// `code` is the name of the file that holds the entry points. `resources` may be empty.
std::string launch_description(const Specialization& kernel, const front::Invocation& invocation,
                               std::string_view target, std::string_view code,
                               const std::map<std::string, Resources>& resources);

}  // namespace lanefold::driver
