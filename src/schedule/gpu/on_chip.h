// Shared memory for the arrays that each iteration of a band allocates.
#pragma once

#include "schedule/gpu/band.h"

namespace lanefold::schedule::gpu {

class OnChip {
public:
    // A group runs so many iterations at a time, and needs `reserved` bytes for other things.
    OnChip(const Band& band, const target::Gpu& gpu, int teams, int64_t reserved);

    // For the host to test. It is the literal false if the arrays can never be there.
    ir::Value fits() const { return fits_; }
    // The nest with no allocations. The builder stands directly in a launch, and `team`, an I64,
    // numbers an iteration within its group.
    ir::Statement placed(ir::Builder& build, ir::Value team) const;
    // Lets the launch's barriers order shared memory alone, if threads meet in no other.
    void narrow_barriers(ir::Statement& launch) const;

private:
    struct Array {
        ir::Value pointer;
        ir::Type element = ir::Scalar::Pointer;
        ir::Value length;
        size_t first_use = SIZE_MAX;  // among the statements of an iteration
        size_t last_use = 0;
        size_t slot = 0;
    };
    // Arrays whose lives do not overlap take turns in one.
    struct Slot {
        ir::Scalar element;
        const Array* latest;
        ir::Value length;
        int64_t capacity = 0;
    };

    bool find_arrays();
    const Array* array_of(const ir::Statement& statement) const;
    bool may_follow(const Array& earlier, const Array& later) const;
    void assign_slots();
    ir::Value divide(int64_t bytes, int team_size);

    Band band_;
    int teams_;
    std::vector<Array> arrays_;
    std::vector<Slot> slots_;
    ir::Value fits_;
};

// A loop that threads can share out, over an array of one axis.
void append_zero_fill(ir::Builder& build, ir::Value array);

// Whether an iteration could hold a barrier, once its arrays were in shared memory.
bool may_use_barriers_on_chip(const Band& band);

}  // namespace lanefold::schedule::gpu
