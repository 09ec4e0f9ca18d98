// Runs a routine's parts on the pool. Private to this folder.
#pragma once

#include <algorithm>
#include <atomic>
#include <new>

#include "runtime/thread_pool.h"

namespace lanefold::runtime {

template <class Task>
void for_each_task(int threads, size_t count, const Task& task) {
    if (threads == 1 || count == 1) {
        for (size_t k = 0; k < count; ++k) task(k);
        return;
    }
    struct Job {
        const Task& task;
        std::atomic<bool> lacks_memory = false;
    } job{task};
    const auto run = [](void* data, int64_t k) {
        try {
            static_cast<Job*>(data)->task(static_cast<size_t>(k));
        } catch (const std::bad_alloc&) {
            static_cast<Job*>(data)->lacks_memory = true;
        }
    };
    run_in_parallel(threads, static_cast<int64_t>(count), run, &job);
    if (job.lacks_memory) throw std::bad_alloc();
}

// Calls `work(first, end)` on runs of the items, each long enough to repay a thread. Runs start at
// multiples of `unit`.
template <class Work>
void for_each_run(int threads, size_t count, size_t nanoseconds_each, const Work& work,
                  size_t unit = 1) {
    constexpr size_t nanoseconds_in_a_run = 15'000;
    constexpr size_t most_runs = 256;
    const size_t least =
        std::max(nanoseconds_in_a_run / std::max<size_t>(nanoseconds_each, 1), count / most_runs);
    const size_t length = least / unit * unit + unit;
    for_each_task(threads, (count + length - 1) / length,
                  [&](size_t k) { work(k * length, std::min(count, (k + 1) * length)); });
}

}  // namespace lanefold::runtime
