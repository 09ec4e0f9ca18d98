#include "runtime/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <csignal>
#include <stdexcept>
#include <string>
#include <thread>

#include "runtime/cpu_quota.h"
#include "runtime/float_state.h"
#include "runtime/stop_signal.h"

namespace lanefold::runtime {
namespace {

using namespace std::chrono_literals;

thread_local int own_number = 0;

// A 32-bit word that threads can wait on. std::atomic::wait would do, but its shared table of
// waiters is not safe across fork.
class Signal {
public:
    std::atomic<uint32_t> word = 0;

    // Waking a sleeper takes tens of microseconds, so a waiter spins through the short gaps
    // between the loops of one kernel or between calls.
    void wait_while(uint32_t old, void (*meanwhile)() = nullptr) {
        const auto start = std::chrono::steady_clock::now();
        while (word == old) {
            const auto waited = std::chrono::steady_clock::now() - start;
            if (waited > 300us) {
                const timespec nap{.tv_nsec = 50'000'000};
                ++sleepers_;
                syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, old, meanwhile ? &nap : nullptr);
                --sleepers_;
                if (meanwhile) meanwhile();
            } else if (waited > 30us) {
                std::this_thread::yield();
            }
        }
    }

    void wake_all() {
        if (sleepers_ != 0) syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT32_MAX);
    }

private:
    std::atomic<int> sleepers_ = 0;
};

int64_t nth(int64_t turn, int64_t count, Direction direction) {
    return direction == Direction::Up ? turn : count - 1 - turn;
}

class Pool {
public:
    bool try_run(int threads, int64_t count, void (*task)(void*, int64_t), void* data,
                 void (*while_waiting)(), Direction direction) {
        if (is_busy_.exchange(true)) return false;
        hire(threads - 1);
        task_ = task;
        data_ = data;
        direction_ = direction;
        threads_ = std::min(threads, workers_ + 1);
        for (int thread = 0; thread < threads_; ++thread) {
            const auto border = [&](int k) {
                return static_cast<int64_t>(__int128{count} * k / threads_);
            };
            shares_[thread].taken.store(0, std::memory_order_relaxed);
            shares_[thread].first = border(thread);
            shares_[thread].count = border(thread + 1) - border(thread);
        }
        door_.word = open;
        ++jobs_.word;
        jobs_.wake_all();
        work(0);
        // Only workers that came in are waited for: one that is slow to wake costs nothing.
        for (uint32_t inside = door_.word -= open; inside != 0; inside = door_.word)
            door_.wait_while(inside, while_waiting);
        is_busy_ = false;
        return true;
    }

    void signal_workers(int signal) const {
        for (int k = 0; k < workers_; ++k) pthread_kill(handles_[k], signal);
    }

private:
    static constexpr uint32_t open = 1U << 31;

    struct alignas(64) Share {
        std::atomic<int64_t> taken;
        int64_t first;
        int64_t count;
    };

    void work(int thread) {
        for (int k = 0; k < threads_; ++k) {
            Share& share = shares_[(thread + k) % threads_];
            while (share.taken.load(std::memory_order_relaxed) < share.count) {
                const int64_t turn = share.taken.fetch_add(1, std::memory_order_relaxed);
                if (turn < share.count)
                    task_(data_, share.first + nth(turn, share.count, direction_));
            }
        }
    }

    bool enter() {
        for (uint32_t state = door_.word; (state & open) != 0;) {
            if (door_.word.compare_exchange_weak(state, state + 1)) return true;
        }
        return false;
    }

    [[noreturn]] void serve(int thread) {
        const DefaultFloatState floats;  // a thread starts with the state of the one that made it
        own_number = thread;
        while (true) {
            const uint32_t job = jobs_.word;
            if (enter()) {
                if (thread < threads_) work(thread);
                if (--door_.word == 0) door_.wake_all();
            }
            jobs_.wait_while(job);
        }
    }

    // If the system refuses a thread, the job runs on those that exist.
    void hire(int wanted) {
        for (; workers_ < wanted; ++workers_) {
            const auto worker =
                start_thread("lanefold", [this, thread = workers_ + 1] { serve(thread); });
            if (!worker) return;
            handles_[workers_] = *worker;
        }
    }

    std::atomic<bool> is_busy_ = false;
    std::atomic<int> workers_ = 0;
    std::array<pthread_t, max_threads> handles_{};
    alignas(64) Signal jobs_;  // counts them
    alignas(64) Signal door_;  // `open`, plus the number of workers inside the job
    void (*task_)(void*, int64_t) = nullptr;
    void* data_ = nullptr;
    int threads_ = 1;
    Direction direction_ = Direction::Up;
    std::array<Share, max_threads> shares_{};
};

// Never destroyed, since its workers outlive main.
Pool& pool() {
    static_assert(std::is_trivially_destructible_v<Pool>);
    static constinit Pool instance;
    return instance;
}

// The child of a fork has none of the parent's threads.
[[maybe_unused]] const int forgets_pool_on_fork =
    pthread_atfork(nullptr, nullptr, [] { new (&pool()) Pool; });

}  // namespace

int default_thread_count() {
    if (const char* variable = std::getenv("LANEFOLD_THREADS");
        variable != nullptr && *variable != '\0') {
        const std::string text = variable;
        int count = 0;
        const char* end = text.data() + text.size();
        if (std::from_chars(text.data(), end, count).ptr != end || count < 1) {
            throw std::invalid_argument("LANEFOLD_THREADS must be a positive number, not '" + text +
                                        "'");
        }
        return std::min(count, max_threads);
    }
    cpu_set_t cpus;
    const int allowed =
        sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : max_threads;
    return std::min(allowed, cpu_quota().value_or(max_threads));
}

void run_in_parallel(int threads, int64_t count, void (*task)(void*, int64_t), void* data,
                     void (*while_waiting)(), Direction direction) {
    const auto useful = static_cast<int>(std::min<int64_t>({threads, count, max_threads}));
    if (useful > 1 && pool().try_run(useful, count, task, data, while_waiting, direction)) return;
    for (int64_t turn = 0; turn < count; ++turn) task(data, nth(turn, count, direction));
}

int thread_number() { return own_number; }

void signal_workers(int signal) { pool().signal_workers(signal); }

std::optional<pthread_t> start_thread(const char* name, std::function<void()> work) {
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    allow_stop_signals(blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    std::optional<pthread_t> handle;
    try {
        std::thread thread(std::move(work));
        handle = thread.native_handle();
        pthread_setname_np(*handle, name);
        thread.detach();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return handle;
}

}  // namespace lanefold::runtime
