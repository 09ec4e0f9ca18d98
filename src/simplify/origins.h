// Where pointers come from: through branches, selects and loops, back to parameters and Allocates.
#pragma once

#include "ir/walk.h"

namespace lanefold::simplify {

class Origins {
public:
    explicit Origins(const ir::Kernel& kernel);

    bool is_allocation(ir::Value pointer) const { return allocations_.contains(pointer); }
    bool is_parameter(ir::Value pointer) const { return parameters_.contains(pointer); }
    // For an Allocate that was made after the kernel had been read.
    void add_allocation(ir::Value pointer) { allocations_.insert(pointer); }

    // The pointers that an address may be an offset from. None is null, or merges others.
    const ir::Values& sources_of(ir::Value address) const;

    // Whether two addresses surely lie in different blocks of memory.
    bool are_apart(ir::Value a, ir::Value b, bool parameters_may_overlap) const;

private:
    void note_merges(const ir::Statement& statement);

    ir::ValueSet parameters_;
    ir::ValueSet allocations_;
    ir::ValueMap<ir::Values> merges_;
    mutable ir::ValueMap<ir::Values> sources_;
};

}  // namespace lanefold::simplify
