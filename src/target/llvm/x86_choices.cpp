#include "target/llvm/x86_choices.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include "target/llvm/fences.h"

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

constexpr unsigned register_bits = 256;
constexpr int most_comparisons_left_alone = 3;

bool joins_masks(const llvm::Instruction& step) {
    return step.isBitwiseLogicOp() && step.getType()->isVectorTy() &&
           step.getType()->isIntOrIntVectorTy(1);
}

llvm::Value* wide_mask(llvm::Value* mask, llvm::DenseMap<llvm::Value*, llvm::Value*>& made) {
    const auto lanes = llvm::cast<llvm::FixedVectorType>(mask->getType())->getNumElements();
    llvm::Type* wide = mask->getType()->getWithNewBitWidth(register_bits / lanes);
    auto* step = llvm::dyn_cast<llvm::Instruction>(mask);
    if (step == nullptr) return llvm::IRBuilder<>(mask->getContext()).CreateSExt(mask, wide);
    if (llvm::Value* known = made.lookup(mask)) return known;
    llvm::IRBuilder<> b(step->getNextNode());
    llvm::Value* result = joins_masks(*step)
                              ? b.CreateBinOp(llvm::cast<llvm::BinaryOperator>(step)->getOpcode(),
                                              wide_mask(step->getOperand(0), made),
                                              wide_mask(step->getOperand(1), made))
                              : fenced_integers(b, b.CreateSExt(mask, wide));
    return made[mask] = result;
}

}  // namespace

void keep_masks_wide(llvm::Module& module) {
    for (llvm::Function& function : module) {
        // How many each mask is made of, or 0 if it has other parts.
        llvm::DenseMap<llvm::Value*, int> comparisons;
        std::vector<llvm::Instruction*> long_ones;
        for (llvm::Instruction& step : llvm::instructions(function)) {
            if (llvm::isa<llvm::CmpInst>(step) &&
                step.getOperand(0)->getType()->getPrimitiveSizeInBits() == register_bits)
                comparisons[&step] = 1;
            if (!joins_masks(step)) continue;
            const int first = comparisons.lookup(step.getOperand(0));
            const int second = comparisons.lookup(step.getOperand(1));
            if (first == 0 || (second == 0 && !llvm::isa<llvm::Constant>(step.getOperand(1))))
                continue;
            comparisons[&step] = std::min(first + second, most_comparisons_left_alone + 1);
            if (comparisons[&step] > most_comparisons_left_alone) long_ones.push_back(&step);
        }
        llvm::DenseMap<llvm::Value*, llvm::Value*> made;
        for (llvm::Instruction* mask : long_ones) wide_mask(mask, made);
        for (llvm::Instruction* mask : long_ones) {
            auto* wide = llvm::cast<llvm::Instruction>(made[mask]);
            mask->replaceAllUsesWith(llvm::IRBuilder<>(wide->getNextNode()).CreateIsNeg(wide));
        }
    }
}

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
