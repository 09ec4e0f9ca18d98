// Runs a kernel on the interpreter, with square arrays of small whole numbers.
#pragma once

#include "front/datum.h"
#include "ir/kernel.h"

namespace lanefold {

struct Observed {
    std::vector<std::vector<uint64_t>> memory;
    std::vector<uint64_t> results;
    std::string error;
    bool operator==(const Observed&) const = default;
};

// Every axis is `n` long, and the elements are from -4 to 4, so that sums are exact.
Observed observe(const ir::Kernel& kernel, const std::vector<front::Datum>& arrays, int64_t n);

}  // namespace lanefold
