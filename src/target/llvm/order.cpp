#include "target/llvm/order.h"

#include <algorithm>

#include "ir/walk.h"

namespace lanefold::target {
namespace {

using namespace ir;

// Values and loads with no store or control flow among them, so any order of uses is right.
class Stretch {
public:
    void add(std::span<const Value> values) {
        for (Value value : values) add({value}, value);
    }
    void add(const Statement& load) { add({{}, &load}, load.results[0]); }

    void flush(std::vector<Step>& steps) {
        std::vector<size_t> arithmetic;
        for (size_t number = nodes_.size(); number-- > 0;) {
            const Node& node = nodes_[number];
            for (size_t operand : node.operands)
                nodes_[operand].height =
                    std::max(nodes_[operand].height, node.height + (waits(node) ? 0 : 1));
            if (!waits(node)) arithmetic.push_back(number);
        }
        std::sort(arithmetic.begin(), arithmetic.end(), [&](size_t a, size_t b) {
            return std::pair(-nodes_[a].height, a) < std::pair(-nodes_[b].height, b);
        });
        for (size_t number : arithmetic) emit(number, steps);
        for (size_t number = 0; number < nodes_.size(); ++number) emit(number, steps);
        nodes_.clear();
        numbers_.clear();
    }

private:
    struct Node {
        Step step;
        std::vector<size_t> operands;
        int height = 0;  // operations between it and the end of its longest chain
        bool is_emitted = false;
    };

    static bool waits(const Node& node) {
        const Value value = node.step.value;
        return !value || value.is(Op::Splat) || value.is(Op::Ramp) ||
               (!value.type().is_vector() && !value.type().is_float());
    }

    void add(Step step, Value result) {
        Node node{step};
        for (Value operand :
             step.value ? step.value.operands() : std::span(step.statement->operands)) {
            if (const auto found = numbers_.find(operand); found != numbers_.end())
                node.operands.push_back(found->second);
        }
        numbers_[result] = nodes_.size();
        nodes_.push_back(std::move(node));
    }

    void emit(size_t root, std::vector<Step>& steps) {
        for (std::vector<size_t> stack{root}; !stack.empty();) {
            Node& node = nodes_[stack.back()];
            const auto missing =
                std::find_if(node.operands.begin(), node.operands.end(),
                             [&](size_t operand) { return !nodes_[operand].is_emitted; });
            if (missing != node.operands.end()) {
                stack.push_back(*missing);
                continue;
            }
            if (!node.is_emitted) steps.push_back(node.step);
            node.is_emitted = true;
            stack.pop_back();
        }
    }

    std::vector<Node> nodes_;
    ValueMap<size_t> numbers_;
};

}  // namespace

std::vector<Step> order_of(const Block& block, const Placement& placement) {
    std::vector<Step> steps;
    Stretch stretch;
    const auto& statements = block.statements;
    for (size_t index = 0; index < statements.size();) {
        stretch.add(placement.before(block, index));
        if (statements[index].is(Kind::Load)) {
            stretch.add(statements[index++]);
            continue;
        }
        // Stores define nothing, so what a run of them needs can all be computed ahead of it.
        size_t end = index + 1;
        for (; statements[index].is(Kind::Store) && end < statements.size() &&
               statements[end].is(Kind::Store);
             ++end) {
            stretch.add(placement.before(block, end));
        }
        stretch.flush(steps);
        for (; index < end; ++index) steps.push_back({{}, &statements[index]});
    }
    stretch.add(placement.before(block, statements.size()));
    stretch.flush(steps);
    return steps;
}

}  // namespace lanefold::target
