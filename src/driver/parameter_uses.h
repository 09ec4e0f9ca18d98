// What a kernel does with each of its parameters, which decides what is copied to a device.
#pragma once

#include <set>
#include <vector>

#include "ir/kernel.h"

namespace lanefold::driver {

// Each may be true when it need not be, but never false.
struct ParameterUse {
    bool is_used = false;
    bool is_written = false;  // a store may go through this pointer
    // It does more than locate elements: it is compared, returned, or read as a number. An array
    // whose address and strides are not observed may be laid out anew without the kernel knowing.
    bool is_observed = false;
};

// One for each parameter.
std::vector<ParameterUse> parameter_uses(const ir::Kernel& kernel);

// Those of the `candidates`, by number, which by themselves decide an integer's exponent or a shift
// to the left. As constants they give what 64 bits cannot: 10 ** -3, or (1 << 64) - 1.
std::set<size_t> exponent_parameters(const ir::Kernel& kernel, const std::set<size_t>& candidates);

}  // namespace lanefold::driver
