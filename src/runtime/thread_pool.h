// One pool of worker threads for the process.
#pragma once

#include <cstdint>

namespace lanefold::runtime {

inline constexpr int max_threads = 1024;

// LANEFOLD_THREADS, or else the number of CPUs that this process may run on.
// Throws std::invalid_argument if the variable is not a positive number.
int default_thread_count();

// Calls task(data, k) once for each k in [0, count), on at most `threads` threads, the caller
// among them. A thread starts on its own contiguous share, which keeps the same data in the same
// core's cache from call to call, and then takes tasks from the other shares.
//
// While the pool serves one caller, others run their tasks themselves. A forked child starts a
// pool of its own.
void run_in_parallel(int threads, int64_t count, void (*task)(void*, int64_t), void* data);

}  // namespace lanefold::runtime
