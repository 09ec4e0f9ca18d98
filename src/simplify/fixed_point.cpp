// The `fixed-point` pass: finds sums and products that are clamped to a narrow type, and shifts
// that round. Python spells them in wide integers; the machine has them in narrow lanes.
#include <bit>

#include "simplify/passes.h"
#include "simplify/scoped_map.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Interval;
using ir::Op;
using ir::Scalar;
using ir::Type;
using ir::Value;

constexpr Scalar lane_types[] = {Scalar::I8,  Scalar::U8,  Scalar::I16,
                                 Scalar::U16, Scalar::I32, Scalar::U32};

// The operand beside a literal, in a node that does `op`.
std::optional<std::pair<Value, int64_t>> with_literal(Value value, Op op) {
    if (!value.is(op)) return std::nullopt;
    if (const auto number = value[1].as_integer()) return std::pair{value[0], *number};
    if (const auto number = value[0].as_integer()) return std::pair{value[1], *number};
    return std::nullopt;
}

// operand >> count, after half a unit was added if it `rounds`.
struct Shift {
    Value operand;
    int64_t count;
    bool rounds;
};

class Matcher {
public:
    void run(ir::Block& body) {
        ir::walk(body, [&](const ir::Statement& load) {
            if (load.is(ir::Kind::Load)) is_data_.add(load.results[0]);
        });
        body = matched_(body);
    }

private:
    // Indices stay as they are, for dependence analysis to read.
    Value match(Value original, Value rebuilt) {
        const Type type = original.type();
        if (!type.is_integer() || type.is_vector() || original.is(Op::Array) || !is_data_(original))
            return rebuilt;
        Value narrow = saturation(original);
        if (!narrow) narrow = rounding_shift(original);
        return narrow ? cast(type.scalar, narrow) : rebuilt;
    }

    bool fits(Value value, Scalar type) { return facts_.interval(value).fits(type); }
    Value in(Scalar type, Value operand) { return cast(type, matched_(operand)); }

    // Looks through casts that lose nothing.
    Value bare(Value value) {
        while (value.is(Op::Cast) && value[0].type().is_integer() &&
               fits(value[0], value.type().scalar))
            value = value[0];
        return value;
    }

    bool never_wraps(Value value) {
        const Interval a = facts_.interval(value[0]);
        const Interval b = facts_.interval(value[1]);
        return (value.is(Op::Add) ? a + b : value.is(Op::Sub) ? a - b : a * b).fits(value.type());
    }

    std::optional<Shift> shift_in(Value value) {
        if (!value.is(Op::Shr) && !value.is(Op::FloorDiv)) return std::nullopt;
        const int64_t by = value[1].as_integer().value_or(0);
        if (by < 1 || (value.is(Op::FloorDiv) && !std::has_single_bit<uint64_t>(by)))
            return std::nullopt;
        const int64_t count = value.is(Op::Shr) ? by : std::countr_zero<uint64_t>(by);
        if (count < 1 || count > 32) return std::nullopt;
        const auto sum = with_literal(value[0], Op::Add);
        const bool rounds =
            sum && sum->second == int64_t{1} << (count - 1) && never_wraps(value[0]);
        return Shift{bare(rounds ? sum->first : value[0]), count, rounds};
    }

    Value rounding_shift(Value value) {
        const std::optional<Shift> shift = shift_in(value);
        if (!shift || !shift->rounds) return {};
        for (const Scalar type : lane_types) {
            if (shift->count < Type(type).bits() && fits(shift->operand, type))
                return binary(Op::ShrRounding, in(type, shift->operand), shift->count);
        }
        return {};
    }

    Value saturating(Value exact, Scalar type) {
        Op op = exact.is(Op::Add) ? Op::AddSaturating : Op::SubSaturating;
        if (const std::optional<Shift> shift = shift_in(exact)) {
            if (shift->count != Type(type).bits() - 1 || !Type(type).is_signed() ||
                !shift->operand.is(Op::Mul))
                return {};
            op = shift->rounds ? Op::MulFixedRounding : Op::MulFixed;
            exact = shift->operand;
        } else if (!exact.is(Op::Add) && !exact.is(Op::Sub)) {
            return {};
        }
        if (!never_wraps(exact) || !fits(exact[0], type) || !fits(exact[1], type)) return {};
        return binary(op, in(type, exact[0]), in(type, exact[1]));
    }

    Value saturation(Value value) {
        std::optional<int64_t> least;
        std::optional<int64_t> most;
        for (int clamps = 0; clamps < 2; ++clamps) {
            const auto capped = most ? std::nullopt : with_literal(value, Op::Min);
            const auto floored = least ? std::nullopt : with_literal(value, Op::Max);
            if (capped) std::tie(value, most) = *capped;
            if (floored) std::tie(value, least) = *floored;
            value = bare(value);
        }
        // A side that is not clamped must be one that is never passed.
        const Interval range = facts_.interval(value);
        for (const Scalar type : lane_types) {
            const Interval limits = Interval::of(type);
            if ((least ? *least != limits.min : range.min < limits.min) ||
                (most ? *most != limits.max : range.max > limits.max))
                continue;
            // With no clamp only a product gains: it never needs the wide lanes.
            if (!least && !most && !shift_in(value)) return {};
            if (const Value narrow = saturating(value, type)) return narrow;
        }
        return {};
    }

    Facts facts_;
    ScopedMap matched_{facts_,
                       [this](Value original, Value rebuilt) { return match(original, rebuilt); }};
    ir::DependsOn is_data_{ir::ValueSet{}};
};

}  // namespace

void find_fixed_point(ir::Kernel& kernel, const target::Settings&) { Matcher().run(kernel.body); }

}  // namespace lanefold::simplify
