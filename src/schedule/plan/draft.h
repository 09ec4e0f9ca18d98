// Applies the steps of a plan, and takes them back if a later one is refused.
#pragma once

#include <fmt/core.h>

#include <unordered_map>

#include "schedule/model.h"
#include "schedule/plan/plan.h"
#include "schedule/rewrite.h"
#include "simplify/overlap.h"

namespace lanefold::schedule {

using Label = std::string;
using Labels = std::vector<Label>;

class Draft;

// Tries steps on a draft that holds the given loop. If one that it insists on is refused, all go.
using Proposal = std::function<void(Draft& draft, const Label& loop)>;

// What lasts from draft to draft of one kernel.
class Planning {
public:
    Planning(ir::Kernel& kernel, const target::Settings& settings);

    // A rewrite that replaces a loop by what the proposal makes of it, if that takes any step.
    std::optional<ir::Values> propose(const ir::Statement& loop, analysis::Facts& facts,
                                      ir::Builder& replacement, const Proposal& proposal);
    // The same for several statements. The block is unchanged if this gives false.
    bool propose(ir::Block& block, analysis::Facts& facts,
                 const std::function<void(Draft&)>& steps);
    bool propose(ir::Block& block, size_t at, size_t count, analysis::Facts& facts,
                 const std::function<void(Draft&)>& steps);

    simplify::Origins& origins() { return origins_ ? *origins_ : origins_.emplace(kernel); }
    std::string bytes(std::span<const Region> regions) const;  // as a size
    const Label& label(const ir::Statement& loop) const { return labels_.at(loop.index()); }
    // The loops of a copy of the block take the labels that they have there.
    void hand_on_labels(const ir::Block& block, ir::Substitution& copy);

    ir::Kernel& kernel;
    const target::Settings& settings;
    const Model model;
    Plan plan;
    bool is_under_a_guard = false;  // a loop around the draft has ruled out overlap

private:
    friend Draft;

    Labels label_new_loops(const ir::Block& block);

    std::optional<simplify::Origins> origins_;
    ir::ValueMap<Label> labels_;  // by index
    ir::Values labelled_;         // in order
    std::unordered_map<std::string, int> uses_of_name_;
};

class Draft {
public:
    // The facts are those at the start of the block.
    Draft(Planning& planning, ir::Block& block, analysis::Facts& facts)
        : planning(planning), block(block), facts(facts) {}

    // Applies a step or throws its Refusal. Gives the loops that it made, in program order.
    template <class... Words>
    Labels must(fmt::format_string<Words...> step, Words&&... words) {
        return apply(fmt::format(step, std::forward<Words>(words)...));
    }
    // Nothing if it is refused, and the draft is then as it was.
    template <class... Words>
    std::optional<Labels> may(fmt::format_string<Words...> step, Words&&... words) {
        return attempt(fmt::format(step, std::forward<Words>(words)...));
    }

    // Gives the reason for the last step, which `explain` shows at that loop.
    void explain(const Label& loop, std::string reason) {
        explain((*this)[loop].position, std::move(reason));
    }
    void explain(ir::Position position, std::string reason);

    // It is valid until the next step.
    const ir::Statement& operator[](const Label& loop) const;
    const Label& label(const ir::Statement& loop) const { return planning.label(loop); }

    Planning& planning;
    ir::Block& block;
    analysis::Facts& facts;

private:
    Labels apply(const std::string& step);
    std::optional<Labels> attempt(const std::string& step);
};

// Loops that each stand directly in the one before.
using Chain = std::vector<ir::Statement*>;

// A loop of a draft. While this lives, the draft's facts are those just before the loop.
class Site {
public:
    // With `depth`, it is the statement at that depth of the draft which holds the loop.
    Site(Draft& draft, const Label& loop, std::optional<size_t> depth = {});

    ir::Statement& loop() const { return block->statements[at]; }
    Summary& summary() const;                  // until the loop is replaced
    Chain chain_to(const Label& inner) const;  // from this loop, and with both
    // Learns what holds in the bodies of those loops.
    void enter(std::span<ir::Statement* const> loops) const;

    // Puts what is built in the place of `count` statements, whose results it returns.
    void replace(const std::function<ir::Values(ir::Builder&)>& build, size_t count = 1);

    Draft& draft;
    analysis::Facts& facts;
    const target::Settings& settings;
    const Model& model;
    ir::Context& context;
    ir::Block* block = nullptr;
    size_t at = 0;

private:
    analysis::Facts::Scope scope_;
    mutable std::optional<Summary> summary_;
};

// The statements around a loop, from the top of the block down to the loop itself.
std::vector<ir::Statement*> path_to(Draft& draft, const Label& loop);

// The statements of one block, from that which holds the one loop to that which holds the other.
struct StatementRun {
    size_t depth;
    size_t count;
};
StatementRun run_of_statements(Draft& draft, const Label& first, const Label& last);

// Refuses if the loop, or one around it, already runs in lanes.
void require_scalar_surroundings(Draft& draft, const Label& loop);

// Refuses unless the loop could start threads, and nothing in or around it does.
void require_one_thread(Draft& draft, const Label& loop);

inline void require(bool holds, std::string_view why_not) {
    if (!holds) throw Refusal(std::string(why_not));
}

}  // namespace lanefold::schedule
