// For a processor with no instruction to round a float or to take its root, where LLVM would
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

// Newton's steps come within one place. The remainder, which is small and so exact in wrapping
// integers, then tells the correctly rounded neighbour.
Value root_of_float(Value x, bool has_float32) {
    const Scalar real = x.type().scalar;
    const bool is_wide = real == Scalar::F64;
    const Scalar whole = is_wide ? Scalar::I64 : Scalar::I32;
    const int places = is_wide ? 52 : 23;
    const int64_t bias = is_wide ? 1023 : 127;
    const int64_t unit = int64_t{1} << places;
    const Value is_tiny = x < 0x1p-100;
    const Value bits = bitcast(whole, select(is_tiny, x * 0x1p64, x));
    const Value exponent = (bits >> places) - bias;
    const Value odd = exponent & 1;
    const Value fraction = bits & (unit - 1);
    const Value reduced = bitcast(real, fraction + ((odd + bias) << places));  // in [1, 4)

    // The straight line is within 3%, and each step squares the error.
    Value root =
        has_float32 ? cast(real, sqrt(cast(Scalar::F32, reduced))) : 0.686 + 0.343 * reduced;
    const int steps = has_float32 ? 2 : is_wide ? 4 : 3;
    for (int step = 0; step < steps; ++step) root = 0.5 * (root + reduced / root);
    const Value guess = bitcast(whole, minimum(root, 2 - two_to(-places))) - (bias - 1) * unit;
    const Value rest = ((fraction + unit) << (odd + places)) - guess * guess;
    const Value digits = guess + cast(whole, rest > guess) - cast(whole, rest <= -guess);

    const Value half_exponent =
        (exponent >> 1) - select(is_tiny, x.context().integer(whole, 32), 0);
    const Value result = bitcast(real, digits + ((half_exponent + (bias - 1)) << places));
    return select((0.0 < x) & (x < infinity), result,
                  select(x < 0.0, x.context().real(real, not_a_number), x));
}

}  // namespace

void lower_rounding(ir::Kernel& kernel, const target::Settings& settings) {
    const bool has_float32 = settings.machine.has_float32;
    ir::Substitution lowered;
    ir::ValueSet seen;
    const auto visit = [&](Value value) {
        seen.insert(value);
        kernel.context->position = value.position();
        if (value.op() >= Op::Floor && value.op() <= Op::Rint)
            lowered.set(value, rounded(value.op(), lowered(value[0])));
        if (value.is(Op::Sqrt) && (value.type() == Scalar::F64 || !has_float32))
            lowered.set(value, root_of_float(lowered(value[0]), has_float32));
    };
    ir::for_each_use(kernel.body, [&](Value use) {
        ir::post_order(use, [&](Value value) { return seen.contains(value); }, visit);
    });
    lowered.apply(kernel.body);
}

}  // namespace lanefold::math
