// Keeps the x86 back end from making hard-to-predict branches where the IR has none.
#pragma once

namespace llvm {
class Module;
}

namespace lanefold::target {

// Without mask registers, a select between scalar floats becomes a branch, unless it is the only
// use of a comparison of such floats. This makes it a blend.
void blend_scalar_floats(llvm::Module& module);

// A branch on `a or b` becomes one on each. A clause from an earlier block, such as one that does
// not change in a loop, goes first, since it may spare a test of new data.
void test_old_clauses_first(llvm::Module& module);

}  // namespace lanefold::target
