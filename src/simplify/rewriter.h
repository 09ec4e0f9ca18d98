// Applies the rules to a value, operands first, until none fires.
//
// A result is remembered for as long as the facts that it was derived from hold. When facts are
// added, only the top few levels of an expression are looked at again, so time stays linear. For
// the same reason the depths of an expression that many branches use end up rewritten with no
// facts.
#pragma once

#include "analysis/facts.h"
#include "simplify/rules.h"
#include "simplify/trace.h"
#include "target/settings.h"

namespace lanefold::simplify {

// What a value contains, at any depth.
enum Trait : uint8_t {
    // Data. Its sums stay as written: reordering them would undo sharing and hide reductions.
    HasData = 1,
    HasIndex = 2,
    HasInvalid = 4,
    HasCall = 8,
    HasDecision = 16,  // an operation that more facts could simplify
};

class Rewriter {
public:
    Rewriter(analysis::Facts& facts, const target::Settings& settings, Trace& trace);
    // With the given rules instead of value_rules(). They must outlive the rewriter.
    Rewriter(analysis::Facts& facts, const target::Settings& settings, Trace& trace,
             const Rules& rules);
    ~Rewriter();

    ir::Value operator()(ir::Value value);

    // Call it before any value that holds the variable is rewritten.
    void mark(ir::Value variable, int traits);
    bool has(ir::Value value, int traits);

    ir::Value rebuild(ir::Value like, std::span<const ir::Value> operands);

    analysis::Facts& facts() const { return facts_; }
    const target::Settings& settings() const { return settings_; }

    // The last rules that fired when a value would not settle. Empty unless rules form a cycle.
    const std::vector<std::string_view>& cycle() const { return cycle_; }

    // Within its lifetime, values are rewritten under further conditions.
    class Supposition {
    public:
        explicit Supposition(Rewriter& rewriter);
        ~Supposition();
        Supposition(const Supposition&) = delete;
        Supposition& operator=(const Supposition&) = delete;

        void assume(ir::Value condition, bool holds = true);

    private:
        Rewriter& rewriter_;
        analysis::Facts::Scope scope_;
        size_t first_displaced_;
        size_t first_assumption_;
    };
    int supposition_depth() const { return supposition_depth_; }

private:
    struct Table;
    struct Factless;
    struct Entry {
        ir::Value result;
        analysis::Facts::Stamp stamp;
    };

    Entry& entry(ir::Value value);
    void remember(ir::Value value, ir::Value result);
    ir::Value recall(ir::Value value, size_t depth);
    ir::Value recall_or_give_up(ir::Value value, size_t depth);
    ir::Value settle(ir::Value value);
    void report_cycle(size_t first);
    bool proves(const Pattern& condition, const Bindings& bindings, ir::Context& context);

    analysis::Facts& facts_;
    const target::Settings& settings_;
    Trace& trace_;
    std::shared_ptr<const Table> table_;

    std::vector<Entry> entries_;  // by id
    std::vector<uint8_t> traits_;
    std::vector<uint8_t> deep_visits_;
    std::unique_ptr<Factless> factless_;
    std::vector<std::pair<ir::Value, Entry>> displaced_;
    ir::Values assumptions_;
    int supposition_depth_ = 0;
    std::vector<std::pair<ir::Value, const Rule*>> firing_;  // whose results are being rewritten
    std::vector<std::string_view> cycle_;
    int steps_left_ = 0;
    int refreshes_left_ = 0;
};

// The clauses joined by `op`, And or Or, from the left.
ir::Value join(ir::Context& context, std::span<const ir::Value> clauses, ir::Op op = ir::Op::And);

// The value where `gate` has this outcome, as far as a glance at its selects shows.
ir::Value assuming_gate(ir::Value gate, bool holds, ir::Value value);

// x @ g is g ? x : invalid.
bool is_gated(ir::Value value);
ir::Value gated(ir::Value value, ir::Value gate);

}  // namespace lanefold::simplify
