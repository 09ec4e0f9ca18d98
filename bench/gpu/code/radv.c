// Has the first Vulkan device compile entries of a SPIR-V module, and prints its statistics.
// radv MODULE ENTRY...
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define CHECK(call) ((call) < 0 ? (fprintf(stderr, "%s failed\n", #call), exit(1)) : (void)0)
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

int main(int count, char** words) {
    static uint32_t code[4 << 20];
    FILE* file = fopen(words[1], "rb");
    const size_t bytes = file ? fread(code, 1, sizeof code, file) : 0;

    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo of_instance = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application};
    VkInstance instance;
    CHECK(vkCreateInstance(&of_instance, NULL, &instance));
    VkPhysicalDevice card;
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &card));

    VkPhysicalDeviceVulkan12Features newer = {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)};
    VkPhysicalDeviceFeatures2 features = {TYPE(PHYSICAL_DEVICE_FEATURES_2), &newer};
    vkGetPhysicalDeviceFeatures2(card, &features);
    features.features.robustBufferAccess = VK_FALSE;
    VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    const char* extension = "VK_KHR_pipeline_executable_properties";
    VkDeviceCreateInfo of_device = {TYPE(DEVICE_CREATE_INFO), &features, .queueCreateInfoCount = 1,
                                    .pQueueCreateInfos = &queue, .enabledExtensionCount = 1,
                                    .ppEnabledExtensionNames = &extension};
    VkDevice device;
    CHECK(vkCreateDevice(card, &of_device, NULL, &device));
    PFN_vkGetPipelineExecutableStatisticsKHR get_statistics =
        (void*)vkGetDeviceProcAddr(device, "vkGetPipelineExecutableStatisticsKHR");

    VkPushConstantRange pushed = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 128};
    VkPipelineLayoutCreateInfo of_layout = {TYPE(PIPELINE_LAYOUT_CREATE_INFO),
                                            .pushConstantRangeCount = 1, .pPushConstantRanges = &pushed};
    VkShaderModuleCreateInfo of_module = {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = bytes,
                                          .pCode = code};
    VkComputePipelineCreateInfo of_pipeline = {
        TYPE(COMPUTE_PIPELINE_CREATE_INFO), .flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR,
        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT}};
    CHECK(vkCreatePipelineLayout(device, &of_layout, NULL, &of_pipeline.layout));
    CHECK(vkCreateShaderModule(device, &of_module, NULL, &of_pipeline.stage.module));
    for (int k = 2; k < count; ++k) {
        of_pipeline.stage.pName = words[k];
        VkPipelineExecutableInfoKHR made = {TYPE(PIPELINE_EXECUTABLE_INFO_KHR)};
        CHECK(vkCreateComputePipelines(device, NULL, 1, &of_pipeline, NULL, &made.pipeline));
        VkPipelineExecutableStatisticKHR statistics[32];
        uint32_t given = 32;
        for (uint32_t s = 0; s < given; ++s)
            statistics[s] = (VkPipelineExecutableStatisticKHR){TYPE(PIPELINE_EXECUTABLE_STATISTIC_KHR)};
        CHECK(get_statistics(device, &made, &given, statistics));
        for (uint32_t s = 0; s < given; ++s)
            printf("%s,%s,%u\n", words[k], statistics[s].name, (unsigned)statistics[s].value.u64);
    }
}
