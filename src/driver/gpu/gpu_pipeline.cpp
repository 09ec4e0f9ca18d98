// The passes for Vulkan and CUDA. Up to `schedule` they are mostly the CPU's.
#include "driver/pipeline.h"
#include "lower/gpu.h"
#include "math/lower_math.h"
#include "schedule/gpu/passes.h"
#include "schedule/passes.h"
#include "simplify/passes.h"
#include "vectorize/vectorize.h"

namespace lanefold::driver {
namespace {

namespace gpu = schedule::gpu;

constexpr Pass simplify{"simplify", simplify::simplify};

// A sum may be fused or not, so it does not matter here whether the device's fma rounds once.
constexpr Pass fuse_multiply_add{"fuse-multiply-add",
                                 [](ir::Kernel& kernel, const target::Settings& given) {
                                     target::Settings settings = given;
                                     settings.machine.has_fma = true;
                                     schedule::fuse_multiply_add(kernel, settings);
                                 }};

constexpr Pass gpu_passes[] = {
    simplify,
    {"lower-index", simplify::lower_index},
    {"clamp-floats", simplify::clamp_floats},
    {"fit-ints", simplify::fit_ints},
    {"emulate-fma", lower::emulate_fma},
    fuse_multiply_add,
    {"unroll", schedule::unroll},
    {"unswap", schedule::unswap},
    simplify,
    {"guard", simplify::guard},
    simplify,
    {"lower-excess", simplify::lower_excess},
    {"unflatten", simplify::unflatten},
    simplify,
    {"narrow", simplify::narrow},
    {"unorder-checks", schedule::unorder_checks},
    {"sink-scratch", gpu::sink_scratch},
    planning<schedule::shape_for_gpu>("shape"),
    {"promote", schedule::promote},
    {"carry-loads", schedule::carry_loads},
    {"commute-extremes", schedule::commute_extremes},
    {"fuse-launches", gpu::fuse_launches},
    simplify,
    fuse_multiply_add,
    {"split-searches", gpu::split_searches},
    {"flag-checks", gpu::flag_checks},
    {"schedule", gpu::schedule},
    {"lower-math", math::lower_math},
    {"emulate-float64", lower::emulate_float64},
    {"repair-division", lower::repair_division},
    {"share-divisors", lower::share_divisors},
    {"watch-loops", lower::watch_loops},
    {"record-errors", lower::record_errors},
    {"flatten", vectorize::flatten},
    {"close-launches", gpu::close_launches},
};

}  // namespace

std::span<const Pass> gpu_pipeline() { return gpu_passes; }

}  // namespace lanefold::driver
