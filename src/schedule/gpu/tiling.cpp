#include "schedule/gpu/tiling.h"

#include <algorithm>

#include "analysis/divergence.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

// The loads in inner loops that stay put along `level` and move along `other`.
int loads_shared_along(const Band& band, size_t level, size_t other) {
    analysis::Divergence along(*band[level]);
    analysis::Divergence across(*band[other]);
    int count = 0;
    for (const Statement& loop : band.back()->body().statements) {
        if (!loop.is(Kind::For)) continue;
        walk(loop.body(), [&](const Statement& load) {
            count +=
                load.is(Kind::Load) && !along.varies(load.operands) && across.varies(load.operands);
        });
    }
    return count;
}

// With one bound fixed and the other affine, every index in the box is run by some row.
bool find_box(Tiling& tiling, Work& work) {
    const Band& band = tiling.band;
    for (Side& side : tiling.sides)
        side = {side.level, band[side.level], band[side.level]->begin(),
                trips_of(*band[side.level])};
    if (std::ranges::all_of(band, [&](auto* loop) { return work.has_fixed_range(*loop); }))
        return true;
    if (band.size() != 2) return false;
    DependsOn is_local(defined_within(*band[0]));
    const Statement& inner = *band[1];
    const Value moving = is_local(inner.begin()) ? inner.begin() : inner.end();
    const analysis::Polynomial form = analysis::Polynomial::of(moving);
    if ((is_local(inner.begin()) && is_local(inner.end())) ||
        !form.coefficient_of(band[0]->index()).as_constant() ||
        std::ranges::any_of(form.without(band[0]->index()).atoms(), std::ref(is_local)))
        return false;
    Side& side = tiling.sides[tiling.sides[0].level == 1 ? 0 : 1];
    side.count = work.trips(inner);
    side.begin = is_local(inner.begin()) ? inner.end() - side.count : inner.begin();
    return tiling.is_triangle = true;
}

}  // namespace

std::optional<Tiling> find_tiling(Context& context, const Band& band) {
    const Statement& nest = *band[0];
    if (band.size() < 2 || may_raise(nest) || contains(nest.body(), Kind::Allocate))
        return std::nullopt;
    const size_t lanes = lane_axis(band);
    Tiling tiling{band, {Side{lanes}, Side{lanes}}};
    int most_shared = 0;
    for (size_t level = 0; level < band.size(); ++level) {
        const int shared = std::min(loads_shared_along(band, level, lanes),
                                    loads_shared_along(band, lanes, level));
        if (shared == 0 || shared < most_shared) continue;
        most_shared = shared;
        tiling.sides[1].level = level;
    }
    Work work(context, nest);
    if (most_shared == 0 || !find_box(tiling, work)) return std::nullopt;

    tiling.operations = count_operations(nest.body());
    for (const Statement& loop : band.back()->body().statements) {
        if (!work.has_fixed_range(loop)) continue;
        tiling.depth = tiling.depth ? minimum(tiling.depth, trips_of(loop)) : trips_of(loop);
        const auto loads = std::ranges::count(loop.body().statements, Kind::Load, &Statement::kind);
        tiling.loads = std::max(tiling.loads, static_cast<int>(loads));
        int words = 0;
        for (Value result : loop.results) words += (result.type().bytes() + 3) / 4;
        tiling.carried_words = std::max(tiling.carried_words, words);
    }
    return tiling.depth ? std::optional(tiling) : std::nullopt;
}

}  // namespace lanefold::schedule::gpu
