#include "runtime/vulkan/queue.h"

#include <cstring>

namespace lanefold::runtime::vulkan {
namespace {

constexpr int most_commands_in_a_batch = 256;  // so that the device works while the host records
// Systems reset a device over one long submission, however short its launches are.
constexpr uint64_t most_groups_in_a_batch = 1 << 14;
constexpr size_t parameter_bytes = 64 << 10;  // the most that vkCmdUpdateBuffer takes
constexpr VkPipelineStageFlags device_stages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags device_writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags device_reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

}  // namespace

Driver::Driver(const Adapter& adapter) : adapter(adapter), device(adapter.create_device()) {
    volkLoadDeviceTable(&call, device);
}

Memory::Memory(const Driver& driver, size_t bytes, VkMemoryPropertyFlags wanted,
               VkMemoryPropertyFlags needed)
    : driver_(driver) {
    try {
        create(bytes, wanted, needed);
    } catch (...) {
        release();
        throw;
    }
}

void Memory::create(size_t bytes, VkMemoryPropertyFlags wanted, VkMemoryPropertyFlags needed) {
    const auto& [adapter, device, call] = driver_;
    if (bytes > adapter.largest_allocation) throw std::bad_alloc();
    const VkBufferCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = bytes,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    check(call.vkCreateBuffer(device, &info, nullptr, &buffer), "vkCreateBuffer");
    VkMemoryRequirements needs;
    call.vkGetBufferMemoryRequirements(device, buffer, &needs);
    if (adapter.memory_type(needs.memoryTypeBits, wanted) < 0) wanted = needed;

    const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo allocation{
        VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
        static_cast<uint32_t>(adapter.memory_type(needs.memoryTypeBits, wanted))};
    check(call.vkAllocateMemory(device, &allocation, nullptr, &memory_), "vkAllocateMemory");
    check(call.vkBindBufferMemory(device, buffer, memory_, 0), "vkBindBufferMemory");
    const VkBufferDeviceAddressInfo about{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                          .buffer = buffer};
    address = call.vkGetBufferDeviceAddress(device, &about);
    if ((wanted & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) != 0)
        check(call.vkMapMemory(device, memory_, 0, VK_WHOLE_SIZE, 0,
                               reinterpret_cast<void**>(&mapped)),
              "vkMapMemory");
}

void Memory::release() {
    driver_.call.vkDestroyBuffer(driver_.device, buffer, nullptr);
    driver_.call.vkFreeMemory(driver_.device, memory_, nullptr);
}

Queue::Queue(const Driver& driver) : driver_(driver) {
    const auto& [adapter, device, call] = driver;
    call.vkGetDeviceQueue(device, adapter.queue_family, 0, &queue_);
    const VkCommandPoolCreateInfo pool_info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .flags =
            VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT | VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
        .queueFamilyIndex = adapter.queue_family};
    VkCommandPool pool = VK_NULL_HANDLE;
    check(call.vkCreateCommandPool(device, &pool_info, nullptr, &pool), "vkCreateCommandPool");
    for (Batch& batch : batches_) {
        const VkCommandBufferAllocateInfo one{
            .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
            .commandPool = pool,
            .commandBufferCount = 1};
        check(call.vkAllocateCommandBuffers(device, &one, &batch.commands),
              "vkAllocateCommandBuffers");
        const VkFenceCreateInfo fence{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
        check(call.vkCreateFence(device, &fence, nullptr, &batch.fence), "vkCreateFence");
    }
}

Queue::Batch& Queue::open_batch() {
    if (commands_ == most_commands_in_a_batch || groups_ >= most_groups_in_a_batch) submit();
    Batch& batch = batches_[current_];
    if (is_recording_) return batch;
    if (in_flight_ == batches_.size()) retire_oldest();
    const VkCommandBufferBeginInfo once{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    check(driver_.call.vkBeginCommandBuffer(batch.commands, &once), "vkBeginCommandBuffer");
    is_recording_ = true;
    return batch;
}

Queue::Staging Queue::stage(size_t bytes) {
    if (staged_ + bytes > staging_bytes) submit();
    Batch& batch = open_batch();
    if (!batch.staging)
        batch.staging = std::make_unique<Memory>(
            driver_, staging_bytes, host_memory | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, host_memory);
    const Staging staging{*batch.staging, staged_};
    staged_ += (bytes + 15) / 16 * 16;
    return staging;
}

uint64_t Queue::place_parameters(std::span<const uint64_t> words) {
    const size_t bytes = words.size_bytes();
    if (bytes > parameter_bytes) throw DeviceError("a loop nest has too many parameters; split it");
    // The launch must fall in the same batch, even after an update.
    if (placed_ + bytes > parameter_bytes || commands_ + 2 > most_commands_in_a_batch) submit();
    Batch& batch = open_batch();
    if (!batch.parameters) {
        constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
        const bool is_visible = driver_.adapter.features.visible_memory;
        batch.parameters = std::make_unique<Memory>(driver_, parameter_bytes,
                                                    is_visible ? visible_memory : local, local);
    }
    const Memory& memory = *batch.parameters;
    if (memory.mapped != nullptr) {
        std::memcpy(memory.mapped + placed_, words.data(), bytes);
    } else {
        driver_.call.vkCmdUpdateBuffer(record(), memory.buffer, placed_, bytes, words.data());
    }
    placed_ += bytes;
    return memory.address + placed_ - bytes;
}

void Queue::barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) {
    const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, device_writes, accesses};
    driver_.call.vkCmdPipelineBarrier(batches_[current_].commands, device_stages, stages, 0, 1,
                                      &all, 0, nullptr, 0, nullptr);
}

// A batch ends in a barrier, which also stands ahead of the next batch's first command.
VkCommandBuffer Queue::record(uint32_t groups) {
    const Batch& batch = open_batch();
    groups_ += groups;
    if (commands_++ > 0) barrier(device_stages, device_reads | device_writes);
    return batch.commands;
}

void Queue::submit() {
    if (!is_recording_) return;
    const Batch& batch = batches_[current_];
    barrier(device_stages | VK_PIPELINE_STAGE_HOST_BIT,
            device_reads | device_writes | VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    is_recording_ = false;
    commands_ = 0;
    groups_ = 0;
    staged_ = 0;
    placed_ = 0;
    check(driver_.call.vkEndCommandBuffer(batch.commands), "vkEndCommandBuffer");
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &batch.commands};
    check(driver_.call.vkQueueSubmit(queue_, 1, &info, batch.fence), "vkQueueSubmit");
    current_ = (current_ + 1) % batches_.size();
    ++in_flight_;
}

void Queue::retire_oldest() {
    const Batch& batch = batches_[(current_ + batches_.size() - in_flight_) % batches_.size()];
    check(driver_.call.vkWaitForFences(driver_.device, 1, &batch.fence, VK_TRUE, UINT64_MAX),
          "vkWaitForFences");
    check(driver_.call.vkResetFences(driver_.device, 1, &batch.fence), "vkResetFences");
    --in_flight_;
}

void Queue::wait(size_t batches_left) {
    submit();
    while (in_flight_ > batches_left) retire_oldest();
}

}  // namespace lanefold::runtime::vulkan
