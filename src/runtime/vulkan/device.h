// Vulkan devices. The loader is opened on first use, so the library loads without it.
//
// A device needs Vulkan 1.2, buffer device addresses and 64-bit integers. A launch pushes a u32 to
// add to its group's number, a u32 that is 0, and its parameters. If those are too many, the last
// pushed word is the address of the rest.
#pragma once

#include <vector>

#include "runtime/device.h"

namespace lanefold::runtime::vulkan {

inline constexpr size_t most_pushed_words = 31;
inline constexpr uint32_t groups_per_row = 32768;  // a group's number is x + y * groups_per_row

// What a device offers and has switched on. LANEFOLD_VULKAN_WITHOUT hides features, for tests.
struct Features {
    struct FloatControls {
        bool keeps_specials = false;
        bool rounds_to_even = false;
        bool keeps_subnormals = false;
    };

    enum class Element : uint8_t { Float16, Int8, UInt8 };
    // A product of cooperative matrices, with sums of 32 bits.
    struct Matrices {
        Element a;
        Element b;
        int rows;
        int columns;
        int depth;
        bool has_signed_sums;
    };

    bool is_cpu = false;
    bool is_nvidia = false;
    bool float64 = false;
    bool float16 = false;
    bool int8 = false;
    bool storage8 = false;
    bool storage16 = false;
    bool int64_atomics = false;
    bool float32_atomic_add = false;
    bool float64_atomic_add = false;
    bool mapped_memory = false;   // the host can read the device's memory at full speed
    bool visible_memory = false;  // the host can write some of the device's memory
    size_t pushed_words = 15;
    FloatControls float32_controls;
    FloatControls float64_controls;
    FloatControls float16_controls;
    std::vector<Matrices> matrices;
};

// Discrete GPUs first, and CPUs last. Both throw DeviceError.
std::vector<Capabilities> list_devices();
std::unique_ptr<Device> open(int ordinal);

// Of a device that `open` gave.
const Features& features_of(const Device& device);

// Whether LANEFOLD_VULKAN_WITHOUT, a list with commas, holds the name.
bool is_hidden(std::string_view feature);

}  // namespace lanefold::runtime::vulkan
