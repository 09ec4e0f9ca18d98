// Moves gates to the top of an expression, ahead of all other rules, so that those never see an
// invalid value. (x @ g) * 0 is 0 @ g, never plain 0.
#include <algorithm>

#include "ir/operations.h"
#include "simplify/rewriter.h"

namespace lanefold::simplify {
namespace {

using ir::Op;
using ir::Value;

// A select is strict in its condition alone.
std::span<const Value> strict_operands(Value value) {
    return value.is(Op::Select) ? value.operands().first(1) : value.operands();
}

Value spread_invalid(Value value, Rewriter& rewriter) {
    if (!rewriter.has(value, HasInvalid)) return {};
    const auto is_invalid = [](Value operand) { return operand.is(Op::Invalid); };
    const auto strict = strict_operands(value);
    const bool always = std::any_of(strict.begin(), strict.end(), is_invalid) ||
                        (value.is(Op::Select) && is_invalid(value[1]) && is_invalid(value[2]));
    return always ? value.context().invalid(value.type()) : Value();
}

Value lift_gates(Value value, Rewriter& rewriter) {
    if (!rewriter.has(value, HasInvalid)) return {};
    Value gate = value.context().boolean(true);
    ir::Values operands(value.operands().begin(), value.operands().end());
    for (size_t k = 0; k < strict_operands(value).size(); ++k) {
        if (!is_gated(operands[k]) || rewriter.has(operands[k][0], HasInvalid)) continue;
        gate = gate & operands[k][0];
        operands[k] = operands[k][1];
    }
    return gated(rewriter.rebuild(value, operands), gate);
}

Value lift_arm_gates(Value value, Rewriter& rewriter) {
    if (!rewriter.has(value, HasInvalid) || rewriter.has(value[0], HasInvalid)) return {};
    const Value condition = value[0];
    if (value[1].is(Op::Invalid)) return gated(value[2], ~condition);
    const auto has_plain_gate = [&](Value arm) {
        return is_gated(arm) && !rewriter.has(arm[0], HasInvalid);
    };
    if (is_gated(value)) {
        return has_plain_gate(value[1]) ? gated(value[1][1], condition & value[1][0]) : Value();
    }
    if (has_plain_gate(value[1])) {
        return gated(select(condition, value[1][1], value[2]), ~condition | value[1][0]);
    }
    if (has_plain_gate(value[2])) {
        return gated(select(condition, value[1], value[2][1]), condition | value[2][0]);
    }
    return {};
}

}  // namespace

Rules gate_rules() {
    Rules rules{
        {"spread-invalid", AllTypes, {}, spread_invalid, "_ + x -> _"},
        {"lift-gates", AllTypes, {}, lift_gates, "(x @ g) + (y @ h) -> (x + y) @ (g & h)"},
        {"lift-arm-gates",
         AllTypes,
         {Op::Select},
         lift_arm_gates,
         "h ? (x @ g) : y -> (h ? x : y) @ (~h | g)"},
    };
    for (Rule& rule : rules) rule.understands_invalid = true;
    return rules;
}

}  // namespace lanefold::simplify
