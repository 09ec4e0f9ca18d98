// The PTX for a Multiply. Private to this folder.
#pragma once

#include "ir/tile_product.h"
#include "target/llvm/values.h"

namespace lanefold::target {

class TensorCoreEmitter {
public:
    using Registers = std::vector<llvm::Value*>;

    // The tiles' addresses are 32-bit integers in shared memory.
    TensorCoreEmitter(llvm::IRBuilder<>& builder, const ir::TileProduct& form, llvm::Value* thread,
                      std::array<llvm::Value*, 2> tiles)
        : b(builder), form_(form), thread_(thread), tiles_(tiles) {}

    // Four warps work in the background, so the sums must pass through `wait` before any other use.
    Registers start(Registers sums);
    static Registers wait(llvm::IRBuilder<>& builder, const Registers& sums);

    // Lets four warps' tensor cores see what this thread has put in shared memory.
    static void publish(llvm::IRBuilder<>& builder);

private:
    Registers by_one_warp(Registers sums);
    Registers by_four_warps(const Registers& sums);
    Registers load_fragments(int factor, int along_side, int step);
    llvm::Value* descriptor(int factor, int step);
    std::string shape_and_types(int rows, int columns, const char* layouts) const;

    llvm::IRBuilder<>& b;
    const ir::TileProduct& form_;
    llvm::Value* thread_;
    std::array<llvm::Value*, 2> tiles_;
};

}  // namespace lanefold::target
