// The signal that stops generated code. It never takes the place of a handler of the host program.
#pragma once

#include <csignal>

namespace lanefold::runtime {

// Installs `handler` if it is not there yet, and gives the signal's number, or 0 if none is free.
// The first choice is SIGURG, since nothing happens to a process that gets it unasked, and
// debuggers let it pass. If that is taken, as by Go's runtime, it is a real-time signal.
int claim_stop_signal(void (*handler)(int));

// Takes both choices out of a set of blocked signals. True if it held either.
bool allow_stop_signals(sigset_t& blocked);

}  // namespace lanefold::runtime
