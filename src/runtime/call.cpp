#include "runtime/call.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/interrupt.h"
#include "runtime/library/routines.h"
#include "runtime/thread_pool.h"

namespace lanefold::runtime {
namespace {

// Most chunks end within this by themselves, so most errors send no signal.
constexpr std::chrono::milliseconds patience(1);

// Reports the failure of the earliest iteration, as a sequential loop would, and stops the later
// ones, which such a loop would never have begun and which may never end.
struct ThreadedLoop {
    Call* call;
    Routine body;
    void* frame;
    int64_t begin;
    bool has_order;  // an iteration may raise, or never end
    std::atomic<int64_t> last_needed = INT64_MAX;
    std::mutex failure_mutex;

    void iterate(int64_t number) {
        if (number > last_needed.load(std::memory_order_relaxed)) return;
        Call& own = call->parts[call->parts.size() > 1 ? thread_number() : 0];
        const Turn turn{number, last_needed, call->turn};
        own.turn = &turn;
        std::atomic_ref(own.thread).store(os::this_thread(), std::memory_order_relaxed);
        std::atomic_ref(own.running).store(number);
        const int32_t status = enter(body, own, frame, begin + number);
        std::atomic_ref(own.running).store(-1, std::memory_order_relaxed);
        own.heap().release(0, {});
        if (status != 0 && record_failure(own, number)) stop_needless_threads();
    }

    bool record_failure(Call& own, int64_t number) {
        const std::lock_guard lock(failure_mutex);
        const std::exception_ptr error = std::exchange(own.error, nullptr);
        if (number > last_needed) return false;
        last_needed = has_order ? number : -1;
        call->failed_site = own.failed_site;
        call->details = own.details;
        call->error = error;
        return true;
    }

    void stop_needless_threads() {
        const auto deadline = std::chrono::steady_clock::now() + patience;
        for (Call& part : call->parts) {
            const auto is_needless = [&] { return std::atomic_ref(part.running) > last_needed; };
            while (is_needless() && std::chrono::steady_clock::now() < deadline)
                std::this_thread::yield();
            if (is_needless()) alert(std::atomic_ref(part.thread));
        }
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
    if (!call->heap().may_release(mark)) return;
    shielded(call, [&] {
        call->heap().release(mark, {keep, count});
        return 0;
    });
}

// For work that may throw. `failed` is what makes generated code return, with the error in the
// call.
template <class Result, class Work>
Result shielded(Call* call, Result failed, const Work& work) {
    return shielded(call, [&]() -> Result {
        try {
            return work();
        } catch (const std::exception&) {
            call->error = std::current_exception();
            return failed;
        }
    });
}

// The data that the last loop ended on is still in the caches, and its start may be gone. So a loop
// whose order cannot show goes the other way.
Direction direction_for(const ThreadedLoop& loop) {
    thread_local Direction last = Direction::Down;
    last = loop.has_order || last == Direction::Down ? Direction::Up : Direction::Down;
    return last;
}

int32_t run_on_threads(ThreadedLoop& loop, int64_t count) {
    Call& call = *loop.call;
    if (call.parts.empty()) {
        call.parts.resize(std::clamp(call.threads, 1, max_threads));
        for (Call& part : call.parts) part = {0, 1, call.lazy_routines, call.is_watched};
        call.shuts_out_alerts = call.threads > 1 && os::are_alerts_shut_out();
    }
    std::optional<Alertable> alertable;
    if (call.shuts_out_alerts) alertable.emplace();
    const auto task = [](void* data, int64_t number) {
        static_cast<ThreadedLoop*>(data)->iterate(number);
    };
    run_in_parallel(call.threads, count, task, &loop, call.is_watched ? answer_watchdog : nullptr,
                    direction_for(loop));
    return loop.last_needed != INT64_MAX ? 1 : 0;
}

int32_t threaded_loop(Call* call, Routine body, void* frame, int64_t begin, int64_t end,
                      int64_t has_order) {
    if (end <= begin) return 0;
    if (end - begin == 1) {  // as it is for small arrays
        const size_t mark = call->heap().mark();
        const int32_t status = body(call, frame, begin);
        release(call, mark, nullptr, 0);
        return status;
    }
    return shielded(call, 1, [&] {
        ThreadedLoop loop{call, body, frame, begin, has_order != 0};
        return run_on_threads(loop, end - begin);
    });
}

void fail(Call* call, int64_t site, const int64_t* details, int64_t count) {
    call->failed_site = site;
    std::copy_n(details, count, call->details.begin());
}

// It first releases what is dead.
void* allocate(Call* call, int64_t bytes, int64_t filling, size_t mark, const uint64_t* keep,
               size_t count) {
    const auto wanted = static_cast<Heap::Filling>(filling);
    if (void* memory = wanted == Heap::Filling::Traced
                           ? nullptr
                           : call->heap().recycle(mark, {keep, count}, bytes))
        return wanted == Heap::Filling::Zeros ? std::memset(memory, 0, bytes) : memory;
    release(call, mark, keep, count);
    return shielded(call, [&] { return call->heap().allocate(bytes, wanted); });
}
uint64_t ask(Call* call, int64_t request, uint64_t arguments) {
    return shielded(call, uint64_t{0}, [&] {
        if (call->host == nullptr)
            throw std::invalid_argument("the kernel asks a host, and has none");
        return call->host->answer(static_cast<int>(request), arguments);
    });
}
int64_t routine(Call* call, int64_t number, const uint64_t* words) {
    return shielded(call, int64_t{-1},
                    [&] { return run_routine(static_cast<int>(number), words, call->threads); });
}
void leave(Call* call) { leave_kernel(*call); }
void resume(Call* call) { resume_kernel(*call); }
size_t mark(Call* call) { return call->heap().mark(); }
Routine lazy_routine(Call* call, int64_t site) {
    const Routine failing = [](Call*, void*, int64_t) { return 1; };
    return shielded(call, failing, [&] { return call->lazy_routines->routine(site); });
}

}  // namespace

std::span<const Service> services() {
    static const Service all[] = {
        {"lanefold_threaded_loop", reinterpret_cast<void*>(threaded_loop)},
        {"lanefold_fail", reinterpret_cast<void*>(fail)},
        {"lanefold_allocate", reinterpret_cast<void*>(allocate)},
        {"lanefold_ask", reinterpret_cast<void*>(ask)},
        {"lanefold_routine", reinterpret_cast<void*>(routine)},
        {"lanefold_leave", reinterpret_cast<void*>(leave)},
        {"lanefold_resume", reinterpret_cast<void*>(resume)},
        {"lanefold_mark", reinterpret_cast<void*>(mark)},
        {"lanefold_release", reinterpret_cast<void*>(release)},
        {"lanefold_lazy_routine", reinterpret_cast<void*>(lazy_routine)},
    };
    return all;
}

}  // namespace lanefold::runtime
