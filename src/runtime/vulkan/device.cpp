#include "runtime/vulkan/device.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/bulk_copy.h"
#include "runtime/vulkan/queue.h"

namespace lanefold::runtime::vulkan {
namespace {

// Above this, waiting for the queue and writing in place beats copying twice.
constexpr size_t largest_staged_upload = 64 << 10;
constexpr size_t largest_fill_by_the_host = 4 << 10;

struct PushConstants {
    uint32_t first_group = 0;
    uint32_t zero = 0;
    std::array<uint64_t, most_pushed_words> words{};
};

uint32_t bytes_with(size_t pushed_words) {
    return offsetof(PushConstants, words) + 8 * pushed_words;
}

// Whether a module declares GroupNonUniform. Its capabilities follow its header.
bool uses_subgroups(std::span<const uint32_t> module) {
    constexpr uint32_t op_capability = 2 << 16 | 17;
    constexpr uint32_t group_non_uniform = 61;
    for (size_t at = 5; at + 1 < module.size() && module[at] == op_capability; at += 2) {
        if (module[at + 1] == group_non_uniform) return true;
    }
    return false;
}

// The host's part of one chunk overlaps the bus's part of the next.
size_t chunk_of(size_t bytes) {
    return std::clamp<size_t>(bytes / 8 / 4096 * 4096, 1 << 20, Queue::staging_bytes);
}

class VulkanDevice final : public Device {
public:
    explicit VulkanDevice(const Adapter& adapter)
        : Device(adapter.capabilities), driver_(adapter), call_(driver_.call), queue_(driver_) {
        const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                        bytes_with(features().pushed_words)};
        const VkPipelineLayoutCreateInfo info{
            .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
            .pushConstantRangeCount = 1,
            .pPushConstantRanges = &range};
        check(call_.vkCreatePipelineLayout(driver_.device, &info, nullptr, &layout_),
              "vkCreatePipelineLayout");
    }

    const Features& features() const { return driver_.adapter.features; }

    void upload(Place to, const void* from, size_t bytes) override {
        const Location target = locate(to);
        if (target.mapped != nullptr && (queue_.is_idle() || bytes > largest_staged_upload)) {
            synchronize();
            return bulk_copy(target.mapped, from, bytes);
        }
        const size_t chunk = chunk_of(bytes);
        for (size_t done = 0; done < bytes; done += chunk) {
            const size_t size = std::min(bytes - done, chunk);
            const Queue::Staging staging = queue_.stage(size);
            bulk_copy(staging.bytes(), static_cast<const char*>(from) + done, size);
            const VkBufferCopy region{staging.offset, target.offset + done, size};
            call_.vkCmdCopyBuffer(queue_.record(), staging.memory.buffer, target.buffer, 1,
                                  &region);
            if (bytes >= chunk) queue_.submit();
        }
    }

    void download(void* to, Place from, size_t bytes) override {
        if (const char* mapped = locate(from).mapped; mapped != nullptr || bytes == 0) {
            synchronize();
            return bulk_copy(to, mapped, bytes);
        }
        const size_t chunk = chunk_of(bytes);
        const size_t chunks = (bytes + chunk - 1) / chunk;
        const auto size_of = [&](size_t k) { return std::min(chunk, bytes - k * chunk); };
        std::array<const char*, Queue::batches> staged{};  // each chunk ends a batch
        for (size_t asked = 0, done = 0; done < chunks; ++done) {
            for (; asked < std::min(chunks, done + staged.size()); ++asked) {
                staged[asked % staged.size()] =
                    copy_out({from.buffer, from.offset + asked * chunk}, size_of(asked));
                queue_.submit();
            }
            queue_.wait(asked - done - 1);
            bulk_copy(static_cast<char*>(to) + done * chunk, staged[done % staged.size()],
                      size_of(done));
        }
        synchronize();
    }

    void gather(std::span<const Download> parts) override {
        sources_.clear();
        for (const auto& [to, from, bytes] : parts) {
            const char* mapped = locate(from).mapped;
            sources_.push_back(mapped != nullptr || bytes == 0 ? mapped : copy_out(from, bytes));
        }
        synchronize();
        for (size_t k = 0; k < parts.size(); ++k)
            std::copy_n(sources_[k], parts[k].bytes, static_cast<char*>(parts[k].to));
    }

    void fill(Place to, uint32_t word, size_t bytes) override {
        const Location target = locate(to);
        if (target.mapped != nullptr && queue_.is_idle() && bytes <= largest_fill_by_the_host) {
            std::fill_n(reinterpret_cast<uint32_t*>(target.mapped), bytes / 4, word);
        } else if (bytes > 0) {
            call_.vkCmdFillBuffer(queue_.record(), target.buffer, target.offset, bytes, word);
        }
    }

