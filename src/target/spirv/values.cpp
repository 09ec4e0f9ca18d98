#include "target/spirv/values.h"

#include <spirv/unified1/GLSL.std.450.h>

#include <stdexcept>

#include "ir/evaluate.h"

namespace lanefold::target::spirv {
namespace {

using ir::Op;
using ir::Scalar;
using ir::Type;
using ir::Value;

int held_bits(Type type) { return type.bits() == 64 ? 64 : 32; }
Type word_for(Type type) { return ir::integer_scalar(held_bits(type), false); }

[[noreturn]] void unsupported(Value value) {
    throw std::logic_error("SPIR-V has no code for " + std::string(name_of(value.op())) + " on " +
                           to_string(value.type()));
}

uint32_t builtin_for(Value call) {
    switch (static_cast<ir::Function>(call.payload())) {
    case ir::Function::Exp: return GLSLstd450Exp;
    case ir::Function::Exp2: return GLSLstd450Exp2;
    case ir::Function::Log: return GLSLstd450Log;
    case ir::Function::Log2: return GLSLstd450Log2;
    case ir::Function::Sin: return GLSLstd450Sin;
    case ir::Function::Cos: return GLSLstd450Cos;
    default: unsupported(call);
    }
}

}  // namespace

void ValueEmitter::hide_zeros(const ir::Block& block, Id zero) {
    zero_ = zero;
    ir::ValueSet seen;
    for_each_use(block, [&](Value use) {
        post_order(
            use, [&](Value value) { return seen.contains(value); },
            [&](Value value) {
                seen.insert(value);
                if (!value.is(Op::Literal) || value.as_float() != 0.0) return;
                const Typed bits = convert(word_for(value.type()), {zero, Scalar::U32});
                set(value,
                    reinterpret(value.type(), apply(spv::OpBitwiseOr, bits, value.payload())).id);
            });
    });
}

Id ValueEmitter::type_of(Type type) {
    if (type.is_vector()) throw std::logic_error("a launch holds no vectors");
    if (type.is_bool()) return module_.boolean();
    if (!type.is_float() || (type == Scalar::F64 && !has_float64_))
        return module_.integer(held_bits(type));
    float_widths_.insert(type.bits());
    return module_.real(type.bits());
}

Id ValueEmitter::half_type() {
    float_widths_.insert(16);
    return module_.real(16);
}

Typed ValueEmitter::constant(Type type, uint64_t bits) {
    return {type.is_bool() ? module_.truth(bits != 0)
                           : module_.constant(type_of(type), held_bits(type), bits),
            type};
}

Id ValueEmitter::operator[](Value value) {
    if (const auto found = ids_.find(value); found != ids_.end()) return found->second;
    if (!value.is(Op::Literal) && !value.is(Op::Invalid))
        throw std::logic_error("a launch uses a value from outside");
    return constant(value.type(), value.is(Op::Literal) ? value.payload() : 0).id;
}

Typed ValueEmitter::apply(spv::Op op, Typed a) {
    return {code_.compute(op, type_of(a.type), {a.id}), a.type};
}

Typed ValueEmitter::apply(spv::Op op, Typed a, Typed b) {
    return {code_.compute(op, type_of(a.type), {a.id, b.id}), a.type};
}

Typed ValueEmitter::extended(uint32_t instruction, std::initializer_list<Typed> operands) {
    Words words{module_.glsl(), instruction};
    for (const Typed& operand : operands) words.push_back(operand.id);
    const Type type = operands.begin()->type;
    return {code_.compute(spv::OpExtInst, type_of(type), words), type};
}

// Without this a driver may fuse and reorder. Where the math mode allows that, the IR has done it.
Typed ValueEmitter::exact(Typed result) {
    module_.add(Module::Decorations, spv::OpDecorate, {result.id, spv::DecorationNoContraction});
    return result;
}

Typed ValueEmitter::compare(Op op, Typed a, Typed b) {
    if (a.type.is_bool()) return compare(op, convert(Scalar::U32, a), convert(Scalar::U32, b));
    constexpr spv::Op floats[] = {spv::OpFOrdLessThan, spv::OpFOrdLessThanEqual, spv::OpFOrdEqual,
                                  spv::OpFUnordNotEqual};
    constexpr spv::Op signeds[] = {spv::OpSLessThan, spv::OpSLessThanEqual, spv::OpIEqual,
                                   spv::OpINotEqual};
    constexpr spv::Op unsigneds[] = {spv::OpULessThan, spv::OpULessThanEqual, spv::OpIEqual,
                                     spv::OpINotEqual};
    if (a.type.is_float() && op == Op::Ne && a.id == b.id)
        return {code_.compute(spv::OpIsNan, module_.boolean(), {a.id}), Scalar::Bool};
    const spv::Op* table = a.type.is_float() ? floats : a.type.is_signed() ? signeds : unsigneds;
    return {code_.compute(table[static_cast<int>(op) - static_cast<int>(Op::Lt)], module_.boolean(),
                          {a.id, b.id}),
            Scalar::Bool};
}

Typed ValueEmitter::choose(Typed condition, Typed a, Typed b) {
    return {code_.compute(spv::OpSelect, type_of(a.type), {condition.id, a.id, b.id}), a.type};
}

Typed ValueEmitter::wrapped(Typed wide) {
    const int bits = wide.type.bits();
    if (bits >= 32) return wide;
    if (wide.type.is_unsigned()) return apply(spv::OpBitwiseAnd, wide, (1U << bits) - 1);
    return apply(spv::OpShiftRightArithmetic, apply(spv::OpShiftLeftLogical, wide, 32 - bits),
                 32 - bits);
}

Typed ValueEmitter::convert(Type to, Typed from) {
    const auto by = [&](spv::Op op) {
        return Typed{code_.compute(op, type_of(to), {from.id}), to};
    };
    if (to == from.type) return from;
    if (to.is_bool()) return compare(Op::Ne, from, constant(from.type, 0));
    if (from.type.is_bool())
        return choose(from, constant(to, to.is_float() ? ir::encode_float(to.scalar, 1) : 1),
                      constant(to, 0));
    if (to.is_float())
        return by(from.type.is_float()    ? spv::OpFConvert
                  : from.type.is_signed() ? spv::OpConvertSToF
                                          : spv::OpConvertUToF);
    if (from.type.is_float())
        return wrapped(
            by(to.is_unsigned() && to.bits() >= 32 ? spv::OpConvertFToU : spv::OpConvertFToS));
    if (held_bits(to) == held_bits(from.type)) return wrapped({from.id, to});
    if (held_bits(to) == 32 || !from.type.is_signed()) return wrapped(by(spv::OpUConvert));
    // Mesa 22.3 gets SConvert wrong when the result is compared with a constant.
    const Id halves = code_.compute(spv::OpCompositeConstruct,
                                    module_.type(spv::OpTypeVector, {module_.integer(32), 2}),
                                    {from.id, apply(spv::OpShiftRightArithmetic, from, 31).id});
    return {code_.compute(spv::OpBitcast, type_of(to), {halves}), to};
}

Typed ValueEmitter::reinterpret(Type to, Typed from) {
    if (type_of(to) == type_of(from.type)) return wrapped({from.id, to});
    return {code_.compute(spv::OpBitcast, type_of(to), {from.id}), to};
}

void ValueEmitter::compute(Value value) {
    if (value.is(Op::Array)) return;
    const Op op = value.op();
    const Type type = value.type();
    const Typed a = typed(value[0]);
    const Typed b = typed(value[value.operands().size() > 1 ? 1 : 0]);
    const Typed result = op == Op::Select     ? choose(a, b, typed(value[2]))
                         : op == Op::Cast     ? convert(type, a)
                         : op == Op::Bitcast  ? reinterpret(type, a)
                         : op == Op::FromHalf ? from_half(a)
                         : op == Op::ToHalf   ? to_half(a)
                         : op == Op::Min      ? choose(compare(Op::Lt, b, a), b, a)
                         : op == Op::Max      ? choose(compare(Op::Lt, a, b), b, a)
                         : is_comparison(op)  ? compare(op, a, b)
                         : type.is_bool()     ? on_bools(op, a, b)
                         : type.is_float()    ? on_floats(value, a, b)
                                              : on_integers(value, a, b);
    set(value, result.id);
}

Typed ValueEmitter::from_half(Typed bits) {
    const Id pair =
        code_.compute(spv::OpBitcast, module_.type(spv::OpTypeVector, {half_type(), 2}), {bits.id});
    const Id half = code_.compute(spv::OpCompositeExtract, half_type(), {pair, 0});
    return {code_.compute(spv::OpFConvert, type_of(Scalar::F32), {half}), Scalar::F32};
}

// The hidden zero keeps a driver from cancelling this against a conversion back.
Typed ValueEmitter::to_half(Typed single) {
    const Id half = code_.compute(spv::OpFConvert, half_type(), {single.id});
    const Id pair = code_.compute(spv::OpCompositeConstruct,
                                  module_.type(spv::OpTypeVector, {half_type(), 2}), {half, half});
    const Typed both{code_.compute(spv::OpBitcast, type_of(Scalar::U16), {pair}), Scalar::U16};
    return apply(spv::OpBitwiseAnd, both, apply(spv::OpBitwiseOr, {zero_, Scalar::U16}, 0xFFFF));
}

Typed ValueEmitter::on_bools(Op op, Typed a, Typed b) {
    if (op == Op::Not) return apply(spv::OpLogicalNot, a);
    return apply(op == Op::And  ? spv::OpLogicalAnd
                 : op == Op::Or ? spv::OpLogicalOr
                                : spv::OpLogicalNotEqual,
                 a, b);
}

Typed ValueEmitter::on_integers(Value value, Typed a, Typed b) {
    const auto or_zero = [&](Typed result) {
        const Typed zero = constant(a.type, 0);
        return wrapped(choose(compare(Op::Eq, b, zero), zero, result));
    };
    switch (value.op()) {
    case Op::Offset:
    case Op::Add: return wrapped(apply(spv::OpIAdd, a, b));
    case Op::Sub: return wrapped(apply(spv::OpISub, a, b));
    case Op::Mul: return wrapped(apply(spv::OpIMul, a, b));
    case Op::FloorDiv: return or_zero(floor_quotient(a, b));
    case Op::Mod:
        return or_zero(apply(spv::OpISub, a, apply(spv::OpIMul, floor_quotient(a, b), b)));
    case Op::MulHigh: return high_product(a, b);
    case Op::Neg: return wrapped(apply(spv::OpSNegate, a));
    case Op::Abs:
        return a.type.is_signed() ? wrapped(choose(is_negative(a), apply(spv::OpSNegate, a), a))
                                  : a;
    case Op::And: return apply(spv::OpBitwiseAnd, a, b);
    case Op::Or: return apply(spv::OpBitwiseOr, a, b);
    case Op::Xor: return apply(spv::OpBitwiseXor, a, b);
    case Op::Not: return wrapped(apply(spv::OpNot, a));
    case Op::Shl:
    case Op::Shr: return shift(value, a, b);
    case Op::LeadingZeros: return leading_zeros(a);
    default: unsupported(value);
    }
}

// Any value for a divisor of 0.
Typed ValueEmitter::floor_quotient(Typed a, Typed b) {
    b = choose(compare(Op::Eq, b, constant(b.type, 0)), constant(b.type, 1), b);
    if (!a.type.is_signed()) return apply(spv::OpUDiv, a, b);
    const auto size = [&](Typed x) { return choose(is_negative(x), apply(spv::OpSNegate, x), x); };
    // With opposite signs the quotient is -1 - (|a| - 1) / |b|.
    const Typed is_below = apply(spv::OpLogicalAnd, is_negative(apply(spv::OpBitwiseXor, a, b)),
                                 compare(Op::Ne, a, constant(a.type, 0)));
    const Typed quotient =
        apply(spv::OpUDiv, apply(spv::OpISub, size(a), convert(a.type, is_below)), size(b));
    return choose(is_below, apply(spv::OpNot, quotient), quotient);
}

Typed ValueEmitter::high_product(Typed a, Typed b) {
    const Type type = a.type;
    if (type.bits() < 32)
        return wrapped(apply(spv::OpShiftRightLogical, apply(spv::OpIMul, a, b), type.bits()));
    if (type.bits() == 32) {
        const Id word = type_of(type);
        const Id both = code_.compute(type.is_signed() ? spv::OpSMulExtended : spv::OpUMulExtended,
                                      module_.type(spv::OpTypeStruct, {word, word}), {a.id, b.id});
        return {code_.compute(spv::OpCompositeExtract, word, {both, 1}), type};
    }
    const auto low = [&](Typed x) { return apply(spv::OpBitwiseAnd, x, UINT32_MAX); };
    const auto high = [&](Typed x) { return apply(spv::OpShiftRightLogical, x, 32); };
    const auto product_plus = [&](Typed x, Typed y, Typed z) {
        return apply(spv::OpIAdd, apply(spv::OpIMul, x, y), z);
    };
    const Typed first = product_plus(high(a), low(b), high(apply(spv::OpIMul, low(a), low(b))));
    const Typed second = product_plus(low(a), high(b), low(first));
    const Typed result =
        product_plus(high(a), high(b), apply(spv::OpIAdd, high(first), high(second)));
    if (!type.is_signed()) return result;
    const auto excess = [&](Typed x, Typed y) {
        return choose(is_negative(x), y, constant(type, 0));
    };
    return apply(spv::OpISub, result, apply(spv::OpIAdd, excess(a, b), excess(b, a)));
}

Typed ValueEmitter::shift(Value value, Typed a, Typed count) {
    const auto bits = static_cast<uint64_t>(a.type.bits());
    const spv::Op op = value.is(Op::Shl)    ? spv::OpShiftLeftLogical
                       : a.type.is_signed() ? spv::OpShiftRightArithmetic
                                            : spv::OpShiftRightLogical;
    if (value[1].is(Op::Literal) && value[1].payload() < bits) return wrapped(apply(op, a, count));
    count.type = word_for(count.type);
    const Typed is_within = compare(Op::Lt, count, constant(count.type, bits));
    const Typed shifted =
        wrapped(apply(op, a, choose(is_within, count, constant(count.type, bits - 1))));
    return op == spv::OpShiftRightArithmetic ? shifted
                                             : choose(is_within, shifted, constant(a.type, 0));
}

Typed ValueEmitter::leading_zeros(Typed a) {
    const int bits = a.type.bits();
    const auto top_bit = [&](Typed x) {
        return extended(GLSLstd450FindUMsb, {convert(Scalar::U32, x)});
    };  // -1 for 0
    const Typed plain = wrapped({a.id, ir::integer_scalar(bits, false)});
    Typed top = top_bit(plain);
    if (bits == 64) {
        const Typed high = apply(spv::OpShiftRightLogical, plain, 32);
        top = choose(compare(Op::Eq, high, constant(high.type, 0)), top,
                     apply(spv::OpIAdd, top_bit(high), 32));
    }
    return convert(a.type, apply(spv::OpISub, constant(Scalar::U32, bits - 1), top));
}

Typed ValueEmitter::with_sign_of(Typed magnitude, Typed sign) {
    const Type word = word_for(sign.type);
    const uint64_t sign_bit = uint64_t{1} << (word.bits() - 1);
    return reinterpret(sign.type,
                       apply(spv::OpBitwiseOr,
                             apply(spv::OpBitwiseAnd, reinterpret(word, magnitude), sign_bit - 1),
                             apply(spv::OpBitwiseAnd, reinterpret(word, sign), sign_bit)));
}

Typed ValueEmitter::on_floats(Value value, Typed a, Typed b) {
    switch (value.op()) {
    case Op::Add: return exact(apply(spv::OpFAdd, a, b));
    case Op::Sub: return exact(apply(spv::OpFSub, a, b));
    case Op::Mul: return exact(apply(spv::OpFMul, a, b));
    case Op::Div: return exact(apply(spv::OpFDiv, a, b));
    case Op::Neg: return exact(apply(spv::OpFNegate, a));
    case Op::Abs: return extended(GLSLstd450FAbs, {a});
    case Op::Sqrt: return exact(extended(GLSLstd450Sqrt, {a}));
    case Op::Fma: return exact(extended(GLSLstd450Fma, {a, b, typed(value[2])}));
    case Op::CopySign: return with_sign_of(a, b);
    case Op::Floor: return with_sign_of(extended(GLSLstd450Floor, {a}), a);
    case Op::Ceil: return with_sign_of(extended(GLSLstd450Ceil, {a}), a);
    case Op::Trunc:
        return with_sign_of(extended(GLSLstd450Floor, {extended(GLSLstd450FAbs, {a})}), a);
    case Op::Rint: {
        // From here on floats are whole, so adding it rounds a smaller one.
        const Typed shifter = constant(
            a.type, ir::encode_float(a.type.scalar, a.type.bits() == 32 ? 0x1p23 : 0x1p52));
        const Typed size = extended(GLSLstd450FAbs, {a});
        const Typed whole =
            exact(apply(spv::OpFSub, exact(apply(spv::OpFAdd, size, shifter)), shifter));
        return choose(compare(Op::Lt, size, shifter), with_sign_of(whole, a), a);
    }
    case Op::Call: return extended(builtin_for(value), {a});
    default: unsupported(value);
    }
}

}  // namespace lanefold::target::spirv
