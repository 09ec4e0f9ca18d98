// log(exp(x) + exp(y)) = larger + log1p(exp(smaller - larger)).
#include "math/functions.h"

namespace lanefold::math {

Value log_add_exp(Arithmetic& m, Value x, Value y) {
    const Value larger = maximum(x, y);
    const Value smaller = minimum(y, x);
    const auto [mantissa, k] = long_exp(m, exact_sum(smaller, -larger));
    const Pair ratio = {m.scale(mantissa.high, k), m.scale(mantissa.low, k)};
    const Value result = (pair_log1p(m, ratio).normalized() + larger).rounded();
    return select(is_nan(y), y, select(is_finite(larger), result, larger));
}

}  // namespace lanefold::math
