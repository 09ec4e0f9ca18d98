// Operations that some machines have an instruction for: fixed-point arithmetic and lane masks.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include <cmath>

#include "target/llvm/values.h"

namespace lanefold::target {

using ir::Op;

using llvm::ConstantInt;
namespace Intrinsic = llvm::Intrinsic;

llvm::Value* ValueEmitter::intrinsic(const std::string& name, llvm::Type* result,
                                     llvm::ArrayRef<llvm::Value*> arguments) const {
    return b.CreateIntrinsic(result, Intrinsic::lookupIntrinsicID(name), arguments);
}

llvm::Value* ValueEmitter::native_fixed_point(ir::Value value, llvm::Value* x,
                                              llvm::Value* y) const {
    const ir::Type of = value.type();
    const llvm::Triple& triple = b.GetInsertBlock()->getModule()->getTargetTriple();
    if (!machine.has_fixed_point || of.lanes * of.bytes() != 16 || of.is_scalable ||
        of.bits() == 64)
        return nullptr;
    if (value.is(Op::ShrRounding)) {
        const int64_t count = value[1].as_integer().value_or(0);
        const bool is_literal = count >= 1 && count < of.bits();
        llvm::Value* is_unsigned = b.getInt32(of.is_unsigned() ? 1 : 0);
        if (triple.isThumb() && is_literal)
            return intrinsic("llvm.arm.mve.vrshr.imm", type(of),
                             {x, b.getInt32(count), is_unsigned});
        if (triple.isRISCV() || (of.is_unsigned() && !is_literal)) return nullptr;
        // These shift left, by the low byte of a count.
        llvm::Value* left = b.CreateNeg(
            b.CreateBinaryIntrinsic(Intrinsic::umin, y, ConstantInt::get(type(of), of.bits())));
        if (triple.isThumb())
            return intrinsic(
                "llvm.arm.mve.vshl.vector", type(of),
                {x, left, /*saturates=*/b.getInt32(0), /*rounds=*/b.getInt32(1), is_unsigned});
        return intrinsic(of.is_signed() ? "llvm.aarch64.neon.srshl" : "llvm.aarch64.neon.urshl",
                         type(of), {x, left});
    }
    const std::string name = value.is(Op::MulFixed) ? "qdmulh" : "qrdmulh";
    if (triple.isThumb()) return intrinsic("llvm.arm.mve.v" + name, type(of), {x, y});
    if (!triple.isAArch64() || of.bits() == 8) return nullptr;
    return intrinsic("llvm.aarch64.neon.s" + name, type(of), {x, y});
}

llvm::Value* ValueEmitter::fixed_point(ir::Value value, llvm::Value* x, llvm::Value* y) const {
    const ir::Type of = value.type();
    if (value.is(Op::AddSaturating))
        return b.CreateBinaryIntrinsic(of.is_signed() ? Intrinsic::sadd_sat : Intrinsic::uadd_sat,
                                       x, y);
    if (value.is(Op::SubSaturating))
        return b.CreateBinaryIntrinsic(of.is_signed() ? Intrinsic::ssub_sat : Intrinsic::usub_sat,
                                       x, y);
    if (llvm::Value* native = native_fixed_point(value, x, y)) return native;

    const auto number = [&](int64_t n) { return ConstantInt::get(x->getType(), n); };
    if (value.is(Op::ShrRounding)) {
        llvm::Value* fewer = b.CreateSub(y, number(1));
        llvm::Value* twice = binary(Op::Shr, of, x, fewer);
        llvm::Value* rounded = b.CreateSub(twice, binary(Op::Shr, of, twice, number(1)));
        return b.CreateSelect(b.CreateICmpULT(fewer, number(of.bits() - 1)), rounded,
                              b.CreateSelect(b.CreateIsNull(y), x, number(0)));
    }
    llvm::Type* wide = x->getType()->getExtendedType();
    const int64_t half = value.is(Op::MulFixedRounding) ? int64_t{1} << (of.bits() - 2) : 0;
    llvm::Value* product = b.CreateAdd(b.CreateMul(b.CreateSExt(x, wide), b.CreateSExt(y, wide)),
                                       ConstantInt::get(wide, half));
    // Only the square of the least number overflows, and only that gives the least number.
    llvm::Value* low = b.CreateTrunc(b.CreateAShr(product, of.bits() - 1), x->getType());
    llvm::Value* least = ConstantInt::get(x->getType(), llvm::APInt::getSignedMinValue(of.bits()));
    return b.CreateAdd(low, b.CreateSExt(b.CreateICmpEQ(low, least), x->getType()));
}

// Helium's instructions for float16, which LLVM would go through memory for, and float(x) * 2^-n.
llvm::Value* ValueEmitter::helium_conversion(ir::Value value) {
    const ir::Type of = value.type();
    if (machine.predication != Predication::ElementCount) return nullptr;
    llvm::Type* halves = llvm::FixedVectorType::get(b.getHalfTy(), 8);
    if (of.lanes == 8 && value.is(Op::FromHalf)) {
        const auto side = [&](int is_odd) {
            return intrinsic("llvm.arm.mve.vcvt.widen",
                             llvm::FixedVectorType::get(b.getFloatTy(), 4),
                             {b.CreateBitCast((*this)[value[0]], halves), b.getInt32(is_odd)});
        };
        llvm::Value* even = side(0);
        return b.CreateShuffleVector(even, side(1), llvm::createInterleaveMask(4, 2));
    }
    if (of.lanes == 8 && value.is(Op::ToHalf)) {
        llvm::Value* both = llvm::UndefValue::get(halves);
        for (const int is_odd : {0, 1}) {
            llvm::Value* side =
                b.CreateShuffleVector((*this)[value[0]], llvm::createStrideMask(is_odd, 2, 4));
            both = intrinsic("llvm.arm.mve.vcvt.narrow", halves, {both, side, b.getInt32(is_odd)});
        }
        return b.CreateBitCast(both, type(of));
    }
    if (of.lanes != 4) return nullptr;
    llvm::Type* words = type(of.with_scalar(ir::Scalar::I32));
    llvm::Value* in_low_halves = b.getInt32(0);
    if (value.is(Op::FromHalf))
        return intrinsic(
            "llvm.arm.mve.vcvt.widen", type(of),
            {b.CreateBitCast(b.CreateZExt((*this)[value[0]], words), halves), in_low_halves});
    if (value.is(Op::ToHalf)) {
        llvm::Value* both =
            intrinsic("llvm.arm.mve.vcvt.narrow", halves,
                      {llvm::UndefValue::get(halves), (*this)[value[0]], in_low_halves});
        return b.CreateTrunc(b.CreateBitCast(both, words), type(of));
    }
    if (!value.is(Op::Mul) || of.scalar != ir::Scalar::F32) return nullptr;
    const bool is_swapped = value[0].is(Op::Literal);
    const ir::Value converted = value[is_swapped ? 1 : 0];
    int exponent = 0;
    if (std::frexp(value[is_swapped ? 0 : 1].as_float().value_or(0), &exponent) != 0.5 ||
        exponent > 0 || exponent < -31 || !converted.is(Op::Cast))
        return nullptr;
    const ir::Type from = converted[0].type();
    if (!from.is_integer() || from.bits() > 32) return nullptr;
    llvm::Value* whole = b.CreateIntCast((*this)[converted[0]], words, from.is_signed());
    return intrinsic("llvm.arm.mve.vcvt.fix", type(of),
                     {b.getInt32(from.is_unsigned() ? 1 : 0), whole, b.getInt32(1 - exponent)});
}

llvm::Value* ValueEmitter::add_partial(ir::Type of, llvm::Value* sums, llvm::Value* terms) const {
    if (element_count(of).isScalable())
        return intrinsic("llvm.vector.partial.reduce.add", type(of), {sums, terms});
    const unsigned share =
        llvm::cast<llvm::FixedVectorType>(terms->getType())->getNumElements() / of.lanes;
    for (unsigned first = 0; first < share; ++first)
        sums = b.CreateAdd(
            sums, b.CreateShuffleVector(terms, llvm::createStrideMask(first, share, of.lanes)));
    return sums;
}

// LLVM 22 turns Helium's `splat > x` into `x < splat`, which on Arm is true of a NaN, and it
// tests for NaN in that way too. It sees nothing through the mean of a register's bits with
// themselves, taken as signed on one `side` and unsigned on the other. Other machines and other
// values are left alone.
llvm::Value* ValueEmitter::hidden(llvm::Value* floats, int side) const {
    auto* type = llvm::dyn_cast<llvm::FixedVectorType>(floats->getType());
    if (machine.predication != Predication::ElementCount || type == nullptr ||
        !type->getElementType()->isFloatTy())
        return floats;
    const unsigned lanes = type->getNumElements();
    llvm::Type* bits = llvm::FixedVectorType::get(b.getInt32Ty(), 4);
    llvm::SmallVector<llvm::Value*> registers;
    for (unsigned first = 0; first < lanes; first += 4) {
        const unsigned used = std::min(lanes, 4U);
        llvm::Value* one = b.CreateBitCast(
            b.CreateShuffleVector(floats, llvm::createSequentialMask(first, used, 4 - used)), bits);
        registers.push_back(
            intrinsic("llvm.arm.mve.vhadd", bits, {one, one, /*unsigned=*/b.getInt32(side)}));
    }
    llvm::Value* all =
        registers.size() == 1 ? registers[0] : llvm::concatenateVectors(b, registers);
    return b.CreateBitCast(b.CreateShuffleVector(all, llvm::createSequentialMask(0, lanes, 0)),
                           type);
}

llvm::Value* ValueEmitter::scaled(llvm::Value* number) const {
    if (!machine.is_scalable()) return number;
    llvm::Value* scale = b.CreateVScale(number->getType());
    return b.CreateMul(
        number, b.CreateExactUDiv(scale, ConstantInt::get(number->getType(), least_vscale())));
}

llvm::Value* ValueEmitter::first_lanes(ir::Type of, llvm::Value* count) const {
    const ir::Type counter = of.with_scalar(ir::integer_scalar(
        of.is_scalable ? 32 : std::clamp(8 * machine.vector_bytes / of.lanes, 8, 64), false));
    llvm::Value* lanes = b.CreateElementCount(count->getType(), element_count(of));
    llvm::Value* few = b.CreateIntCast(b.CreateBinaryIntrinsic(Intrinsic::umin, count, lanes),
                                       type(counter.scalar), false);
    return b.CreateICmpULT(b.CreateStepVector(type(counter)),
                           b.CreateVectorSplat(element_count(of), few));
}

llvm::Value* ValueEmitter::helium_mask(ir::Type of, llvm::Value* count) const {
    return intrinsic("llvm.arm.mve.vctp" + std::to_string(128 / of.lanes), type(of), {count});
}

llvm::Value* ValueEmitter::active_lanes(ir::Type of, llvm::Value* base, llvm::Value* count) const {
    if (machine.predication == Predication::WhileLower)
        return intrinsic("llvm.get.active.lane.mask", type(of), {base, count});
    // Never vctp, from which LLVM might make a loop that it may not: see target/predication.h.
    return first_lanes(of, b.CreateBinaryIntrinsic(Intrinsic::usub_sat, count, base));
}

}  // namespace lanefold::target
