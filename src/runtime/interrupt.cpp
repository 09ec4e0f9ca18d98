#include "runtime/interrupt.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <thread>

#include "runtime/stop_signal.h"
#include "runtime/thread_pool.h"

namespace lanefold::runtime {

// One entry into generated code.
struct Activation {
    sigjmp_buf exit;
    bool is_watched;
    bool answers_watchdog;
    const Turn* turn;
    std::atomic<bool> is_in_kernel = false;

    // Only this thread's own signal handler reads it.
    void set_in_kernel(bool value) {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        is_in_kernel.store(value, std::memory_order_relaxed);
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
};

namespace {

constexpr std::chrono::milliseconds tick(200);
constexpr int idle_ticks_before_leaving = 10;

// Only the main thread's outermost call is watched, so there is one of each.
bool (*ask_host)() = nullptr;
std::atomic<int> watch_depth = 0;  // other threads read it, to rule themselves out quickly
std::atomic<uint64_t> calls = 0;   // twice their number; odd while one runs
std::atomic<bool> has_watchdog = false;
std::atomic<bool> is_due = false;
std::atomic<bool> is_stopped = false;

// The innermost activation of each thread. To reach a thread_local of a shared library may
// allocate, which a signal handler must not.
const pthread_key_t activation_key = [] {
    pthread_key_t key{};
    pthread_key_create(&key, nullptr);
    return key;
}();

bool& is_main_thread() {
    thread_local bool is_main = gettid() == getpid();
    return is_main;
}

// The thread that forks is the child's main thread. It notes first whether it was the parent's.
[[maybe_unused]] const int forgets_signals_on_fork =
    pthread_atfork([] { is_main_thread(); }, nullptr,
                   [] {
                       if (!is_main_thread()) watch_depth = 0, calls = 0;
                       is_main_thread() = true;
                       has_watchdog = false;
                   });

bool must_stop(const Activation& activation) {
    return (activation.is_watched && is_stopped) ||
           (activation.turn != nullptr && activation.turn->is_needless());
}

void resume(Activation& activation) {
    while (true) {
        activation.set_in_kernel(true);
        if (!must_stop(activation) && !(activation.answers_watchdog && is_due)) return;
        activation.set_in_kernel(false);
        if (activation.answers_watchdog) answer_watchdog();
        if (must_stop(activation)) siglongjmp(activation.exit, 1);
    }
}

void on_signal(int /*number*/) {
    auto* activation = static_cast<Activation*>(pthread_getspecific(activation_key));
    if (activation == nullptr || !activation->is_in_kernel) return;
    const int error = errno;
    resume(*activation);
    errno = error;
}

void keep_watch(pthread_t main_thread) {
    for (int idle_ticks = 0;;) {
        const uint64_t before = calls;
        std::this_thread::sleep_for(tick);
        if (calls != before) {
            idle_ticks = 0;
        } else if (before % 2 == 1) {
            is_due = true;
            alert(main_thread);
        } else if (++idle_ticks >= idle_ticks_before_leaving) {
            has_watchdog = false;
            // A call that began just now may have counted on this thread.
            if (calls == before || has_watchdog.exchange(true)) return;
        }
    }
}

}  // namespace

void alert(pthread_t thread) {
    if (const int signal = claim_stop_signal(on_signal)) pthread_kill(thread, signal);
}

bool thread_blocks_stop_signal() {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    return allow_stop_signals(blocked);
}

// Only a signal that is ours is let in, since the host may be waiting for the other.
Alertable::Alertable() {
    sigset_t own;
    sigemptyset(&own);
    if (const int signal = claim_stop_signal(on_signal)) sigaddset(&own, signal);
    pthread_sigmask(SIG_UNBLOCK, &own, &before_);
}

Alertable::~Alertable() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

Watch::Watch(bool (*should_stop)()) : is_on_main_thread_(is_main_thread()) {
    if (!is_on_main_thread_ || ++watch_depth > 1) return;
    ask_host = should_stop;
    is_stopped.store(false, std::memory_order_relaxed);
    calls = calls.load(std::memory_order_relaxed) + 1;
    if (has_watchdog || has_watchdog.exchange(true)) return;
    if (!start_thread("lanefold watch",
                      [main_thread = pthread_self()] { keep_watch(main_thread); }))
        has_watchdog = false;
}

Watch::~Watch() {
    if (is_on_main_thread_ && --watch_depth == 0)
        calls.store(calls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

bool Watch::covers_this_thread() { return watch_depth == 1 && is_main_thread(); }

bool was_stopped(const Call& call) { return call.is_watched && is_stopped; }

int32_t enter(Routine routine, Call& call, void* frame, int64_t index) {
    if (!call.is_watched && call.turn == nullptr) return routine(&call, frame, index);
    Activation activation;
    activation.is_watched = call.is_watched;
    activation.answers_watchdog = call.is_watched && is_main_thread();
    activation.turn = call.turn;
    call.activation = &activation;
    void* const outer = pthread_getspecific(activation_key);
    pthread_setspecific(activation_key, &activation);
    volatile int32_t status = 1;
    if (sigsetjmp(activation.exit, 0) == 0) {
        resume(activation);
        status = routine(&call, frame, index);
        activation.set_in_kernel(false);
    }
    pthread_setspecific(activation_key, outer);
    call.activation = nullptr;
    return status;
}

void leave_kernel(Call& call) {
    if (call.activation != nullptr) call.activation->set_in_kernel(false);
}

void resume_kernel(Call& call) {
    if (call.activation != nullptr) resume(*call.activation);
}

void answer_watchdog() {
    if (!is_due.exchange(false) || is_stopped) return;
    ++watch_depth;  // a kernel that the host calls meanwhile is not watched
    const bool should_stop = ask_host();
    --watch_depth;
    if (!should_stop) return;
    is_stopped = true;
    if (const int signal = claim_stop_signal(on_signal)) signal_workers(signal);
}

void stop_if_asked() {
    if (!Watch::covers_this_thread()) return;
    answer_watchdog();
    if (is_stopped) throw Interrupted{};
}

}  // namespace lanefold::runtime
