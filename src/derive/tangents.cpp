#include "derive/tangents.h"

#include <stdexcept>
#include <utility>

#include "derive/derive.h"
#include "derive/rules.h"

namespace lanefold::derive {

using namespace ir;

bool Tangents::has_one(Value value) {
    if (value.type().is_pointer()) return activity_.has_shadow(pointers_.family_of(value));
    return for_floats_ && activity_.is_active(value);
}

Value Tangents::of(Value value) {
    if (value.is(Op::Array)) return with_address(value, of(value[0]));
    if (!value.type().is_pointer()) return of_float(value);
    if (const auto known = known_.find(value); known != known_.end()) return known->second;
    if (value.is(Op::Variable) || value.is(Op::Table))
        throw std::logic_error("a pointer has no shadow");
    Values operands(value.operands().begin(), value.operands().end());
    for (Value& operand : operands) {
        if (operand.type().is_pointer()) operand = of(operand);
    }
    return known_[value] = remake(value, operands);
}

Value Tangents::of_float(Value value) {
    post_order(
        value, [&](Value node) { return !activity_.is_active(node) || known_.contains(node); },
        [&](Value node) {
            node.context().position = node.position();
            Value sum;
            for (size_t k = 0; k < node.operands().size(); ++k) {
                if (!activity_.is_active(node[k]) || !passes_through(node, k)) continue;
                sum =
                    plus(sum, times_slope(known_.at(node[k]), node, k, {.is_nested = is_nested_}));
            }
            known_[node] = sum ? cast(node.type().scalar, sum) : zero_like(node);
        });
    return activity_.is_active(value) ? known_.at(value) : zero_like(value);
}

Value Tangents::of_surrogate(const Statement& call) {
    Value sum;
    for (const auto& [operand, slope] : partials_of(call)) {
        if (activity_.is_active(operand))
            sum = plus(sum, times_given_slope(of(operand), slope, is_nested_));
    }
    return sum;
}

// Appends the tangents of the values, from `first` on, whose models have one.
void Tangents::extend_for(std::span<const Value> model, Values& values, size_t first) {
    for (size_t k = 0; k < model.size(); ++k) {
        if (has_one(model[k])) values.push_back(of(values[first + k]));
    }
}

void Tangents::define_for(Values& variables) {
    for (const Value variable : Values(variables)) {
        if (has_one(variable)) variables.push_back(known_[variable] = fresh_like(variable));
    }
}

void Tangents::add_to(Kernel& region) {
    walk(region.body, [&](const Statement& access) {
        if (!access.is_access()) return;
        const Scalar own =
            owner_of(access.array()[0]) ? Scalar::Pointer : access.array().type().scalar;
        Scalar& held = held_.emplace(pointers_.family_of(access), own).first->second;
        if (held != own) held = Scalar::Pointer;
    });
    for (const Kernel& function : region.functions)
        signatures_.push_back({function.body.arguments, {}, function.body.yields});
    add_to(region.body, nullptr);
    for (Kernel& function : region.functions) {
        define_for(function.body.arguments);
        add_to(function.body, nullptr);
        extend_for(Values(function.body.yields), function.body.yields);
    }
}

void Tangents::add_to(Block& block, const Statement* loop) {
    for (Statement& statement : std::exchange(block.statements, {})) {
        const Values results = statement.results;
        std::optional<Statement> twin;
        if (statement.is(Kind::Allocate) && has_one(results[0])) {
            twin = statement;
            twin->results = {known_[results[0]] = fresh_like(results[0])};
            twin->zeroed = true;
        } else if (statement.is_access()) {
            const bool is_load = statement.is(Kind::Load);
            const bool holds_pointers = statement.array().type().is_pointer();
            // A null pointer has no family, and finds its shadow zeroed or stale but never used.
            if (has_one(is_load          ? results[0]
                        : holds_pointers ? statement.stored()
                                         : statement.array())) {
                twin = statement;
                twin->set_stored(of(statement.stored()));
                if (is_load) twin->results = {known_[results[0]] = fresh_like(results[0])};
                if (holds_pointers || activity_.is_active(statement.array())) {
                    twin->set_array(of(statement.array()));
                } else {  // only the fallback is active
                    known_[results[0]] = select(statement.gate(), 0, twin->fallback());
                    twin.reset();
                }
            }
        } else if (is_surrogate(statement)) {
            if (has_one(results[0])) known_[results[0]] = of_surrogate(statement);
        } else if (is_function_call(statement)) {
            const Block& callee = signatures_[statement.number];
            extend_for(callee.arguments, statement.operands);
            for (size_t k = 0; k < results.size(); ++k) {
                if (has_one(callee.yields[k])) {
                    statement.results.push_back(known_[results[k]] = fresh_like(results[k]));
                } else if (has_one(results[k])) {  // it is always null
                    known_[results[k]] = zero_like(results[k]);
                }
            }
        } else if (statement.is(Kind::Exit)) {
            extend_for(loop->results, statement.operands, 1);
        } else if (statement.is(Kind::If)) {
            for (Block& arm : statement.blocks) {
                add_to(arm, nullptr);
                extend_for(results, arm.yields);
            }
            define_for(statement.results);
        } else if (statement.is_loop()) {
            // A result and its accumulator need one together, though only one may be active.
            Statement model{statement.kind, {}, results};
            for (size_t k = 0; k < results.size(); ++k) {
                const Value accumulator = statement.accumulators()[k];
                if (has_one(accumulator)) model.results[k] = accumulator;
                if (has_one(model.results[k]))
                    statement.body().arguments.push_back(known_[accumulator] =
                                                             fresh_like(accumulator));
                if (accumulator.type().is_pointer() && has_one(accumulator))
                    elements_[known_[accumulator]] =
                        held_.emplace(pointers_.family_of(accumulator), Scalar::Pointer)
                            .first->second;
            }
            extend_for(model.results, statement.operands,
                       statement.operands.size() - results.size());
            add_to(statement.body(), &model);
            extend_for(model.results, statement.body().yields);
            for (size_t k = 0; k < results.size(); ++k) {
                if (has_one(model.results[k]))
                    statement.results.push_back(known_[results[k]] = fresh_like(results[k]));
            }
        }
        block.statements.push_back(std::move(statement));
        if (twin) block.statements.push_back(std::move(*twin));
    }
}

}  // namespace lanefold::derive
