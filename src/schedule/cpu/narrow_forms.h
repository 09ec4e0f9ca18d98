// What a loop must look like for two kinds of instruction that small machines have.
#pragma once

#include "schedule/cpu/nest.h"

namespace lanefold::schedule {

// Whether the loop's accesses cover 2 or 4 fields, of which this is one, and each iteration of
// `along` takes the next record. See Machine::has_record_access.
bool is_in_a_record(const Loop& loop, const Access& access, const Loop& along);

// The lanes that an innermost loop could have in a 32-bit register, or 0. See
// Machine::has_packed_words.
int packed_lanes(const Nest& nest, int loop);

}  // namespace lanefold::schedule
