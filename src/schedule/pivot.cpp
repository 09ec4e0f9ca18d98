#include "schedule/pivot.h"

#include <algorithm>

#include "analysis/polynomial.h"
#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

Value iteration_that_writes(const Statement& store, const Statement& load, Value index,
                            DependsOn& is_local) {
    for (size_t axis = 0; axis < rank_of(store.array()); ++axis) {
        const auto written = analysis::Polynomial::of(store.subscripts()[axis]);
        if (!(written.coefficient_of(index) == 1) || is_local(load.subscripts()[axis])) continue;
        const Value rest = written.without(index).to_value(index.context());
        if (!is_local(rest)) return load.subscripts()[axis] - rest;
    }
    return {};
}

}  // namespace

Value pivot_of(const Statement& loop) {
    ValueMap<const Statement*> stores;
    walk(loop.body(), [&](const Statement& store) {
        if (store.is(Kind::Store)) stores.emplace(store.array(), &store);
    });
    std::optional<DependsOn> is_local;
    Value pivot;
    walk(loop.body(), [&](const Statement& load) {
        if (pivot || !load.is(Kind::Load) || !stores.contains(load.array())) return;
        if (!is_local) is_local.emplace(defined_within(loop));
        pivot = iteration_that_writes(*stores[load.array()], load, loop.index(), *is_local);
    });
    return pivot;
}

}  // namespace lanefold::schedule
