// What is known of numbers and conditions at one place in a kernel.
//
// A fact holds until its Scope ends, and nothing is ever stored on a node, since nodes are shared
// between places. Answers are sound and incomplete: each query has a small budget.
//
//     Facts::Scope scope(facts);
//     facts.enter(loop);                        // 0 <= i < n
//     facts.proves(i * 2 + 1 < n * 2);          // true, when n is known to be small
#pragma once

#include <cmath>
#include <deque>
#include <functional>
#include <optional>

#include "analysis/interval.h"
#include "analysis/polynomial.h"
#include "ir/kernel.h"

namespace lanefold::analysis {

// At a billion steps a second, the Whiles of one call would take nine years to get this far.
inline constexpr Wide max_while_trips = Wide{1} << 58;

// The limits hold for all that is not a NaN.
struct FloatRange {
    double min = -INFINITY;
    double max = INFINITY;
    bool may_be_nan = true;
};

class Facts {
public:
    // A quick search settles the usual bounds of tiles and tails, in a fraction of the time.
    enum class Effort : uint8_t { Thorough, Quick };
    explicit Facts(Effort effort) : effort_(effort) {}
    Facts() = default;
    Facts(const Facts&) = delete;
    Facts& operator=(const Facts&) = delete;
    Effort effort() const { return effort_; }

    class Scope {
    public:
        explicit Scope(Facts& facts) : facts_(facts) { facts_.push(); }
        ~Scope() { facts_.pop(); }
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;

    private:
        Facts& facts_;
    };

    // Learning. A vector condition teaches nothing.
    void assume(ir::Value condition, bool holds = true);
    void assume_nonnegative(const Polynomial& polynomial);
    void assume_in_range(ir::Value index, ir::Value begin, ir::Value end, ir::Value step);
    // What holds inside one block of an If or a loop: its condition, or its index and accumulators.
    void enter(const ir::Statement& statement, size_t block = 0);
    // What holds once a statement is behind: a Check passed, an Exit not taken, ranges of results.
    void pass(const ir::Statement& statement);

    // Asking about values.
    Interval interval(ir::Value value);
    Interval rough_interval(ir::Value value);  // quicker: it does not relate one atom to another
    int64_t multiple_of(ir::Value value);      // at least 1
    FloatRange float_range(ir::Value real);
    std::optional<bool> decide(ir::Value condition);
    bool proves(ir::Value condition);
    // Whether the value is the same number as Polynomial::of(value), so that nothing wraps.
    bool is_exact(ir::Value value);
    // A polynomial that is always the same number as the value. It looks through casts that lose
    // nothing, so its atoms may have other types, and a sum that may wrap is one atom.
    Polynomial exact_form(ir::Value value);

    // Asking about polynomials.
    Interval interval(const Polynomial& polynomial);
    Interval rough_interval(const Polynomial& polynomial);
    bool proves_nonnegative(const Polynomial& polynomial);
    bool fits(const Polynomial& polynomial, ir::Type type);

    // The steps of a proof, for analyses that eliminate atoms themselves.
    struct Case {
        Polynomial value;
        std::vector<Polynomial> given;  // non-negative whenever the atom has this value
    };
    ir::Value leading_atom(const Polynomial& polynomial);  // the one defined last
    // Non-negative polynomials that `atom` leads.
    std::vector<Polynomial> constraints_on(ir::Value atom);
    std::vector<Case> cases_of(ir::Value atom);  // of a minimum, maximum, magnitude or select
    // Polynomials that are non-negative when a comparison has the given outcome.
    std::vector<Polynomial> constraints_from(ir::Value comparison, bool holds);

    // Names a state of knowledge, so that callers can keep what they derived from it.
    struct Stamp {
        uint32_t depth = UINT32_MAX;
        uint32_t scope = 0;
        uint32_t version = 0;
    };
    Stamp stamp() const;
    bool still_holds(const Stamp& stamp) const;
    bool is_current(const Stamp& stamp) const;  // and nothing has been learned since

private:
    struct Summary {
        Interval range;
        std::optional<Polynomial> form;  // nothing for an atom
        Stamp stamp;
    };
    struct Outcome {
        ir::Value comparison;
        bool holds;
    };
    struct Knowledge {
        std::vector<Polynomial> constraints;
        std::vector<bool> truths;
        std::vector<int64_t> divisors;
        std::vector<Outcome> comparisons;  // of a float
    };
    struct Record {
        Summary summary;
        Knowledge knowledge;
        uint32_t level = 0;
        bool has_level = false;
        uint8_t deep_summaries = 0;
    };
    struct Lesson {
        enum { Constraint, Truth, Divisor, Comparison } kind;
        Knowledge* about;
    };
    struct Frame {
        uint32_t scope;
        uint32_t version;
        size_t first_lesson;
    };

    Record& record(ir::Value value);
    void push();
    void pop();
    Knowledge& learn(ir::Value about, decltype(Lesson::kind) kind);
    const Knowledge* knowledge_of(ir::Value value) const;
    void assume_literal(ir::Value condition, bool holds);
    void add_constraint(const Polynomial& polynomial, int& budget);
    void assume_within(ir::Value variable, const Interval& range);
    void assume_accumulators(const ir::Statement& loop, bool finished);
    void define(ir::Value variable);
    void define_all(const ir::Statement& statement);
    uint32_t level(ir::Value value);

    const Summary& summary(ir::Value value);
    void summarize(ir::Value value);
    bool gives_up_on(ir::Value value);
    std::optional<Polynomial> arithmetic_form(ir::Value value);
    Interval operation_range(ir::Value value);
    int64_t multiple_of(ir::Value value, int depth);

    std::vector<Outcome> comparisons_of(ir::Value real) const;
    FloatRange float_range(ir::Value real, int& budget, ir::Value ignored = {});
    FloatRange operation_range(ir::Value real, int& budget);
    void narrow(FloatRange& range, ir::Value real, ir::Value comparison, bool holds, int& budget);
    std::optional<bool> compare_floats(ir::Value comparison);
    std::optional<Interval> truncated_range(ir::Value cast);
    std::vector<Polynomial> integers_above(ir::Value real, int& budget);

    std::optional<bool> decide(ir::Value condition, int& budget);
    std::optional<bool> compare(ir::Value comparison, bool wants_refutation = true);
    Wide search(const Polynomial& polynomial, Wide goal);
    Wide lower_bound(const Polynomial& polynomial, Wide goal, int& budget);
    Wide bound_by_cases(const Polynomial& polynomial, ir::Value atom, Wide goal, int& budget);
    bool is_related(ir::Value atom) const;

    std::vector<Record*> record_by_id_;
    std::deque<Record> records_;
    std::vector<Lesson> lessons_;
    std::vector<Frame> frames_{{0, 0, 0}};
    uint32_t clock_ = 0;
    uint32_t last_level_ = 0;
    int depth_ = 0;
    static constexpr int max_steps_saved = 1000;
    int steps_saved_ = max_steps_saved;
    bool is_in_brief_proof_ = false;
    Effort effort_ = Effort::Thorough;
};

// Visits statements in program order, each with the facts that hold just before it, and descends
// into those for which `visit` returns true.
void walk_with_facts(const ir::Block& block, Facts& facts,
                     const std::function<bool(const ir::Statement&)>& visit);
void walk_with_facts(ir::Block& block, Facts& facts,
                     const std::function<bool(ir::Statement&)>& visit);

// The operands of a tree of `op` (And or Or), from left to right. Beyond 256 some stay joined.
ir::Values clauses_of(ir::Value condition, ir::Op op = ir::Op::And);

}  // namespace lanefold::analysis
