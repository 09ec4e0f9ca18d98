// The checks of a[k - 1], a[k] and b[k + 1] all hold if
//
//     u64(k - 1) < u64(min(len(a), len(b) - 1) - 1)
//
// Where k is int(x), the same comparison of the bits of x also shows that x is finite: floats from
// +0.0 up are in the order of their bits, and all others have greater ones.
#include "simplify/usual_test.h"

#include <algorithm>
#include <cmath>

#include "analysis/facts.h"
#include "ir/operations.h"

namespace lanefold::simplify {
namespace {

using namespace ir;
using analysis::Polynomial;

// So that no sum of them wraps.
constexpr int64_t largest_shift = 1 << 20;
constexpr int64_t largest_bound = int64_t{1} << 60;

struct Shifted {
    Value base;
    int64_t shift;
};

Shifted as_shifted(Value value) {
    if (!value.is(Op::Add) && !value.is(Op::Sub)) return {value, 0};
    const int64_t shift = value[1].as_integer().value_or(INT64_MAX);
    if (shift < -largest_shift || shift > largest_shift) return {value, 0};
    return {value[0], value.is(Op::Add) ? shift : -shift};
}

bool compares_ints(Value clause) {
    return (clause.is(Op::Lt) || clause.is(Op::Le)) && clause[0].type() == Scalar::I64;
}

// Takes out the clauses that hold for least <= base < end, and gives that end, or null for any.
Value take_bounds(Values& clauses, Value base, int64_t least) {
    analysis::Facts facts;
    Value end;
    ValueSet positive;
    std::erase_if(clauses, [&](Value clause) {
        const Shifted lower = compares_ints(clause) ? as_shifted(clause[0]) : Shifted{};
        if (!lower.base.is(base)) return false;
        Value bound = clause[1];
        if (clause.is(Op::Lt) && least + lower.shift >= 0) positive.insert(bound);
        if (facts.rough_interval(bound).magnitude() > largest_bound)
            bound = maximum(minimum(bound, largest_bound), -largest_bound);
        const Value own = bound + (clause.is(Op::Le) - lower.shift);
        end = end ? minimum(end, own) : own;
        return true;
    });
    std::erase_if(clauses, [&](Value clause) {
        const Shifted upper = compares_ints(clause) ? as_shifted(clause[1]) : Shifted{};
        if (!upper.base.is(base) || (!end && upper.shift != 0)) return false;
        const bool is_negative = clause[0].is(Op::Neg) && positive.contains(clause[0][0]);
        const analysis::Wide most = is_negative ? -1 : facts.rough_interval(clause[0]).max;
        return most + clause.is(Op::Lt) <= least + upper.shift;
    });
    return end;
}

// Takes out the clauses that hold for any x whose magnitude is under the limit.
bool take_float_bounds(Values& clauses, Value x, double limit) {
    const auto is_it = [&](Value side) { return side.is(x) || side.is(unary(Op::Trunc, x)); };
    return std::erase_if(clauses, [&](Value clause) {
        if (clause.is(Op::Eq)) return clause[0].is(x) && clause[1].is(x);
        if (clause.is(Op::Lt)) return is_it(clause[0]) && clause[1].as_float() >= limit;
        return clause.is(Op::Le) && is_it(clause[1]) && clause[0].as_float() &&
               clause[0].as_float() <= -limit;
    });
}

Value is_between(Value bits, Value least, Value end) {
    const Scalar natural = integer_scalar(bits.type().bits(), false);
    return cast(natural, bits - least) < cast(natural, end - least);
}

Value take_subscript(Values& clauses, Value base, int64_t least) {
    Context& context = base.context();
    const Value x = base.is(Op::Cast) ? base[0] : base;
    const int64_t last_exact = int64_t{1} << (x.type() == Scalar::F64 ? 53 : 24);
    const bool is_of_a_float = (x.type() == Scalar::F64 || x.type() == Scalar::F32) &&
                               take_float_bounds(clauses, x, static_cast<double>(last_exact));
    if (is_of_a_float) least = std::max<int64_t>(least, 0);
    const Value end = take_bounds(clauses, base, least);
    const Value first = context.i64(least);
    if (!is_of_a_float) return end ? is_between(base, first, maximum(end, first)) : first <= base;

    const auto bits_of = [&](Value real) {
        return bitcast(integer_scalar(x.type().bits(), false), cast(x.type().scalar, real));
    };
    const Value exact_end =
        end ? minimum(maximum(end, first), last_exact) : context.i64(last_exact);
    return is_between(bits_of(x), bits_of(first), bits_of(exact_end));
}

// For the checks of a float that becomes an integer: that it is no NaN, and lies in its range.
Value take_conversion(Values& clauses) {
    for (const Value clause : clauses) {
        if (!clause.is(Op::Le) || !clause[0].as_float() || clause[0].as_float() > -0x1p31) continue;
        const Value x = clause[1].is(Op::Trunc) ? clause[1][0] : clause[1];
        const double limit = -*clause[0].as_float();
        take_float_bounds(clauses, x, limit);
        return abs(x) < limit;
    }
    return {};
}

}  // namespace

void UsualTest::add_check(Value condition) {
    std::ranges::copy(analysis::clauses_of(condition), std::back_inserter(clauses_));
}

bool UsualTest::add_if_wrap(Value select) {
    if (!select.is(Op::Select) || select.type() != Scalar::I64 || !select[0].is(Op::Lt) ||
        select[0][0].type() != Scalar::I64)
        return false;
    const Shifted tested = as_shifted(select[0][0]);
    const int64_t limit = select[0][1].as_integer().value_or(INT64_MAX);
    if (limit < -largest_shift || limit > largest_shift ||
        Polynomial::of(select[2]) != Polynomial::of(select[0][0]) - limit ||
        Polynomial::of(select[1]).as_constant())
        return false;
    const int64_t least = limit - tested.shift;
    clauses_.push_back(select[0][1] <= select[0][0]);
    for (Subscript& known : subscripts_) {
        if (!known.base.is(tested.base)) continue;
        known.least = std::max(known.least, least);
        return true;
    }
    subscripts_.push_back({tested.base, least});
    return true;
}

Value UsualTest::condition() const {
    Values clauses = clauses_;
    Values tests;
    for (const auto& [base, least] : subscripts_)
        tests.push_back(take_subscript(clauses, base, least));
    while (const Value test = take_conversion(clauses)) tests.push_back(test);
    tests.insert(tests.end(), clauses.begin(), clauses.end());
    Value all = tests[0];
    for (const Value test : std::span(tests).subspan(1)) all = all & test;
    return all;
}

}  // namespace lanefold::simplify
