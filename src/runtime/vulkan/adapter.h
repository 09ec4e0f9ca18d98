// The loader, the instance, and what its physical devices can do.
#pragma once

#include <volk.h>

#include "runtime/vulkan/device.h"

namespace lanefold::runtime::vulkan {

// Throws std::bad_alloc for a lack of memory, and DeviceError for any other failure.
void check(VkResult result, std::string_view call);

struct Adapter {
    VkPhysicalDevice handle = VK_NULL_HANDLE;
    Capabilities capabilities;
    Features features;
    uint32_t queue_family = 0;
    uint64_t largest_allocation = 0;
    VkPhysicalDeviceMemoryProperties memory{};

    // The first of the allowed memory types that has all of `wanted`, or -1.
    int memory_type(uint32_t allowed, VkMemoryPropertyFlags wanted) const;
    VkDevice create_device() const;
};

// What a module may ask for. A device may tie the modes of float64 to those of float32.
void read_float_controls(const VkPhysicalDeviceVulkan12Properties& offered, Features& features);

// Those that Lanefold can use, by ordinal.
const std::vector<Adapter>& adapters();

inline constexpr VkMemoryPropertyFlags host_memory =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
inline constexpr VkMemoryPropertyFlags visible_memory =
    host_memory | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
inline constexpr VkMemoryPropertyFlags unified_memory =
    visible_memory | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

}  // namespace lanefold::runtime::vulkan
