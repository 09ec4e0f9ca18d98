// Stops a long kernel when the host program asks, at no cost to its loops.
//
// Generated code polls nothing. Instead a watchdog thread signals a call that has run for long.
// Generated code holds no lock and owns no memory, so a handler that finds the thread in it may do
// all that a callee could: ask the host whether to stop, and if so jump out. A signal that finds
// the thread in one of the runtime's services is answered when the service returns.
#pragma once

#include <csignal>

#include "runtime/call.h"

namespace lanefold::runtime {

// Nothing happens to a process that gets it unasked, and debuggers let it pass. If the host has a
// handler for it, that stays, and kernels run to their end.
inline constexpr int interrupt_signal = SIGURG;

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