    std::unique_ptr<Module> load(std::string_view code, const std::string& entry,
                                 int threads) override {
        std::vector<uint32_t> words(code.size() / 4);
        std::memcpy(words.data(), code.data(), 4 * words.size());
        const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                              .codeSize = 4 * words.size(),
                                              .pCode = words.data()};
        VkShaderModule shader = VK_NULL_HANDLE;
        check(call_.vkCreateShaderModule(driver_.device, &source, nullptr, &shader),
              "vkCreateShaderModule");
        VkComputePipelineCreateInfo info{
            .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
            .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                      .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                      .module = shader,
                      .pName = entry.c_str()},
            .layout = layout_};
        // Intel's driver gives such a pipeline its widest subgroups, which leave few registers.
        if (const int lanes = capabilities().subgroup_size;
            lanes > 1 && threads % lanes == 0 && uses_subgroups(words))
            info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
        auto pipeline = std::make_unique<Pipeline>(*this);
        const VkResult result = call_.vkCreateComputePipelines(driver_.device, VK_NULL_HANDLE, 1,
                                                               &info, nullptr, &pipeline->handle);
        call_.vkDestroyShaderModule(driver_.device, shader, nullptr);
        check(result, "vkCreateComputePipelines");
        return pipeline;
    }

    void launch(const Module& module, uint32_t groups,
                std::span<const uint64_t> parameters) override {
        PushConstants pushed;
        const size_t pushed_words = features().pushed_words;
        const size_t direct =
            parameters.size() <= pushed_words ? parameters.size() : pushed_words - 1;
        std::ranges::copy(parameters.first(direct), pushed.words.begin());
        if (direct < parameters.size())
            pushed.words[direct] = queue_.place_parameters(parameters.subspan(direct));
        VkCommandBuffer commands = queue_.record(groups);
        call_.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                static_cast<const Pipeline&>(module).handle);
        // No device need take more than 65,535 groups along an axis.
        const auto dispatch = [&](uint32_t columns, uint32_t rows) {
            if (columns == 0 || rows == 0) return;
            call_.vkCmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                     bytes_with(std::min(parameters.size(), pushed_words)),
                                     &pushed);
            call_.vkCmdDispatch(commands, columns, rows, 1);
            pushed.first_group += columns * rows;
        };
        dispatch(groups_per_row, groups / groups_per_row);
        dispatch(groups % groups_per_row, 1);
    }

    void submit() override { queue_.submit(); }

    void synchronize() override {
        std::vector<VkPipeline> dropped;
        {
            const std::lock_guard lock(dropped_mutex_);
            dropped = std::exchange(dropped_, {});
        }
        queue_.wait();
        for (VkPipeline pipeline : dropped)
            call_.vkDestroyPipeline(driver_.device, pipeline, nullptr);
    }

private:
    struct Pipeline final : Module {
        explicit Pipeline(VulkanDevice& device) : device(device) {}
        ~Pipeline() override {
            const std::lock_guard lock(device.dropped_mutex_);
            device.dropped_.push_back(handle);
        }

        VulkanDevice& device;
        VkPipeline handle = VK_NULL_HANDLE;
    };

    // Vulkan promises less alignment than a Buffer does, so the memory has some to spare.
    struct DeviceBuffer final : Buffer {
        DeviceBuffer(VulkanDevice& device, std::unique_ptr<Memory> made, size_t bytes)
            : Buffer((made->address + alignment - 1) / alignment * alignment, bytes),
              device(device),
              memory(std::move(made)) {}
        ~DeviceBuffer() override {
            const std::lock_guard lock(device.mutex());
            try {
                device.synchronize();
            } catch (const std::exception&) {
                return;  // a lost device runs nothing more, and the next use reports it
            }
        }

        VulkanDevice& device;
        std::unique_ptr<Memory> memory;
    };

    struct Location {
        VkBuffer buffer;
        size_t offset;
        char* mapped;
    };

    static Location locate(Place place) {
        const Memory& memory = *static_cast<const DeviceBuffer*>(place.buffer)->memory;
        const size_t offset = place.address() - memory.address;
        return {memory.buffer, offset, memory.mapped != nullptr ? memory.mapped + offset : nullptr};
    }

    // Where the bytes will be once the open batch has run.
    const char* copy_out(Place from, size_t bytes) {
        const Location source = locate(from);
        const Queue::Staging staging = queue_.stage(bytes);
        const VkBufferCopy region{source.offset, staging.offset, bytes};
        call_.vkCmdCopyBuffer(queue_.record(), source.buffer, staging.memory.buffer, 1, &region);
        return staging.bytes();
    }

    std::unique_ptr<Buffer> create_buffer(size_t bytes) override {
        constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
        auto memory =
            std::make_unique<Memory>(driver_, bytes + Buffer::alignment,
                                     features().mapped_memory ? unified_memory : local, local);
        return std::make_unique<DeviceBuffer>(*this, std::move(memory), bytes);
    }

    Driver driver_;
    const VolkDeviceTable& call_;
    Queue queue_;
    VkPipelineLayout layout_ = VK_NULL_HANDLE;
    std::vector<const char*> sources_;  // of a gather
    std::mutex dropped_mutex_;
    std::vector<VkPipeline> dropped_;  // destroyed once the queue is done with them
};

}  // namespace

std::unique_ptr<Device> open(int ordinal) {
    return std::make_unique<VulkanDevice>(adapters().at(ordinal));
}

const Features& features_of(const Device& device) {
    return static_cast<const VulkanDevice&>(device).features();
}

}  // namespace lanefold::runtime::vulkan
