// Threads and lanes for nests whose rows depend on each other. Each cell is computed as it was,
// from the same values.
#include <algorithm>

#include "analysis/reuse.h"
#include "schedule/canonical/gate_branches.h"
#include "schedule/cpu/cost.h"
#include "schedule/generators/generators.h"
#include "schedule/rectangle.h"
#include "schedule/stages.h"
#include "schedule/summary/freedom.h"
#include "schedule/threads.h"
#include "schedule/windows.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr double cycles_to_stage = 3;  // for each iteration
constexpr int64_t narrowest_reused_strip_bytes = 256;

int64_t narrowest_strip(const Statement& columns, const Model& model) {
    const int64_t bytes =
        is_innermost(columns) ? model.stream_bytes() : narrowest_reused_strip_bytes;
    int64_t width = 1;
    walk(columns.body(), [&](const Statement& store) {
        if (store.is(Kind::Store) &&
            analysis::motion_of(store, columns) == analysis::Motion::Contiguous)
            width = std::max(width, bytes / store.array().type().bytes());
    });
    return width;
}

// What a row does in one column.
struct Cell {
    size_t operations = 0;
    int widest_bytes = 1;
    bool is_plain = true;  // it neither allocates nor calls a math function
};

Cell cell_of(const Statement& rows) {
    Cell cell;
    for (const Statement& columns : rows.body().statements) {
        if (!columns.is_loop()) continue;
        ValueSet nodes;
        for_each_use(columns.body(), [&](Value use) { collect(use, nodes); });
        cell.operations += std::ranges::count_if(nodes, DependsOn(defined_within(columns)));
        cell.is_plain &=
            std::ranges::none_of(nodes, [](Value node) { return node.is(Op::Call); }) &&
            !contains(columns.body(), Kind::Allocate);
        for (const Value result : columns.results)
            cell.widest_bytes = std::max(cell.widest_bytes, result.type().bytes());
        walk(columns.body(), [&](const Statement& access) {
            if (access.is_access())
                cell.widest_bytes = std::max(cell.widest_bytes, access.array().type().bytes());
        });
    }
    return cell;
}

// Whether a row waits for the chain from cell to cell, and not just for its own instructions.
bool waits_for_its_chain(Summary& summary, const target::Machine& machine) {
    const Statement& columns = summary.loop;
    if (!is_sequential(summary)) return false;
    if (!is_innermost(columns)) return true;
    ValueMap<double> latency;
    for (const Value accumulator : columns.accumulators()) latency[accumulator] = 0;
    ValueSet seen;
    for_each_use(columns.body(), [&](Value use) {
        post_order(
            use, [&](Value node) { return seen.contains(node); },
            [&](Value node) {
                seen.insert(node);
                for (const Value operand : node.operands()) {
                    if (latency.contains(operand))
                        latency[node] = std::max(
                            latency[node], latency[operand] + price_of(node, machine).latency);
                }
            });
    });
    return std::ranges::any_of(columns.body().yields,
                               [&](Value yield) { return latency[yield] > 1; }) ||
           !summary.is_parallel();
}

// Independent rows are the planner's, and so are columns that can have lanes.
bool is_recurrence_both_ways(const Statement& rows, analysis::Facts& facts,
                             const target::Machine& machine) {
    const auto& body = rows.body().statements;
    const auto is_flat = [](const Statement& s) {
        return s.blocks.empty() || (is_counted(s) && is_innermost(s));
    };
    if (!rows.no_overlap || rows.marks != Marks{} || !std::ranges::all_of(body, is_flat) ||
        has_ordered_effects(rows))
        return false;
    Summary summary(rows, facts);
    return std::ranges::any_of(body,
                               [&](const Statement& columns) {
                                   return columns.is_loop() &&
                                          contains(columns.body(), Kind::Store) &&
                                          waits_for_its_chain(summary.of(columns), machine);
                               }) &&
           !summary.is_parallel();
}

// Two vectors hide each other's latency, if their windows fit the registers. More rows spend longer
// apart, at both ends, and rows of a table store their lanes one by one.
int lanes_for(const RowPipeline& pipeline, const Cell& cell, const target::Machine& machine) {
    const int64_t carried =
        std::ssize(pipeline.windows) * pipeline.lag + std::ssize(pipeline.states);
    const int vectors = machine.fma_latency > 1 && 2 * carried <= machine.vector_registers ? 2 : 1;
    const bool is_rolling = std::ranges::all_of(pipeline.windows, &Window::is_rolling);
    return std::clamp(vectors * machine.vector_bytes / cell.widest_bytes, 2, is_rolling ? 16 : 8);
}

// Gives the loops that are left for nests with few columns, if there can be such.
Labels propose_skew(Draft& draft, const Label& rows, const Cell& cell) {
    const Model& model = draft.planning.model;
    const RowPipeline pipeline((Site(draft, rows)));
    const int64_t lanes =
        std::max<int64_t>(2, model.least(lanes_for(pipeline, cell, model.machine())));
    const Position position = pipeline.rows.position;
    for (const Sweep& sweep : pipeline.sweeps)
        draft.planning.kernel.remarks.push_back(
            {sweep.loop->position, fmt::format("runs in the lanes of line {}", position.line)});
    Labels otherwise =
        draft.must("version {0} when {1} >= {2} and {0} >= {3}", rows,
                   draft.label(*pipeline.sweeps[0].loop), 3 * lanes * pipeline.lag / 2, lanes);
    draft.must("skew {} {}", rows, lanes);
    draft.explain(
        position,
        fmt::format("vectorized along diagonals: {} lanes, when its rows are long enough", lanes));
    return otherwise;
}

