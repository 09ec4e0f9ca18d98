#include "target/llvm/x86_choices.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

namespace lanefold::target {
namespace {

// One from an earlier block is mostly the same for a whole loop, or has been branched on.
bool is_new(const llvm::Value* condition, const llvm::Instruction& user) {
    const auto* test = llvm::dyn_cast<llvm::Instruction>(condition);
    return test != nullptr && test->getParent() == user.getParent();
}

void make_a_blend(llvm::SelectInst& choice) {
    llvm::IRBuilder<> b(&choice);
    llvm::Type* real = choice.getType();
    auto* test = llvm::dyn_cast<llvm::FCmpInst>(choice.getCondition());
    if (test != nullptr && test->getOperand(0)->getType() == real) {
        if (!test->hasOneUse()) choice.setCondition(b.Insert(test->clone()));
        return;
    }
    const unsigned bits = real->getScalarSizeInBits();
    const auto in_a_register = [&](llvm::Value* scalar) {
        return b.CreateInsertElement(llvm::FixedVectorType::get(real, 128 / bits), scalar,
                                     uint64_t{0});
    };
    llvm::Value* mask = b.CreateSExt(choice.getCondition(), b.getIntNTy(bits));
    llvm::Value* blend = b.CreateIntrinsic(
        bits == 64 ? llvm::Intrinsic::x86_sse41_blendvpd : llvm::Intrinsic::x86_sse41_blendvps, {},
        {in_a_register(choice.getFalseValue()), in_a_register(choice.getTrueValue()),
         in_a_register(b.CreateBitCast(mask, real))});
    choice.replaceAllUsesWith(b.CreateExtractElement(blend, uint64_t{0}));
    choice.eraseFromParent();
}

}  // namespace

void blend_scalar_floats(llvm::Module& module) {
    for (llvm::Function& function : module) {
        for (llvm::Instruction& step : llvm::make_early_inc_range(llvm::instructions(function))) {
            auto* choice = llvm::dyn_cast<llvm::SelectInst>(&step);
            if (choice != nullptr && choice->hasMetadata(llvm::LLVMContext::MD_unpredictable) &&
                (choice->getType()->isFloatTy() || choice->getType()->isDoubleTy()) &&
                is_new(choice->getCondition(), *choice))
                make_a_blend(*choice);
        }
    }
}

void test_old_clauses_first(llvm::Module& module) {
    for (llvm::Function& function : module) {
        for (llvm::Instruction& step : llvm::instructions(function)) {
            auto* join = llvm::dyn_cast<llvm::BinaryOperator>(&step);
            if (join == nullptr || !join->getType()->isIntegerTy(1) || !join->isBitwiseLogicOp())
                continue;
            if (is_new(join->getOperand(0), *join) && !is_new(join->getOperand(1), *join))
                join->swapOperands();
        }
    }
}

}  // namespace lanefold::target
