#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/os.h"

namespace lanefold::os {

Thread this_thread() { return pthread_self(); }

bool is_main_thread() { return syscall(SYS_gettid) == getpid(); }  // glibc 2.28 has no gettid()

void sleep_while_equal(const std::atomic<uint32_t>& word, uint32_t value,
                       std::optional<std::chrono::milliseconds> at_most) {
    const int64_t milliseconds = at_most ? at_most->count() : 0;
    const timespec nap{milliseconds / 1000, milliseconds % 1000 * 1'000'000};
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, at_most ? &nap : nullptr);
}

void wake_all(const std::atomic<uint32_t>& word) {
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
    return pthread_atfork(before, in_parent, in_child) == 0;
}

}  // namespace lanefold::os
