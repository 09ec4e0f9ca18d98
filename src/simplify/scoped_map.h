// Maps values operands first, and keeps each result for as long as the facts behind it hold.
#pragma once

#include "analysis/facts.h"
#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::simplify {

class ScopedMap {
public:
    // Gets a node, and the same operation over its mapped operands.
    using Transform = std::function<ir::Value(ir::Value original, ir::Value rebuilt)>;

    ScopedMap(analysis::Facts& facts, Transform transform)
        : facts_(facts), transform_(std::move(transform)) {}

    ir::Value operator()(ir::Value root) {
        const auto is_mapped = [&](ir::Value node) {
            const auto found = entries_.find(node);
            return found != entries_.end() && facts_.still_holds(found->second.stamp);
        };
        ir::post_order(root, is_mapped, [&](ir::Value node) {
            ir::Values operands;
            for (const ir::Value operand : node.operands())
                operands.push_back(entries_[operand].result);
            node.context().position = node.position();
            const ir::Value result = transform_(node, ir::remake(node, operands));
            entries_[node] = {result, facts_.stamp()};
        });
        return entries_[root].result;
    }

    // A copy of a block, with each use mapped under the facts that hold there.
    ir::Block operator()(const ir::Block& block) {
        ir::Block result = {block.arguments};
        for (const ir::Statement& statement : block.statements) {
            ir::Statement copy = statement;
            for (ir::Value& operand : copy.operands) operand = (*this)(operand);
            for (size_t side = 0; side < statement.blocks.size(); ++side) {
                const analysis::Facts::Scope scope(facts_);
                facts_.enter(statement, side);
                copy.blocks[side] = (*this)(statement.blocks[side]);
            }
            facts_.pass(statement);
            result.statements.push_back(std::move(copy));
        }
        for (const ir::Value yield : block.yields) result.yields.push_back((*this)(yield));
        return result;
    }

private:
    struct Entry {
        ir::Value result;
        analysis::Facts::Stamp stamp;
    };

    analysis::Facts& facts_;
    Transform transform_;
    ir::ValueMap<Entry> entries_;
};

}  // namespace lanefold::simplify
