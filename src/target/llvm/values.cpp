// IR operations are total where LLVM's are not, so division, shifts and conversions are fenced.
#include "target/llvm/values.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <bit>
#include <numeric>

namespace lanefold::target {

using ir::Op;
using ir::Scalar;
using llvm::ConstantInt;
namespace Intrinsic = llvm::Intrinsic;

llvm::Type* ValueEmitter::type(ir::Type type) const {
    llvm::Type* element = b.getIntNTy(type.bits());
    if (type.is_float()) element = type.bits() == 32 ? b.getFloatTy() : b.getDoubleTy();
    if (type.is_pointer()) element = b.getPtrTy();
    return type.is_vector() ? llvm::VectorType::get(element, element_count(type)) : element;
}

llvm::ElementCount ValueEmitter::element_count(ir::Type type) const {
    return type.is_scalable && machine.is_scalable()
               ? llvm::ElementCount::getScalable(type.lanes / least_vscale())
               : llvm::ElementCount::getFixed(type.lanes);
}

llvm::Type* ValueEmitter::memory_type(ir::Type of) const {
    return type(of.is_bool() ? of.with_scalar(Scalar::U8) : of);
}

llvm::Value* ValueEmitter::to_memory(llvm::Value* value, ir::Type of) const {
    return of.is_bool() ? b.CreateZExt(value, memory_type(of)) : value;
}

llvm::Value* ValueEmitter::from_memory(llvm::Value* value, ir::Type of) const {
    return of.is_bool() ? b.CreateIsNotNull(value) : value;
}

llvm::Value* ValueEmitter::stack_memory(int64_t bytes) const {
    llvm::BasicBlock& entry = b.GetInsertBlock()->getParent()->getEntryBlock();
    llvm::AllocaInst* memory = llvm::IRBuilder<>(&entry, entry.begin())
                                   .CreateAlloca(llvm::ArrayType::get(b.getInt8Ty(), bytes));
    memory->setAlignment(llvm::Align(machine.has_caches ? 64 : 8));
    return memory;
}

llvm::Value* ValueEmitter::spare_slot(bool for_loads) {
    if (for_loads) {
        llvm::Module& module = *b.GetInsertBlock()->getModule();
        return module.getOrInsertGlobal("zero", b.getInt64Ty(), [&] {
            return new llvm::GlobalVariable(module, b.getInt64Ty(), true,
                                            llvm::GlobalValue::PrivateLinkage, b.getInt64(0),
                                            "zero");
        });
    }
    if (spare_ == nullptr) spare_ = stack_memory(8);
    // Hidden behind a freeze, or LLVM would split the slot's uses into branches again.
    return b.CreateFreeze(spare_);
}

llvm::BasicBlock* ValueEmitter::new_block(const char* name) const {
    return llvm::BasicBlock::Create(b.getContext(), name, b.GetInsertBlock()->getParent());
}

llvm::MDNode* ValueEmitter::unlikely() const {
    return llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights();
}

llvm::Value* ValueEmitter::select(llvm::Value* condition, llvm::Value* x, llvm::Value* y) const {
    llvm::Value* chosen = b.CreateSelect(condition, x, y);
    if (auto* instruction = llvm::dyn_cast<llvm::SelectInst>(chosen)) {
        instruction->setMetadata(llvm::LLVMContext::MD_unpredictable,
                                 llvm::MDBuilder(b.getContext()).createUnpredictable());
    }
    return chosen;
}

llvm::Type* ValueEmitter::held_type(ir::Type of) const {
    if (!of.is_bool() || !of.is_vector() || machine.has_mask_registers) return type(of);
    return type(of.with_scalar(
        ir::integer_scalar(std::clamp(8 * machine.vector_bytes / of.lanes, 8, 64), true)));
}

llvm::Value* ValueEmitter::operator[](ir::Value value) {
    llvm::Value* result = held(value);
    return result->getType() == type(value.type()) ? result : b.CreateIsNeg(result);
}

llvm::Value* ValueEmitter::held(ir::Value value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    const ir::Type of = value.type();
    if (value.is(Op::Invalid)) return llvm::Constant::getNullValue(held_type(of));
    if (value.is(Op::Table)) {
        llvm::Constant* bytes = llvm::ConstantDataArray::getString(
            b.getContext(), value.context().table_bytes(value), false);
        auto* table =
            new llvm::GlobalVariable(*b.GetInsertBlock()->getModule(), bytes->getType(), true,
                                     llvm::GlobalValue::PrivateLinkage, bytes, "table");
        table->setAlignment(llvm::Align(machine.has_caches ? 64 : 8));
        return known_[value] = table;
    }
    if (!value.is(Op::Literal))
        throw std::logic_error("the emitter met a value before its definition");
    llvm::Type* bits_type = b.getIntNTy(of.bits());
    if (of.is_vector()) bits_type = llvm::VectorType::get(bits_type, element_count(of));
    llvm::Value* bits =
        ConstantInt::get(bits_type, llvm::APInt(64, value.payload()).trunc(of.bits()));
    return b.CreateSExt(b.CreateBitOrPointerCast(bits, type(of)), held_type(of));
}

void ValueEmitter::compute(ir::Value value) {
    const bool is_loops_own = value.is(Op::ActiveLanes) && known_.contains(value);
    if (!value.is(Op::Array) && !is_loops_own) bind(value, operation(value));
}

llvm::Value* ValueEmitter::compare(Op op, ir::Type of, llvm::Value* x, llvm::Value* y) const {
    using P = llvm::CmpInst::Predicate;
    constexpr P on_floats[] = {P::FCMP_OLT, P::FCMP_OLE, P::FCMP_OEQ, P::FCMP_UNE};
    constexpr P on_signed[] = {P::ICMP_SLT, P::ICMP_SLE, P::ICMP_EQ, P::ICMP_NE};
    constexpr P on_unsigned[] = {P::ICMP_ULT, P::ICMP_ULE, P::ICMP_EQ, P::ICMP_NE};
    const P* predicates = of.is_float() ? on_floats : of.is_signed() ? on_signed : on_unsigned;

    return b.CreateCmp(predicates[static_cast<int>(op) - static_cast<int>(Op::Lt)], hidden(x, 0),
                       hidden(y, 1));
}

llvm::Value* ValueEmitter::convert(ir::Type to, ir::Type from, llvm::Value* x) const {
    llvm::Type* wanted = type(to);
    if (to.is_pointer() || from.is_pointer()) return b.CreateBitOrPointerCast(x, wanted);
    if (to.is_bool()) return compare(Op::Ne, from, x, llvm::Constant::getNullValue(x->getType()));
    if (from.is_float() && to.is_float()) return b.CreateFPCast(x, wanted);
    const ir::Type whole = to.is_float() ? from : to;
    if (to.is_float() != from.is_float() && whole.is_signed() && whole.bits() == 64 &&
        to.is_vector() && !machine.has_int64_vector_multiply) {
        return convert_through_32_bits(to, from, x);
    }
    return convert_directly(to, from, x);
}

// Without an instruction for 64-bit lanes the conversion goes lane by lane, so values that fit
// 32 bits, as nearly all do, take a short cut.
llvm::Value* ValueEmitter::convert_through_32_bits(ir::Type to, ir::Type from,
                                                   llvm::Value* x) const {
    const ir::Type narrow = to.with_scalar(Scalar::I32);
    llvm::Value* middle = convert_directly(narrow, from, x);
    llvm::Value* quick = convert_directly(to, narrow, middle);
    llvm::Value* too_wide = from.is_float()
                                ? b.CreateFCmpUGE(b.CreateUnaryIntrinsic(Intrinsic::fabs, x),
                                                  llvm::ConstantFP::get(x->getType(), 0x1p31))
                                : b.CreateICmpNE(x, convert_directly(from, narrow, middle));
    llvm::BasicBlock* before = b.GetInsertBlock();
    llvm::BasicBlock* wide = new_block("wide");
    llvm::BasicBlock* after = new_block("converted");
    b.CreateCondBr(b.CreateOrReduce(too_wide), wide, after, unlikely());
    b.SetInsertPoint(wide);
    llvm::Value* slow = convert_directly(to, from, x);
    b.CreateBr(after);
    b.SetInsertPoint(after);
    llvm::PHINode* result = b.CreatePHI(type(to), 2);
    result->addIncoming(quick, before);
    result->addIncoming(slow, wide);
    return result;
}

llvm::Value* ValueEmitter::convert_directly(ir::Type to, ir::Type from, llvm::Value* x) const {
    llvm::Type* wanted = type(to);
    if (to.is_float())
        return from.is_signed() ? b.CreateSIToFP(x, wanted) : b.CreateUIToFP(x, wanted);
    if (!from.is_float()) return b.CreateIntCast(x, wanted, from.is_signed());
    // Out of range, LLVM gives poison.
    return b.CreateFreeze(to.is_signed() ? b.CreateFPToSI(x, wanted) : b.CreateFPToUI(x, wanted));
}

llvm::Value* ValueEmitter::floor_quotient(ir::Value division, llvm::Value* x,
                                          llvm::Value* y) const {
    const ir::Type of = division.type();
    const auto number = [&](int64_t n) { return ConstantInt::getSigned(x->getType(), n); };
    if (const int64_t divisor = division[1].as_integer().value_or(0); divisor > 0) {
        if (of.is_unsigned()) return b.CreateUDiv(x, y);
        if (std::has_single_bit<uint64_t>(divisor))
            return b.CreateAShr(x, std::countr_zero<uint64_t>(divisor));
        llvm::Value* sign = b.CreateAShr(x, of.bits() - 1);  // x // d is ~(~x // d)
        // The mask changes nothing, but tells LLVM that a shorter multiplier will do.
        llvm::Value* natural =
            b.CreateAnd(b.CreateXor(x, sign), llvm::APInt::getSignedMaxValue(of.bits()));
        return b.CreateXor(b.CreateUDiv(natural, y), sign);
    }
    llvm::Value* by_zero = b.CreateIsNull(y);
    llvm::Value* by_minus_one = of.is_signed() ? b.CreateICmpEQ(y, number(-1)) : by_zero;
    llvm::Value* safe = b.CreateSelect(b.CreateOr(by_zero, by_minus_one), number(1), y);
    llvm::Value* quotient = nullptr;
    if (of.is_vector() && of.bits() <= 32) {
        // No vector unit divides integers, and a float of twice the width does it exactly.
        const ir::Type real = of.with_scalar(of.bits() == 32 ? Scalar::F64 : Scalar::F32);
        llvm::Value* ratio = b.CreateFDiv(convert(real, of, x), convert(real, of, safe));
        quotient = convert(of, real, b.CreateUnaryIntrinsic(Intrinsic::floor, ratio));
    } else if (of.is_signed()) {
        llvm::Value* rest = b.CreateSRem(x, safe);
        llvm::Value* rounds_down =
            b.CreateAnd(b.CreateIsNotNull(rest), b.CreateIsNeg(b.CreateXor(rest, safe)));
        quotient = b.CreateAdd(b.CreateSDiv(x, safe), b.CreateSExt(rounds_down, x->getType()));
    } else {
        quotient = b.CreateUDiv(x, safe);
    }
    return b.CreateSelect(by_zero, number(0),
                          b.CreateSelect(by_minus_one, b.CreateNeg(x), quotient));
}

// For lanes under 2^52, which float64 divides exactly. Such an int is the mantissa of 2^52 plus it.
static llvm::Value* divide_as_floats(llvm::IRBuilderBase& b, Op op, llvm::Value* x,
                                     llvm::Value* y) {
    llvm::Type* reals = x->getType()->getWithNewType(b.getDoubleTy());
    llvm::Value* bias = llvm::ConstantFP::get(reals, 0x1p52);
    llvm::Value* exponent = b.CreateBitCast(bias, x->getType());
    const auto real = [&](llvm::Value* n) {
        return b.CreateFSub(b.CreateBitCast(b.CreateOr(n, exponent), reals), bias);
    };
    llvm::Value* result = b.CreateUnaryIntrinsic(Intrinsic::floor, b.CreateFDiv(real(x), real(y)));
    if (op == Op::Mod) result = b.CreateFSub(real(x), b.CreateFMul(result, real(y)));
    result = b.CreateXor(b.CreateBitCast(b.CreateFAdd(result, bias), x->getType()), exponent);
    return b.CreateSelect(b.CreateIsNull(y), y, result);
}

// Nearly always no sign needs mending, and the operands are far from 64 bits long.
llvm::Value* ValueEmitter::divide(ir::Value division, llvm::Value* x, llvm::Value* y) const {
    const ir::Type of = division.type();
    const auto in_full = [&] {
        llvm::Value* quotient = floor_quotient(division, x, y);
        if (division.is(Op::FloorDiv)) return quotient;
        return b.CreateSelect(b.CreateIsNull(y), y, b.CreateSub(x, b.CreateMul(quotient, y)));
    };
    const llvm::Triple& triple = b.GetInsertBlock()->getModule()->getTargetTriple();
    const bool has_a_short_way =
        of.is_vector() ? of.bits() == 64 && !machine.is_scalable() : of.is_signed();
    if (!has_a_short_way || division[1].is(Op::Literal) || !(triple.isX86() || triple.isAArch64()))
        return in_full();
    const auto number = [&](uint64_t n) { return ConstantInt::get(x->getType(), n); };
    llvm::Value* is_unusual = of.is_vector()
                                  ? b.CreateIsNotNull(b.CreateOrReduce(
                                        b.CreateAnd(b.CreateOr(x, y), number(~uint64_t{0} << 52))))
                                  : b.CreateIsNeg(b.CreateOr({x, y, b.CreateSub(y, number(1))}));
    llvm::BasicBlock* usual = new_block("natural");
    llvm::BasicBlock* other = new_block("signed");
    llvm::BasicBlock* after = new_block("divided");
    b.CreateCondBr(is_unusual, other, usual, unlikely());
    llvm::PHINode* result = llvm::IRBuilder<>(after).CreatePHI(type(of), 2);
    b.SetInsertPoint(usual);
    result->addIncoming(of.is_vector()         ? divide_as_floats(b, division.op(), x, y)
                        : division.is(Op::Mod) ? b.CreateURem(x, y)
                                               : b.CreateUDiv(x, y),
                        usual);
    b.CreateBr(after);
    b.SetInsertPoint(other);
    result->addIncoming(in_full(), other);
    b.CreateBr(after);
    b.SetInsertPoint(after);
    return result;
}

llvm::Value* ValueEmitter::binary(Op op, ir::Type of, llvm::Value* x, llvm::Value* y) const {
    const auto number = [&](uint64_t n) { return ConstantInt::get(x->getType(), n); };
    const auto unless_shifted_out = [&](llvm::Value* shifted) {
        return b.CreateSelect(b.CreateICmpULT(y, number(of.bits())), shifted, number(0));
    };
    switch (op) {
    case Op::Add: return of.is_float() ? b.CreateFAdd(x, y) : b.CreateAdd(x, y);
    case Op::Sub: return of.is_float() ? b.CreateFSub(x, y) : b.CreateSub(x, y);
    case Op::Mul: return of.is_float() ? b.CreateFMul(x, y) : b.CreateMul(x, y);
    case Op::Div: return b.CreateFDiv(x, y);
    case Op::And: return b.CreateAnd(x, y);
    case Op::Or: return b.CreateOr(x, y);
    case Op::Xor: return b.CreateXor(x, y);
    case Op::CopySign: return b.CreateBinaryIntrinsic(Intrinsic::copysign, x, y);
    case Op::Min:
        if (of.is_float()) return b.CreateSelect(compare(Op::Lt, of, y, x), y, x);
        return b.CreateBinaryIntrinsic(of.is_signed() ? Intrinsic::smin : Intrinsic::umin, x, y);
    case Op::Max:
        if (of.is_float()) return b.CreateSelect(b.CreateFCmpOGT(hidden(y, 1), hidden(x, 0)), y, x);
        return b.CreateBinaryIntrinsic(of.is_signed() ? Intrinsic::smax : Intrinsic::umax, x, y);
    case Op::Shl: return unless_shifted_out(b.CreateShl(x, y));
    case Op::Shr:
        if (of.is_unsigned()) return unless_shifted_out(b.CreateLShr(x, y));
        return b.CreateAShr(x, b.CreateBinaryIntrinsic(Intrinsic::umin, y, number(of.bits() - 1)));
    case Op::MulHigh: {
        llvm::Type* wide = x->getType()->getExtendedType();
        llvm::Value* product = b.CreateMul(b.CreateIntCast(x, wide, of.is_signed()),
                                           b.CreateIntCast(y, wide, of.is_signed()));
        return b.CreateTrunc(b.CreateLShr(product, of.bits()), x->getType());
    }
    default: return compare(op, of, x, y);
    }
}

llvm::Value* ValueEmitter::fold_lanes(Op op, ir::Type of, llvm::Value* x) const {
    const auto* ones = llvm::dyn_cast<llvm::ZExtInst>(x);
    if (op == Op::Add && machine.can_count_masks && ones != nullptr &&
        ones->getSrcTy()->isIntOrIntVectorTy(1)) {
        llvm::Value* bits = b.CreateBitCast(ones->getOperand(0), b.getIntNTy(of.lanes));
        return b.CreateZExtOrTrunc(b.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, bits),
                                   type(of.scalar));
    }
    // Integers come out the same in any order.
    if (!of.is_float()) {
        switch (op) {
        case Op::Add: return b.CreateAddReduce(x);
        case Op::Mul: return b.CreateMulReduce(x);
        case Op::Min: return b.CreateIntMinReduce(x, of.is_signed());
        case Op::Max: return b.CreateIntMaxReduce(x, of.is_signed());
        case Op::And: return b.CreateAndReduce(x);
        case Op::Or: return b.CreateOrReduce(x);
        default: return b.CreateXorReduce(x);
        }
    }
    if (element_count(of).isScalable()) {
        llvm::CallInst* sum =
            b.CreateFAddReduce(llvm::ConstantFP::getNegativeZero(type(of.scalar)), x);
        sum->setHasAllowReassoc(true);
        return sum;
    }
    // Helium's lanes are the scalar registers themselves.
    if (machine.has_scalar_operands) {
        std::vector<llvm::Value*> lanes(of.lanes);
        for (size_t k = 0; k < lanes.size(); ++k) lanes[k] = b.CreateExtractElement(x, k);
        for (size_t half = lanes.size() / 2; half > 0; half /= 2) {
            for (size_t k = 0; k < half; ++k) lanes[k] = binary(op, of, lanes[k], lanes[k + half]);
        }
        return lanes[0];
    }
    for (int half = of.lanes / 2; half > 0; half /= 2) {
        const auto lanes_from = [&](int first) {
            std::vector<int> lanes(half);
            std::iota(lanes.begin(), lanes.end(), first);
            return b.CreateShuffleVector(x, lanes);
        };
        llvm::Value* lower = lanes_from(0);
        x = binary(op, of, lower, lanes_from(half));
    }
    return b.CreateExtractElement(x, uint64_t{0});
}

