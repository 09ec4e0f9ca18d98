// Turns the marks on loops into vector code.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::vectorize {

// Needs no Call left if slow paths are to be skipped by lane. A marked loop has a unit step, and
// only reductions for accumulators; if it has an Exit, nothing before that stores, checks, or
// loads out of range. A mark that cannot be honoured is dropped, with a remark.
void vectorize(ir::Kernel& kernel, const target::Settings& settings);

// Marks the loops that a loop counter can run: innermost, with one exit, no call and a 32-bit
// count.
void form_hardware_loops(ir::Kernel& kernel, const target::Settings& settings);

// `vectorize` leaves a folded loop as `range(0, elements, step)` under active_lanes masks. This
// marks it for the machine's own predication, or else makes it an ordinary vector loop.
void predicate_tails(ir::Kernel& kernel, const target::Settings& settings);

// Makes ordinary vector loops of the predicated ones on a line, or with 0 on every line.
void revert_predication(ir::Kernel& kernel, uint32_t line, std::string_view reason);

// Turns strided vector accesses that lie side by side into whole vectors and shuffles. It makes
// views that overlap their arrays, so no pass that trusts `no_overlap` may follow.
void interleave(ir::Kernel& kernel, const target::Settings& settings);

// Turns subscripts into addresses, for the emitter. It too must come after `no_overlap` is trusted.
void flatten(ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::vectorize
