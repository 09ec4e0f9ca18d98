// Steers the x86 back end past poor choices for conditions.
#pragma once

namespace llvm {
class Module;
}

namespace lanefold::target {

// Without mask registers, a select between scalar floats becomes a branch, unless it is the only
// use of a comparison of such floats. This makes it a blend.
void blend_scalar_floats(llvm::Module& module);

// Without mask registers, a long expression over comparisons of whole vectors packs each into half
// a register. This keeps them as wide as they come.
void keep_masks_wide(llvm::Module& module);

// A branch on `a or b` becomes one on each. A clause from an earlier block, such as one that does
// not change in a loop, goes first, since it may spare a test of new data.
void test_old_clauses_first(llvm::Module& module);

}  // namespace lanefold::target
