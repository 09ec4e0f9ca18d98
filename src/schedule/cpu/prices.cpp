// What one operation costs: its latency, and its use of each kind of port.
#include <bit>

#include "math/lower_math.h"
#include "schedule/cpu/cost.h"

namespace lanefold::schedule {

using namespace ir;

// As a product with 3 or 10 is.
static bool is_two_shifts(Value factor) {
    return factor.as_integer() > 0 && std::popcount(factor.payload()) <= 2;
}

Price price_of(Value operation, const target::Machine& machine) {
    const Type type = operation.type();
    const Type from = operation[0].type();
    const bool is_wide = type.bits() == 64;
    const double latency = machine.fma_latency;
    const bool lacks_i64 = !machine.has_int64_vector_multiply;
    switch (operation.op()) {
    case Op::Fma:
    case Op::MulFixed:
    case Op::MulFixedRounding: return {latency, 0, 1};
    case Op::Mul:
        if (is_wide && (is_two_shifts(operation[0]) || is_two_shifts(operation[1]))) return {2, 2};
        return type.is_integer() && is_wide && lacks_i64 ? Price{latency, 2, 1.5}
                                                         : Price{latency - 1, 0, 1};
    case Op::MulHigh: return {2 * latency, type.bits() == 32 ? 3.0 : 0.0, 2, 0, is_wide};
    case Op::Div: return {3 * latency, 1, 0, is_wide ? 4.5 : 3.5};
    case Op::Sqrt: return {4 * latency, 1, 0, is_wide ? 8.5 : 5};
    case Op::FloorDiv:
    case Op::Mod: {
        const std::optional<int64_t> divisor = operation[1].as_integer();
        if (divisor && (*divisor & (*divisor - 1)) == 0) return {1, 1};
        return {3 * latency, 4, 2, divisor ? 0.0 : 8.0, is_wide};
    }
    case Op::Call: {
        const double instructions =
            math::cost(static_cast<Function>(operation.payload()), type.scalar);
        return {2.5 * instructions, instructions / 2, instructions / 2};
    }
    case Op::Cast: {
        const bool crosses = type.is_float() != from.is_float();
        return {crosses ? latency : 1, 1, 0, 0,
                crosses && lacks_i64 && (type.is_float() ? from : type).bits() == 64};
    }
    case Op::Min:
    case Op::Max: return {1.5, type.is_integer() && is_wide && lacks_i64 ? 2.0 : 1.0};
    case Op::Select: return {1.5, 1.5};
    default: return {from.is_float() ? latency - 1 : 1, 1};
    }
}

}  // namespace lanefold::schedule
