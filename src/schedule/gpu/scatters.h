// A scatter is a loop whose iterations meet only where they store into one element, or update it.
// Plain atomics serve updates of 32 and 64 bits. The rest needs a word of memory for each element.
#pragma once

#include <optional>

#include "schedule/gpu/plans.h"

namespace lanefold::schedule::gpu {

// What stands for such a loop, with the marks of `Independence`.
struct Scatter {
    ir::Block before;
    ir::Statement loop;  // a band, with the same results
    ir::Block after;
    ir::Value suits;  // for the host to test: whether that memory and its launches are repaid
    std::vector<ir::Remark> remarks;
};

std::optional<Scatter> scatter_at(const ir::Statement& statement, const target::Settings& settings);

}  // namespace lanefold::schedule::gpu
