// An alert is a signal. The first choice is SIGURG, since nothing happens to a process that gets it
// unasked, and debuggers let it pass. If that is taken, as by Go's runtime, it is a real-time one.
#include <pthread.h>

#include <csignal>
#include <thread>

#include "support/os.h"

namespace lanefold::os {
namespace {

const pthread_key_t context_key = [] {
    pthread_key_t key{};
    pthread_key_create(&key, nullptr);
    return key;
}();

AlertHandler handler_of(int signal) {
    struct sigaction action{};
    return sigaction(signal, nullptr, &action) == 0 ? action.sa_handler : SIG_ERR;
}

// Programs take real-time signals from either end, and block one that they wait for.
int find_spare_signal() {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    const int count = SIGRTMAX - SIGRTMIN + 1;
    for (int k = 0; k < count; ++k) {
        const int signal = SIGRTMIN + (count * 2 / 3 + k) % count;
        if (handler_of(signal) == SIG_DFL && sigismember(&blocked, signal) == 0) return signal;
    }
    return 0;
}

// It is chosen before it is needed, since a worker in an endless loop could not unblock it then.
int spare_signal() {
    static std::atomic<int> spare = -1;
    if (int unchosen = -1; spare == unchosen)
        spare.compare_exchange_strong(unchosen, find_spare_signal());
    return spare;
}

// Installs `handler` if it is not there yet, and gives the signal's number, or 0 if none is free.
int claim_signal(AlertHandler handler) {
    for (const int signal : {SIGURG, spare_signal()}) {
        const AlertHandler present = handler_of(signal);
        if (present == handler) return signal;
        if (present != SIG_DFL) continue;
        struct sigaction action{};
        action.sa_handler = handler;
        action.sa_flags = SA_RESTART | SA_NODEFER;  // so a jump out of it has no mask to restore
        if (sigaction(signal, &action, nullptr) == 0) return signal;
    }
    return 0;
}

// Takes both choices out of a set of blocked signals. True if it held either.
bool remove_choices(sigset_t& blocked) {
    bool held_one = false;
    for (const int signal : {SIGURG, spare_signal()}) {
        if (signal == 0 || sigismember(&blocked, signal) != 1) continue;
        sigdelset(&blocked, signal);
        held_one = true;
    }
    return held_one;
}

// Gives whether the signal was blocked before.
bool set_blocked(int signal, bool is_blocked) {
    sigset_t only;
    sigset_t before;
    sigemptyset(&only);
    sigaddset(&only, signal);
    pthread_sigmask(is_blocked ? SIG_BLOCK : SIG_UNBLOCK, &only, &before);
    return sigismember(&before, signal) == 1;
}

}  // namespace

void alert(Thread thread, AlertHandler handler) {
    if (const int signal = claim_signal(handler)) pthread_kill(thread, signal);
}

bool are_alerts_shut_out() {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    return remove_choices(blocked);
}

// Only a signal that is ours is let in, since the host may be waiting for the other.
int admit_alerts(AlertHandler handler) {
    const int signal = claim_signal(handler);
    return signal != 0 && set_blocked(signal, false) ? signal : 0;
}

void shut_out_alerts(int admitted) {
    if (admitted != 0) set_blocked(admitted, true);
}

void* alert_context() { return pthread_getspecific(context_key); }

void set_alert_context(void* context) { pthread_setspecific(context_key, context); }

std::optional<Thread> start_thread(const char* name, std::function<void()> work) {
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    remove_choices(blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    std::optional<Thread> handle;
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

}  // namespace lanefold::os
