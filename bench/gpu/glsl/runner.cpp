// Plain Vulkan for race.py: storage buffers, descriptor sets and push constants, with none of
// Lanefold's code. The device's memory must be visible to the host, as lavapipe's is.
#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

constexpr uint32_t bindings = 3;
constexpr uint32_t pushed_bytes = 16;

struct Step {
    VkPipeline pipeline;
    VkDescriptorSet buffers;
    uint32_t groups[2];
    char pushed[pushed_bytes];
};

VkDevice device;
VkQueue queue;
VkCommandBuffer commands;
VkFence fence;
VkDescriptorPool descriptor_pool;
VkDescriptorSetLayout set_layout;
VkPipelineLayout layout;
uint32_t memory_type;
std::vector<VkBuffer> buffers;
std::vector<Step> steps;

void check(VkResult result) {
    if (result >= VK_SUCCESS) return;
    std::fprintf(stderr, "Vulkan failed with VkResult %d\n", result);
    std::exit(1);
}

VkPhysicalDevice only_device() {
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &application};
    VkInstance instance;
    check(vkCreateInstance(&info, nullptr, &instance));
    VkPhysicalDevice devices[16];
    uint32_t count = 16;
    check(vkEnumeratePhysicalDevices(instance, &count, devices));
    if (count != 1) {
        std::fprintf(stderr, "there are %u Vulkan devices; choose one with VK_ICD_FILENAMES\n",
                     count);
        std::exit(1);
    }
    return devices[0];
}

}  // namespace

extern "C" {

void open_device() {
    VkPhysicalDevice physical = only_device();
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(physical, &memory);
    while ((memory.memoryTypes[memory_type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) ==
           0)
        ++memory_type;

    const float priority = 1;
    const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                             .queueCount = 1,
                                             .pQueuePriorities = &priority};
    const VkDeviceCreateInfo device_info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                         .queueCreateInfoCount = 1,
                                         .pQueueCreateInfos = &queue_info};
    check(vkCreateDevice(physical, &device_info, nullptr, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);

    const VkCommandPoolCreateInfo pool_info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    VkCommandBufferAllocateInfo one{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                    .commandBufferCount = 1};
    check(vkCreateCommandPool(device, &pool_info, nullptr, &one.commandPool));
    check(vkAllocateCommandBuffers(device, &one, &commands));
    const VkFenceCreateInfo fence_info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    check(vkCreateFence(device, &fence_info, nullptr, &fence));

    VkDescriptorSetLayoutBinding slots[bindings];
    for (uint32_t k = 0; k < bindings; ++k)
        slots[k] = {k, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    const VkDescriptorSetLayoutCreateInfo set_info{
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = bindings,
        .pBindings = slots};
    check(vkCreateDescriptorSetLayout(device, &set_info, nullptr, &set_layout));
    const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed_bytes};
    const VkPipelineLayoutCreateInfo layout_info{
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 1, &range};
    check(vkCreatePipelineLayout(device, &layout_info, nullptr, &layout));
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 64 * bindings};
    const VkDescriptorPoolCreateInfo descriptors{
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 64, 1, &size};
    check(vkCreateDescriptorPool(device, &descriptors, nullptr, &descriptor_pool));
}

// Returns its number, and its address on the host.
size_t add_buffer(size_t bytes, void** mapped) {
    const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = bytes,
                                  .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    check(vkCreateBuffer(device, &info, nullptr, &buffers.emplace_back()));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffers.back(), &needs);
    const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr,
                                          needs.size, memory_type};
    VkDeviceMemory memory;
    check(vkAllocateMemory(device, &allocation, nullptr, &memory));
    check(vkBindBufferMemory(device, buffers.back(), memory, 0));
    check(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, mapped));
    return buffers.size() - 1;
}

// Returns its number.
size_t add_step(const uint32_t* code, size_t code_bytes, const size_t* buffer_numbers,
                const char* pushed, uint32_t columns, uint32_t rows) {
    Step& step = steps.emplace_back(Step{.groups = {columns, rows}});
    std::memcpy(step.pushed, pushed, pushed_bytes);
    const VkShaderModuleCreateInfo source{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                          code_bytes, code};
    VkComputePipelineCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main"},
        .layout = layout};
    check(vkCreateShaderModule(device, &source, nullptr, &info.stage.module));
    check(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, nullptr, &step.pipeline));
    const VkDescriptorSetAllocateInfo set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                          descriptor_pool, 1, &set_layout};
    check(vkAllocateDescriptorSets(device, &set, &step.buffers));
    for (uint32_t k = 0; k < bindings; ++k) {
        const VkDescriptorBufferInfo whole{buffers[buffer_numbers[k]], 0, VK_WHOLE_SIZE};
        const VkWriteDescriptorSet write{
            VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, step.buffers, k, 0, 1,
            VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,      nullptr, &whole};
        vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
    }
    return steps.size() - 1;
}

// Records, submits and waits.
void run_steps(size_t first, size_t count) {
    const VkCommandBufferBeginInfo once{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                        VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    check(vkBeginCommandBuffer(commands, &once));
    for (size_t k = first; k < first + count; ++k) {
        const Step& step = steps[k];
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, step.pipeline);
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1,
                                &step.buffers, 0, nullptr);
        vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed_bytes,
                           step.pushed);
        vkCmdDispatch(commands, step.groups[0], step.groups[1], 1);
        const VkMemoryBarrier written{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                      VK_ACCESS_SHADER_WRITE_BIT,
                                      VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_HOST_READ_BIT};
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                             VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0,
                             1, &written, 0, nullptr, 0, nullptr);
    }
    check(vkEndCommandBuffer(commands));
    const VkSubmitInfo submit{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                              .commandBufferCount = 1,
                              .pCommandBuffers = &commands};
    check(vkQueueSubmit(queue, 1, &submit, fence));
    check(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
    check(vkResetFences(device, 1, &fence));
}

}  // extern "C"
