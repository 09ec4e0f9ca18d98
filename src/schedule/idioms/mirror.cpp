// In a covariance, a Gram matrix or a table of distances, the inner loop gives the same for (i, j)
// as for (j, i). Then it runs for one triangle, and the rest of the body runs for both cells.
#include <algorithm>

#include "analysis/symmetry.h"
#include "schedule/model.h"
#include "schedule/passes.h"
#include "schedule/rectangle.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t fewest_rows = 128;  // rows are not jammed along the diagonal

// A loop that serves both cells.
struct Shared {
    const Statement* loop;
    std::vector<size_t> started_apart;  // sums that each cell adds to a value of its own
};

bool holds_a_sum(const Statement& rows) {
    if (!rows.results.empty() || !is_rectangle(rows)) return false;
    const Statement& columns = rows.body().statements.back();
    return columns.results.empty() &&
           std::ranges::any_of(columns.body().statements, [](const Statement& inner) {
               return is_counted(inner) && !inner.results.empty();
           });
}

// The two cells take turns, statement by statement. On the diagonal they are one cell, so each
// statement must bear running twice.
bool may_run_twice(const Statement& statement) {
    const auto holds = [&](Kind kind) {
        return statement.is(kind) || std::ranges::any_of(statement.blocks, [&](const Block& block) {
                   return contains(block, kind);
               });
    };
    return !holds(Kind::Allocate) && !(holds(Kind::Store) && holds(Kind::Load));
}

std::optional<Shared> as_shared(const Statement& loop, analysis::Symmetry& symmetry,
                                const target::Settings& settings) {
    const std::vector<analysis::Fold> folds = analysis::find_reductions(loop).folds;
    Shared shared{&loop};
    for (size_t k = 0; k < loop.results.size(); ++k) {
        if (symmetry.holds_for(loop.initial()[k])) continue;
        const auto fold = std::ranges::find(folds, k, &analysis::Fold::accumulator);
        if (fold == folds.end() || fold->op != Op::Add ||
            analysis::must_keep_order(*fold, loop, settings.math))
            return std::nullopt;
        shared.started_apart.push_back(k);
    }
    return shared;
}

// The first loop of the body that both cells can share.
std::optional<Shared> find_shared(const Block& body, Value row, Value column,
                                  const DependsOn& is_local, const target::Settings& settings) {
    analysis::Symmetry symmetry(row, column);
    DependsOn varies = is_local;
    for (const Statement& statement : body.statements) {
        if (symmetry.read(statement) && is_counted(statement) && !statement.results.empty() &&
            !varies(statement.begin()) && !varies(statement.end())) {
            if (auto shared = as_shared(statement, symmetry, settings)) return shared;
        }
        if (statement.is_loop()) symmetry.forget(statement.results);
    }
    return std::nullopt;
}

void build_both_cells(Builder& build, const Block& body, const Shared& shared,
                      std::array<Substitution, 2>& cells) {
    for (const Statement& statement : body.statements) {
        if (&statement != shared.loop) {
            for (Substitution& cell : cells) build.append(clone(statement, cell));
            continue;
        }
        Values initial = cells[0](statement.initial());
        for (const size_t k : shared.started_apart)
            initial[k] = analysis::Fold{k, Op::Add}.start_of_piece(initial[k]);
        const Values sums =
            copy_over(build, statement, statement.begin(), statement.end(), initial, cells[0]);
        for (Substitution& cell : cells) {
            Values results = sums;
            for (const size_t k : shared.started_apart)
                results[k] = cell(statement.initial()[k]) + sums[k];
            cell.set(statement.results, results);
        }
    }
}

}  // namespace

void mirror(Kernel& kernel, const target::Settings& settings) {
    rewrite_parallel_loops(
        kernel, holds_a_sum,
        [&](Statement& rows, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            const Statement& columns = rows.body().statements.back();
            // Here the loads between the two loops have joined the body.
            const Statement turned = swapped(rows);
            const Block& body = turned.body().statements[0].body();
            const std::optional<Shared> shared = find_shared(
                body, rows.index(), columns.index(), DependsOn(defined_within(rows)), settings);
            if (!shared || !std::ranges::all_of(body.statements, may_run_twice) ||
                !Summary(turned, facts).is_parallel())
                return std::nullopt;

            const Model model(settings);
            // The second cell is stored one lane at a time.
            const Value is_worth =
                eq(rows.begin(), columns.begin()) & eq(rows.end(), columns.end()) &
                runs_between(rows, model.least(fewest_rows), max_extent) &
                runs_between(*shared->loop, model.reuses_that_hide_a_copy(0.25), max_extent);
            if (is_worth.is_false()) return std::nullopt;
            kernel.remarks.push_back({shared->loop->position,
                                      "is symmetric, so a large square runs it for one triangle"});
            return build_rare_version(build, rows, is_worth, [&] {
                return loop_like(
                    build, rows, rows.begin(), rows.end(), {}, [&](Value i, const Values&) {
                        return loop_like(
                            build, columns, rows.begin(), i + 1, {}, [&](Value j, const Values&) {
                                std::array<Substitution, 2> cells;
                                cells[0].set(Values{rows.index(), columns.index()}, Values{i, j});
                                cells[1].set(Values{rows.index(), columns.index()}, Values{j, i});
                                build_both_cells(build, body, *shared, cells);
                                return Values{};
                            });
                    });
            });
        });
}

}  // namespace lanefold::schedule
