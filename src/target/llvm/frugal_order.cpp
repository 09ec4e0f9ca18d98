// An order for a machine with few registers that runs instructions as they come. Each store in turn
// gets what it needs, and whatever would free a register goes as soon as it can.
#include <algorithm>
#include <utility>

#include "ir/operations.h"
#include "ir/walk.h"
#include "target/llvm/order.h"

namespace lanefold::target {
namespace {

using namespace ir;

// Values, loads and then stores, with no control flow among them.
class FrugalStretch {
public:
    void add(Step step) {
        const size_t number = nodes_.size();
        Node node{step};
        for (const Value operand :
             step.value ? step.value.operands() : std::span(step.statement->operands)) {
            const auto found = numbers_.find(operand);
            if (found == numbers_.end() || std::ranges::count(node.operands, found->second) > 0)
                continue;
            node.operands.push_back(found->second);
            nodes_[found->second].users.push_back(number);
            node.depth = std::max(node.depth, nodes_[found->second].depth + 1);
        }
        std::ranges::sort(node.operands, {},
                          [&](size_t k) { return std::pair(-nodes_[k].depth, k); });
        if (step.value) numbers_[step.value] = number;
        if (!step.value) note_access(*step.statement, number);
        nodes_.push_back(std::move(node));
    }

    bool has_stores() const { return !stores_.empty(); }

    void flush(std::vector<Step>& steps) {
        // No load may pass a store, unless it reads a table. So values are computed until all are
        // in.
        const auto is_pending = [&](size_t load) { return !nodes_[load].is_emitted; };
        for (const size_t store : stores_) {
            if (std::ranges::none_of(loads_, is_pending)) break;
            for (const size_t operand : nodes_[store].operands) emit(operand, steps);
        }
        for (const size_t load : has_stores() ? loads_ : stores_) emit(load, steps);
        for (const size_t store : stores_) emit(store, steps);
        for (size_t number = 0; number < nodes_.size(); ++number) {
            if (nodes_[number].users.empty()) emit(number, steps);
        }
        *this = {};
    }

private:
    struct Node {
        Step step;
        std::vector<size_t> operands;  // the deepest first
        std::vector<size_t> users;
        int depth = 0;
        bool is_emitted = false;
    };

    void note_access(const Statement& access, size_t number) {
        if (access.is(Kind::Store)) return stores_.push_back(number);
        numbers_[access.results[0]] = number;
        if (!root_of(address_of(access.array())).is(Op::Table)) loads_.push_back(number);
    }

    void emit(size_t root, std::vector<Step>& steps) {
        for (std::vector<size_t> stack{root}; !stack.empty();) {
            const size_t number = stack.back();
            Node& node = nodes_[number];
            const auto missing = std::ranges::find_if(
                node.operands, [&](size_t operand) { return !nodes_[operand].is_emitted; });
            if (missing != node.operands.end()) {
                stack.push_back(*missing);
                continue;
            }
            stack.pop_back();
            if (std::exchange(node.is_emitted, true)) continue;
            steps.push_back(node.step);
            for (const size_t operand : node.operands) {
                if (const auto last = last_user_of(operand)) stack.push_back(*last);
            }
        }
    }

    // If it is a value that needs nothing more.
    std::optional<size_t> last_user_of(size_t number) const {
        constexpr size_t most_users = 16;
        const auto waits = [&](size_t other) { return !nodes_[other].is_emitted; };
        const std::vector<size_t>& users = nodes_[number].users;
        if (users.size() > most_users || std::ranges::count_if(users, waits) != 1) return {};
        const size_t last = *std::ranges::find_if(users, waits);
        const bool is_ready =
            nodes_[last].step.value && std::ranges::none_of(nodes_[last].operands, waits);
        return is_ready ? std::optional(last) : std::nullopt;
    }

    std::vector<Node> nodes_;
    ValueMap<size_t> numbers_;
    std::vector<size_t> loads_;
    std::vector<size_t> stores_;
};

}  // namespace

std::vector<Step> frugal_order_of(const Block& block, const Placement& placement) {
    std::vector<Step> steps;
    FrugalStretch stretch;
    for (size_t index = 0; index <= block.statements.size(); ++index) {
        const Statement* statement =
            index < block.statements.size() ? &block.statements[index] : nullptr;
        if (stretch.has_stores() && statement != nullptr && statement->is(Kind::Load))
            stretch.flush(steps);
        for (const Value value : placement.before(block, index)) stretch.add({value});
        if (statement != nullptr && statement->is_access()) {
            stretch.add({{}, statement});
            continue;
        }
        stretch.flush(steps);
        if (statement != nullptr) steps.push_back({{}, statement});
    }
    return steps;
}

}  // namespace lanefold::target
