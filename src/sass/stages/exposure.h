// Finds the accesses to shared memory that may happen while asynchronous work is in flight.
#pragma once

#include "sass/model/flow.h"

namespace lanefold::sass {

constexpr bool stores_shared(Effect effect) {
    return effect == Effect::WritesShared || effect == Effect::StartsBulkCopy;
}

// What may be so as an instruction is reached, whatever the addresses.
struct Exposure {
    bool meets_copy = false;  // it reads while a cp.async is in flight
    bool meets_product =
        false;  // it starts a copy, or signals, while a warpgroup product is in flight
    bool follows_store = false;  // something other than a cp.async has filled shared memory

    bool matters() const { return meets_copy || meets_product; }
};
// Empty when no instruction's exposure matters.
std::vector<Exposure> find_exposures(const Kernel& kernel, const Graph& graph);

}  // namespace lanefold::sass
