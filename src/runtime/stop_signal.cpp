#include "runtime/stop_signal.h"

#include <pthread.h>

#include <atomic>

namespace lanefold::runtime {
namespace {

using Handler = void (*)(int);

Handler handler_of(int signal) {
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

}  // namespace

int claim_stop_signal(Handler handler) {
    for (const int signal : {SIGURG, spare_signal()}) {
        const Handler present = handler_of(signal);
        if (present == handler) return signal;
        if (present != SIG_DFL) continue;
        struct sigaction action{};
        action.sa_handler = handler;
        action.sa_flags = SA_RESTART | SA_NODEFER;  // so a jump out of it has no mask to restore
        if (sigaction(signal, &action, nullptr) == 0) return signal;
    }
    return 0;
}

bool allow_stop_signals(sigset_t& blocked) {
    bool held_one = false;
    for (const int signal : {SIGURG, spare_signal()}) {
        if (signal == 0 || sigismember(&blocked, signal) != 1) continue;
        sigdelset(&blocked, signal);
        held_one = true;
    }
    return held_one;
}

}  // namespace lanefold::runtime
