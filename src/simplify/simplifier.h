// One sweep of `simplify` over a kernel, in program order. Its methods are spread over
// simplify.cpp, accesses.cpp, branches.cpp and loops.cpp.
#pragma once

#include "ir/walk.h"
#include "simplify/memory.h"
#include "simplify/rewriter.h"

namespace lanefold::simplify {

class Simplifier {
public:
    Simplifier(ir::Kernel& kernel, const target::Settings& settings, Trace& trace,
               analysis::Facts::Effort effort);

    void sweep();

    bool keeps_branches = false;  // once `form-branches` has chosen them

private:
    // The block being rebuilt.
    struct Output {
        std::vector<ir::Statement> statements;
        std::vector<size_t> unread_stores;  // those that a later store may still make needless
        std::vector<size_t> needless;
        bool has_ended = false;
    };

    bool admits(Step step, const ir::Statement& statement);
    ir::Value rewrite(ir::Value value) { return rewriter_(renamed_(value)); }
    void replace(ir::Value variable, ir::Value value) { renamed_.set(variable, value); }
    bool may_be_invalid(const ir::Statement& statement);
    ir::Value consume_invalid(ir::Value value);
    bool masks_are_cheap() const;

    void rebuild(ir::Block& block);
    void rebuild(ir::Statement& owner, size_t block);
    void visit(ir::Statement statement, Output& out);
    void emit(ir::Statement statement, Output& out);
    void inline_block(ir::Block block, const ir::Values& results, Output& out);

    void visit_access(ir::Statement access, Output& out);
    void absorb_gates(ir::Statement& access);
    void visit_load(ir::Statement load, Output& out);
    bool widen_gate(const ir::Statement& load, Output& out);
    void visit_store(ir::Statement store, Output& out);
    void choose_gate_or_select(ir::Statement& store, ir::Value old);

    void visit_if(ir::Statement branch, Output& out);
    void visit_try(ir::Statement attempt, Output& out);
    void merge_final_stores(ir::Statement& branch, std::vector<ir::Statement>& after);
    void select_results(ir::Statement& branch);
    void show_conditions(const ir::Statement& branch);
    bool is_worth_gating(const ir::Statement& branch);
    void convert_to_gates(const ir::Statement& branch, Output& out);

    void visit_loop(ir::Statement loop, Output& out);
    void rebase_window(ir::Statement& loop);
    void forget_stores_in(const ir::Statement& statement);

    ir::Kernel& kernel_;
    const target::Settings& settings_;
    Trace& trace_;
    analysis::Facts facts_;
    Rewriter rewriter_{facts_, settings_, trace_};
    // An array must be one node wherever it is used, so it is rewritten with no facts.
    analysis::Facts no_facts_;
    Rewriter array_rewriter_{no_facts_, settings_, trace_};
    Memory memory_{facts_};
    ir::Substitution renamed_;
};

void remove_dead_code(ir::Kernel& kernel, Trace& trace);
void move_selects_into_loads(ir::Kernel& kernel, Trace& trace);

// A fallback that is plainly invalid promises that nobody reads the result where the gate is false.
inline bool ignores_fallback(const ir::Statement& load) {
    return load.fallback().is(ir::Op::Invalid);
}

// Whether a For has any trips.
ir::Value runs(const ir::Statement& loop);

bool admits(Trace& trace, Step step, ir::Position position);

// The variables that loops bind as their indices, among those under `value`.
ir::ValueSet indices_in(ir::Value value, const std::function<bool(ir::Value)>& is_index);

}  // namespace lanefold::simplify
