#include "driver/pipeline.h"

#include <fmt/core.h>

#include <set>

#include "ir/verify.h"
#include "math/lower_math.h"
#include "schedule/passes.h"
#include "simplify/passes.h"
#include "vectorize/vectorize.h"

namespace lanefold::driver {
namespace {

constexpr Pass verify{"verify", [](ir::Kernel&, const target::Settings&) {}};

constexpr Pass lower_math{"lower-math", math::lower_math};

constexpr Pass fuse_multiply_add{"fuse-multiply-add", schedule::fuse_multiply_add};

constexpr Pass simplify{"simplify", simplify::simplify};

constexpr Pass lower_index{"lower-index", simplify::lower_index};

constexpr Pass cpu_passes[] = {
    simplify,  // while indices are known not to wrap
    lower_index,
    fuse_multiply_add,  // before unrolling, which hides accumulators
    {"specialize-channels", schedule::specialize_channels},
    {"unroll", schedule::unroll},
    {"unswap", schedule::unswap},
    simplify,
    {"guard", simplify::guard},
    simplify,
    {"unflatten", simplify::unflatten},
    {"split-borders", simplify::split_borders},
    simplify,
    {"narrow", simplify::narrow},
    {"specialize-strides", schedule::specialize_strides},
    {"distribute", schedule::distribute},
    {"interchange", schedule::interchange},
    {"promote", schedule::promote},
    {"split-at-pivot", schedule::split_at_pivot},
    {"carry-loads", schedule::carry_loads},
    {"commute-extremes", schedule::commute_extremes},
    {"narrow-sums", schedule::narrow_sums},
    simplify,
    fuse_multiply_add,  // promotion makes new accumulators
    {"tile-time", schedule::tile_time},
    {"stream-rows", schedule::stream_rows},
    {"privatize", schedule::privatize},
    {"gate-branches", schedule::gate_branches},
    {"stage", schedule::stage},
    {"schedule", schedule::schedule},
    {"unroll-scalar", schedule::unroll_scalar},
    {"reduce-division", simplify::reduce_division},
    lower_math,
    {"vectorize", vectorize::vectorize},
    {"clean-up", simplify::clean_up},
    {"interleave", vectorize::interleave},
    {"flatten", vectorize::flatten},
    {"lower-checks", simplify::lower_checks},
};
constexpr Pass interpreter_passes[] = {lower_index, lower_math};

// For `lanefold opt` alone.
constexpr Pass other_passes[] = {verify, {"lower-for", simplify::lower_for}};

}  // namespace

std::span<const Pass> cpu_pipeline() { return cpu_passes; }
std::span<const Pass> interpreter_pipeline() { return interpreter_passes; }

std::string names_of(std::span<const Pass> passes) {
    std::set<std::string_view> seen;
    std::string names;
    for (const Pass& pass : passes) {
        if (seen.insert(pass.name).second)
            names += fmt::format("{}{}", names.empty() ? "" : ", ", pass.name);
    }
    return names;
}

const Pass& find_pass(std::string_view name) {
    for (const std::span<const Pass> passes :
         {cpu_pipeline(), std::span<const Pass>(other_passes)}) {
        for (const Pass& pass : passes) {
            if (pass.name == name) return pass;
        }
    }
    throw std::invalid_argument(fmt::format("there is no pass '{}'; the passes are {}, {}", name,
                                            names_of(cpu_passes), names_of(other_passes)));
}

void run_passes(std::span<const Pass> passes, ir::Kernel& kernel,
                const target::Settings& settings) {
    for (const Pass& pass : passes) {
        pass.apply(kernel, settings);
        try {
            ir::verify(kernel);
        } catch (const ir::MalformedKernel& fault) {
            throw std::logic_error(
                fmt::format("internal error after the pass {}: {}", pass.name, fault.what()));
        }
    }
}

}  // namespace lanefold::driver
