// The identities. x, y and z match any value, a, b and c literals, g and h conditions.
// Operands of commutative operations match in either order. Sums have their own file.
#include "ir/operations.h"
#include "simplify/rewriter.h"

namespace lanefold::simplify {
namespace {

using namespace notation;

ir::Value known_value(ir::Value value, Rewriter& rewriter) {
    analysis::Facts& facts = rewriter.facts();
    if (ir::is_comparison(value.op())) {
        const auto truth = facts.decide(value);
        return truth ? value.context().boolean(*truth) : ir::Value();
    }
    const analysis::Interval range = facts.rough_interval(value);
    if (!range.is_point() || value.type().is_pointer()) return {};
    return value.context().integer(value.type(), static_cast<int64_t>(range.min));
}

// Ranges alone do not see that one operand bounds the other.
ir::Value no_excess(ir::Value value, Rewriter& rewriter) {
    if (value[1].as_integer() != 0 || value[3].as_integer() != 0) return {};
    analysis::Facts& facts = rewriter.facts();
    const analysis::Polynomial a = facts.exact_form(value[0]);
    const analysis::Polynomial b = facts.exact_form(value[2]);
    return facts.fits(value.is(ir::Op::AddExcess) ? a + b : a - b, value.type()) ? value[1]
                                                                                 : ir::Value();
}

// It may still be a NaN or -0.0.
bool is_never_negative(ir::Value number, int& budget) {
    using ir::Op;
    const auto holds = [&](size_t k) { return is_never_negative(number[k], budget); };
    const auto product_holds = [&] { return number[0].is(number[1]) || (holds(0) && holds(1)); };
    if (--budget < 0) return false;
    switch (number.op()) {
    case Op::Literal: return number.as_float() >= 0.0;
    case Op::Abs:
    case Op::Sqrt: return true;
    case Op::Add:
    case Op::Min: return holds(0) && holds(1);
    case Op::Max: return number[1].as_float() >= 0.0 || holds(0);
    case Op::Mul: return product_holds();
    case Op::Fma: return product_holds() && holds(2);
    case Op::Div: return number[1].as_float() > 0.0 && holds(0);
    case Op::Select: return holds(1) && holds(2);
    case Op::Cast: return number[0].type().is_float() ? holds(0) : !number[0].type().is_signed();
    default: return false;
    }
}

// It spares the square root of a sum of squares its check.
ir::Value never_negative(ir::Value value, Rewriter&) {
    int budget = 64;
    const bool is_false = value[1].as_float() == 0.0 && is_never_negative(value[0], budget);
    return is_false ? value.context().boolean(false, value.type().lanes) : ir::Value();
}

// It settles the checks on the way from such a float to an integer.
ir::Value of_either_literal(ir::Value value, Rewriter&) {
    const ir::Value choice =
        value[value[0].is(ir::Op::Literal) && value.operands().size() > 1 ? 1 : 0];
    if (!choice.is(ir::Op::Select) || !choice.type().is_float()) return {};
    std::array<ir::Value, 2> arms;
    for (const size_t side : {0, 1}) {
        ir::Values operands;
        for (const ir::Value operand : value.operands())
            operands.push_back(operand.is(choice) ? choice[1 + side] : operand);
        if (!std::ranges::all_of(operands,
                                 [](ir::Value operand) { return operand.is(ir::Op::Literal); }))
            return {};
        arms[side] = remake(value, operands);
    }
    return ir::select(choice[0], arms[0], arms[1]);
}

void add_bit_rules(Rules& rules) {
    constexpr auto bits = static_cast<Domain>(Integers | Bools);
    rules.emplace_back("and-self", bits, x & x, x);
    rules.emplace_back("or-self", bits, x | x, x);
    rules.emplace_back("xor-self", bits, x ^ x, 0);
    rules.emplace_back("xor-twice", bits, (x ^ y) ^ y, x);
    rules.emplace_back("not-not", bits, ~~x, x);
    rules.emplace_back("and-not", bits, x & ~x, 0);
    rules.emplace_back("or-not", bits, x | ~x, -1);
    rules.emplace_back("xor-ones", bits, x ^ -1, ~x);
    rules.emplace_back("and-ones", Integers, x & -1, x);
    rules.emplace_back("or-ones", Integers, x | -1, -1);
    rules.emplace_back("and-literals", Integers, (x & a) & b, x & (a & b));
    rules.emplace_back("wide-mask", Integers, x & a, x, eq(a & (a + 1), 0) & (0 <= x) & (x <= a));
    rules.emplace_back("mask-shifted-out", Integers, (x & a) >> b, x >> b, eq(~a >> b, 0));
}

void add_order_rules(Rules& rules) {
    rules.emplace_back("min-self", Numbers, min(x, x), x);
    rules.emplace_back("max-self", Numbers, max(x, x), x);
    rules.emplace_back("min-decided", Integers, min(x, y), x, x <= y);
    rules.emplace_back("max-decided", Integers, max(x, y), x, y <= x);
    rules.emplace_back("min-literals", Integers, min(min(x, a), b), min(x, min(a, b)));
    rules.emplace_back("max-literals", Integers, max(max(x, a), b), max(x, max(a, b)));
    rules.emplace_back("abs-of-natural", Integers, abs(x), x, 0 <= x);
    rules.emplace_back("abs-of-negative", Signed, abs(x), -x, x <= 0);
    rules.emplace_back("abs-abs", Numbers, abs(abs(x)), abs(x));
    rules.emplace_back("abs-neg", static_cast<Domain>(Signed | Floats), abs(-x), abs(x));
    rules.emplace_back("less-than-self", Floats, x < x, 0);
    // With a NaN, ~(x < y) holds and y <= x does not.
    rules.emplace_back("not-less", Integers, ~(x < y), y <= x);
    rules.emplace_back("not-at-most", Integers, ~(x <= y), y < x);
    rules.emplace_back("not-equal", AllTypes, ~eq(x, y), ne(x, y));
    rules.emplace_back("not-unequal", AllTypes, ~ne(x, y), eq(x, y));
    rules.emplace_back("is-true", Bools, ne(x, 0), x);
    rules.emplace_back("is-false", Bools, eq(x, 0), ~x);
}

void add_quotient_rules(Rules& rules) {
    rules.emplace_back("div-by-minus-one", Signed, floordiv(x, -1), -x);
    rules.emplace_back("div-by-zero", Integers, floordiv(x, 0), 0);
    // 0 // 0 is 0.
    rules.emplace_back("div-self", Integers, floordiv(x, x), 1, ne(x, 0));
    rules.emplace_back("mod-self", Integers, x % x, 0);
    rules.emplace_back("mod-twice", Integers, (x % y) % y, x % y);
    rules.emplace_back("mod-of-multiple", Integers, x % a, 0, multiple_of(x, a));
    rules.emplace_back("mod-in-range", Integers, x % y, x, (0 <= x) & (x < y));
    rules.emplace_back("div-in-range", Integers, floordiv(x, y), 0, (0 <= x) & (x < y));
    rules.emplace_back("nested-div", Integers, floordiv(floordiv(x, y), z), floordiv(x, y * z),
                       (0 < y) & (0 < z) & no_wrap(y * z));
    rules.emplace_back("nested-div-offset", Integers, floordiv(floordiv(x, a) + c, b),
                       floordiv(x + a * c, a * b),
                       (0 < a) & (0 < b) & no_wrap(a * b) & no_wrap(a * c) & no_wrap(x + a * c));
    rules.emplace_back("div-of-mod", Integers, floordiv(x % a, b), floordiv(x, b) % floordiv(a, b),
                       (0 < a) & multiple_of(a, b));
    rules.emplace_back("quotient-below", Integers, floordiv(x, a) < b, x < a * b,
                       (0 < a) & no_wrap(a * b));
    rules.emplace_back("quotient-at-least", Integers, b <= floordiv(x, a), a * b <= x,
                       (0 < a) & no_wrap(a * b));
}

void add_select_rules(Rules& rules) {
    rules.emplace_back("select-same", AllTypes, select(g, x, x), x);
    rules.emplace_back("select-if-equal", Integers, select(eq(x, y), y, x), x);
    rules.emplace_back("select-not", AllTypes, select(~g, x, y), select(g, y, x));
    rules.emplace_back("select-again", AllTypes, select(g, select(g, x, y), z), select(g, x, z));
    rules.emplace_back("select-again-else", AllTypes, select(g, x, select(g, y, z)),
                       select(g, x, z));
    rules.emplace_back("select-both", AllTypes, select(g, select(h, x, y), y), select(g & h, x, y));
    rules.emplace_back("select-either", AllTypes, select(g, x, select(h, x, y)),
                       select(g | h, x, y));
    rules.emplace_back("select-is-and", Bools, select(g, x, 0), g & x);
    rules.emplace_back("select-is-or", Bools, select(g, 1, x), g | x);
    rules.emplace_back("select-is-and-not", Bools, select(g, 0, x), ~g & x);
    rules.emplace_back("select-is-or-not", Bools, select(g, x, 1), ~g | x);
    rules.emplace_back("select-is-max", Numbers, select(x < y, y, x), max(x, y));
    rules.emplace_back("select-is-min", Numbers, select(y < x, y, x), min(x, y));
    rules.emplace_back("equal-choice", Integers, eq(select(g, a, b), c),
                       select(g, eq(a, c), eq(b, c)));
    rules.emplace_back("below-choice", Integers, c < select(g, a, b), select(g, c < a, c < b));
    rules.emplace_back("choice-below", Integers, select(g, a, b) < c, select(g, a < c, b < c));
    // Not for floats, where x + 0.0 turns -0.0 into +0.0.
    rules.emplace_back("add-disjoint-selects", Integers, select(g, x, 0) + select(g, 0, y),
                       select(g, x, y));
    rules.emplace_back("add-selects", Numbers, select(g, a, x) + select(g, b, y),
                       select(g, a + b, x + y));
}

// Only what keeps every bit: not x * 0, x - x, x + 0.0 or 0.0 - x, and no reassociation.
void add_float_rules(Rules& rules) {
    rules.emplace_back("add-negative-zero", Floats, x + -0.0, x);
    rules.emplace_back("subtract-zero", Floats, x - 0.0, x);
    rules.emplace_back("times-one", Floats, x * 1, x);
    rules.emplace_back("times-minus-one", Floats, x * -1, -x);
    rules.emplace_back("neg-neg", Floats, -(-x), x);
    rules.emplace_back("add-neg", Floats, x + -y, x - y);
    rules.emplace_back("subtract-neg", Floats, x - -y, x + y);
}

}  // namespace

Rules algebra_rules() {
    Rules rules;
    rules.emplace_back("known-value", AllTypes, std::vector<ir::Op>{}, known_value,
                       "whatever the facts leave one value -> that value");
    rules.emplace_back("no-excess", Signed, std::vector{ir::Op::AddExcess, ir::Op::SubExcess},
                       no_excess, "add_excess(x, 0, y, 0) -> 0, when no_wrap(x + y)");
    rules.emplace_back("never-negative", AllTypes, std::vector{ir::Op::Lt}, never_negative,
                       "x < 0.0 -> false, when x is made of squares, roots and magnitudes");
    rules.emplace_back(
        "either-literal", AllTypes,
        std::vector{ir::Op::Lt, ir::Op::Le, ir::Op::Eq, ir::Op::Ne, ir::Op::Floor, ir::Op::Ceil,
                    ir::Op::Trunc, ir::Op::Rint, ir::Op::Abs, ir::Op::Cast},
        of_either_literal, "f(select(g, a, b)) -> select(g, f(a), f(b)), for float literals");
    add_bit_rules(rules);
    add_order_rules(rules);
    add_quotient_rules(rules);
    add_select_rules(rules);
    add_float_rules(rules);
    return rules;
}

}  // namespace lanefold::simplify
