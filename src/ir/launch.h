// How the interpreter runs a launch: one thread at a time, from each barrier to the next.
#pragma once

#include "ir/kernel.h"

namespace lanefold::ir {

// Thrown by a check that fails in a launch.
struct FailedThread {
    const Statement* check;
    std::vector<int64_t> details;
};

// The variables of a group's threads, of which one is current.
class Threads {
public:
    virtual void fork(int count) = 0;  // into copies of the current one
    virtual void enter(int thread) = 0;

    virtual uint64_t read(Value value) = 0;
    virtual void set(Value variable, uint64_t bits) = 0;
    virtual void assign(std::span<const Value> to, std::span<const Value> from) = 0;
    // Runs the statements [first, end), and computes the values that the next one needs. Returns
    // the Exit that was taken, if any.
    virtual const Statement* run(const Block& block, size_t first, size_t end) = 0;

protected:
    ~Threads() = default;
};

// Whether the statement is or holds one that all threads of a group must reach together.
bool is_collective(const Statement& statement);

// Returns the failure of least rank. Groups and threads run from last to first, so that code which
// relies on their order goes wrong. Throws std::logic_error if a group parts ahead of a barrier.
std::optional<FailedThread> run_launch(const Statement& launch, int64_t groups, Threads& threads);

}  // namespace lanefold::ir
