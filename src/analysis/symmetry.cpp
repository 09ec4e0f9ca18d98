#include "analysis/symmetry.h"

#include <algorithm>

namespace lanefold::analysis {

using namespace ir;

Symmetry::Symmetry(Value i, Value j) {
    const uint64_t first = number(i, false);
    const uint64_t second = number(j, false);
    known_[1] = {{i, second}, {j, first}};
}

bool Symmetry::read(const Statement& statement) {
    if (statement.is(Kind::Load)) {
        for (const bool swapped : {false, true}) {
            Key key;
            for (Value operand : statement.operands) key.push_back(number(operand, swapped));
            known_[swapped][statement.results[0]] = number(Shape::Load, std::move(key));
        }
        return holds_for(statement.results[0]);
    }
    const auto holds = [&](Value value) { return holds_for(value); };
    // The accumulators are taken to be alike, which the yields then confirm.
    bool is_symmetric = statement.is(Kind::If)
                            ? holds(statement.condition())
                            : statement.is(Kind::For) && holds(statement.begin()) &&
                                  holds(statement.end()) && holds(statement.step());
    for (const Block& block : statement.blocks) {
        for (const Statement& inner : block.statements) {
            const bool starts_alike =
                !inner.is_loop() || std::ranges::all_of(inner.initial(), holds);
            is_symmetric = is_symmetric && (read(inner) || inner.is(Kind::Load)) && starts_alike;
        }
        is_symmetric = is_symmetric && std::ranges::all_of(block.yields, holds);
    }
    if (!is_symmetric) forget(statement.results);
    return is_symmetric;
}

void Symmetry::forget(std::span<const Value> variables) {
    for (Value variable : variables) known_[1][variable] = number(Shape::Unknown, {variable.id()});
}

uint64_t Symmetry::number(Shape shape, Key key) {
    return numbers_.try_emplace({shape, std::move(key)}, numbers_.size()).first->second;
}

uint64_t Symmetry::number(Value root, bool swapped) {
    ValueMap<uint64_t>& known = known_[swapped];
    post_order(
        root, [&](Value value) { return known.contains(value); },
        [&](Value value) { known.emplace(value, number_of_node(value, known)); });
    return known.at(root);
}

uint64_t Symmetry::number_of_node(Value value, const ValueMap<uint64_t>& known) {
    if (value.operands().empty()) return number(Shape::Node, {value.id()});
    const Type type = value.type();
    Key key;
    if (value.is(Op::Mul) || value.is(Op::Fma)) {
        key.push_back(product(value[0], value[1], known));
        if (value.is(Op::Fma)) key.push_back(known.at(value[2]));
    } else if (value.is(Op::Abs) && (type.is_float() || type.is_signed())) {
        key.push_back(magnitude(value[0], known));
    } else {
        for (Value operand : value.operands()) key.push_back(known.at(operand));
        if (commutes(value.op(), !type.is_float())) std::ranges::sort(key);
    }
    key.insert(key.end(), {uint64_t(value.op()), uint64_t(type.scalar), value.payload()});
    return number(Shape::Node, std::move(key));
}

// The same for a - b as for b - a.
uint64_t Symmetry::magnitude(Value value, const ValueMap<uint64_t>& known) {
    const bool is_converted =
        value.is(Op::Cast) && value.type().is_float() && value[0].type().is_float();
    const Value difference = is_converted ? value[0] : value;
    if (!difference.is(Op::Sub)) return known.at(value);
    const auto [low, high] = std::minmax(known.at(difference[0]), known.at(difference[1]));
    return number(Shape::Distance, {low, high});
}

// The same wherever a minus sign stands.
uint64_t Symmetry::product(Value a, Value b, const ValueMap<uint64_t>& known) {
    uint64_t signs = 0;
    for (Value* factor : {&a, &b}) {
        for (; factor->is(Op::Neg); ++signs) *factor = (*factor)[0];
    }
    if (known.at(a) == known.at(b)) return number(Shape::Square, {magnitude(a, known), signs % 2});
    const auto [low, high] = std::minmax(known.at(a), known.at(b));
    return number(Shape::Product, {low, high, signs % 2});
}

}  // namespace lanefold::analysis
