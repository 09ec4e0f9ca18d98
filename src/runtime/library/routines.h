// Routines for arrays that are better compiled ahead, and that borrow NumPy's innermost loops.
//
// Their arguments are words. Rows lie one after another, and `loop` is a number for `lend`.
//
//     sort          loop, items, rows, length
//     argsort       loop, items, rows, length, the loop for uint64, places
//     partition     loop, items, rows, length, ranks, their count
//     argpartition  loop, items, rows, length, the loop for uint64, places, rank
//     loop          see gufuncs.h
//     stack         none. It gives 1 if the stack has room for another call, and else 0.
//
// All sorts are stable, with NaNs last. No result depends on the number of threads.
#pragma once

#include <cstdint>

namespace lanefold::runtime {

struct Borrowed {
    void* function;  // a sort of NumPy's, or the loop of a gufunc
    void* data;
    char kind;  // of its first operand: 'i', 'u', 'f' or 'c'
    int bytes;
};

inline constexpr int most_borrowed = 256;
// Before any kernel that uses the number is loaded.
void lend(int number, const Borrowed& loop);
const Borrowed& borrowed(uint64_t number);

// The result is not negative. Throws std::bad_alloc.
int64_t run_routine(int number, const uint64_t* words, int threads);

}  // namespace lanefold::runtime
