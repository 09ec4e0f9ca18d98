// The passes, by name, and the order in which each target runs them.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::driver {

struct Pass {
    std::string_view name;
    void (*apply)(ir::Kernel&, const target::Settings&);
};

std::span<const Pass> cpu_pipeline();
std::span<const Pass> gpu_pipeline();
std::span<const Pass> interpreter_pipeline();

// Each name once, separated by commas.
std::string names_of(std::span<const Pass> passes);

// Any pass that `lanefold opt` can run. Throws std::invalid_argument, listing the known names.
const Pass& find_pass(std::string_view name);

// Verifies the kernel after each pass.
void run_passes(std::span<const Pass> passes, ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::driver
