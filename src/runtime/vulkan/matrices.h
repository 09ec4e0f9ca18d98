// VK_KHR_cooperative_matrix. Debian 12's headers predate it, so its few structures are declared
// here.
#pragma once

#include <volk.h>

#include "runtime/vulkan/device.h"

namespace lanefold::runtime::vulkan {

inline constexpr const char* cooperative_matrix_extension = "VK_KHR_cooperative_matrix";

struct CooperativeMatrixFeatures {
    uint32_t sType = 1000506000;
    void* pNext = nullptr;
    VkBool32 cooperativeMatrix = VK_FALSE;
    VkBool32 cooperativeMatrixRobustBufferAccess = VK_FALSE;
};

// Those of a subgroup that sum 8- or 16-bit numbers in 32 bits, and do not saturate.
std::vector<Features::Matrices> matrices_of(VkPhysicalDevice device);

}  // namespace lanefold::runtime::vulkan
