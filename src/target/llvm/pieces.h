// Moves stretches of a finished function into functions of their own. Private to this folder.
#pragma once

#include <span>

namespace llvm {
class BasicBlock;
class Function;
}  // namespace llvm

namespace lanefold::target {

// The blocks from `first` up to `next`, in the function's order. Control enters them only at
// `first`, which has no phis, by one unconditional branch.
struct Piece {
    llvm::BasicBlock* first;
    llvm::BasicBlock* next;
};

// A piece that lies within another comes before it. A value that is made in one function and used
// in another goes through a frame that they all share, so it costs nothing in those between.
void move_out(llvm::Function& whole, std::span<const Piece> pieces);

}  // namespace lanefold::target
