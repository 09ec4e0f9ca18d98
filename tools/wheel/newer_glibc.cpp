// What Debian's static libraries and headers use of glibc's additions after 2.28.
#include <malloc.h>
#include <sys/random.h>

#include <cstdint>
#include <cstdlib>

extern "C" {

// Zero says that there may be other threads, which is always safe.
char __libc_single_threaded = 0;

// LLVM only reports it, with its timers.
struct mallinfo2 mallinfo2() noexcept { return {}; }

uint32_t arc4random() noexcept {
    uint32_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0) std::abort();
    return bits;
}
}
