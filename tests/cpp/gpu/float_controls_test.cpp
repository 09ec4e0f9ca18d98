#include <gtest/gtest.h>

#include "runtime/vulkan/adapter.h"

namespace lanefold::runtime::vulkan {
namespace {

Features offering_float32_modes(VkShaderFloatControlsIndependence rounding,
                                VkShaderFloatControlsIndependence subnormals) {
    VkPhysicalDeviceVulkan12Properties offered{.driverID = VK_DRIVER_ID_MESA_LLVMPIPE};
    offered.roundingModeIndependence = rounding;
    offered.denormBehaviorIndependence = subnormals;
    offered.shaderRoundingModeRTEFloat32 = offered.shaderDenormPreserveFloat32 = VK_TRUE;
    Features features;
    read_float_controls(offered, features);
    return features;
}

TEST(FloatControls, AModeThatIsTiedToFloat64NeedsBothWidths) {
    constexpr auto tied = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
    constexpr auto apart = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY;
    const auto first = offering_float32_modes(tied, apart).float32_controls;
    EXPECT_FALSE(first.rounds_to_even);
    EXPECT_TRUE(first.keeps_subnormals);
    const auto second = offering_float32_modes(apart, tied).float32_controls;
    EXPECT_TRUE(second.rounds_to_even);
    EXPECT_FALSE(second.keeps_subnormals);
}

}  // namespace
}  // namespace lanefold::runtime::vulkan
