#include "driver/specialization.h"

#include <fmt/core.h>

#include "driver/explanation.h"
#include "driver/gpu/gpu_emitter.h"
#include "driver/signature.h"

namespace lanefold::driver {

front::Lowered lower_with(front::Invocation& invocation, const target::Settings& settings) {
    invocation.bounds = settings.bounds;
    invocation.reproducible = settings.math == target::MathMode::Reproducible;
    invocation.fast = settings.math == target::MathMode::Fast;
    invocation.may_overlap = settings.may_overlap;
    invocation.has_half_conversions = settings.machine.has_half_conversions;
    invocation.small_code = settings.small_code;
    invocation.has_slow_float64 = settings.machine.widest_lane_bytes < 8;
    invocation.has_dot_products = settings.machine.has_fixed_point;
    return front::lower(invocation);
}

static front::Invocation& in_process(front::Invocation& invocation) {
    invocation.is_in_process = true;
    return invocation;
}

static front::Invocation& on_gpu(front::Invocation& invocation) {
    invocation.is_on_gpu = true;
    return invocation;
}

static target::Settings for_device(target::Settings settings, const GpuEmitter& emitter) {
    settings.machine = emitter.machine();
    return settings;
}

Specialization::Specialization(front::Invocation invocation, Backend backend,
                               const target::Settings& settings, bool cached)
    : signature_(signature_text(invocation.arguments)),
      lowered_(lower_with(in_process(invocation), settings)),
      lane_count_(lowered_.kernel.body.arguments.size()),
      short_calls_(lowered_.kernel),
      short_axes_(invocation, lowered_.kernel),
      program_(std::move(lowered_.kernel), backend, settings, cached) {}

Specialization::Specialization(front::Invocation invocation,
                               std::shared_ptr<const GpuEmitter> emitter,
                               const target::Settings& settings)
    : signature_(signature_text(invocation.arguments)),
      lowered_(lower_with(on_gpu(invocation), for_device(settings, *emitter))),
      lane_count_(lowered_.kernel.body.arguments.size()),
      short_calls_(lowered_.kernel),
      program_(std::move(lowered_.kernel), std::move(emitter), settings) {}

std::string Specialization::place_of(const ir::Failure& failure) const {
    return fmt::format("{}, line {}", program_.file_name(failure.position), failure.position.line);
}

std::string Specialization::explain(std::span<const uint64_t> lanes) const {
    ir::Kernel kernel = program_.kernel();
    for (ir::Remark& remark : program_.remarks_on_code())
        kernel.remarks.push_back(std::move(remark));
    program_.foresee(lanes, kernel.remarks);
    return explanation(kernel, signature_, lowered_.functions);
}

const front::Datum& chosen_case(const front::Datum& result, std::span<const uint64_t> lanes) {
    size_t k = 0;
    while (k + 1 < result.items.size() && !lanes[result.lane + k]) ++k;
    return result.items[k];
}

}  // namespace lanefold::driver
