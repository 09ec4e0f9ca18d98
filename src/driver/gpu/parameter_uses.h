// What a kernel does with each of its parameters, which decides what is copied to a device.
#pragma once

#include <vector>

#include "driver/gpu/overwrites.h"

namespace lanefold::driver {

// Each may be true when it need not be, but never false.
struct ParameterUse {
    bool is_used = false;
    bool is_written = false;  // a store may go through this pointer
    // It does more than locate elements: it is compared, returned, or read as a number. An array
    // whose address and strides are not observed may be laid out anew without the kernel knowing.
    bool is_observed = false;
    // If nothing is read through this pointer, how it is written: see sweeps_of.
    std::vector<Sweep> sweeps;
};

// One for each parameter.
std::vector<ParameterUse> parameter_uses(const ir::Kernel& kernel);

}  // namespace lanefold::driver
