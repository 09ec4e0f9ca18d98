#define VOLK_IMPLEMENTATION
#include "runtime/vulkan/adapter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "runtime/vulkan/matrices.h"
#include "support/environment.h"

namespace lanefold::runtime::vulkan {
namespace {

// Vulkan's structures of features, chained. It is filled by a query, or to switch features on.
struct FeatureChain {
    VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
    VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                         &v12};
    VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomics{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
    VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT};
    CooperativeMatrixFeatures matrices;
    std::vector<const char*> extensions;

    FeatureChain() = default;
    FeatureChain(const FeatureChain&) = delete;

    template <class Extra>
    void add(Extra& extra, const char* extension) {
        extra.pNext = std::exchange(v12.pNext, &extra);
        extensions.push_back(extension);
    }
};

template <class Item, class Query>
std::vector<Item> all_of(const Query& query) {
    uint32_t count = 0;
    query(&count, nullptr);
    std::vector<Item> items(count);
    query(&count, items.data());
    items.resize(count);
    return items;
}

bool has_extension(VkPhysicalDevice device, std::string_view name) {
    const auto extensions =
        all_of<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* into) {
            vkEnumerateDeviceExtensionProperties(device, nullptr, count, into);
        });
    return std::ranges::any_of(
        extensions, [&](const auto& extension) { return extension.extensionName == name; });
}

VkInstance create_instance() {
    if (volkInitialize() != VK_SUCCESS)
        throw DeviceError(
            "there is no Vulkan loader (libvulkan.so.1); on Debian, install libvulkan1 and a "
            "driver such as mesa-vulkan-drivers");
    if (volkGetInstanceVersion() < VK_API_VERSION_1_2)
        throw DeviceError("the Vulkan loader is older than version 1.2");
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .pEngineName = "Lanefold",
                                        .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &application};
    VkInstance instance = VK_NULL_HANDLE;
    const VkResult result = vkCreateInstance(&info, nullptr, &instance);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
        throw DeviceError(
            "no Vulkan driver is installed; on Debian, mesa-vulkan-drivers has one for most GPUs "
            "and one that runs on the CPU");
    check(result, "vkCreateInstance");
    volkLoadInstanceOnly(instance);
    return instance;
}

// Returns what the device lacks, if that rules it out.
std::string read_features(Adapter& adapter) {
    FeatureChain chain;
    if (has_extension(adapter.handle, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME))
        chain.add(chain.atomics, "");
    if (has_extension(adapter.handle, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME))
        chain.add(chain.subgroups, "");
    if (has_extension(adapter.handle, cooperative_matrix_extension)) chain.add(chain.matrices, "");
    vkGetPhysicalDeviceFeatures2(adapter.handle, &chain.core);
    const auto has = [](VkBool32 offered, std::string_view name) {
        return offered != VK_FALSE && !is_hidden(name);
    };
    Features& features = adapter.features;
    features.float64 = has(chain.core.features.shaderFloat64, "shaderFloat64");
    features.float16 = features.float16 && has(chain.v12.shaderFloat16, "shaderFloat16");
    features.storage8 = has(chain.v12.storageBuffer8BitAccess, "storageBuffer8BitAccess");
    features.storage16 = has(chain.v11.storageBuffer16BitAccess, "storageBuffer16BitAccess");
    features.int64_atomics = has(chain.v12.shaderBufferInt64Atomics, "shaderBufferInt64Atomics");
    features.float32_atomic_add =
        has(chain.atomics.shaderBufferFloat32AtomicAdd, "shaderBufferFloat32AtomicAdd");
    features.float64_atomic_add =
        has(chain.atomics.shaderBufferFloat64AtomicAdd, "shaderBufferFloat64AtomicAdd");
    // Without it a driver may leave lanes idle, in some shaders and not in others.
    if (!has(chain.subgroups.computeFullSubgroups, "computeFullSubgroups"))
        adapter.capabilities.subgroup_size = 1;
    if (has(chain.matrices.cooperativeMatrix, "cooperativeMatrix") &&
        has(chain.v12.vulkanMemoryModelDeviceScope, "vulkanMemoryModelDeviceScope")) {
        features.int8 = has(chain.v12.shaderInt8, "shaderInt8");
        features.matrices = matrices_of(adapter.handle);
        std::erase_if(features.matrices, [&](const Features::Matrices& it) {
            return !(it.a == Features::Element::Float16 ? features.float16 : features.int8);
        });
    }
    if (!has(chain.v12.bufferDeviceAddress, "bufferDeviceAddress")) return "bufferDeviceAddress";
    return has(chain.core.features.shaderInt64, "shaderInt64") ? "" : "shaderInt64";
}

