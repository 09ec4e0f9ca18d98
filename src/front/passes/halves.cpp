#include "front/passes/halves.h"

#include <algorithm>

#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::front {
namespace {

using namespace ir;

Value bits_of(Value single) { return bitcast(Scalar::U32, single); }

// The exponent moves by 112. A subnormal is read as 2^-14 too large, and that is taken off.
Value widened_by_integers(Value half) {
    const Value bits = cast(Scalar::U32, half);
    const Value size = (bits & 0x7FFF) << 13;
    const Value small = bitcast(Scalar::F32, size + (113 << 23)) - 0x1p-14;
    const Value moved = select(size >= 31 << 23, size + (224 << 23), size + (112 << 23));
    return bitcast(Scalar::F32, select(size < 1 << 23, bits_of(small), moved) | (bits >> 15) << 31);
}

// The last place of 0.5 in float32 is that of a subnormal float16, so adding it rounds those.
Value narrowed_by_integers(Value single) {
    const Value size = bits_of(single) & 0x7FFFFFFF;
    const Value small = bits_of(abs(single) + 0.5) - (126 << 23);
    const Value usual = minimum((size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13, 0x7C00);
    const Value half = select(size > 0x7F800000, 0x7E00, select(size < 113 << 23, small, usual));
    return cast(Scalar::U16, half | (bits_of(single) >> 31) << 15);
}

// With its last bit set if it is inexact, a float32 rounds to what the float64 would.
Value rounded_to_odd(Value wide) {
    const Value single = cast(Scalar::F32, wide);
    const Value back = cast(Scalar::F64, single);
    const Value truncated = bits_of(single) - cast(Scalar::U32, abs(wide) < abs(back));
    return bitcast(Scalar::F32, truncated | cast(Scalar::U32, ne(back, wide)));
}

class Replacer {
public:
    Replacer(Context& context, bool has_conversions)
        : context_(context), has_conversions_(has_conversions) {}

    void replace(Block& block) {
        ir::for_each_list(block, [&](Values& values) { replace(values); });
    }

private:
    void replace(Values& values) {
        for (Value& value : values) {
            post_order(
                value, [&](Value node) { return done_.contains(node); },
                [&](Value node) { done_.emplace(node, replaced(node)); });
            value = done_.at(value);
        }
    }

    Value widened(Value half) const {
        const Value bits = done_.at(half);
        if (half.type() == Scalar::BF16) return bitcast(Scalar::F32, cast(Scalar::U32, bits) << 16);
        return has_conversions_ ? make(Op::FromHalf, Scalar::F32, {&bits, 1})
                                : widened_by_integers(bits);
    }

    Value narrowed(Scalar half, Value single) const {
        if (half == Scalar::F16)
            return has_conversions_ ? make(Op::ToHalf, Scalar::U16, {&single, 1})
                                    : narrowed_by_integers(single);
        const Value upper = bits_of(single) >> 16;
        return cast(Scalar::U16, select(ne(single, single), upper | 0x40,
                                        (bits_of(single) + 0x7FFF + (upper & 1)) >> 16));
    }

    Value next_after(Value node) const {
        const Value from = widened(node[0]);
        const Value to = widened(node[1]);
        const Value bits = done_.at(node[0]);
        const Value least = (done_.at(node[1]) & 0x8000) | 1;
        const Value moved =
            select(eq(from, 0), least, select(eq(from < to, 0 < from), bits + 1, bits - 1));
        const Value nan = narrowed(node.type().scalar, from + to);
        return select(eq(from, to), bits, select(eq(from, from) & eq(to, to), moved, nan));
    }

    Value replaced(Value node) {
        const auto is_half = [](Value value) { return value.type().is_half(); };
        context_.position = node.position();
        Values parts;
        for (const Value operand : node.operands()) parts.push_back(done_.at(operand));
        if (!is_half(node) && std::ranges::none_of(node.operands(), is_half))
            return remake(node, parts);

        const Scalar own = node.type().scalar;
        switch (node.op()) {
        case Op::Literal: return context_.literal(Scalar::U16, node.payload());
        case Op::Variable: return context_.variable(Scalar::U16, node.name());
        case Op::Array:
        case Op::Select: return make(node.op(), Scalar::U16, parts);
        case Op::Bitcast: return cast(is_half(node) ? Scalar::U16 : own, parts[0]);
        case Op::Neg: return parts[0] ^ 0x8000;
        case Op::Abs: return parts[0] & 0x7FFF;
        default: break;
        }
        if (node.is(Op::Call) && node.payload() == uint64_t(Function::NextAfter))
            return next_after(node);
        for (size_t k = 0; k < parts.size(); ++k) {
            if (is_half(node[k])) parts[k] = widened(node[k]);
        }
        if (!is_half(node)) return make(node.op(), own, parts, node.payload());
        if (node.is(Op::Cast) && parts[0].type() == Scalar::F64)
            return narrowed(own, rounded_to_odd(parts[0]));
        return narrowed(own, make(node.op(), Scalar::F32, parts, node.payload()));
    }

    Context& context_;
    bool has_conversions_;
    ValueMap<Value> done_;
};

}  // namespace

void replace_halves(Kernel& kernel, bool has_conversions) {
    if (!kernel.context->has_had_halves) return;
    Replacer replacer(*kernel.context, has_conversions);
    replacer.replace(kernel.body);
    for (Kernel& function : kernel.functions) replacer.replace(function.body);
}

}  // namespace lanefold::front
