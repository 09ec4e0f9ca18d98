#include "simplify/pattern.h"

#include <fmt/core.h>

#include <map>

#include "ir/evaluate.h"
#include "ir/operations.h"

namespace lanefold::simplify {
namespace {

using ir::Op;
using ir::Value;
using PatternKind = Pattern::Kind;

uint64_t bits_of(double number, ir::Type type) {
    if (type.is_float()) return ir::encode_float(type.scalar, number);
    return ir::normalize(type.scalar, static_cast<int64_t>(number));
}

std::optional<ir::Type> type_of(const Pattern& pattern, const Bindings& bindings) {
    if (pattern.kind == PatternKind::Number) return std::nullopt;
    if (pattern.operands.empty()) return bindings.values[pattern.slot].type();
    if (ir::is_comparison(pattern.op)) return ir::Scalar::Bool;
    for (size_t k = pattern.op == Op::Select ? 1 : 0; k < pattern.operands.size(); ++k) {
        if (const auto type = type_of(pattern.operands[k], bindings)) return type;
    }
    return std::nullopt;
}

std::string spell(const Pattern& pattern, bool nested) {
    static const std::map<Op, std::string_view> symbols = {
        {Op::Add, "+"}, {Op::Sub, "-"}, {Op::Mul, "*"}, {Op::Div, "/"}, {Op::FloorDiv, "//"},
        {Op::Mod, "%"}, {Op::And, "&"}, {Op::Or, "|"},  {Op::Xor, "^"}, {Op::Shr, ">>"},
        {Op::Lt, "<"},  {Op::Le, "<="}, {Op::Eq, "=="}, {Op::Ne, "!="}};
    if (pattern.kind == PatternKind::Number) return fmt::format("{}", pattern.number);
    if (pattern.operands.empty()) return {pattern.name};
    const auto part = [&](size_t k, bool inner = true) {
        return spell(pattern.operands[k], inner);
    };
    const auto enclosed = [&](const std::string& text) { return nested ? "(" + text + ")" : text; };
    if (pattern.kind == PatternKind::NoWrap) return fmt::format("no_wrap({})", part(0, false));
    if (pattern.kind == PatternKind::MultipleOf) {
        return fmt::format("multiple_of({}, {})", part(0, false), part(1, false));
    }
    if (pattern.op == Op::Neg) return "-" + part(0);
    if (pattern.op == Op::Not) return "~" + part(0);
    if (pattern.op == Op::Select) {
        return enclosed(fmt::format("{} ? {} : {}", part(0), part(1), part(2)));
    }
    if (const auto symbol = symbols.find(pattern.op); symbol != symbols.end()) {
        const bool chains = pattern.op == Op::And && pattern.operands[0].op == Op::And;
        return enclosed(fmt::format("{} {} {}", part(0, !chains), symbol->second, part(1)));
    }
    return fmt::format("{}({}{})", ir::name_of(pattern.op), part(0, false),
                       pattern.operands.size() > 1 ? ", " + part(1, false) : "");
}

}  // namespace

bool match(const Pattern& pattern, Value value, Bindings& bindings) {
    if (pattern.kind == PatternKind::Operation) {
        if (!value.is(pattern.op)) return false;
        for (size_t k = 0; k < pattern.operands.size(); ++k) {
            if (!match(pattern.operands[k], value[k], bindings)) return false;
        }
        return true;
    }
    if (pattern.kind == PatternKind::Number) {
        return value.is(Op::Literal) && value.payload() == bits_of(pattern.number, value.type());
    }
    Value& bound = bindings.values[pattern.slot];
    if (bound) return bound.is(value);
    bound = value;
    if (pattern.kind == PatternKind::Condition) return value.type().is_bool();
    if (pattern.kind == PatternKind::Literal && !value.is(Op::Literal)) return false;
    if (!bindings.type) bindings.type = value.type();
    return bindings.type == value.type();
}

std::vector<Pattern> commuted(const Pattern& pattern, bool min_and_max_commute) {
    std::vector<Pattern> variants{pattern};
    for (size_t k = 0; k < pattern.operands.size(); ++k) {
        if (pattern.operands[k].operands.empty()) continue;
        std::vector<Pattern> longer;
        for (const Pattern& operand : commuted(pattern.operands[k], min_and_max_commute)) {
            for (const Pattern& variant : variants) {
                longer.emplace_back(variant).operands[k] = operand;
            }
        }
        variants = std::move(longer);
    }
    if (commutes(pattern.op, min_and_max_commute)) {
        for (size_t k = variants.size(); k-- > 0;) {
            Pattern swapped = variants[k];
            std::swap(swapped.operands[0], swapped.operands[1]);
            variants.push_back(std::move(swapped));
        }
    }
    return variants;
}

Value instantiate(const Pattern& pattern, const Bindings& bindings, ir::Context& context,
                  ir::Type type) {
    if (pattern.kind == PatternKind::Number)
        return context.literal(type, bits_of(pattern.number, type));
    if (pattern.operands.empty()) return bindings.values[pattern.slot];
    type = type_of(pattern, bindings).value_or(type);
    ir::Type operand_type = type;
    if (ir::is_comparison(pattern.op)) {
        operand_type =
            *type_of(pattern.operands[pattern.operands[0].kind == PatternKind::Number], bindings);
    }
    std::array<Value, 3> operands;
    for (size_t k = 0; k < pattern.operands.size(); ++k) {
        operands[k] = instantiate(pattern.operands[k], bindings, context, operand_type);
    }
    return ir::make(pattern.op, type, {operands.data(), pattern.operands.size()});
}

std::string to_string(const Pattern& pattern) { return spell(pattern, false); }

namespace notation {
namespace {

Pattern pair(Op op, P left, P right) { return {op, {left, right}}; }

}  // namespace

Pattern operator+(P left, P right) { return pair(Op::Add, left, right); }
Pattern operator-(P left, P right) { return pair(Op::Sub, left, right); }
Pattern operator*(P left, P right) { return pair(Op::Mul, left, right); }
Pattern operator/(P left, P right) { return pair(Op::Div, left, right); }
Pattern operator%(P left, P right) { return pair(Op::Mod, left, right); }
Pattern operator&(P left, P right) { return pair(Op::And, left, right); }
Pattern operator|(P left, P right) { return pair(Op::Or, left, right); }
Pattern operator^(P left, P right) { return pair(Op::Xor, left, right); }
Pattern operator>>(P left, P right) { return pair(Op::Shr, left, right); }
Pattern operator<(P left, P right) { return pair(Op::Lt, left, right); }
Pattern operator<=(P left, P right) { return pair(Op::Le, left, right); }
Pattern operator-(P operand) { return {Op::Neg, {operand}}; }
Pattern operator~(P operand) { return {Op::Not, {operand}}; }
Pattern eq(P left, P right) { return pair(Op::Eq, left, right); }
Pattern ne(P left, P right) { return pair(Op::Ne, left, right); }
Pattern floordiv(P left, P right) { return pair(Op::FloorDiv, left, right); }
Pattern min(P left, P right) { return pair(Op::Min, left, right); }
Pattern max(P left, P right) { return pair(Op::Max, left, right); }
Pattern abs(P operand) { return {Op::Abs, {operand}}; }
Pattern select(P condition, P if_true, P if_false) {
    return {Op::Select, {condition, if_true, if_false}};
}
Pattern no_wrap(P arithmetic) { return {Op::Literal, {arithmetic}, PatternKind::NoWrap}; }
Pattern multiple_of(P value, P divisor) {
    return {Op::Literal, {value, divisor}, PatternKind::MultipleOf};
}

}  // namespace notation
}  // namespace lanefold::simplify
