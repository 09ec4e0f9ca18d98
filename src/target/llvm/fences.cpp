#include "target/llvm/fences.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

namespace lanefold::target {

void fence_float_selects(llvm::Module& module) {
    for (llvm::Function& function : module) {
        for (llvm::Instruction& select : llvm::instructions(function)) {
            if (!llvm::isa<llvm::SelectInst>(select) || !select.getType()->isFPOrFPVectorTy())
                continue;
            llvm::IRBuilder<> after(select.getNextNode());
            llvm::CallInst* fence = after.CreateArithmeticFence(&select, select.getType());
            select.replaceAllUsesWith(fence);
            fence->setArgOperand(0, &select);
        }
    }
}

void remove_fences(llvm::Module& module) {
    for (llvm::Function& function : llvm::make_early_inc_range(module)) {
        if (function.getIntrinsicID() != llvm::Intrinsic::arithmetic_fence) continue;
        while (!function.use_empty()) {
            auto* fence = llvm::cast<llvm::CallInst>(function.user_back());
            fence->replaceAllUsesWith(fence->getArgOperand(0));
            fence->eraseFromParent();
        }
        function.eraseFromParent();
    }
}

}  // namespace lanefold::target
