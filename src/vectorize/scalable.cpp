#include "vectorize/scalable.h"

#include <algorithm>

#include "ir/walk.h"

namespace lanefold::vectorize {
namespace {

using namespace ir;

Type scalable(Type type) {
    type.is_scalable = type.is_vector();
    return type;
}

class Scaler {
public:
    Value operator()(Value root) {
        post_order(
            root, [&](Value value) { return scaled_.contains(value); },
            [&](Value value) { scaled_[value] = node(value); });
        return scaled_.at(root);
    }

    void apply(Statement& statement) {
        for (Value& operand : statement.operands) operand = (*this)(operand);
        for (Block& block : statement.blocks) {
            define(block.arguments);
            for (Statement& inner : block.statements) apply(inner);
            for (Value& yield : block.yields) yield = (*this)(yield);
        }
        define(statement.results);
    }

    const char* obstacle = nullptr;

private:
    void define(Values& variables) {
        for (Value& variable : variables) {
            if (!variable.type().is_vector()) continue;
            const Value fresh =
                variable.context().variable(scalable(variable.type()), variable.name());
            scaled_[variable] = fresh;
            variable = fresh;
        }
    }

    Value node(Value value) {
        const Type type = value.type();
        if (value.is(Op::Variable) && type.is_vector()) obstacle = "it uses a vector from outside";
        if (value.is(Op::Shuffle) || value.is(Op::Extract))
            obstacle = "it moves data between lanes";
        if (value.is(Op::MulHigh) && type.is_vector() && type.bits() == 64)
            obstacle = "it divides 64-bit lanes by multiplying";
        if (value.is(Op::Reduce)) {
            const auto by = static_cast<Op>(value.payload());
            if (by == Op::Mul || (type.is_float() && by != Op::Add))
                obstacle = "no instruction reduces its lanes";
        }
        if (value.is(Op::Variable)) return value;
        Values operands;
        for (Value operand : value.operands()) operands.push_back(scaled_.at(operand));
        value.context().position = value.position();
        return value.context().intern(value.op(), scalable(type), operands, value.payload());
    }

    ValueMap<Value> scaled_;
};

}  // namespace

const char* make_scalable(Block& block, size_t place) {
    Scaler scaler;
    Statement loop = block.statements[place];
    ValueSet vectors(loop.results.begin(), loop.results.end());
    std::erase_if(vectors, [](Value result) { return !result.type().is_vector(); });
    scaler.apply(loop);
    if (scaler.obstacle != nullptr) return scaler.obstacle;

    // The results must end in reductions, whose type does not change.
    Substitution reductions;
    ValueSet seen;
    const auto visit = [&](Value value) {
        seen.insert(value);
        const auto is_partial = [&](Value operand) { return vectors.contains(operand); };
        if (std::none_of(value.operands().begin(), value.operands().end(), is_partial)) return;
        if (value.type().is_vector()) {
            vectors.insert(value);
        } else {
            reductions.set(value, scaler(value));
        }
    };
    const auto follow = [&](Value use) {
        post_order(use, [&](Value value) { return seen.contains(value); }, visit);
        if (vectors.contains(use)) scaler.obstacle = "its lanes are used after it";
    };
    for (size_t later = place + 1; later < block.statements.size() && !vectors.empty(); ++later)
        for_each_use(block.statements[later], follow);
    for (Value yield : block.yields) follow(yield);
    if (scaler.obstacle != nullptr) return scaler.obstacle;

    block.statements[place] = std::move(loop);
    if (!vectors.empty()) reductions.apply(block);
    return nullptr;
}

}  // namespace lanefold::vectorize
