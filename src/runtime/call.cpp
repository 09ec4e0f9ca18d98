#include "runtime/call.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "runtime/interrupt.h"
#include "runtime/thread_pool.h"

namespace lanefold::runtime {
namespace {

// Reports the failure of the earliest iteration, as a sequential loop would.
struct ThreadedLoop {
    Call* call;
    Routine body;
    void* frame;
    int64_t begin;
    std::atomic<int64_t> first_failed = INT64_MAX;
    std::mutex failure_mutex;

    void iterate(int64_t number) {
        if (number > first_failed.load(std::memory_order_relaxed)) return;
        Call& own = call->parts[call->parts.size() > 1 ? thread_number() : 0];
        const int32_t status = enter(body, own, frame, begin + number);
        own.heap.release(0, {});
        if (status == 0) return;
        const std::lock_guard lock(failure_mutex);
        if (number > first_failed) return;
        first_failed = number;
        call->failed_site = own.failed_site;
        call->details = own.details;
    }
};

// Runs what a signal must not cut short.
template <class Work>
auto shielded(Call* call, const Work& work) {
    leave_kernel(*call);
    const auto result = work();
    resume_kernel(*call);
    return result;
}

void release(Call* call, size_t mark, const uint64_t* keep, size_t count) {
    if (call->heap.mark() == mark) return;
    shielded(call, [&] { return call->heap.release(mark, {keep, count}), 0; });
}

int32_t threaded_loop(Call* call, Routine body, void* frame, int64_t begin, int64_t end) {
    if (end <= begin) return 0;
    if (end - begin == 1) {  // as it is for small arrays
        const size_t mark = call->heap.mark();
        const int32_t status = body(call, frame, begin);
        return release(call, mark, nullptr, 0), status;
    }
    return shielded(call, [&] {
        if (call->parts.empty()) {
            call->parts.resize(std::clamp(call->threads, 1, max_threads));
            for (Call& part : call->parts) part = {1, call->lazy_routines, call->is_watched};
        }
        ThreadedLoop loop{call, body, frame, begin};
        const auto task = [](void* data, int64_t number) {
            static_cast<ThreadedLoop*>(data)->iterate(number);
        };
        run_in_parallel(call->threads, end - begin, task, &loop,
                        call->is_watched ? answer_watchdog : nullptr);
        return loop.first_failed != INT64_MAX ? 1 : 0;
    });
}

void fail(Call* call, int64_t site, const int64_t* details, int64_t count) {
    call->failed_site = site;
    std::copy_n(details, count, call->details.begin());
}

void* allocate(Call* call, int64_t bytes, int64_t zeroed) {
    return shielded(call, [&] { return call->heap.allocate(bytes, zeroed != 0); });
}
size_t mark(Call* call) { return call->heap.mark(); }
Routine lazy_routine(Call* call, int64_t site) {
    return shielded(call, [&] { return call->lazy_routines->routine(site); });
}

}  // namespace

std::span<const Service> services() {
    static const Service all[] = {
        {"lanefold_threaded_loop", reinterpret_cast<void*>(threaded_loop)},
        {"lanefold_fail", reinterpret_cast<void*>(fail)},
        {"lanefold_allocate", reinterpret_cast<void*>(allocate)},
        {"lanefold_mark", reinterpret_cast<void*>(mark)},
        {"lanefold_release", reinterpret_cast<void*>(release)},
        {"lanefold_lazy_routine", reinterpret_cast<void*>(lazy_routine)},
    };
    return all;
}

}  // namespace lanefold::runtime
