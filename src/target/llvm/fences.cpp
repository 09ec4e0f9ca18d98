#include "target/llvm/fences.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

namespace lanefold::target {
namespace {

using namespace llvm::PatternMatch;

bool may_become_pmulhw(llvm::Instruction& shift) {
    llvm::Value* factor = nullptr;
    if (!shift.getType()->isVectorTy() || shift.getType()->getScalarSizeInBits() <= 32 ||
        !match(&shift, m_Shr(m_Mul(m_Value(), m_Value(factor)), m_Value())))
        return false;
    const llvm::APInt* number = nullptr;
    return !match(factor, m_APInt(number)) || number->isSignedIntN(17);
}

}  // namespace

// Only floats can be fenced.
llvm::Value* fenced_integers(llvm::IRBuilderBase& b, llvm::Value* x) {
    const auto bits = static_cast<unsigned>(x->getType()->getPrimitiveSizeInBits().getFixedValue());
    llvm::Type* floats = llvm::FixedVectorType::get(b.getFloatTy(), bits / 32);
    return b.CreateBitCast(b.CreateArithmeticFence(b.CreateBitCast(x, floats), floats),
                           x->getType());
}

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

void fence_shifted_products(llvm::Module& module) {
    for (llvm::Function& function : module) {
        for (llvm::Instruction& shift : llvm::make_early_inc_range(llvm::instructions(function))) {
            if (!may_become_pmulhw(shift)) continue;
            llvm::IRBuilder<> b(&shift);
            llvm::Type* wide = shift.getType();
            const unsigned half = wide->getScalarSizeInBits() / 2;
            const llvm::APInt* amount = nullptr;
            if (!match(shift.getOperand(1), m_APInt(amount)) || amount->ult(half)) {
                shift.setOperand(0, fenced_integers(b, shift.getOperand(0)));
                continue;
            }
            // The fence goes after a product's top half, which has instructions of its own.
            llvm::Value* top =
                b.CreateTrunc(b.Insert(shift.clone()), wide->getWithNewBitWidth(half));
            shift.replaceAllUsesWith(
                b.CreateIntCast(fenced_integers(b, top), wide, shift.isArithmeticShift()));
            shift.eraseFromParent();
        }
    }
}

void fence_shuffled_bytes(llvm::Module& module) {
    for (llvm::Function& function : module) {
        for (llvm::Instruction& shuffle : llvm::instructions(function)) {
            llvm::Instruction* bytes = nullptr;
            if (!match(&shuffle, m_Shuffle(m_Instruction(bytes), m_Undef())) ||
                llvm::isa<llvm::LoadInst, llvm::InsertElementInst>(bytes) ||
                !bytes->getType()->isIntOrIntVectorTy(8) ||
                bytes->getType()->getPrimitiveSizeInBits().getFixedValue() % 512 != 0)
                continue;
            llvm::IRBuilder<> b(&shuffle);
            shuffle.setOperand(0, fenced_integers(b, bytes));
        }
    }
}

}  // namespace lanefold::target
