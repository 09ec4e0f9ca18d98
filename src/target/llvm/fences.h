// Hides from LLVM 22 the patterns that it cannot compile rightly. A fence costs no instruction.
#pragma once

namespace llvm {
class IRBuilderBase;
class Module;
class Value;
}  // namespace llvm

namespace lanefold::target {

llvm::Value* fenced_integers(llvm::IRBuilderBase& b, llvm::Value* x);

// Instcombine takes max(0, max(x, 0)), written with comparisons, for max(x, 0). The two differ
// where x is a NaN or -0.0. So while it runs, each select hides behind a fence.
void fence_float_selects(llvm::Module& module);
void remove_fences(llvm::Module& module);

// Where a and b fit 16 bits, the x86 back end turns a * b >> n into `pmulhw` as if the lanes had
// 32 bits. In wider lanes that loses the sign, and from n = 32 on it gives garbage.
void fence_shifted_products(llvm::Module& module);

// With AVX-512, the back end may never finish a shuffle that spreads out 64 computed bytes.
void fence_shuffled_bytes(llvm::Module& module);

}  // namespace lanefold::target
