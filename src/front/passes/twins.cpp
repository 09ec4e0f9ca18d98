//     for i in range(n): y[i] += x[i] * 2.0            scale(n, y, x, 2.0)
//     for i in range(m): z[i] += y[i] * 3.0     ->     scale(m, z, y, 3.0)
#include "front/passes/twins.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "ir/operations.h"
#include "ir/text.h"
#include "ir/walk.h"

namespace lanefold::front {
namespace {

using namespace ir;

// Calls keep nests from being fused, and the loops around them from threads.
constexpr size_t most_loops_inline = 600;
constexpr size_t fewest_twins = 4;

size_t loops_in(const Block& block) {
    size_t count = 0;
    walk(block, [&](const Statement& statement) { count += statement.is_loop(); });
    return count;
}

void find_nests(Block& block, std::vector<Statement*>& nests) {
    for (Statement& statement : block.statements) {
        size_t loops = statement.is_loop();
        for (const Block& inner : statement.blocks) loops += loops_in(inner);
        if (loops > most_loops_inline) {
            for (Block& inner : statement.blocks) find_nests(inner, nests);
        } else if (loops > 0) {
            nests.push_back(&statement);
        }
    }
}

// The largest values that do not change within the nest. Arrays and addresses stay in their parts,
// and so do the constants that decide how the rest is computed.
Values inputs_of(const Statement& nest) {
    DependsOn varies(defined_within(nest));
    Values inputs;
    Values pending;
    ValueSet seen;
    ValueSet decisive;
    const auto reach = [&](Value value, Op user) {
        const bool is_data = user == Op::Add || user == Op::Sub || user == Op::Mul;
        if (value.is(Op::Literal) && !(is_data && value.type().is_float())) decisive.insert(value);
        if (seen.insert(value).second) pending.push_back(value);
    };
    for_each_use(nest, [&](Value use) { reach(use, Op::Add); });
    while (!pending.empty()) {
        const Value value = pending.back();
        pending.pop_back();
        if (varies(value) || value.is(Op::Array) || value.is(Op::Offset) || value.is(Op::Owned)) {
            for (const Value operand : value.operands()) reach(operand, value.op());
        } else if (!value.is(Op::Table)) {
            inputs.push_back(value);
        }
    }
    std::erase_if(inputs, [&](Value value) { return decisive.contains(value); });
    return inputs;
}

Kernel function_of(const Kernel& kernel, const Statement& nest, const Values& inputs) {
    Kernel function{kernel.context, "nest"};
    ValueSet extents;
    for_each_use(nest, [&](Value use) {
        if (use.is(Op::Array)) extents.insert(extents_of(use).begin(), extents_of(use).end());
    });
    Substitution own;
    for (const Value input : inputs) {
        const Promise promise = input.is(Op::Variable)    ? input.promise()
                                : extents.contains(input) ? Promise{0, max_extent}
                                                          : Promise{};
        own.set(input, function.body.arguments.emplace_back(
                           kernel.context->variable(input.type(), "", promise)));
    }
    function.body.yields = function.body.statements.emplace_back(clone(nest, own)).results;
    return function;
}

// An error names its own line.
std::string text_of(const Kernel& function) {
    std::string text = print(function);
    walk(function.body, [&](const Statement& check) {
        if (check.is(Kind::Check))
            text += fmt::format(" {}:{}", check.position.file, check.position.line);
    });
    return text;
}

struct Twins {
    Kernel function;
    std::vector<std::pair<Statement*, Values>> nests;  // with their inputs
};

void call_instead(Twins& twins, Kernel& kernel) {
    const Position first = twins.nests[0].first->position;
    for (auto& [nest, inputs] : twins.nests) {
        if (nest->position.line != first.line)
            kernel.remarks.push_back(
                {nest->position, fmt::format("shares the code of line {}", first.line)});
        *nest = {.kind = Kind::Call,
                 .operands = std::move(inputs),
                 .results = nest->results,
                 .position = nest->position,
                 .number = static_cast<int>(kernel.functions.size())};
    }
    kernel.functions.push_back(std::move(twins.function));
}

}  // namespace

void share_twin_nests(Kernel& kernel) {
    if (loops_in(kernel.body) <= most_loops_inline) return;
    std::vector<Statement*> nests;
    find_nests(kernel.body, nests);
    std::map<std::string, Twins> by_text;
    for (Statement* nest : nests) {
        const auto calls = [](const Block& block) { return contains(block, Kind::Call); };
        if (std::ranges::any_of(nest->blocks, calls)) continue;
        Values inputs = inputs_of(*nest);
        Kernel function = function_of(kernel, *nest, inputs);
        Twins& twins = by_text[text_of(function)];
        if (twins.nests.empty()) twins.function = std::move(function);
        twins.nests.emplace_back(nest, std::move(inputs));
    }
    for (auto& [text, twins] : by_text) {
        if (twins.nests.size() >= fewest_twins) call_instead(twins, kernel);
    }
    if (loops_in(kernel.body) <= most_loops_inline) return;
    walk(kernel.body, [](Statement& choice) {
        if (choice.rare) leave_plain(choice.blocks[0]);
    });
}

}  // namespace lanefold::front