void read_properties(Adapter& adapter) {
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the query fills it in
    VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
    VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                           &v12};
    VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
    vkGetPhysicalDeviceProperties2(adapter.handle, &core);
    vkGetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);
    const VkPhysicalDeviceLimits& limits = core.properties.limits;
    const bool can_shuffle =
        (v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
        (v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0 &&
        !is_hidden("subgroups");
    const int local_type = adapter.memory_type(~0U, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    adapter.capabilities = {
        .name = core.properties.deviceName,
        .architecture = fmt::format("{} {}", v12.driverName, v12.driverInfo),
        .memory_bytes =
            adapter.memory.memoryHeaps[adapter.memory.memoryTypes[local_type].heapIndex].size,
        .subgroup_size = can_shuffle ? static_cast<int>(v11.subgroupSize) : 1,
        .max_group_size = static_cast<int>(
            std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0])),
        .shared_bytes = static_cast<int>(limits.maxComputeSharedMemorySize)};
    adapter.largest_allocation = v11.maxMemoryAllocationSize;

    Features& features = adapter.features;
    features.is_cpu = core.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    features.is_nvidia = core.properties.vendorID == 0x10DE;
    features.mapped_memory =
        adapter.memory_type(~0U, unified_memory) >= 0 && !is_hidden("mappedMemory");
    features.visible_memory =
        adapter.memory_type(~0U, visible_memory) >= 0 && !is_hidden("mappedMemory");
    if (!is_hidden("maxPushConstantsSize"))
        features.pushed_words =
            std::min<size_t>(most_pushed_words, limits.maxPushConstantsSize / 8 - 1);
    read_float_controls(v12, features);
}

// Returns what the device lacks, if that rules it out.
std::string describe(Adapter& adapter, uint32_t version) {
    if (version < VK_API_VERSION_1_2) return "Vulkan 1.2";
    const auto families =
        all_of<VkQueueFamilyProperties>([&](uint32_t* count, VkQueueFamilyProperties* into) {
            vkGetPhysicalDeviceQueueFamilyProperties(adapter.handle, count, into);
        });
    const auto family = std::ranges::find_if(
        families, [](const auto& it) { return (it.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0; });
    if (family == families.end()) return "a compute queue";
    adapter.queue_family = family - families.begin();
    read_properties(adapter);
    return read_features(adapter);
}

int preference(VkPhysicalDevice device) {
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(device, &properties);
    return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 0
           : properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU        ? 2
                                                                         : 1;
}

std::vector<Adapter> find_adapters() {
    static VkInstance instance = create_instance();
    const auto handles = all_of<VkPhysicalDevice>([&](uint32_t* count, VkPhysicalDevice* into) {
        vkEnumeratePhysicalDevices(instance, count, into);
    });
    std::multimap<int, VkPhysicalDevice> preferred;
    for (VkPhysicalDevice handle : handles) preferred.emplace(preference(handle), handle);
    std::vector<Adapter> usable;
    std::string refusals;
    for (const auto& [order, handle] : preferred) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(handle, &properties);
        Adapter adapter{handle};
        if (const std::string lack = describe(adapter, properties.apiVersion); !lack.empty()) {
            refusals += fmt::format("; {} lacks {}", properties.deviceName, lack);
            continue;
        }
        adapter.capabilities.ordinal = static_cast<int>(usable.size());
        usable.push_back(std::move(adapter));
    }
    if (usable.empty())
        throw DeviceError("there is no Vulkan device that Lanefold can use" + refusals);
    return usable;
}

}  // namespace

void check(VkResult result, std::string_view call) {
    if (result >= VK_SUCCESS) return;
    if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
        result == VK_ERROR_TOO_MANY_OBJECTS)
        throw std::bad_alloc();
    throw DeviceError(
        result == VK_ERROR_DEVICE_LOST
            ? "the Vulkan device was lost; a launch may have run longer than the system allows"
            : fmt::format("{} failed with VkResult {}", call, static_cast<int>(result)));
}

bool is_hidden(std::string_view feature) {
    const std::string_view list = support::variable("LANEFOLD_VULKAN_WITHOUT");
    return fmt::format(",{},", list).find(fmt::format(",{},", feature)) != std::string::npos;
}

