// A logical device's memory, and its one queue of commands.
#pragma once

#include <array>

#include "runtime/vulkan/adapter.h"

namespace lanefold::runtime::vulkan {

struct Driver {
    explicit Driver(const Adapter& adapter);

    const Adapter& adapter;
    VkDevice device;
    VolkDeviceTable call{};
};

// A buffer with memory of its own.
class Memory {
public:
    // It has the properties `wanted`, or failing that `needed`.
    Memory(const Driver& driver, size_t bytes, VkMemoryPropertyFlags wanted,
           VkMemoryPropertyFlags needed);
    ~Memory() { release(); }
    Memory(const Memory&) = delete;

    VkBuffer buffer = VK_NULL_HANDLE;
    uint64_t address = 0;
    char* mapped = nullptr;  // if the properties that it was asked to have make it visible

private:
    void create(size_t bytes, VkMemoryPropertyFlags wanted, VkMemoryPropertyFlags needed);
    void release();

    const Driver& driver_;
    VkDeviceMemory memory_ = VK_NULL_HANDLE;
};

// Commands are recorded into batches, a few of which may be in flight. Each sees what all earlier
// ones wrote.
class Queue {
public:
    static constexpr size_t batches = 4;
    static constexpr size_t staging_bytes = 8 << 20;  // of each batch

    explicit Queue(const Driver& driver);

    // Host memory that commands of the next `record` may use. It lasts until that command has run.
    struct Staging {
        const Memory& memory;
        size_t offset;

        char* bytes() const { return memory.mapped + offset; }
    };
    Staging stage(size_t bytes);

    // The address of a copy in the device's memory, for the launch that is recorded next.
    uint64_t place_parameters(std::span<const uint64_t> words);

    VkCommandBuffer record(uint32_t groups = 0);  // for one command, which may be a launch
    void submit();
    void wait(size_t batches_left = 0);  // until no more than these are in flight
    bool is_idle() const { return !is_recording_ && in_flight_ == 0; }

private:
    struct Batch {
        VkCommandBuffer commands = VK_NULL_HANDLE;
        VkFence fence = VK_NULL_HANDLE;
        std::unique_ptr<Memory> staging;
        std::unique_ptr<Memory> parameters;
    };

    Batch& open_batch();
    void retire_oldest();
    void barrier(VkPipelineStageFlags stages, VkAccessFlags accesses);

    const Driver& driver_;
    VkQueue queue_ = VK_NULL_HANDLE;
    std::array<Batch, batches> batches_;
    size_t current_ = 0;
    size_t in_flight_ = 0;  // the batches just before the current one
    bool is_recording_ = false;
    int commands_ = 0;
    uint64_t groups_ = 0;
    size_t staged_ = 0;
    size_t placed_ = 0;  // bytes of parameters
};

}  // namespace lanefold::runtime::vulkan
