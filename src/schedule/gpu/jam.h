// Runs several independent iterations side by side in one thread. Their inner loops become one,
// and a load that they have in common is made once.
#pragma once

#include <functional>

#include "ir/builder.h"
#include "ir/walk.h"

namespace lanefold::schedule::gpu {

class Jam {
public:
    struct Copy {
        ir::Substitution rename;
        ir::Value active;  // else its indices repeat another's, and it must have no effect
    };

    Jam(ir::Builder& build, const ir::Statement& nest, std::vector<Copy> copies);

    // Whether the statement is a loop that all copies run alike.
    bool can_merge(const ir::Statement& statement);

    void run(const ir::Statement& statement);

    // The parts of a merged loop. A state is the accumulators of each copy in turn.
    ir::Values initial_state(const ir::Statement& loop);
    // Each `iteration` of a loop may be built many times.
    ir::Values iteration(const ir::Statement& loop, ir::Value index, const ir::Values& state);
    void set_results(const ir::Statement& loop, const ir::Values& state);

    // May build a load in another way for a copy, or else returns null.
    std::function<ir::Value(const ir::Statement& load, size_t copy)> other_source;
    // What must hold, beside its own gate, for a copy to make a load. Null stands for true.
    std::function<ir::Value(const ir::Statement& load, size_t copy)> extra_gate;

private:
    void load(const ir::Statement& statement);

    ir::Builder& build_;
    ir::DependsOn is_local_;
    ir::DependsOn may_be_overwritten_;
    std::vector<Copy> copies_;
};

}  // namespace lanefold::schedule::gpu
