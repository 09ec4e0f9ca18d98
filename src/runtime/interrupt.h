// Stops a long kernel when the host program asks, and a thread whose work an error elsewhere has
// made pointless, at no cost to their loops.
//
// Generated code polls nothing. Instead a watchdog thread signals a call that has run for long, and
// a thread that fails signals the others. Generated code holds no lock and owns no memory, so a
// handler that finds the thread in it may do all that a callee could: ask the host whether to stop,
// and if so jump out. A signal that finds the thread in one of the runtime's services is answered
// when the service returns.
#pragma once

#include <atomic>

#include "runtime/call.h"

namespace lanefold::runtime {

// One chunk of a threaded loop, which is stopped once no one needs its outcome.
struct Turn {
    int64_t number;
    const std::atomic<int64_t>& last_needed;
    const Turn* outer;

    bool is_needless() const {
        return number > last_needed || (outer != nullptr && outer->is_needless());
    }
};

// Has the thread look at its turn now, if it is in generated code.
void alert(os::Thread thread);

// A host program may block every signal in its threads. While this lives, this one can be alerted.
class Alertable {
public:
    Alertable();
    ~Alertable();
    Alertable(const Alertable&) = delete;

private:
    int admitted_;
};

// While it lives, a kernel that the process's main thread runs calls `should_stop` on that thread
// five times a second. On other threads, and inside `should_stop`, it does nothing.
class Watch {
public:
    explicit Watch(bool (*should_stop)());
    ~Watch();
    Watch(const Watch&) = delete;

    static bool covers_this_thread();

private:
    bool is_on_main_thread_;
};

// Thrown by whoever made a Call, if `was_stopped` is true of it.
struct Interrupted {};
bool was_stopped(const Call& call);

// Runs generated code. It also gives 1 if the code was stopped.
int32_t enter(Routine routine, Call& call, void* frame, int64_t index);

// A service calls these around all that may take a lock. The second does not return if the call is
// to stop, so no object with a destructor may be alive in the service by then.
void leave_kernel(Call& call);
void resume_kernel(Call& call);

// For the main thread, while it waits for the other threads of a watched call.
void answer_watchdog();

// For a kernel's part that is not generated code. Throws Interrupted.
void stop_if_asked();

}  // namespace lanefold::runtime
