// Cuts a kernel into the functions that the emitter makes.
#pragma once

#include <unordered_map>
#include <vector>

#include "ir/kernel.h"

namespace lanefold::target {

// Whether a block is a function of its own: the body of a threaded loop, or a lazy block.
bool is_routine(const ir::Statement& owner, size_t block);
// Most calls never run a rare block or a replay, so its loops are compiled on first use.
bool is_lazy(const ir::Statement& owner, size_t block);

// A function takes its inputs and gives its yields through a frame of 8-byte slots.
struct Routine {
    const ir::Block* block;
    ir::Values inputs;
    ir::Value index;  // of a threaded loop

    static Routine entry(const ir::Kernel& kernel);
    static Routine within(const ir::Statement& owner);
};

// Numbers the statements, so that machine code can name them without holding addresses.
class Sites {
public:
    explicit Sites(const ir::Kernel& kernel);
    int64_t number(const ir::Statement& statement) const { return numbers_.at(&statement); }
    const ir::Statement& operator[](int64_t number) const { return *statements_.at(number); }
    const ir::Kernel& function(int number) const { return functions_[number]; }
    bool do_calls_allocate() const { return do_calls_allocate_; }
    size_t size() const { return statements_.size(); }

private:
    std::span<const ir::Kernel> functions_;
    bool do_calls_allocate_ = false;
    std::vector<const ir::Statement*> statements_;
    std::unordered_map<const ir::Statement*, int64_t> numbers_;
};

}  // namespace lanefold::target
