// Rewrites a loop's body so that one pass through it runs several iterations.
#pragma once

#include <unordered_set>

#include "analysis/divergence.h"
#include "ir/builder.h"

namespace lanefold::vectorize {

// Iterations run as `copies` vectors of `lanes`. One lane and several copies is unroll-and-jam.
struct Shape {
    int lanes;
    int copies;
    int size() const { return lanes * copies; }
};

// One value for each copy.
using Parts = ir::Values;

using StatementSet = std::unordered_set<const ir::Statement*>;

// A value that is the same in all iterations stays one scalar, and control flow that they share
// stays as it is. Where they part, all lanes go both ways under masks.
class Widener {
public:
    // `unconditional` are the accesses that may touch memory in lanes that a condition turned off.
    Widener(ir::Builder& builder, analysis::Divergence& divergence, Shape shape,
            const StatementSet& unconditional);

    void bind(ir::Value variable, Parts parts) { wide_[variable] = std::move(parts); }
    Parts wide(ir::Value value);

    // Only the lanes of `in_range` are iterations of the loop; at least one is.
    void restrict_to(const Parts& in_range);
    void emit(const ir::Statement& statement);
    void check(std::span<const ir::Statement> checks);  // that stand side by side

    ir::Value any(const Parts& conditions) const;

    // Either may be set to emit the step's checks one iteration at a time, which raises the first
    // error if there is one. They run when a lane fails a check, and when lanes have waited long
    // for others to leave a loop.
    std::function<void()> on_failure;
    std::function<void()> on_long_wait;

    bool avoids_masked_stores = false;
    bool skips_dear_arms = false;  // where no lane takes them

private:
    struct Mask {
        Parts parts;
        bool has_a_lane;
    };

    ir::Value lift(ir::Value value, int copy);
    ir::Value part_or_scalar(ir::Value value, int copy);
    Parts both(const Parts& a, const Parts& b) const;
    ir::Value any_lane_on() const;

    // Passes values through a statement as a flat list: one entry for each uniform variable, and
    // one for each copy of a varying one.
    ir::Values flatten(std::span<const ir::Value> values, std::span<const ir::Value> variables);
    std::span<const ir::Value> bind_flat(std::span<const ir::Value> variables,
                                         std::span<const ir::Value> flat);

    ir::Values emit(const ir::Block& block, std::span<const ir::Value> receivers);
    void copy_flags(const ir::Statement& from);
    void access(const ir::Statement& statement);
    Parts access_each_copy(const ir::Statement& statement, ir::Value array);
    Parts load_by_cases(const ir::Statement& load, ir::Value array);
    void store_by_cases(const ir::Statement& store, ir::Value array);
    void rarely(ir::Value condition, const std::function<void()>& action);
    void once_per_copy(const ir::Statement& statement);
    void shared_control(const ir::Statement& statement);
    bool is_dear(const ir::Block& arm);
    void divergent_branch(const ir::Statement& statement);
    void divergent_loop(const ir::Statement& loop);

    ir::Builder& build_;
    analysis::Divergence& divergence_;
    Shape shape_;
    const StatementSet& unconditional_;
    ir::Substitution uniform_;
    ir::ValueMap<Parts> wide_;
    Parts in_range_;
    Mask mask_;
};

}  // namespace lanefold::vectorize
