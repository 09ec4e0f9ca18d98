// The `split-scans` pass, for loops that use their running totals, as `cumsum` and `x[mask]` do.
// The iterations are cut into chunks. Threads first total each chunk, one thread then finds what
// precedes each, and threads run the chunks from there. Float totals would round differently so.
#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/reduction.h"
#include "analysis/speculation.h"
#include "schedule/gpu/cells.h"
#include "schedule/gpu/cursors.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/passes.h"
#include "schedule/model.h"
#include "schedule/rewrite.h"
#include "schedule/summary/work.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int64_t fewest_iterations = 512;  // that repay three launches in place of one

void keep_what_yields_need(Block& block, ValueSet& needed) {
    for (Value yield : block.yields) collect(yield, needed);
    std::vector<Statement> kept;
    for (Statement& statement : std::views::reverse(block.statements)) {
        if (std::ranges::none_of(statement.results, [&](Value it) { return needed.contains(it); }))
            continue;
        for (Block& inner : statement.blocks) keep_what_yields_need(inner, needed);
        for (Value operand : statement.operands) collect(operand, needed);
        kept.push_back(std::move(statement));
    }
    std::ranges::reverse(kept);
    block.statements = std::move(kept);
}

// The totals are taken ahead of all stores and checks.
bool may_run_ahead(const Statement& totals, const Statement& loop) {
    const ValueSet loaded = defined_within(totals);
    bool holds = true;
    std::vector<const Statement*> stores;  // that may come first in an iteration
    const auto note_store = [&](const Statement& statement) {
        if (statement.is(Kind::Store)) stores.push_back(&statement);
    };
    walk(loop.body(), [&](const Statement& statement) {
        if (statement.is_access() && analysis::has_overstated_extent(statement.array()))
            holds &= !may_raise(loop);
        note_store(statement);
        if (statement.is_loop()) walk(statement.body(), note_store);
        if (!statement.is(Kind::Load) || !loaded.contains(statement.results[0])) return;
        holds &= std::ranges::none_of(stores,
                                      [&](auto* store) { return may_conflict(statement, *store); });
    });
    return holds;
}

// The loop with only what its accumulators need, if it is a scan.
std::optional<Statement> totals_of(Summary& summary, const target::Gpu& gpu) {
    const Statement& loop = summary.loop;
    if (!loop.no_overlap || contains(loop.body(), Kind::Exit) ||
        contains(loop.body(), Kind::Allocate) || (may_raise(loop) && !gpu.has_int64_atomics) ||
        std::ranges::any_of(loop.results, [](Value it) { return it.type().is_float(); }) ||
        summary.reductions().recurrences.empty())
        return std::nullopt;
    Statement totals = loop;
    ValueSet needed;
    keep_what_yields_need(totals.body(), needed);
    if (analysis::find_reductions(totals).folds.size() != loop.results.size() ||
        !may_run_ahead(totals, loop))
        return std::nullopt;
    const Cursors cursors(loop);
    for (const analysis::Conflict& conflict : summary.dependences().carried(/*exhaustive=*/true)) {
        if (!cursors.keep_apart(*conflict.first, *conflict.second)) return std::nullopt;
    }
    return totals;
}

// The totals skip the checks, and a chunk may start from one that an earlier chunk will refuse.
Statement with_accesses_in_range(Statement loop) {
    walk(loop.body(), [](Statement& access) {
        for (size_t axis = 0; access.is_access() && axis < access.subscripts().size(); ++axis) {
            const Value subscript = access.subscripts()[axis];
            access.operands[1] =
                access.gate() & (0 <= subscript) & (subscript < extents_of(access.array())[axis]);
        }
    });
    return loop;
}

Values build_scan(Builder& build, const Statement& loop, const Statement& totals, Value length) {
    const std::vector<analysis::Fold> folds = analysis::find_reductions(totals).folds;
    const Values initial(loop.initial().begin(), loop.initial().end());
    const Value zero = build.context().i64(0);
    const Value chunks = pieces(trips_of(loop), length);
    const Value cells = allocate_cells(build, chunks * initial.size());
    const auto cell = [&](Value chunk, size_t k) { return cell_at(cells, chunks * k + chunk); };
    const auto load_cells = [&](Value chunk) {
        Values values;
        for (Value like : initial)
            values.push_back(load_cell(build, cell(chunk, values.size()), like.type()));
        return values;
    };
    const auto store_cells = [&](Value chunk, const Values& values) {
        for (size_t k = 0; k < values.size(); ++k) store_cell(build, cell(chunk, k), values[k]);
    };
    const auto run = [&](const Statement& like, Value chunk, const Values& start) {
        const Value first = loop.begin() + chunk * length;
        Values results = copy_over(build, may_raise(loop) ? with_accesses_in_range(like) : like,
                                   first, end_of_strip(first, length, loop.end()), start);
        build.last().derived = true;
        return results;
    };
    const auto for_all_chunks = [&](const std::function<void(Value)>& body) {
        loop_like(build, loop, zero, chunks, {}, [&](Value chunk, const Values&) {
            body(chunk);
            return Values{};
        });
        build.last().marks.threaded = true;
    };

    Values start = initial;
    for (const analysis::Fold& fold : folds)
        start[fold.accumulator] = fold.start_of_piece(initial[fold.accumulator]);
    for_all_chunks([&](Value chunk) { store_cells(chunk, run(totals, chunk, start)); });

    Values results = loop_like(build, loop, zero, chunks, initial, [&](Value chunk, Values so_far) {
        const Values own = load_cells(chunk);
        store_cells(chunk, so_far);
        for (const auto& [k, op, updates] : folds) so_far[k] = binary(op, so_far[k], own[k]);
        return so_far;
    });
    build.last().plain = true;

    for_all_chunks([&](Value chunk) { run(loop, chunk, load_cells(chunk)); });
    return results;
}

}  // namespace

void split_scans(Kernel& kernel, const target::Settings& settings) {
    const target::Gpu& gpu = settings.machine.gpu;
    const auto split = [&](Statement& loop, analysis::Facts& facts,
                           Builder& build) -> std::optional<Values> {
        Summary summary(loop, facts);
        const std::optional<Statement> totals = totals_of(summary, gpu);
        if (!totals) {
            // An inner scan is one thread's work, unless the host must run the loop around it.
            if (contains(loop.body(), Kind::Allocate) && !summary.is_parallel())
                return std::nullopt;
            return build.append(std::move(loop)).results;
        }
        // The chunks' number and the work in each are both near the square root of the whole.
        Work work(build.context(), loop);
        const Value each = work.iterations(loop.body()) + 1.0;
        const Value trips = cast(Scalar::F64, trips_of(loop));
        const Value length = maximum(sqrt(trips / each), 1.0);
        Value suits = (1.0 < trips) & (Model(settings).size(fewest_iterations) <= trips * each);
        if (gpu.loop_budget > 0) suits = suits & (length * each <= gpu.loop_budget / 4);
        kernel.remarks.push_back(
            {loop.position,
             "a scan: when it is long, threads total its chunks, and then run them"});
        return build_versions(build, loop, suits, [&] {
            return build_scan(build, loop, *totals, cast(Scalar::I64, length));
        });
    };
    rewrite_loops(kernel, Order::OuterFirst, split);
}

}  // namespace lanefold::schedule::gpu