void read_float_controls(const VkPhysicalDeviceVulkan12Properties& offered, Features& features) {
    auto& narrow = features.float32_controls = {
        offered.shaderSignedZeroInfNanPreserveFloat32 != 0 &&
            !is_hidden("shaderSignedZeroInfNanPreserveFloat32"),
        offered.shaderRoundingModeRTEFloat32 != 0, offered.shaderDenormPreserveFloat32 != 0};
    auto& wide = features.float64_controls = {offered.shaderSignedZeroInfNanPreserveFloat64 != 0,
                                              offered.shaderRoundingModeRTEFloat64 != 0,
                                              offered.shaderDenormPreserveFloat64 != 0};
    constexpr auto tied = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
    if (offered.roundingModeIndependence == tied)
        narrow.rounds_to_even = wide.rounds_to_even = narrow.rounds_to_even && wide.rounds_to_even;
    if (offered.denormBehaviorIndependence == tied)
        narrow.keeps_subnormals = wide.keeps_subnormals =
            narrow.keeps_subnormals && wide.keeps_subnormals;

    // Where float16 is tied to float64 and cannot follow it, modules do without that type.
    features.float16 = true;
    const auto half_mode = [&](VkBool32 is_offered, auto independence, bool of_wide) {
        const bool is_free = independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
        features.float16 &= is_free || is_offered != 0 || !of_wide;
        return is_offered != 0 && (is_free || of_wide);
    };
    features.float16_controls = {
        offered.shaderSignedZeroInfNanPreserveFloat16 != 0,
        half_mode(offered.shaderRoundingModeRTEFloat16, offered.roundingModeIndependence,
                  wide.rounds_to_even),
        half_mode(offered.shaderDenormPreserveFloat16, offered.denormBehaviorIndependence,
                  wide.keeps_subnormals)};
}

int Adapter::memory_type(uint32_t allowed, VkMemoryPropertyFlags wanted) const {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
        if ((allowed >> type & 1) != 0 &&
            (memory.memoryTypes[type].propertyFlags & wanted) == wanted)
            return static_cast<int>(type);
    }
    return -1;
}

VkDevice Adapter::create_device() const {
    FeatureChain chain;
    chain.core.features.shaderInt64 = VK_TRUE;
    chain.core.features.shaderFloat64 = features.float64;
    chain.v11.storageBuffer16BitAccess = features.storage16;
    chain.v12.storageBuffer8BitAccess = features.storage8;
    chain.v12.shaderBufferInt64Atomics = features.int64_atomics;
    chain.v12.bufferDeviceAddress = VK_TRUE;
    chain.v12.shaderFloat16 = features.float16;
    chain.v12.shaderInt8 = features.int8;
    if (!features.matrices.empty()) {
        chain.v12.vulkanMemoryModel = chain.v12.vulkanMemoryModelDeviceScope = VK_TRUE;
        chain.matrices.cooperativeMatrix = VK_TRUE;
        chain.add(chain.matrices, cooperative_matrix_extension);
    }
    chain.atomics.shaderBufferFloat32AtomicAdd = features.float32_atomic_add;
    chain.atomics.shaderBufferFloat64AtomicAdd = features.float64_atomic_add;
    chain.subgroups.computeFullSubgroups = VK_TRUE;
    if (features.float32_atomic_add || features.float64_atomic_add)
        chain.add(chain.atomics, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME);
    if (capabilities.subgroup_size > 1)
        chain.add(chain.subgroups, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);

    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                        .queueFamilyIndex = queue_family,
                                        .queueCount = 1,
                                        .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = &chain.core,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
        .enabledExtensionCount = static_cast<uint32_t>(chain.extensions.size()),
        .ppEnabledExtensionNames = chain.extensions.data()};
    VkDevice device = VK_NULL_HANDLE;
    check(vkCreateDevice(handle, &info, nullptr, &device), "vkCreateDevice");
    return device;
}

const std::vector<Adapter>& adapters() {
    static const auto& found =
        *new std::vector(find_adapters());  // devices outlive static destructors
    return found;
}

std::vector<Capabilities> list_devices() {
    std::vector<Capabilities> devices;
    for (const Adapter& adapter : adapters()) devices.push_back(adapter.capabilities);
    return devices;
}

}  // namespace lanefold::runtime::vulkan
