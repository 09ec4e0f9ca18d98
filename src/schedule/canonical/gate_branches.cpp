#include "schedule/canonical/gate_branches.h"

#include <algorithm>

#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr size_t most_nodes = 24;  // in the whole body; a misprediction costs about as much

// Appends a block's statements with its branches turned into gates, and gives its yields.
Values flatten(const Block& block, Value gate, Substitution& results, Builder& build) {
    for (Statement statement : block.statements) {
        statement.operands = results(statement.operands);
        if (statement.is(Kind::If)) {
            const Value condition = statement.condition();
            const Values if_true = flatten(statement.blocks[0], gate & condition, results, build);
            const Values if_false = flatten(statement.blocks[1], gate & ~condition, results, build);
            for (size_t k = 0; k < if_true.size(); ++k)
                results.set(statement.results[k], select(condition, if_true[k], if_false[k]));
            continue;
        }
        if (statement.is_access()) statement.set_gate(gate & statement.gate());
        if (statement.is(Kind::Check)) statement.set_condition(~gate | statement.condition());
        build.append(std::move(statement));
    }
    return results(block.yields);
}

bool is_small_with_branches_on_data(const Statement& loop) {
    DependsOn is_data{ValueSet{}};
    bool has_branch = false;
    bool is_plain = true;
    walk(loop.body(), [&](const Statement& statement) {
        if (statement.is(Kind::Load)) is_data.add(statement.results[0]);
        has_branch |= statement.is(Kind::If) && is_data(statement.condition());
        is_plain &= statement.is_access() || statement.is(Kind::Check) ||
                    (statement.is(Kind::If) && !statement.rare);
    });
    if (!has_branch || !is_plain) return false;
    ValueSet nodes;
    for_each_use(loop.body(), [&](Value use) { collect(use, nodes); });
    DependsOn is_local(defined_within(loop));
    const auto is_dear = [](Value node) {
        return node.is(Op::Call) || node.is(Op::Div) || node.is(Op::Sqrt) ||
               node.is(Op::FloorDiv) || node.is(Op::Mod);
    };
    std::erase_if(nodes, [&](Value node) { return !is_local(node); });
    return nodes.size() <= most_nodes && std::none_of(nodes.begin(), nodes.end(), is_dear);
}

}  // namespace

Statement without_branches(const Statement& loop) {
    Statement flat = loop;
    flat.body().statements.clear();
    Builder build(loop.index().context(), flat.body());
    Substitution results;
    flat.body().yields = flatten(loop.body(), build.context().boolean(true), results, build);
    return flat;
}

void gate_branches(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::InnerFirst, [](Statement& loop, analysis::Facts&, Builder&) {
        if (is_innermost(loop) && is_small_with_branches_on_data(loop))
            loop = without_branches(loop);
        return std::nullopt;
    });
}

}  // namespace lanefold::schedule
