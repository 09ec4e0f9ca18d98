// The passes, by name, and the order in which each target runs them.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "ir/kernel.h"
#include "schedule/plan/plan.h"

namespace lanefold::driver {

struct Pass {
    std::string_view name;
    void (*apply)(ir::Kernel&, const target::Settings&);
    bool (*suits)(const target::Machine&) = [](const target::Machine&) { return true; };
    // For a pass that applies a plan: the same as `apply`, and it returns that.
    schedule::Plan (*plan)(ir::Kernel&, const target::Settings&) = nullptr;
};

template <schedule::Plan (*choose)(ir::Kernel&, const target::Settings&)>
constexpr Pass planning(std::string_view name) {
    const auto apply = [](ir::Kernel& kernel, const target::Settings& settings) {
        choose(kernel, settings);
    };
    return {.name = name, .apply = apply, .plan = choose};
}

std::span<const Pass> cpu_pipeline();
std::span<const Pass> gpu_pipeline();
std::span<const Pass> interpreter_pipeline();

// Each name once, separated by commas.
std::string names_of(std::span<const Pass> passes);

// One of the pipeline's, or one that only `lanefold opt` runs. Throws std::invalid_argument,
// listing the known names.
const Pass& find_pass(std::string_view name, std::span<const Pass> pipeline = cpu_pipeline());

// The passes up to the last of this name; none for "ir". Throws std::invalid_argument, listing the
// stages and then `other_stages`.
std::span<const Pass> passes_up_to(std::string_view stage, std::span<const Pass> passes,
                                   const target::Machine& machine, std::string_view other_stages);

// Runs those that suit the machine, and verifies the kernel after each.
void run_passes(std::span<const Pass> passes, ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::driver
