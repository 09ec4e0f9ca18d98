#include "runtime/vulkan/matrices.h"

#include <optional>

namespace lanefold::runtime::vulkan {
namespace {

enum Component : uint8_t { Float16 = 0, Float32 = 1, Int8 = 3, Int32 = 5, UInt8 = 7, UInt32 = 9 };
constexpr uint32_t subgroup_scope = 3;

struct Properties {
    uint32_t type = 1000506001;
    void* next = nullptr;
    uint32_t rows = 0;
    uint32_t columns = 0;
    uint32_t depth = 0;
    uint32_t a = 0;
    uint32_t b = 0;
    uint32_t sums_before = 0;
    uint32_t sums_after = 0;
    VkBool32 saturates = VK_FALSE;
    uint32_t scope = 0;
};

std::optional<Features::Element> element_of(uint32_t component) {
    switch (component) {
    case Float16: return Features::Element::Float16;
    case Int8: return Features::Element::Int8;
    case UInt8: return Features::Element::UInt8;
    default: return std::nullopt;
    }
}

}  // namespace

std::vector<Features::Matrices> matrices_of(VkPhysicalDevice device) {
    const auto query = reinterpret_cast<VkResult (*)(VkPhysicalDevice, uint32_t*, Properties*)>(
        vkGetInstanceProcAddr(volkGetLoadedInstance(),
                              "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
    uint32_t count = 0;
    if (query == nullptr || query(device, &count, nullptr) < VK_SUCCESS) return {};
    std::vector<Properties> offered(count);
    if (query(device, &count, offered.data()) < VK_SUCCESS) return {};
    offered.resize(count);

    std::vector<Features::Matrices> usable;
    for (const Properties& it : offered) {
        const std::optional<Features::Element> a = element_of(it.a);
        const std::optional<Features::Element> b = element_of(it.b);
        const bool has_wide_sums = it.a == Float16
                                       ? it.sums_after == Float32
                                       : it.sums_after == Int32 || it.sums_after == UInt32;
        if (a && b && has_wide_sums && it.sums_before == it.sums_after &&
            it.saturates == VK_FALSE && it.scope == subgroup_scope)
            usable.push_back({*a, *b, static_cast<int>(it.rows), static_cast<int>(it.columns),
                              static_cast<int>(it.depth), it.sums_after == Int32});
    }
    return usable;
}

}  // namespace lanefold::runtime::vulkan
