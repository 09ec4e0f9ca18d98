// Joins the SPIR-V emitter to what a Vulkan device offers, and to what its probes found.
#include <algorithm>
#include <bit>
#include <map>

#include "driver/gpu/gpu_emitter.h"
#include "driver/gpu/tensor_probe.h"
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

// The shapes that divide the blocks and tiles of the plan, largest first.
std::vector<spirv::MatrixShape> fitting_matrices(const vulkan::Features& offered,
                                                 const target::Gpu& gpu) {
    constexpr int shared_bytes_of_the_plan = 28 << 10;
    // A CPU has no such instructions, and takes seconds to compile what stands for them.
    if (gpu.is_emulated || gpu.subgroup_size < 8 || gpu.subgroup_size > 64 || gpu.threads < 256 ||
        gpu.shared_bytes < shared_bytes_of_the_plan)
        return {};
    const auto scalar = [](vulkan::Features::Element element) {
        using enum vulkan::Features::Element;
        return element == Float16 ? ir::Scalar::F16
               : element == Int8  ? ir::Scalar::I8
                                  : ir::Scalar::U8;
    };
    const auto is_within = [](int size, int most) {
        return size >= 8 && size <= most && std::has_single_bit<unsigned>(size);
    };
    std::vector<spirv::MatrixShape> shapes;
    for (const vulkan::Features::Matrices& it : offered.matrices) {
        if (is_within(it.rows, std::min(16, gpu.subgroup_size)) && is_within(it.columns, 16) &&
            is_within(it.depth, 32))
            shapes.push_back(
                {{scalar(it.a), scalar(it.b)}, it.rows, it.columns, it.depth, it.has_signed_sums});
    }
    std::ranges::sort(shapes, std::greater(), [](const spirv::MatrixShape& it) {
        return std::pair(it.rows * it.columns * it.depth, it.has_signed_sums);
    });
    return shapes;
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
    description.features.float16 = controls(offered.float16_controls);
    target::Machine& machine = description.machine;
    machine.name = capabilities.name;
    machine.has_fma = !vulkan::is_hidden("fma");
    machine.has_float64 = offered.float64;
    machine.has_half_conversions = offered.float16;
    machine.gpu.threads =
        std::min(256, static_cast<int>(std::bit_floor<unsigned>(capabilities.max_group_size)));
    machine.gpu.subgroup_size = capabilities.subgroup_size;
    machine.gpu.shared_bytes = capabilities.shared_bytes;
    if (offered.is_nvidia) machine.gpu.registers = target::Gpu().registers;
    machine.gpu.is_emulated = offered.is_cpu && !vulkan::is_hidden("cpuPlans");
    machine.gpu.has_int64_atomics = offered.int64_atomics;
    machine.gpu.has_exact_division = !vulkan::is_hidden("exactDivision");
    probe_vulkan(device, description.features, machine);
    description.features.matrices = fitting_matrices(offered, machine.gpu);
    if (!description.features.matrices.empty())
        machine.gpu.tensor_cores = target::TensorCores::Warp;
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
    explicit VulkanEmitter(runtime::Device* device)
        : device_(device),
          description_(device != nullptr ? description_of(*device) : describe_any_device()) {}

    target::Machine machine() const override { return description_.machine; }

    std::string objection_to(const ir::Statement& multiply) const override {
        const ir::TileProduct form = ir::TileProduct::of(multiply).value();
        if (description_.features.shape_for(form.tiles[0].element, form.tiles[1].element) ==
            nullptr)
            return "this device's cooperative matrices lack a type that the kernel needs";
        if (multiplies_rightly(*device_, *this, form)) return {};
        return "warning: this device's cooperative matrices failed a test";
    }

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
        const spirv::Entry entry{&launch, name};
        return spirv::disassemble({&entry, 1}, description_.features);
    }

private:
    runtime::Device* device_;
    Description description_;
};

}  // namespace

std::unique_ptr<GpuEmitter> vulkan_emitter(runtime::Device* device) {
    return std::make_unique<VulkanEmitter>(device);
}

}  // namespace lanefold::driver
