#include "ir/walk.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "ir/operations.h"

namespace lanefold::ir {
namespace {

void define_all(const Block& block, ValueSet& defined) {
    defined.insert(block.arguments.begin(), block.arguments.end());
    for (const Statement& statement : block.statements) {
        defined.insert(statement.results.begin(), statement.results.end());
        for (const Block& inner : statement.blocks) define_all(inner, defined);
    }
}

void refresh(Values& variables, Substitution& substitution) {
    for (Value& variable : variables) {
        const Value fresh = fresh_like(variable);
        substitution.set(variable, fresh);
        variable = fresh;
    }
}

void refresh(Block& block, Substitution& substitution);

void refresh(Statement& statement, Substitution& substitution) {
    statement.operands = substitution(statement.operands);
    for (Block& block : statement.blocks) refresh(block, substitution);
    refresh(statement.results, substitution);
}

void refresh(Block& block, Substitution& substitution) {
    refresh(block.arguments, substitution);
    for (Statement& statement : block.statements) refresh(statement, substitution);
    block.yields = substitution(block.yields);
}

}  // namespace

void post_order(Value root, const std::function<bool(Value)>& done,
                const std::function<void(Value)>& visit) {
    if (done(root)) return;
    struct Frame {
        Value value;
        size_t next_operand;
    };
    absl::InlinedVector<Frame, 32> stack{{root, 0}};
    while (!stack.empty()) {
        Frame& top = stack.back();
        if (top.next_operand == top.value.operands().size()) {
            visit(top.value);
            stack.pop_back();
        } else if (const Value operand = top.value[top.next_operand++]; !done(operand)) {
            stack.push_back({operand, 0});
        }
    }
}

void collect(Value root, ValueSet& seen) {
    post_order(
        root, [&](Value value) { return seen.contains(value); },
        [&](Value value) { seen.insert(value); });
}

void walk(const Block& block, const std::function<void(const Statement&)>& visit) {
    for (const Statement& statement : block.statements) {
        visit(statement);
        for (const Block& inner : statement.blocks) walk(inner, visit);
    }
}

void walk(Block& block, const std::function<void(Statement&)>& visit) {
    for (Statement& statement : block.statements) {
        visit(statement);
        for (Block& inner : statement.blocks) walk(inner, visit);
    }
}

bool contains(const Block& block, Kind kind) {
    for (const Statement& statement : block.statements) {
        if (statement.is(kind)) return true;
        for (const Block& inner : statement.blocks) {
            if (contains(inner, kind)) return true;
        }
    }
    return false;
}

void leave_plain(Block& block) {
    for (Statement& statement : block.statements) leave_plain(statement);
}

void leave_plain(Statement& statement) {
    statement.plain = statement.is_loop();
    for (Block& block : statement.blocks) leave_plain(block);
}

bool exits_early(const Statement& loop) {
    const auto& body = loop.body().statements;
    return std::any_of(body.begin(), body.end(),
                       [](const Statement& s) { return s.is(Kind::Exit); });
}

std::vector<const Statement*> launches_of(const Kernel& kernel) {
    std::vector<const Statement*> launches;
    walk(kernel.body, [&](const Statement& statement) {
        if (statement.is(Kind::Launch)) launches.push_back(&statement);
    });
    return launches;
}

void for_each_use(const Statement& statement, const std::function<void(Value)>& visit) {
    for (Value operand : statement.operands) visit(operand);
    for (const Block& block : statement.blocks) for_each_use(block, visit);
}

void for_each_use(const Block& block, const std::function<void(Value)>& visit) {
    for (const Statement& statement : block.statements) for_each_use(statement, visit);
    for (Value yield : block.yields) visit(yield);
}

void for_each_list(Block& block, const std::function<void(Values&)>& visit) {
    visit(block.arguments);
    for (Statement& statement : block.statements) {
        visit(statement.operands);
        for (Block& inner : statement.blocks) for_each_list(inner, visit);
        visit(statement.results);
    }
    visit(block.yields);
}

ValueMap<std::array<Value, 2>> choices_in(const Block& block) {
    ValueMap<std::array<Value, 2>> choices;
    walk(block, [&](const Statement& branch) {
        for (size_t k = 0; branch.is(Kind::If) && k < branch.results.size(); ++k)
            choices[branch.results[k]] = {branch.blocks[0].yields[k], branch.blocks[1].yields[k]};
    });
    return choices;
}

ValueSet defined_within(const Statement& statement) {
    ValueSet defined;
    for (const Block& block : statement.blocks) define_all(block, defined);
    return defined;
}

Values free_variables(const Block& block) {
    ValueSet seen;
    define_all(block, seen);
    Values free;
    for_each_use(block, [&](Value use) {
        post_order(
            use, [&](Value value) { return seen.contains(value); },
            [&](Value value) {
                seen.insert(value);
                if (value.is(Op::Variable)) free.push_back(value);
            });
    });
    return free;
}

DependsOn::DependsOn(const ValueSet& variables) {
    for (Value variable : variables) known_[variable] = true;
}

bool DependsOn::operator()(Value root) {
    if (const auto found = known_.find(root); found != known_.end()) return found->second;
    post_order(
        root, [&](Value value) { return known_.contains(value); },
        [&](Value value) {
            const auto operands = value.operands();
            known_[value] = std::any_of(operands.begin(), operands.end(),
                                        [&](Value operand) { return known_.at(operand); });
        });
    return known_.at(root);
}

void Substitution::set(std::span<const Value> from, std::span<const Value> to) {
    for (size_t k = 0; k < from.size(); ++k) set(from[k], to[k]);
}

Value Substitution::operator()(Value root) {
    Values operands;
    post_order(
        root, [&](Value value) { return map_.contains(value); },
        [&](Value value) {
            operands.clear();
            for (Value operand : value.operands()) operands.push_back(map_.at(operand));
            map_[value] = remake(value, operands);
        });
    return map_.at(root);
}

Values Substitution::operator()(std::span<const Value> values) {
    Values mapped;
    mapped.reserve(values.size());
    for (Value value : values) mapped.push_back((*this)(value));
    return mapped;
}

void Substitution::apply(Block& block) {
    for (Statement& statement : block.statements) apply(statement);
    block.yields = (*this)(block.yields);
}

void Substitution::apply(Statement& statement) {
    statement.operands = (*this)(statement.operands);
    for (Block& block : statement.blocks) apply(block);
}

Value fresh_like(Value variable) {
    Context& context = variable.context();
    const Position outer = context.position;
    context.position = variable.position();
    const Value fresh = context.variable(variable.type(), variable.name(), variable.promise());
    context.position = outer;
    return fresh;
}

Statement clone(const Statement& statement, Substitution& substitution) {
    Statement copy = statement;
    refresh(copy, substitution);
    return copy;
}

Block clone(const Block& block, Substitution& substitution) {
    Block copy = block;
    refresh(copy, substitution);
    return copy;
}

Values splice(const Block& block, Substitution& substitution, Block& into) {
    for (const Statement& statement : block.statements)
        into.statements.push_back(clone(statement, substitution));
    return substitution(block.yields);
}

}  // namespace lanefold::ir
