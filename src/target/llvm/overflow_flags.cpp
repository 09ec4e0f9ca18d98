// The IR tests a signed sum for overflow by its signs, which suits vectors. A scalar has a flag.
#include "target/llvm/overflow_flags.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

namespace lanefold::target {
namespace {

using namespace llvm::PatternMatch;

struct Tested {
    llvm::Value* result = nullptr;
    llvm::Intrinsic::ID with_flag = llvm::Intrinsic::not_intrinsic;
};

// The operation that has overflowed if these bits are negative.
Tested told_by_sign(llvm::Value* bits) {
    llvm::Value* left = nullptr;
    llvm::Value* right = nullptr;
    if (!match(bits, m_And(m_Value(left), m_Value(right)))) return {};
    for (int turn = 0; turn < 4; ++turn) {
        llvm::Value* a = nullptr;
        llvm::Value* b = nullptr;
        llvm::Value* result = nullptr;
        if (turn == 2) std::swap(left, right);
        if (!match(left, m_Xor(m_Value(a), m_Value(result)))) return {};
        if (turn % 2 == 1) std::swap(a, result);
        if (match(result, m_c_Add(m_Specific(a), m_Value(b))) &&
            match(right, m_c_Xor(m_Specific(b), m_Specific(result))))
            return {result, llvm::Intrinsic::sadd_with_overflow};
        if (match(result, m_Sub(m_Specific(a), m_Value(b))) &&
            match(right, m_c_Xor(m_Specific(a), m_Specific(b))))
            return {result, llvm::Intrinsic::ssub_with_overflow};
    }
    return {};
}

// The product that has overflowed if its high half is not the sign of its low one.
Tested told_by_halves(llvm::Value* high, llvm::Value* sign) {
    llvm::Value* a = nullptr;
    llvm::Value* b = nullptr;
    llvm::Value* result = nullptr;
    const auto wide = m_c_Mul(m_SExt(m_Deferred(a)), m_SExt(m_Deferred(b)));
    const auto top = m_SpecificInt(63);
    if (match(sign, m_AShr(m_Value(result), m_CombineOr(top, m_UMin(top, top)))) &&
        match(result, m_Mul(m_Value(a), m_Value(b))) &&
        match(high, m_Trunc(m_Shr(wide, m_SpecificInt(64)))))
        return {result, llvm::Intrinsic::smul_with_overflow};
    return {};
}

void use_flag(llvm::ICmpInst& test) {
    llvm::Value* x = test.getOperand(0);
    llvm::Value* y = test.getOperand(1);
    const llvm::CmpInst::Predicate predicate = test.getPredicate();
    Tested tested;
    if (predicate == llvm::CmpInst::ICMP_SLT && match(y, m_Zero())) tested = told_by_sign(x);
    if (predicate == llvm::CmpInst::ICMP_SLE && match(x, m_Zero())) tested = told_by_sign(y);
    if (test.isEquality() && match(y, m_Zero()))
        match(test.getOperand(0), m_Sub(m_Value(x), m_Value(y)));
    if (test.isEquality()) tested = told_by_halves(x, y);
    if (test.isEquality() && tested.result == nullptr) tested = told_by_halves(y, x);
    auto* operation = llvm::dyn_cast_or_null<llvm::Instruction>(tested.result);
    if (operation == nullptr) return;

    llvm::IRBuilder<> b(operation);
    llvm::Value* both = b.CreateBinaryIntrinsic(tested.with_flag, operation->getOperand(0),
                                                operation->getOperand(1));
    operation->replaceAllUsesWith(b.CreateExtractValue(both, 0));
    b.SetInsertPoint(&test);
    llvm::Value* overflows = b.CreateExtractValue(both, 1);
    const bool asks_if_it_fits =
        predicate == llvm::CmpInst::ICMP_SLE || predicate == llvm::CmpInst::ICMP_EQ;
    test.replaceAllUsesWith(asks_if_it_fits ? b.CreateNot(overflows) : overflows);
}

}  // namespace

void use_overflow_flags(llvm::Module& module) {
    for (llvm::Function& function : module) {
        for (llvm::Instruction& step : llvm::instructions(function)) {
            auto* test = llvm::dyn_cast<llvm::ICmpInst>(&step);
            if (test != nullptr && test->getOperand(0)->getType()->isIntegerTy(64)) use_flag(*test);
        }
    }
}

}  // namespace lanefold::target
