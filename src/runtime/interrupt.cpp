#include "runtime/interrupt.h"

#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <thread>

#include "runtime/thread_pool.h"
#include "support/os.h"

namespace lanefold::runtime {

// One entry into generated code. A thread's alert context is its innermost one.
struct Activation {
    std::jmp_buf exit;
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

bool& is_main_thread() {
    thread_local bool is_main = os::is_main_thread();
    return is_main;
}

void become_main_thread() {
    if (!is_main_thread()) {
        watch_depth = 0;
        calls = 0;
    }
    is_main_thread() = true;
    has_watchdog = false;
}

// The thread that forks is the child's main thread. It notes first whether it was the parent's.
[[maybe_unused]] const bool forgets_signals_on_fork =
    os::on_fork([] { is_main_thread(); }, nullptr, become_main_thread);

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
        if (must_stop(activation)) std::longjmp(activation.exit, 1);
    }
}

void on_signal(int /*number*/) {
    auto* activation = static_cast<Activation*>(os::alert_context());
    if (activation == nullptr || !activation->is_in_kernel) return;
    const int error = errno;
    resume(*activation);
    errno = error;
}

void keep_watch(os::Thread main_thread) {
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

void alert(os::Thread thread) { os::alert(thread, on_signal); }

Alertable::Alertable() : admitted_(os::admit_alerts(on_signal)) {}

Alertable::~Alertable() { os::shut_out_alerts(admitted_); }

Watch::Watch(bool (*should_stop)()) : is_on_main_thread_(is_main_thread()) {
    if (!is_on_main_thread_ || ++watch_depth > 1) return;
    ask_host = should_stop;
    is_stopped.store(false, std::memory_order_relaxed);
    calls = calls.load(std::memory_order_relaxed) + 1;
    if (has_watchdog || has_watchdog.exchange(true)) return;
    if (!os::start_thread("lanefold watch",
                          [main_thread = os::this_thread()] { keep_watch(main_thread); }))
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
    void* const outer = os::alert_context();
    os::set_alert_context(&activation);
    volatile int32_t status = 1;
    if (setjmp(activation.exit) == 0) {
        resume(activation);
        status = routine(&call, frame, index);
        activation.set_in_kernel(false);
    }
    os::set_alert_context(outer);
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
    for (const os::Thread worker : workers()) alert(worker);
}

void stop_if_asked() {
    if (!Watch::covers_this_thread()) return;
    answer_watchdog();
    if (is_stopped) throw Interrupted{};
}

}  // namespace lanefold::runtime
