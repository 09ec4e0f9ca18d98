// The `pin-chains` pass: keeps a long chain of values from being part of each of many loops.
//
// Values float, so whatever looks at a loop walks all the values under its uses, and a loop that
// becomes a function computes them again. Where a block has many such loops, that takes time in
// proportion to the square of its length. There the end of the chain becomes a variable.
#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"
#include "simplify/passes.h"

namespace lanefold::simplify {
namespace {

using ir::Kind;
using ir::Statement;
using ir::Value;

constexpr int max_height = 32;
constexpr int max_loops_on_long_chains = 16;  // in one block

bool has_loop(const Statement& statement) {
    return statement.is_loop() ||
           std::any_of(statement.blocks.begin(), statement.blocks.end(), [](const auto& block) {
               return contains(block, Kind::For) || contains(block, Kind::While);
           });
}

bool may_be_variable(Value value) {
    const ir::Type type = value.type();
    return !value.is(ir::Op::Array) && !value.is(ir::Op::Invalid) && !type.is_pointer() &&
           !type.is_vector() && type.scalar != ir::Scalar::Index;
}

// How far the values of one block stand above its variables. Ask in program order.
class Heights {
public:
    // The values that a statement takes from outside, and that are too high.
    ir::Values long_chains_in(const Statement& statement) {
        for (const Value variable : defined_within(statement)) heights_[variable] = stays;
        ir::Values chains;
        ir::ValueSet found;
        const auto note = [&](Value value) {
            const int height = heights_.at(value);
            if (height != stays && height > max_height && found.insert(value).second)
                chains.push_back(value);
        };
        const auto measure = [&](Value value) {
            int height = may_be_variable(value) ? 0 : stays;
            for (const Value operand : value.operands())
                height = std::max(height, std::min(heights_.at(operand), stays - 1) + 1);
            heights_[value] = height;
            if (height == stays) std::ranges::for_each(value.operands(), note);
        };
        ir::for_each_use(statement, [&](Value use) {
            ir::post_order(use, [&](Value value) { return heights_.contains(value); }, measure);
            note(use);
        });
        return chains;
    }

    void start_from(Value value) { heights_[value] = 0; }

private:
    static constexpr int stays = INT32_MAX;  // it cannot be computed before its statement
    ir::ValueMap<int> heights_;
};

// A plain loop that ends at once: no pass looks into it, and it leaves no code.
ir::Values pin(ir::Builder& build, const ir::Values& values) {
    ir::Values variables = build.repeat(values, [&](const ir::Values& carried) {
        build.exit_if(build.context().boolean(true), carried);
        return carried;
    });
    build.last().plain = true;
    return variables;
}

void pin_in(ir::Block& block, ir::Context& context) {
    ir::Builder build(context, block);
    Heights heights;
    ir::Substitution pinned;
    int loops = 0;
    for (Statement& statement : std::exchange(block.statements, {})) {
        const ir::Values chains =
            has_loop(statement) ? heights.long_chains_in(statement) : ir::Values();
        if (!chains.empty() && ++loops > max_loops_on_long_chains) {
            pinned.set(chains, pin(build, pinned(chains)));
            for (const Value chain : chains) heights.start_from(chain);
        }
        if (loops > max_loops_on_long_chains) pinned.apply(statement);
        block.statements.push_back(std::move(statement));
    }
    if (loops > max_loops_on_long_chains) block.yields = pinned(block.yields);
}

void visit(ir::Block& block, ir::Context& context) {
    if (std::ranges::count_if(block.statements, has_loop) > max_loops_on_long_chains)
        pin_in(block, context);
    for (Statement& statement : block.statements) {
        for (ir::Block& inner : statement.blocks) visit(inner, context);
    }
}

}  // namespace

void pin_chains(ir::Kernel& kernel, const target::Settings&) {
    visit(kernel.body, *kernel.context);
}

}  // namespace lanefold::simplify
