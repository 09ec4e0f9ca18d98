// Tries a form of Multiply on a device, before any result depends on it.
#pragma once

#include "driver/gpu/gpu_emitter.h"
#include "ir/tile_product.h"

namespace lanefold::driver {

// Whether it gives the sums that plain arithmetic does, for small whole numbers, whose sums are
// exact in any order. Each form runs once for each device.
bool multiplies_rightly(runtime::Device& device, const GpuEmitter& emitter,
                        const ir::TileProduct& form);

}  // namespace lanefold::driver
