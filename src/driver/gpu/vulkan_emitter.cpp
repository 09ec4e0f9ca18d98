// Joins the SPIR-V emitter to what a Vulkan device offers, and to what its probes found.
#include <algorithm>
#include <bit>
#include <map>

#include "driver/gpu/gpu_emitter.h"
#include "driver/gpu/vulkan_probe.h"
#include "ir/walk.h"
#include "runtime/vulkan/device.h"

namespace lanefold::driver {
namespace {

namespace spirv = target::spirv;
namespace vulkan = runtime::vulkan;

static_assert(spirv::groups_per_row == vulkan::groups_per_row);

struct Description {
    target::Machine machine;
    spirv::Features features;
};

// It trusts nothing that Vulkan leaves loose.
Description describe_any_device() {
    Description any;
    any.machine.name = "vulkan";
    any.machine.has_fma = false;
    any.machine.has_math_builtins = true;
    any.machine.gpu = {.threads = 128,
                       .subgroup_size = 1,
                       .shared_bytes = 16 << 10,
                       .registers = 128,
                       .has_exact_division = false};
    return any;
}

Description describe(runtime::Device& device) {
    const runtime::Capabilities& capabilities = device.capabilities();
    const vulkan::Features& offered = vulkan::features_of(device);
    const auto controls = [](const vulkan::Features::FloatControls& it) {
        return spirv::FloatControls{it.keeps_specials, it.rounds_to_even, it.keeps_subnormals};
    };
    Description description = describe_any_device();
    description.features = {offered.float64,
                            offered.storage8,
                            offered.storage16,
                            offered.float32_atomic_add,
                            offered.float64_atomic_add,
                            controls(offered.float32_controls),
                            controls(offered.float64_controls),
                            offered.is_cpu};
    description.features.pushed_words = offered.pushed_words;
    target::Machine& machine = description.machine;
    machine.name = capabilities.name;
    machine.has_fma = !vulkan::is_hidden("fma");
    machine.has_float64 = offered.float64;
    machine.gpu.threads =
        std::min(256, static_cast<int>(std::bit_floor<unsigned>(capabilities.max_group_size)));
    machine.gpu.subgroup_size = capabilities.subgroup_size;
    machine.gpu.shared_bytes = capabilities.shared_bytes;
    if (offered.is_nvidia) machine.gpu.registers = target::Gpu().registers;
    machine.gpu.is_emulated = offered.is_cpu && !vulkan::is_hidden("cpuPlans");
    machine.gpu.has_int64_atomics = offered.int64_atomics;
    machine.gpu.has_exact_division = !vulkan::is_hidden("exactDivision");
    probe_vulkan(device, description.features, machine);
    return description;
}

// Each device is probed once.
Description description_of(runtime::Device& device) {
    static std::mutex mutex;
    static auto& known = *new std::map<const runtime::Device*, Description>;
    const std::scoped_lock lock(mutex, device.mutex());
    if (!known.contains(&device)) known.emplace(&device, describe(device));
    return known.at(&device);
}

bool uses_type(const ir::Statement& launch, ir::Scalar type) {
    ir::ValueSet nodes;
    for_each_use(launch.body(), [&](ir::Value use) { collect(use, nodes); });
    return std::ranges::any_of(nodes, [&](ir::Value node) { return node.type() == type; });
}

class VulkanEmitter final : public GpuEmitter {
public:
    explicit VulkanEmitter(Description description) : description_(std::move(description)) {}

    target::Machine machine() const override { return description_.machine; }

    std::string code(const ir::Statement& launch, const std::string& name) const override {
        const spirv::Entry entry{&launch, name};
        return spirv::emit({&entry, 1}, description_.features);
    }

    std::vector<std::string> remarks(const ir::Statement& launch) const override {
        const spirv::Features& features = description_.features;
        const bool uses_float64 = uses_type(launch, ir::Scalar::F64);
        std::vector<std::string> remarks;
        if (uses_float64 && !features.has_float64)
            remarks.emplace_back(
                "warning: the device lacks shaderFloat64, so float64 is computed with integers, "
                "slowly");
        if ((!features.float32.keeps_specials && uses_type(launch, ir::Scalar::F32)) ||
            (!features.float64.keeps_specials && features.has_float64 && uses_float64))
            remarks.emplace_back(
                "warning: this driver does not promise to keep NaNs, infinities and signed zeros");
        return remarks;
    }

    std::vector<std::string_view> stages() const override { return {"spirv"}; }

    std::string text(std::string_view, const ir::Statement& launch,
                     const std::string& name) const override {
        return spirv::disassemble(code(launch, name));
    }

private:
    Description description_;
};

}  // namespace

std::unique_ptr<GpuEmitter> vulkan_emitter(runtime::Device* device) {
    return std::make_unique<VulkanEmitter>(device != nullptr ? description_of(*device)
                                                             : describe_any_device());
}

}  // namespace lanefold::driver