llvm::Value* ValueEmitter::operation(ir::Value value) {
    if (llvm::Value* packed = in_packed_words(value)) return packed;
    if (llvm::Value* converted = helium_conversion(value)) return converted;
    const ir::Type of = value.type();
    const ir::Type from = value[0].type();
    const bool is_bitwise = value.op() >= Op::And && value.op() <= Op::Not;
    const auto operand = [&](size_t k) { return is_bitwise ? held(value[k]) : (*this)[value[k]]; };
    llvm::Value* x = operand(0);
    llvm::Value* y = value.operands().size() > 1 ? operand(1) : nullptr;
    switch (value.op()) {
    case Op::FloorDiv:
    case Op::Mod: return divide(value, x, y);
    case Op::Neg: return of.is_float() ? b.CreateFNeg(x) : b.CreateNeg(x);
    case Op::Abs:
        if (of.is_float()) return b.CreateUnaryIntrinsic(Intrinsic::fabs, x);
        return of.is_signed() ? b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse()) : x;
    case Op::Not: return b.CreateNot(x);
    case Op::LeadingZeros: return b.CreateBinaryIntrinsic(Intrinsic::ctlz, x, b.getFalse());
    case Op::AddSaturating:
    case Op::SubSaturating:
    case Op::MulFixed:
    case Op::MulFixedRounding:
    case Op::ShrRounding: return fixed_point(value, x, y);
    case Op::Select:
        if (!value[0].is(length_mask)) return select(x, y, (*this)[value[2]]);
        return intrinsic(
            "llvm.vp.merge", type(of),
            {llvm::ConstantInt::getTrue(x->getType()), y, (*this)[value[2]], vector_length});
    case Op::Cast: return convert(of, from, x);
    case Op::Bitcast: return b.CreateBitCast(x, type(of));
    case Op::ToHalf:
        return b.CreateBitCast(b.CreateFPTrunc(x, x->getType()->getWithNewType(b.getHalfTy())),
                               type(of));
    case Op::FromHalf:
        return b.CreateFPExt(b.CreateBitCast(x, x->getType()->getWithNewType(b.getHalfTy())),
                             type(of));
    case Op::Sqrt: return b.CreateUnaryIntrinsic(Intrinsic::sqrt, x);
    case Op::Floor: return b.CreateUnaryIntrinsic(Intrinsic::floor, x);
    case Op::Ceil: return b.CreateUnaryIntrinsic(Intrinsic::ceil, x);
    case Op::Trunc: return b.CreateUnaryIntrinsic(Intrinsic::trunc, x);
    case Op::Rint: return b.CreateUnaryIntrinsic(Intrinsic::rint, x);
    case Op::Fma: return b.CreateIntrinsic(Intrinsic::fma, {type(of)}, {x, y, (*this)[value[2]]});
    case Op::Call: throw std::logic_error("the emitter needs lower-math to have run");
    case Op::Owned: return x;
    case Op::Offset: return b.CreatePtrAdd(x, y);
    case Op::Splat: return b.CreateVectorSplat(element_count(of), x);
    case Op::Ramp: {
        llvm::Value* steps =
            b.CreateMul(b.CreateStepVector(type(of)), b.CreateVectorSplat(element_count(of), y));
        return b.CreateAdd(b.CreateVectorSplat(element_count(of), x), steps);
    }
    case Op::Extract: return b.CreateExtractElement(x, value.payload());
    case Op::Shuffle: return b.CreateShuffleVector(x, y, value.context().pattern_lanes(value));
    case Op::Reduce: return fold_lanes(static_cast<Op>(value.payload()), from, x);
    case Op::AddPartial: return add_partial(of, x, y);
    case Op::ActiveLanes: return active_lanes(of, x, y);
    case Op::Scaled: return scaled(x);
    default: return binary(value.op(), from, x, y);
    }
}

}  // namespace lanefold::target
