// The memory that one run of a loop covers, in terms of the trips of the loops in it.
#pragma once

#include <functional>
#include <string>

#include "ir/kernel.h"

namespace lanefold::schedule {

// The elements that an access touches: a box, of which each side is as long as some loops together.
// So a[i, k] has the sides i and k, and a[i + k] the one side i + k.
struct Region {
    const ir::Statement* access;
    std::vector<std::vector<const ir::Statement*>> sides;
    bool is_written;
};

// Accesses to one array that differ only by constants, as those of a stencil do, share a region.
std::vector<Region> regions_of(const ir::Statement& loop);
// The same for one of its iterations.
std::vector<Region> regions_of(const ir::Block& body);

using LoopNames = std::function<std::string(const ir::Statement&)>;

// As a size in a plan, such as `4*i*k+4*(j+k)`.
std::string bytes_of(std::span<const Region> regions, const LoopNames& name);

}  // namespace lanefold::schedule
