// One pool of worker threads for the process.
#pragma once

#include <cstdint>
#include <span>

#include "support/os.h"

namespace lanefold::runtime {

inline constexpr int max_threads = 1024;

// LANEFOLD_THREADS, or else the number of CPUs that this process may run on, within its quota.
// Throws std::invalid_argument if the variable is not a positive number.
int default_thread_count();

enum class Direction : uint8_t { Up, Down };

// Calls task(data, k) once for each k in [0, count), on at most `threads` threads, the caller
// among them. A thread starts on its own contiguous share, which keeps the same data in the same
// core's cache from call to call, and then takes tasks from the other shares. The tasks of
// a share begin in the given direction.
//
// While the pool serves one caller, others run their tasks themselves. A forked child starts a
// pool of its own. If the caller has to wait for the others, it calls `while_waiting` now and then.
void run_in_parallel(int threads, int64_t count, void (*task)(void*, int64_t), void* data,
                     void (*while_waiting)() = nullptr, Direction direction = Direction::Up);

// Within a task: 0 on the thread that called run_in_parallel, and below `threads` on the others.
int thread_number();

std::span<const os::Thread> workers();

}  // namespace lanefold::runtime
