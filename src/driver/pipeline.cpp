#include "driver/pipeline.h"

#include <fmt/core.h>

#include <set>

#include <utility>
#include "ir/verify.h"
#include "math/lower_math.h"
#include "schedule/canonical/keep_branches.h"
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

constexpr Pass lower_excess{"lower-excess", simplify::lower_excess};

using target::Machine;
bool has_caches(const Machine& machine) { return machine.has_caches; }
bool has_threads(const Machine& machine) { return machine.has_threads; }
bool has_fixed_point(const Machine& machine) { return machine.has_fixed_point; }
bool has_hardware_loops(const Machine& machine) { return machine.has_hardware_loops; }
bool pays_for_loops(const Machine& machine) { return !machine.has_hardware_loops; }
bool folds_tails(const Machine& machine) { return machine.folds_tails(); }
bool lacks_rounding(const Machine& machine) { return !machine.has_rounding; }
bool has_32_bit_addresses(const Machine& machine) { return machine.pointer_bytes == 4; }

constexpr Pass cpu_passes[] = {
    {"lift-fields", simplify::lift_fields},
    {"pin-chains", simplify::pin_chains},
    {"keep-branches", schedule::keep_branches, has_caches},
    simplify,  // while indices are known not to wrap
    lower_index,
    {"fix-sizes", simplify::fix_sizes},
    {"precompute", simplify::precompute},
    {"clamp-floats", simplify::clamp_floats},
    {"fit-ints", simplify::fit_ints},
    {"small-data", simplify::test_small_data, has_caches},
    fuse_multiply_add,  // before unrolling, which hides accumulators
    {"specialize-channels", schedule::specialize_channels, has_caches},
    {"unroll", schedule::unroll},
    {"unswap", schedule::unswap},
    simplify,
    {"guard", simplify::guard},
    simplify,
    lower_excess,
    {"thread-loops", schedule::thread_loops},
    {"keep-changes", simplify::keep_changes},
    planning<schedule::fuse>("fuse"),
    {"unflatten", simplify::unflatten},
    {"split-borders", simplify::split_borders},
    simplify,
    {"dot-products", schedule::form_dot_products, has_fixed_point},
    {"trim", schedule::trim, has_fixed_point},
    {"unroll", schedule::unroll, has_fixed_point},
    {"clean-up", simplify::clean_up, has_fixed_point},
    {"fixed-point", simplify::find_fixed_point, has_fixed_point},
    {"narrow", simplify::narrow},
    {"unorder-checks", schedule::unorder_checks},
    planning<schedule::shape>("shape"),
    {"specialize-strides", schedule::specialize_strides},
    {"sink-last-stores", schedule::sink_last_stores},
    {"promote", schedule::promote},
    {"mirror", schedule::mirror, has_caches},
    planning<schedule::divide>("divide"),
    {"thread-segments", schedule::thread_segments, has_threads},
    {"carry-loads", schedule::carry_loads},
    {"commute-extremes", schedule::commute_extremes},
    {"narrow-sums", schedule::narrow_sums},
    simplify,
    fuse_multiply_add,  // promotion makes new accumulators
    {"gate-branches", schedule::gate_branches, has_caches},
    planning<schedule::overlap>("overlap"),
    planning<schedule::schedule>("schedule"),
    {"share-ranges", schedule::share_ranges},
    {"form-branches", schedule::form_branches, has_caches},
    {"unroll-scalar", schedule::unroll_scalar, pays_for_loops},
    {"pack-stores", schedule::pack_stores, has_fixed_point},
    {"reduce-division", simplify::reduce_division},
    {"share-math", math::share_math},
    lower_math,
    {"lower-rounding", math::lower_rounding, lacks_rounding},
    {"vectorize", vectorize::vectorize},
    {"clean-up", simplify::clean_up},
    {"interleave", vectorize::interleave},
    {"hardware-loop", vectorize::form_hardware_loops, has_hardware_loops},
    {"predicate-tails", vectorize::predicate_tails, folds_tails},
    {"flatten", vectorize::flatten},
    {"lower-checks", simplify::lower_checks},
    {"narrow-addresses", simplify::narrow_addresses, has_32_bit_addresses},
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

const Pass& find_pass(std::string_view name, std::span<const Pass> pipeline) {
    for (const std::span<const Pass> passes : {pipeline, std::span<const Pass>(other_passes)}) {
        for (const Pass& pass : passes) {
            if (pass.name == name) return pass;
        }
    }
    throw std::invalid_argument(fmt::format("there is no pass '{}'; the passes are {}, {}", name,
                                            names_of(pipeline), names_of(other_passes)));
}

std::span<const Pass> passes_up_to(std::string_view stage, std::span<const Pass> passes,
                                   const target::Machine& machine, std::string_view other_stages) {
    if (stage == "ir") return {};
    for (size_t count = passes.size(); count > 0; --count) {
        if (passes[count - 1].name == stage && passes[count - 1].suits(machine))
            return passes.first(count);
    }
    std::vector<Pass> suited(passes.begin(), passes.end());
    std::erase_if(suited, [&](const Pass& pass) { return !pass.suits(machine); });
    throw std::invalid_argument(fmt::format("there is no stage '{}'; the stages are ir, {}{}",
                                            stage, names_of(suited), other_stages));
}

void run_passes(std::span<const Pass> passes, ir::Kernel& kernel,
                const target::Settings& settings) {
    // The user's promises are about the kernel's own arguments.
    target::Settings for_functions = settings;
    for_functions.may_overlap = true;
    for (const Pass& pass : passes) {
        if (!pass.suits(settings.machine)) continue;
        pass.apply(kernel, settings);
        for (ir::Kernel& function : kernel.functions) {
            pass.apply(function, for_functions);
            for (ir::Remark& remark : std::exchange(function.remarks, {}))
                kernel.remarks.push_back(std::move(remark));
        }
        try {
            ir::verify(kernel);
        } catch (const ir::MalformedKernel& fault) {
            throw std::logic_error(
                fmt::format("internal error after the pass {}: {}", pass.name, fault.what()));
        }
    }
}

}  // namespace lanefold::driver
