// The `fixed-point` pass: finds sums and products that are clamped to a narrow type, and shifts
// that round. Python spells them in wide integers; the machine has them in narrow lanes.
#include <bit>

#include "simplify/passes.h"
#include "simplify/scoped_map.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Interval;
using analysis::Polynomial;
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
            if (load.is(ir::Kind::Load) || (load.is_loop() && load.results.size() == 1 &&
                                            contains(load.body(), ir::Kind::Load)))
                is_data_.add(load.results[0]);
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
        if (!narrow && type.bits() == 64) narrow = long_shift(original);
        if (!narrow && type.bits() >= 32) narrow = shift_by_remainder(original);
        if (!narrow && type.bits() == 64) narrow = clamped_sum(rebuilt);
        return narrow ? cast(type.scalar, narrow) : rebuilt;
    }

    // Whether two values are equal for all that their one variable can be.
    bool are_equal(Value a, Value b) {
        constexpr int most_samples = 130;
        ir::ValueSet nodes;
        for (const Value root : {a, b}) ir::collect(root, nodes);
        std::erase_if(nodes, [](Value node) { return !node.is(Op::Variable); });
        if (nodes.size() != 1 || !nodes.begin()->type().is_integer()) return a.is(b);
        const Value variable = *nodes.begin();
        const Interval range = facts_.interval(variable);
        if (range.max - range.min > most_samples || !range.fits(Scalar::I64)) return a.is(b);
        for (analysis::Wide number = range.min; number <= range.max; ++number) {
            ir::Substitution sample;
            sample.set(variable,
                       a.context().integer(variable.type(), static_cast<int64_t>(number)));
            if (!sample(a).is(sample(b))) return false;
        }
        return true;
    }

    static Value half_of_unit(Value count) { return (1 << count) >> 1; }

    // A sum without the half unit that makes a shift by `count` round, or null.
    Value without_half(Value sum, Value count) {
        if (!sum.is(Op::Add) || !facts_.is_exact(sum)) return {};
        const Polynomial terms = Polynomial::of(sum, Polynomial::Expand::Linear);
        for (const Value half :
             count.is(Op::Literal) ? ir::Values{half_of_unit(count)} : terms.atoms()) {
            if (!half.is(Op::Literal) && terms.coefficient_of(half) != 1) continue;
            if (half.type() != sum.type() || !are_equal(half, half_of_unit(count))) continue;
            if (sum[0].is(half) || sum[1].is(half)) return sum[sum[0].is(half) ? 1 : 0];
            if (!half.is(Op::Literal))
                return terms.without(half).to_value(sum.context(), sum.type());
        }
        return {};
    }

    // A shift of 64 bits that lanes of 32 can do: of a product, or by a count that is not a
    // constant.
    Value long_shift(Value value) {
        const std::optional<Shift> literal = shift_in(value);
        if (!literal && !value.is(Op::Shr)) return {};
        const Value count =
            literal ? value.context().integer(value.type(), literal->count) : value[1];
        const Interval counts = facts_.interval(count);
        const Value exact = without_half(value[0], count);
        const Value shifted = bare(exact ? exact : value[0]);
        const Op op = exact ? Op::ShrRounding : Op::Shr;
        if (fits(shifted, Scalar::I32)) {
            return exact && counts.within({0, 31})
                       ? binary(op, in(Scalar::I32, shifted), in(Scalar::I32, count))
                       : Value();
        }
        if (!shifted.is(Op::Mul) || !fits(shifted[0], Scalar::I32) ||
            !fits(shifted[1], Scalar::I32))
            return {};
        Value a = in(Scalar::I32, shifted[0]);
        Value b = in(Scalar::I32, shifted[1]);
        if (counts.is_point() && counts.min > 0 && counts.min < 31) {
            // A short factor has room for the rest of the 31 bits.
            const auto rest = static_cast<int64_t>(31 - counts.min);
            const auto has_room = [&](size_t k) {
                return (facts_.interval(shifted[k]) * (int64_t{1} << rest)).fits(Scalar::I32);
            };
            if (has_room(0)) std::swap(a, b);
            return (has_room(0) || has_room(1)) && fits(value, Scalar::I32)
                       ? binary(exact ? Op::MulFixedRounding : Op::MulFixed, a, b << rest)
                       : Value();
        }
        const bool may_saturate = facts_.interval(shifted).max >= analysis::Wide{1} << 62;
        if (may_saturate || !counts.within({31, 62})) return {};
        const Value rest = in(Scalar::I32, count) - 31;
        const Value further = binary(op, binary(Op::MulFixed, a, b), rest);
        return exact && counts.min == 31
                   ? select(eq(rest, 0), binary(Op::MulFixedRounding, a, b), further)
                   : further;
    }

    // (x >> s) + (x & mask > threshold) rounds halves up or away from zero, for the right
    // threshold.
    Value shift_by_remainder(Value sum) {
        if (!sum.is(Op::Add) && !sum.is(Op::Sub)) return {};
        const Polynomial terms = Polynomial::of(sum, Polynomial::Expand::Linear);
        for (const Value carry : terms.atoms()) {
            if (!carry.is(Op::Cast) || !(carry[0].is(Op::Lt) || carry[0].is(Op::Le))) continue;
            for (const Value quotient : terms.atoms()) {
                if (terms.coefficient_of(carry) != 1 || terms.coefficient_of(quotient) != 1)
                    continue;
                const Value rounded = rounded_quotient(quotient, carry[0]);
                if (!rounded) continue;
                const Polynomial rest = terms.without(carry).without(quotient);
                return cast(sum.type().scalar, rounded) +
                       matched_(rest.to_value(sum.context(), sum.type()));
            }
        }
        return {};
    }

    Value rounded_quotient(Value quotient, Value carries) {
        const int64_t divisor =
            quotient.is(Op::FloorDiv) ? quotient[1].as_integer().value_or(0) : 0;
        if (!quotient.is(Op::Shr) && (divisor < 1 || !std::has_single_bit<uint64_t>(divisor)))
            return {};
        ir::Context& context = quotient.context();
        const Value x = quotient[0];
        const Value count = divisor == 0
                                ? quotient[1]
                                : context.integer(x.type(), std::countr_zero<uint64_t>(divisor));
        if (!fits(x, Scalar::I32) || !facts_.interval(count).within({0, 31})) return {};
        const Value mask = (1 << count) - 1;

        // The test must see x only through its remainder and its sign.
        ir::ValueSet nodes;
        ir::collect(carries, nodes);
        const Value remainder = context.variable(x.type());
        const Value is_negative = context.variable(Scalar::Bool);
        ir::Substitution parts;
        for (const Value node : nodes) {
            if (node.operands().size() != 2 || !(node[0].is(x) || node[1].is(x))) continue;
            const Value other = node[node[0].is(x) ? 1 : 0];
            if ((node.is(Op::And) && are_equal(other, mask)) ||
                (node.is(Op::Mod) && node[0].is(x) && are_equal(other, mask + 1)))
                parts.set(node, remainder);
            if (node.is(x < 0) || node.is(x <= -1)) parts.set(node, is_negative);
            if (node.is(0 <= x)) parts.set(node, ~is_negative);
        }
        const Value test = parts(carries);
        const Polynomial gap = Polynomial::of(test[1]) - Polynomial::of(test[0]);
        const Value threshold = (-gap.without(remainder)).to_value(context, x.type());
        const auto is_small = [&](Value side) {
            return facts_.interval(side).magnitude() < 1LL << 40;
        };
        if (gap.coefficient_of(remainder) != 1 || ir::DependsOn(remainder)(threshold) ||
            !facts_.is_exact(carries[0]) || !facts_.is_exact(carries[1]) || !is_small(carries[0]))
            return {};
        // Whether the least remainder that carries is so far above a half. With no shift none may.
        const auto carries_from = [&](bool sign, int64_t above) {
            ir::Substitution known;
            known.set(is_negative, context.boolean(sign));
            const Value least = known(threshold) + (test.is(Op::Lt) ? 1 : 0);
            return are_equal(minimum(least, mask + 1),
                             minimum(maximum(half_of_unit(count), 1) + above, mask + 1));
        };
        if (!carries_from(false, 0)) return {};
        const Value narrow = in(Scalar::I32, x);
        const Value places = in(Scalar::I32, count);
        if (carries_from(true, 0)) return binary(Op::ShrRounding, narrow, places);
        if (!carries_from(true, 1)) return {};
        // One less, if it is negative and is shifted at all.
        const Value nudge =
            (facts_.proves(0 < count) ? narrow : narrow & binary(Op::SubSaturating, 0, places)) >>
            31;
        return binary(Op::ShrRounding, binary(Op::AddSaturating, narrow, nudge), places);
    }

    // What is clamped within 32 bits may as well saturate at them first.
    Value clamped_sum(Value value) {
        const auto outer = with_literal(value, value.is(Op::Min) ? Op::Min : Op::Max);
        const auto inner = outer ? with_literal(outer->first, value.is(Op::Min) ? Op::Max : Op::Min)
                                 : std::nullopt;
        const Interval limits = Interval::of(Scalar::I32);
        if (!inner || !limits.contains(outer->second) || !limits.contains(inner->second)) return {};
        const Value sum = inner->first;
        if ((!sum.is(Op::Add) && !sum.is(Op::Sub)) || fits(sum, Scalar::I32) ||
            !fits(sum[0], Scalar::I32) || !fits(sum[1], Scalar::I32))
            return {};
        const Value held = binary(sum.is(Op::Add) ? Op::AddSaturating : Op::SubSaturating,
                                  cast(Scalar::I32, sum[0]), cast(Scalar::I32, sum[1]));
        return binary(value.op(), binary(outer->first.op(), held, inner->second), outer->second);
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
        if (count < 1 || count > 62) return std::nullopt;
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
