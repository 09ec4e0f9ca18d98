// Which values and which control flow differ between the iterations of one loop.
#pragma once

#include "ir/walk.h"

namespace lanefold::analysis {

// The loop's index and accumulators vary. A load at a place that does not vary is taken to give
// every iteration the same value, which holds when the iterations are independent.
class Divergence {
public:
    explicit Divergence(const ir::Statement& loop);

    bool varies(ir::Value value) { return depends_(value); }
    bool varies(std::span<const ir::Value> values);
    // An If whose condition varies, or a loop that some iterations leave before others.
    bool diverges(const ir::Statement& statement);

    // Why the loop's body cannot run in vector lanes, or null.
    const char* obstacle(const ir::Statement& loop);

private:
    void spread(const ir::Block& block);
    void spread(const ir::Statement& statement);
    void mark(ir::Value variable, bool is_varying);

    ir::ValueSet varying_;
    ir::DependsOn depends_{varying_};
    bool is_stale_ = false;
};

}  // namespace lanefold::analysis
