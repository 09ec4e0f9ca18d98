// What is known of a nest, whatever machine will run it: which iterations depend on which and at
// what distance, which accumulators are reductions, and what memory each loop covers. Generators,
// primitives and both kinds of planner read it. Each part is worked out when first asked for.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "analysis/dependence.h"
#include "analysis/reduction.h"
#include "schedule/summary/regions.h"

namespace lanefold::schedule {

class Summary {
public:
    // Whenever it is asked anything, `facts` must be those just before the loop.
    Summary(const ir::Statement& loop, analysis::Facts& facts) : loop(loop), facts(facts) {}

    // That of a loop at any depth inside. Its dependences are found at once.
    Summary& of(const ir::Statement& inner);

    analysis::Dependences& dependences();
    const std::vector<analysis::Conflict>& conflicts();  // up to the first that is not forward
    bool is_parallel() { return conflicts().empty(); }   // as far as memory goes
    const analysis::Reductions& reductions();
    std::vector<Region> regions() const { return regions_of(loop); }

    // In plain words, or empty if nothing stands in the way.
    std::string why_results_keep_order(target::MathMode math);
    std::string describe(const analysis::Conflict& conflict) const;

    // A line for each loop, dependence, accumulator and region.
    std::string print(const LoopNames& name);

    const ir::Statement& loop;
    analysis::Facts& facts;

private:
    std::optional<analysis::Dependences> dependences_;
    std::optional<std::vector<analysis::Conflict>> conflicts_;
    std::optional<analysis::Reductions> reductions_;
    std::map<const ir::Statement*, std::unique_ptr<Summary>> inner_;
};

// The statements that lead from a block down to the first that passes the test, with that one.
template <class Block, class Statement, class Test>
bool find_path(Block& block, const Test& is_wanted, std::vector<Statement*>& path) {
    for (Statement& statement : block.statements) {
        path.push_back(&statement);
        if (is_wanted(statement)) return true;
        for (Block& inner : statement.blocks) {
            if (find_path(inner, is_wanted, path)) return true;
        }
        path.pop_back();
    }
    return false;
}

}  // namespace lanefold::schedule
