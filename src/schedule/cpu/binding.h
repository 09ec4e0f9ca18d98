// Binds the loops of a nest to register tiles and threads, and leaves marks for the vectorizer.
#pragma once

#include "ir/builder.h"
#include "schedule/cpu/planner.h"

namespace lanefold::schedule {

// False if the nests inside it must be bound one by one.
bool may_be_bound(const ir::Statement& root);

ir::Values bind_nest(const ir::Statement& root, analysis::Facts& facts, ir::Builder& build,
                     const target::Settings& settings,
                     const std::function<Binding(const Nest&)>& choose,
                     std::vector<ir::Remark>* remarks = nullptr);

// The loops in the order in which a Nest numbers them.
std::vector<const ir::Statement*> numbered_loops(const ir::Statement& root);

inline Allowance allowance_on(const target::Machine& machine, bool is_under_threads) {
    return {.panels = machine.has_caches && !machine.is_scalable(), .threads = !is_under_threads};
}

}  // namespace lanefold::schedule
