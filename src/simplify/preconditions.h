// Turns a condition inside a loop into one that can be tested before it.
#pragma once

#include "analysis/facts.h"
#include "ir/walk.h"

namespace lanefold::simplify {

class Preconditions {
public:
    // `varies` tells the values that are not available before the loop.
    Preconditions(analysis::Facts& facts, ir::DependsOn& varies) : facts_(facts), varies_(varies) {}

    // Only indices named here are replaced by their bounds. Data is not: an index that is a byte
    // may well be meant for a table of ten.
    void add_index(ir::Value index) { indices_.insert(index); }

    // An invariant condition that, with the facts in scope, gives `condition` the outcome `holds`.
    // It is the literal false if there is none to be found.
    ir::Value implying(ir::Value condition, bool holds = true);

private:
    ir::Value implying(ir::Value condition, bool holds, int depth);
    ir::Value nonnegative(const analysis::Polynomial& polynomial);
    ir::Value at_extreme(const analysis::Polynomial& polynomial, ir::Value atom, bool lowest);
    ir::Value by_cases(const analysis::Polynomial& polynomial, ir::Value atom);
    ir::Value test_of(const analysis::Polynomial& invariant);

    analysis::Facts& facts_;
    ir::DependsOn& varies_;
    ir::ValueSet indices_;
    ir::Context* context_ = nullptr;
    int budget_ = 0;
};

// The conditions that keep invariant integers so small that arithmetic on them cannot wrap.
class SizeLimits {
public:
    SizeLimits(analysis::Facts& facts, ir::DependsOn& varies) : facts_(facts), varies_(varies) {}

    void add_loop(const ir::Statement& loop);
    // Asks that the value, and each sum within it, stay below about 2^bits.
    void limit(ir::Value value, int bits = 60, int depth = 0);
    void limit(const analysis::Polynomial& sum, int bits = 60, int depth = 0);

    ir::Value condition(ir::Context& context);

private:
    void limit_atom(ir::Value atom, int bits, int depth);

    analysis::Facts& facts_;
    ir::DependsOn& varies_;
    ir::ValueMap<std::array<ir::Value, 2>> bounds_;
    ir::ValueMap<int> bits_;
    ir::Values invariants_;
};

// The value, if each integer variable in it were about 1000, as the extents of arrays that belong
// together often are. It only guides choices between correct programs.
ir::Value typical(ir::Value value);

}  // namespace lanefold::simplify
