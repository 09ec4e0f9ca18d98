// For a processor with no instruction to round a float or to take a float64 root, where LLVM would
// call the C library.
#include "ir/walk.h"
#include "math/arithmetic.h"
#include "math/lower_math.h"

namespace lanefold::math {
namespace {

using ir::Op;
using ir::Scalar;

Value rounded(Op op, Value x) {
    // From here up every float is whole, so adding it rounds off the fraction.
    const double all_whole = x.type().bits() == 32 ? 0x1p23 : 0x1p52;
    const Value size = abs(x);
    const Value nearest_size = select(size < all_whole, (size + all_whole) - all_whole, size);
    const Value nearest = copysign(nearest_size, x);
    switch (op) {
    case Op::Floor: return select(nearest > x, nearest - 1.0, nearest);
    case Op::Ceil: return copysign(select(nearest < x, nearest + 1.0, nearest), x);
    case Op::Trunc:
        return copysign(select(nearest_size > size, nearest_size - 1.0, nearest_size), x);
    default: return nearest;
    }
}

// Two Newton steps from the float32 root come within one place. The remainder, which is small and
// so exact in wrapping integers, then tells the correctly rounded neighbour.
Value float64_root(Value x) {
    constexpr int64_t unit = int64_t{1} << 52;
    const Value is_tiny = x < 0x1p-1000;
    const Value bits = bitcast(Scalar::I64, select(is_tiny, x * 0x1p200, x));
    const Value exponent = (bits >> 52) - 1023;
    const Value odd = exponent & 1;
    const Value fraction = bits & (unit - 1);
    const Value reduced = bitcast(Scalar::F64, fraction + ((odd + 1023) << 52));  // in [1, 4)

    Value root = cast(Scalar::F64, sqrt(cast(Scalar::F32, reduced)));
    for (int step = 0; step < 2; ++step) root = 0.5 * (root + reduced / root);
    const Value guess = bitcast(Scalar::I64, minimum(root, 2 - 0x1p-52)) - 1022 * unit;
    const Value rest = ((fraction + unit) << (odd + 52)) - guess * guess;
    const Value digits =
        guess + cast(Scalar::I64, rest > guess) - cast(Scalar::I64, rest <= -guess);

    const Value half_exponent = (exponent >> 1) - select(is_tiny, x.context().i64(100), 0);
    const Value result = bitcast(Scalar::F64, digits + ((half_exponent + 1022) << 52));
    return select((0.0 < x) & (x < infinity), result,
                  select(x < 0.0, x.context().real(Scalar::F64, not_a_number), x));
}

}  // namespace

void lower_rounding(ir::Kernel& kernel, const target::Settings&) {
    ir::Substitution lowered;
    ir::ValueSet seen;
    const auto visit = [&](Value value) {
        seen.insert(value);
        kernel.context->position = value.position();
        if (value.op() >= Op::Floor && value.op() <= Op::Rint)
            lowered.set(value, rounded(value.op(), lowered(value[0])));
        if (value.is(Op::Sqrt) && value.type() == Scalar::F64)
            lowered.set(value, float64_root(lowered(value[0])));
    };
    ir::for_each_use(kernel.body, [&](Value use) {
        ir::post_order(use, [&](Value value) { return seen.contains(value); }, visit);
    });
    lowered.apply(kernel.body);
}

}  // namespace lanefold::math
