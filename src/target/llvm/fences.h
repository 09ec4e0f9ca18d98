// Keeps one float select from being combined with another.
//
// LLVM 22's instcombine takes max(0, max(x, 0)), written with comparisons, for max(x, 0). The two
// differ where x is a NaN or -0.0. So while it runs, each select hides behind a fence.
#pragma once

namespace llvm {
class Module;
}

namespace lanefold::target {

void fence_float_selects(llvm::Module& module);
void remove_fences(llvm::Module& module);

}  // namespace lanefold::target
