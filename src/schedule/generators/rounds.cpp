// Which generators each kind of machine asks, in order. A later one sees what earlier ones made.
#include "schedule/generators/generators.h"
#include "schedule/passes.h"

namespace lanefold::schedule {

Plan fuse(ir::Kernel& kernel, const target::Settings& settings) {
    Planning planning(kernel, settings);
    if (settings.machine.has_caches) join_neighbours(planning);
    return std::move(planning.plan);
}

Plan shape(ir::Kernel& kernel, const target::Settings& settings) {
    Planning planning(kernel, settings);
    const target::Machine& machine = settings.machine;
    if (machine.has_threads) fuse_by_bands(planning);
    if (machine.has_threads) block_recurrences(planning);
    isolate_products(planning, /*may_buffer=*/machine.has_threads);
    order_by_memory(planning);
    if (machine.has_caches) coalesce_dense_loops(planning);
    cut_at_pivots(planning);
    return std::move(planning.plan);
}

Plan shape_for_gpu(ir::Kernel& kernel, const target::Settings& settings) {
    Planning planning(kernel, settings);
    isolate_products(planning, /*may_buffer=*/false);
    lift_parallel_loops(planning);
    cut_at_pivots(planning);
    return std::move(planning.plan);
}

Plan divide(ir::Kernel& kernel, const target::Settings& settings) {
    Planning planning(kernel, settings);
    const target::Machine& machine = settings.machine;
    if (machine.has_threads) {
        privatize_sums(planning);
        thread_recurrences(planning);
        thread_long_sums(planning);
    }
    if (machine.has_caches) expand_scratch_arrays(planning);
    if (machine.has_caches) stream_rows(planning);
    if (machine.has_threads) {
        transpose_operands(planning);
        block_sums(planning);
    }
    if (machine.has_caches) unswitch_loops(planning);
    return std::move(planning.plan);
}

Plan overlap(ir::Kernel& kernel, const target::Settings& settings) {
    Planning planning(kernel, settings);
    const target::Machine& machine = settings.machine;
    if (machine.has_threads) tile_time_loops(planning);
    if (machine.widest_lane_bytes > 0 && !settings.small_code) overlap_rows(planning);
    if (machine.widest_lane_bytes > 0) stage_sequential_loops(planning);
    return std::move(planning.plan);
}

Plan schedule(ir::Kernel& kernel, const target::Settings& settings) {
    Planning planning(kernel, settings);
    bind_nests(planning);
    return std::move(planning.plan);
}

}  // namespace lanefold::schedule
