// The passes of the simplifier and the affine layer. Each keeps what a kernel computes and raises.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::simplify {

class Trace;

// Rewrites values and statements to a fixed point, and removes dead code.
void simplify(ir::Kernel& kernel, const target::Settings& settings);
void simplify_traced(ir::Kernel& kernel, const target::Settings& settings, Trace& trace);

// One sweep of `simplify` with short proofs, for the large and regular code that tiling leaves.
void clean_up(ir::Kernel& kernel, const target::Settings& settings);

// Where many loops in a row use one long chain of values, makes variables of its links.
void pin_chains(ir::Kernel& kernel, const target::Settings& settings);

// After a check that a parameter equals a literal, as an `assert` on a shape is, uses the literal.
void fix_sizes(ir::Kernel& kernel, const target::Settings& settings);

// Runs what depends on no argument, and keeps the arrays that it makes as tables.
void precompute(ir::Kernel& kernel, const target::Settings& settings);

// Clamps a float before `int` takes it, where large results would only be clamped anyway.
void clamp_floats(ir::Kernel& kernel, const target::Settings& settings);

// Keeps the excess of Python's ints out of the loops that usually run.
void fit_ints(ir::Kernel& kernel, const target::Settings& settings);

// Tests in a loop that the ints it loads are small, where that spares it their excess.
void test_small_data(ir::Kernel& kernel, const target::Settings& settings);

// Turns AddExcess and its kin into plain operations.
void lower_excess(ir::Kernel& kernel, const target::Settings& settings);

// Tests bounds and overlap once before each nest, and runs a copy without checks if they hold.
void guard(ir::Kernel& kernel, const target::Settings& settings);

// Turns a flat loop over i // m and i % m into a nest, and x[i * m + j] into two subscripts.
void unflatten(ir::Kernel& kernel, const target::Settings& settings);

// Cuts loops where their border conditions change, for `simplify` to decide them in each piece.
void split_borders(ir::Kernel& kernel, const target::Settings& settings);

// Computes integers in the narrowest lanes that their ranges allow. Subscripts stay as they are.
void narrow(ir::Kernel& kernel, const target::Settings& settings);

// For 32-bit machines: does the same for indices, bounds and addresses, so no analysis may follow.
void narrow_addresses(ir::Kernel& kernel, const target::Settings& settings);

// Finds saturating sums and products, and rounding shifts.
void find_fixed_point(ir::Kernel& kernel, const target::Settings& settings);

// Turns division by a constant or a loop-invariant value into multiplications and shifts.
void reduce_division(ir::Kernel& kernel, const target::Settings& settings);

// Makes each index check that is left cost one unsigned comparison.
void lower_checks(ir::Kernel& kernel, const target::Settings& settings);

// Turns each For into a While over its trip count, whose Exit carries the loop's marks.
void lower_for(ir::Kernel& kernel, const target::Settings& settings);

// Turns the opaque Index type into I64.
void lower_index(ir::Kernel& kernel, const target::Settings& settings);

// Reads the fields of objects ahead of the loops that leave them alone, and marks serial loops.
void lift_fields(ir::Kernel& kernel, const target::Settings& settings);

// Marks as serial the loops that may fail while they change the caller's objects.
void keep_changes(ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::simplify
