#include "driver/compiling.h"

#include <exception>

#include "runtime/float_state.h"
#include "runtime/stack.h"
#include "support/os.h"
#include "target/headroom.h"

namespace lanefold::driver {
namespace {

// A thread with the usual 8 MiB stays on its own stack, which debuggers and Python know.
constexpr size_t stack_to_compile = 7 << 20;
constexpr size_t stack_to_destroy = 512 << 10;

// The C library ends the process if it cannot allocate a thread's variables on their first use.
constexpr size_t memory_to_begin = 2 << 20;

}  // namespace

void run_compiler(const std::function<void()>& work) {
    const runtime::DefaultFloatState floats;
    if (runtime::is_on_large_stack()) return work();
    // Throwing uses such a variable.
    [[maybe_unused]] const volatile int in_flight = std::uncaught_exceptions();
    // The main thread's stack is mapped as it grows, and under a limit that may fail with a
    // SIGSEGV.
    if (runtime::stack_left() >= stack_to_compile && !os::is_address_space_limited()) return work();
    runtime::on_large_stack([&] {
        target::require_headroom(memory_to_begin);
        work();
    });
}

void with_stack_to_destroy(const std::function<void()>& destroy) noexcept {
    if (runtime::stack_left() >= stack_to_destroy) return destroy();
    try {
        runtime::on_large_stack(destroy);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a leak beats a crash
    }
}

}  // namespace lanefold::driver
