#include "target/llvm/float_state.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsARM.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace lanefold::target {
namespace {

namespace Intrinsic = llvm::Intrinsic;

// The register that holds a processor's modes. Its other bits, such as raised flags, stay.
class ControlRegister {
public:
    explicit ControlRegister(llvm::IRBuilder<>& builder)
        : b(builder), triple_(b.GetInsertBlock()->getModule()->getTargetTriple()) {
        if (triple_.isX86()) slot_ = b.CreateAlloca(b.getInt32Ty());
    }

    // The bits to flip for the default state.
    llvm::Value* deviation() {
        if (triple_.isX86()) return b.CreateAnd(b.CreateXor(read(), 0x1f80), 0xffc0);
        if (triple_.isRISCV()) return b.CreateXor(read(), 1);  // LLVM's number for "to nearest"
        if (triple_.isAArch64()) return read();
        return b.CreateAnd(read(), 0x03c00000);  // default NaN, flush to zero and rounding
    }

    void flip(llvm::Value* bits) {
        llvm::Value* state = b.CreateXor(read(), bits);
        if (triple_.isX86()) {
            b.CreateStore(state, slot_);
            b.CreateIntrinsic(Intrinsic::x86_sse_ldmxcsr, {slot_});
        } else if (triple_.isRISCV()) {
            b.CreateIntrinsic(Intrinsic::set_rounding, {state});
        } else if (triple_.isAArch64()) {
            b.CreateIntrinsic(Intrinsic::aarch64_set_fpcr, {state});
        } else {
            b.CreateIntrinsic(Intrinsic::arm_set_fpscr, {state});
        }
    }

private:
    llvm::Value* read() {
        if (triple_.isRISCV())
            return b.CreateIntrinsic(b.getInt32Ty(), Intrinsic::get_rounding, {});
        if (triple_.isAArch64()) return b.CreateIntrinsic(Intrinsic::aarch64_get_fpcr, {});
        if (!triple_.isX86()) return b.CreateIntrinsic(Intrinsic::arm_get_fpscr, {});
        b.CreateIntrinsic(Intrinsic::x86_sse_stmxcsr, {slot_});
        return b.CreateLoad(b.getInt32Ty(), slot_);
    }

    llvm::IRBuilder<>& b;
    const llvm::Triple& triple_;
    llvm::Value* slot_ = nullptr;
};

bool computes_floats(const llvm::Instruction& step) {
    if (llvm::isa<llvm::LoadInst, llvm::StoreInst, llvm::PHINode, llvm::BitCastInst>(step))
        return false;
    if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&step);
        call != nullptr && call->getCalledFunction() != nullptr &&
        llvm::any_of(llvm::instructions(*call->getCalledFunction()), computes_floats))
        return true;
    const auto is_float = [](const llvm::Value* value) {
        return value->getType()->isFPOrFPVectorTy();
    };
    return is_float(&step) || llvm::any_of(step.operand_values(), is_float);
}

}  // namespace

// Each change of state has a block of its own. LLVM takes float operations to be free of the state,
// and within one block it could move them across the change.
void use_default_float_state(llvm::Function& function) {
    if (llvm::none_of(llvm::instructions(function), computes_floats)) return;
    std::vector<llvm::Instruction*> places;
    llvm::BasicBlock& entry = function.getEntryBlock();
    for (llvm::Instruction& step : llvm::make_early_inc_range(entry)) {
        if (llvm::isa<llvm::AllocaInst>(step) && &step != &entry.front())
            step.moveBefore(entry.begin());
    }
    places.push_back(&*entry.getFirstNonPHIOrDbgOrAlloca());
    for (llvm::BasicBlock& block : function) {
        if (llvm::isa<llvm::ReturnInst>(block.getTerminator()))
            places.push_back(block.getTerminator());
    }

    llvm::IRBuilder<> b(places[0]);
    ControlRegister control(b);
    llvm::Value* deviation = control.deviation();
    llvm::MDNode* unlikely = llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights();
    for (llvm::Instruction* place : places) {
        b.SetInsertPoint(place);
        b.SetInsertPoint(
            llvm::SplitBlockAndInsertIfThen(b.CreateIsNotNull(deviation), place, false, unlikely));
        control.flip(deviation);
    }
}

}  // namespace lanefold::target
