// Finds scans. scan_launches.cpp runs them.
#include "schedule/gpu/scans.h"

#include <algorithm>
#include <utility>

#include "analysis/reduction.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/slices.h"
#include "schedule/rewrite.h"
#include "simplify/memory.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr size_t most_accumulators = 8;

// Only `fast` lets a sum that its own loop reads round differently, unless the loop is np.cumsum's.
bool keeps_rounding(const Statement& totals, const analysis::Reductions& reductions,
                    target::MathMode math) {
    const bool is_free =
        math == target::MathMode::Fast || (totals.unordered && totals.results.size() == 1);
    return std::ranges::any_of(reductions.folds, [&](const analysis::Fold& fold) {
        return is_free ? analysis::must_keep_order(fold, totals, math)
                       : analysis::changes_rounding(fold, totals);
    });
}

// Makes one loop of two, if the outer only hands its accumulators to the inner.
bool collapse(Scan& scan) {
    Statement& outer = scan.loop;
    if (outer.body().statements.size() != 1) return false;
    const Statement& inner = outer.body().statements[0];
    Context& context = outer.index().context();
    if (!is_independent(inner) || !Work(context, outer).has_fixed_range(inner) ||
        !simplify::same_values(outer.accumulators(), inner.initial()) ||
        !simplify::same_values(outer.body().yields, inner.results))
        return false;
    DependsOn is_outers(ValueSet(outer.accumulators().begin(), outer.accumulators().end()));
    bool reads_outers = false;
    for_each_use(inner.body(), [&](Value use) { reads_outers |= is_outers(use); });
    if (reads_outers) return false;

    const Value width = trips_of(inner);
    const Value number = context.variable(Scalar::I64);
    const Value row = quotient_of(number, width);
    Substitution indices;
    indices.set(outer.index(), outer.begin() + row);
    indices.set(inner.index(), inner.begin() + (number - row * width));
    Block body = inner.body();
    indices.apply(body);
    body.arguments[0] = number;
    scan.trips = scan.trips * cast(Scalar::F64, width);
    outer.operands[1] = trips_of(outer) * width;
    outer.operands[0] = context.i64(0);
    outer.body() = std::move(body);
    return true;
}

}  // namespace

Value quotient_of(Value number, Value divisor) {
    return cast(Scalar::I64, floordiv(cast(Scalar::U64, number), cast(Scalar::U64, divisor)));
}

std::optional<Scan> scan_at(const Statement& loop, const target::Settings& settings) {
    if (!is_independent(loop) || loop.results.empty() || loop.results.size() > most_accumulators ||
        contains(loop.body(), Kind::Allocate) ||
        (!loop.no_overlap && contains(loop.body(), Kind::Store)) ||
        std::ranges::any_of(loop.results, [](Value it) { return it.type().is_pointer(); }) ||
        analysis::find_reductions(loop).recurrences.empty())
        return std::nullopt;
    Scan scan{loop, {}, cast(Scalar::F64, trips_of(loop))};
    while (collapse(scan)) {
    }
    scan.totals = slice_of(scan.loop);
    const analysis::Reductions reductions = analysis::find_reductions(scan.totals);
    if (!reductions.recurrences.empty() || keeps_rounding(scan.totals, reductions, settings.math) ||
        !may_run_ahead(scan.totals, scan.loop))
        return std::nullopt;
    // An iteration may start from totals that an earlier one will refuse.
    if (may_raise(loop)) {
        keep_accesses_in_range(scan.loop);
        keep_accesses_in_range(scan.totals);
    }
    return scan;
}

}  // namespace lanefold::schedule::gpu
