// Code for NVIDIA cards.
#pragma once

#include "driver/gpu/gpu_emitter.h"

namespace lanefold::driver {

// The compute capabilities for which ptxas assembles, and the SASS checker knows the rules.
inline constexpr int assembled_architectures[] = {75, 80, 86, 89, 90, 100, 120};

// What the PTX for a card is written for, or 0 if the card is too old.
int ptx_architecture(int sm);

// For one of the first, whatever card is present. It needs ptxas for all but the text.
std::unique_ptr<GpuEmitter> cubin_emitter(int sm);

}  // namespace lanefold::driver