bool has_work_to_run_ahead(const Statement& loop, const target::Settings& settings) {
    if (!is_counted(loop) || !Stages::suit(loop)) return false;
    const Statement flat = without_branches(loop);
    Stages stages(flat);
    return stages.are_possible() &&
           Model(settings).is_repaid(stages.gain(settings.machine), cycles_to_stage);
}

}  // namespace

// Independent recurrences that each have a scratch array, as a batch of tridiagonal systems has.
void expand_scratch_arrays(Planning& planning) {
    const target::Machine& machine = planning.settings.machine;
    const auto allocates_for_flat_loops = [](const Statement& batch) {
        bool holds = contains(batch.body(), Kind::Allocate) && !is_innermost(batch) &&
                     !contains(batch.body(), Kind::Check);
        walk(batch.body(), [&](const Statement& inner) {
            holds &= !inner.is_loop() || inner.plain || (is_counted(inner) && is_innermost(inner));
        });
        return holds;
    };
    rewrite_parallel_loops(
        planning.kernel, allocates_for_flat_loops,
        proposing(planning, [&](Draft& draft, const Label& label) {
            const Statement& batch = draft[label];
            const Position position = batch.position;
            Summary summary(batch, draft.facts);
            const bool waits =
                std::ranges::any_of(batch.body().statements, [&](const Statement& inner) {
                    return is_counted(inner) && waits_for_its_chain(summary.of(inner), machine);
                });
            if (waits && draft.may("expand {} by {}", label,
                                   std::max(8, machine.vector_bytes / cell_of(batch).widest_bytes)))
                draft.explain(position,
                              "a few iterations at a time share an allocation, so that they can "
                              "run together");
        }));
}

void stage_sequential_loops(Planning& planning) {
    const target::Settings& settings = planning.settings;
    const LoopRewrite stage = proposing(planning, [&](Draft& draft, const Label& loop) {
        const Position position = draft[loop].position;
        if (draft.may("stage {} by 128", loop))
            draft.explain(position,
                          "split in two: the independent work runs ahead of the sequential part, a "
                          "strip at a time");
    });
    rewrite_loops(
        planning.kernel, Order::OuterFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            bool has_candidate = has_work_to_run_ahead(loop, settings);
            walk(loop.body(), [&](const Statement& inner) {
                has_candidate = has_candidate || has_work_to_run_ahead(inner, settings);
            });
            // Lanes are better spent on a loop that allows them as it is.
            Summary summary(loop, facts);
            if (!has_candidate || loop.marks.lanes > 1 ||
                (!loop.marks.threaded && freedom_of(summary, settings).against_lanes.empty()))
                return build.append(std::move(loop)).results;
            return is_innermost(loop) ? stage(loop, facts, build) : std::nullopt;
        });
}

void overlap_rows(Planning& planning) {
    constexpr size_t most_rows = 4;
    // Beyond this the processor cannot see far enough ahead to overlap the rows.
    constexpr size_t most_operations_in_a_step = 80;
    rewrite_loops(
        planning.kernel, Order::InnerFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            if (!is_recurrence_both_ways(loop, facts, planning.settings.machine))
                return std::nullopt;
            const Cell cell = cell_of(loop);
            const target::Machine& machine = planning.settings.machine;
            if (!cell.is_plain || cell.widest_bytes > machine.widest_lane_bytes)
                return std::nullopt;
            const auto jam = [&](Draft& draft, const Label& rows) {
                const size_t count = std::min(
                    most_rows, most_operations_in_a_step / std::max<size_t>(cell.operations, 1));
                const Position position = draft[rows].position;
                if (count > 1 && draft.may("jam {} {}", rows, count))
                    draft.explain(
                        position,
                        fmt::format("{} iterations at a time, which hide each other's latency",
                                    count));
            };
            if (auto results =
                    planning.propose(loop, facts, build, [&](Draft& draft, const Label& rows) {
                        const Labels otherwise = propose_skew(draft, rows, cell);
                        if (!otherwise.empty()) jam(draft, otherwise[0]);
                    }))
                return results;
            return planning.propose(loop, facts, build, jam);
        });
}

void thread_recurrences(Planning& planning) {
    rewrite_sequential_loops(
        planning.kernel, is_rectangle, proposing(planning, [](Draft& draft, const Label& rows) {
            const Label columns = draft.label(*sole_inner_loop(draft[rows]));
            const Model& model = draft.planning.model;
            if (draft.may("threads {} into work/{} of {} outside {}", columns,
                          model.cycles_per_chunk(), narrowest_strip(draft[columns], model), rows)) {
                draft.explain(columns, "threaded in strips, each of which runs the loop around it");
            } else if (waits_for_its_chain(Site(draft, columns).summary(), model.machine())) {
                draft.must("wavefront {} into work/{}", rows, model.cycles_per_handed_chunk());
                draft.explain(rows, "threaded by diagonals of tiles, when there is enough work");
            }
        }));
}

}  // namespace lanefold::schedule
