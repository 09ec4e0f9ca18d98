#include "runtime/stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <new>
#include <utility>

namespace lanefold::runtime {
namespace {

constexpr size_t large_bytes = 16 << 20;
constexpr size_t guard_bytes = 256 << 10;

struct Task {
    const std::function<void()>& work;
    std::exception_ptr error;
};

// The stack that a thread is on.
struct Stack {
    bool is_found = false;
    uintptr_t lowest = 0;
    size_t bytes = 0;
    Task* task = nullptr;  // only on a large one
};

thread_local Stack current;

Stack threads_own_stack() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {true};
    void* lowest = nullptr;
    size_t bytes = 0;
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    pthread_attr_destroy(&attributes);
    return {true, reinterpret_cast<uintptr_t>(lowest), bytes};
}

// One is kept from use to use, so that its pages are there already.
class LargeStack {
public:
    LargeStack() : memory_(spare_.exchange(nullptr)) {
        if (memory_ != nullptr) return;
        memory_ = mmap(nullptr, large_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
        if (memory_ == MAP_FAILED) throw std::bad_alloc();
        mprotect(memory_, guard_bytes, PROT_NONE);
    }
    ~LargeStack() {
        if (void* other = spare_.exchange(memory_)) munmap(other, large_bytes);
    }
    LargeStack(const LargeStack&) = delete;

    void* memory() const { return memory_; }

private:
    static inline std::atomic<void*> spare_ = nullptr;
    void* memory_;
};

void run_task() {
    Task& task = *current.task;
    try {
        task.work();
    } catch (...) {
        task.error = std::current_exception();
        // This is pthread_exit, as when Python shuts down. It cannot unwind onto another stack.
        while (!task.error) pause();
    }
}

}  // namespace

std::optional<size_t> stack_left() {
    Stack& stack = current;
    if (!stack.is_found) stack = threads_own_stack();
    const size_t left = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - stack.lowest;
    return left < stack.bytes ? std::optional(left) : std::nullopt;
}

bool is_on_large_stack() { return current.task != nullptr && stack_left(); }

void on_large_stack(const std::function<void()>& work) {
    const LargeStack stack;
    Task task{work};
    ucontext_t caller;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = {.ss_sp = stack.memory(), .ss_size = large_bytes};
    callee.uc_link = &caller;
    makecontext(&callee, run_task, 0);
    const auto lowest = reinterpret_cast<uintptr_t>(stack.memory()) + guard_bytes;
    const Stack outer = std::exchange(current, {true, lowest, large_bytes - guard_bytes, &task});
    swapcontext(&caller, &callee);
    current = outer;
    if (task.error) std::rethrow_exception(task.error);
}

}  // namespace lanefold::runtime
