// Keeps errors exact in loops whose iterations are reordered.
#pragma once

#include <optional>

#include "ir/kernel.h"

namespace lanefold::schedule {

// A plain copy of the loop that only runs its checks, to be the replay of a Try. Nothing if the
// checks depend on memory that the loop writes, since a replay would then see other values.
std::optional<ir::Block> replay_of(const ir::Statement& loop);

// The same, where the checks read an array that the guard lets be the one written, as in a call
// `f(x, out=x)`. It is right only if `are_apart` holds.
struct Replay {
    ir::Block block;
    ir::Value are_apart;
};
std::optional<Replay> replay_unless_in_place(const ir::Statement& loop);

// Under a replay a check only has to notice that something failed, so neighbouring checks become
// one, with no details.
void merge_checks(ir::Block& block);

}  // namespace lanefold::schedule
