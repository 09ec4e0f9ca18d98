// The `lower-excess` pass.
#include "analysis/facts.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/nodes.h"
#include "simplify/passes.h"

namespace lanefold::simplify {
namespace {

using namespace ir;

Value number(Value condition) { return cast(Scalar::I64, condition); }

// For operands with no excess of their own.
Value of_sum(Value a, Value b) { return number(a + b < a) - number(b < 0); }
Value of_difference(Value a, Value b) { return number(b < 0) - number(a < a - b); }
Value of_product(Value a, Value b) { return binary(Op::MulHigh, a, b) - (a * b >> 63); }

Value is_lost(Value excess) { return eq(excess, lost_excess); }

Value lowered_sum(Op op, const Values& x, bool may_be_lost) {
    const auto carry = op == Op::Add ? of_sum : of_difference;
    const Value above = binary(op, x[1], x[3]);
    const Value own = carry(x[0], x[2]);
    if (!may_be_lost) return above + own;
    const Value overflows = ne(carry(x[1], x[3]) + of_sum(above, own), 0);
    return select(is_lost(x[1]) | is_lost(x[3]) | overflows, lost_excess, above + own);
}

// If both have an excess, the product is at least 2^126.
Value lowered_product(const Values& x, bool may_be_lost) {
    const Value own = of_product(x[0], x[2]);
    const Value above = x[1] | x[3];
    if (above.as_integer() == 0) return own;
    const Value other = select(x[3].as_integer() == 0 ? eq(x[3], 0) : ne(x[1], 0), x[2], x[0]);
    if (!may_be_lost) return above * other + own;
    const Value overflows = (ne(x[1], 0) & ne(x[3], 0)) | ne(of_product(above, other), 0) |
                            ne(of_sum(above * other, own), 0);
    return select(is_lost(above) | overflows, lost_excess, above * other + own);
}

Value lowered_shift(const Values& x, bool may_be_lost) {
    const Value a = x[0];
    const Value count = x[2];
    if (x[1].as_integer() == 0 && count.as_integer() >= 0 && count.as_integer() < 64)
        return (a >> (64 - count)) - ((a << count) >> 63);
    const Value power_above = select((0 <= count) & (count < 127) & eq(x[3], 0),
                                     (1 << (count - 64)) + number(eq(count, 63)), lost_excess);
    return select(eq(a, 0) & eq(x[1], 0), 0,
                  lowered_product({a, x[1], 1 << count, power_above}, may_be_lost));
}

bool has_two_cases(const Values& x) {
    return x[0].is(Op::Literal) && x[2].is(Op::Select) && x[2][1].is(Op::Literal) &&
           x[2][2].is(Op::Literal);
}

Value lowered(Op op, const Values& x, bool may_be_lost) {
    if (has_two_cases(x)) {
        return select(x[2][0], lowered(op, {x[0], x[1], x[2][1], x[3]}, may_be_lost),
                      lowered(op, {x[0], x[1], x[2][2], x[3]}, may_be_lost));
    }
    if (op == Op::MulExcess) return lowered_product(x, may_be_lost);
    if (op == Op::ShlExcess) return lowered_shift(x, may_be_lost);
    return lowered_sum(op == Op::AddExcess ? Op::Add : Op::Sub, x, may_be_lost);
}

Value fits_by_signs(Op op, Value a, Value b) {
    if (op == Op::AddExcess) return 0 <= ((a ^ (a + b)) & (b ^ (a + b)));
    if (op == Op::SubExcess) return 0 <= ((a ^ b) & (a ^ (a - b)));
    return op == Op::MulExcess ? eq(binary(Op::MulHigh, a, b), a * b >> 63) : Value();
}

// A test that the excess is 0 which is cheaper than computing it, or null.
Value fits_cheaply(Op op, const Values& x) {
    if (x[1].as_integer() != 0 || x[3].as_integer() != 0 || has_two_cases(x)) return {};
    const bool swaps = x[0].is(Op::Literal) && (op == Op::AddExcess || op == Op::MulExcess);
    const Value a = x[swaps ? 2 : 0];
    int64_t constant = x[swaps ? 0 : 2].as_integer().value_or(0);
    if (op == Op::ShlExcess) constant = constant > 0 && constant < 63 ? int64_t{1} << constant : 0;
    if (constant <= 0) return fits_by_signs(op, x[0], x[2]);
    if (op == Op::AddExcess) return a <= INT64_MAX - constant;
    if (op == Op::SubExcess) return INT64_MIN + constant <= a;
    return (INT64_MIN / constant <= a) & (a <= INT64_MAX / constant);
}

}  // namespace

void lower_excess(Kernel& kernel, const target::Settings&) {
    analysis::Facts facts;
    Substitution plain;
    bool has_any = false;
    const auto lower = [&](Value value) {
        const bool tests_one = (value.is(Op::Eq) || value.is(Op::Ne)) && is_excess(value[0].op()) &&
                               value[1].as_integer() == 0;
        if (!tests_one && !is_excess(value.op())) return;
        has_any = true;
        kernel.context->position = value.position();
        if (!tests_one) {
            const bool may_be_lost = facts.rough_interval(value).contains(lost_excess);
            plain.set(value, lowered(value.op(), plain(value.operands()), may_be_lost));
        } else if (const Value fits = fits_cheaply(value[0].op(), plain(value[0].operands()))) {
            plain.set(value, value.is(Op::Eq) ? fits : ~fits);
        }
    };
    for (const Value node : nodes_used_by(kernel.body)) lower(node);
    if (has_any) plain.apply(kernel.body);
}

}  // namespace lanefold::simplify
