#include "lower/share_nests.h"

#include <map>

#include "ir/operations.h"
#include "ir/text.h"
#include "ir/walk.h"

namespace lanefold::lower {
namespace {

using namespace ir;

// Below this, the calls would be as long as the copies.
constexpr size_t fewest_nodes = 40;

// The addresses that the nest starts from, and the numbers that it takes from outside. A widened
// number goes as it was, in fewer registers.
Values inputs_of(const Statement& nest) {
    DependsOn varies(defined_within(nest));
    Values inputs;
    ValueSet seen;
    const auto is_done = [&](Value node) {
        if (seen.contains(node)) return true;
        const bool is_widened = node.is(Op::Cast) && node[0].type().bits() < node.type().bits();
        const bool is_input = node.is(Op::Variable) || node.type().is_pointer() ||
                              (!node.operands().empty() && !node.is(Op::Array) && !is_widened &&
                               !node.type().is_vector() && !node.is(Op::Scaled));
        if (!is_input || varies(node)) return false;
        inputs.push_back(node);
        seen.insert(node);
        return true;
    };
    for_each_use(
        nest, [&](Value use) { post_order(use, is_done, [&](Value node) { seen.insert(node); }); });
    return seen.size() - inputs.size() < fewest_nodes + 3 * inputs.size() ? Values{} : inputs;
}

class Sharer {
public:
    Sharer(Kernel& kernel, const std::function<bool(Position)>& is_from_a_helper)
        : kernel_(kernel), is_from_a_helper_(is_from_a_helper) {
        walk(kernel.body, [&](const Statement& nest) {
            const Values inputs = nest.is_loop() ? inputs_of(nest) : Values{};
            if (!inputs.empty()) ++copies_[print(function_of(nest, inputs))];
        });
    }

    void share(Block& block) {
        for (Statement& statement : block.statements) {
            if (statement.is_loop() && replace_by_call(statement)) continue;
            for (Block& inner : statement.blocks) share(inner);
        }
    }

private:
    Kernel function_of(const Statement& nest, const Values& inputs) const {
        Kernel function{kernel_.context, "nest"};
        Substitution own;
        for (const Value input : inputs)
            own.set(input,
                    function.body.arguments.emplace_back(kernel_.context->variable(input.type())));
        function.body.yields = function.body.statements.emplace_back(clone(nest, own)).results;
        return function;
    }

    bool replace_by_call(Statement& nest) {
        Values inputs = inputs_of(nest);
        if (inputs.empty()) return false;
        Kernel function = function_of(nest, inputs);
        const std::string text = print(function);
        if (copies_[text] < 2 && !is_from_a_helper_(nest.position)) return false;
        const auto [known, is_new] = numbers_.emplace(text, kernel_.functions.size());
        if (is_new) kernel_.functions.push_back(std::move(function));
        nest = {.kind = Kind::Call,
                .operands = std::move(inputs),
                .results = nest.results,
                .position = nest.position,
                .number = known->second};
        return true;
    }

    Kernel& kernel_;
    const std::function<bool(Position)>& is_from_a_helper_;
    std::map<std::string, int> copies_;  // by text
    std::map<std::string, int> numbers_;
};

}  // namespace

void share_nests(Kernel& kernel, const std::function<bool(Position)>& is_from_a_helper) {
    Sharer(kernel, is_from_a_helper).share(kernel.body);
}

}  // namespace lanefold::lower
