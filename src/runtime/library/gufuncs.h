// Runs the loop of one of NumPy's gufuncs, which needs no GIL, over two outer axes and on threads.
// Private to this folder.
#pragma once

#include <cstdint>

namespace lanefold::runtime {

// The words are: the loop; the nanoseconds of one item, or 0 to stay on this thread; the numbers of
// operands, core sizes and core strides; the two outer extents; each operand's address and two
// outer strides; the core sizes; and the core strides.
// Gives 1 if the loop raised the invalid flag, as LAPACK's do when they fail, and else 0.
int64_t run_gufunc(const uint64_t* words, int threads);

}  // namespace lanefold::runtime
