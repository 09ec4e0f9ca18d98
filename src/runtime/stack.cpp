#include "runtime/stack.h"

#include <atomic>
#include <cstdint>
#include <exception>
#include <new>
#include <thread>
#include <utility>

#include "support/os.h"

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
    const std::span<std::byte> stack = os::stack_of_this_thread();
    return {true, reinterpret_cast<uintptr_t>(stack.data()), stack.size()};
}

// One is kept from use to use, so that its pages are there already.
class LargeStack {
public:
    LargeStack() : memory_(spare_.exchange(nullptr)) {
        if (memory_ == nullptr) memory_ = os::map_stack(large_bytes, guard_bytes);
        if (memory_ == nullptr) throw std::bad_alloc();
    }
    ~LargeStack() {
        if (void* other = spare_.exchange(memory_)) os::unmap(other, large_bytes);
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
        // The thread is to end, as when Python shuts down. That cannot unwind onto another stack.
        while (!task.error) std::this_thread::sleep_for(std::chrono::hours(1));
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
    const auto lowest = reinterpret_cast<uintptr_t>(stack.memory()) + guard_bytes;
    const Stack outer = std::exchange(current, {true, lowest, large_bytes - guard_bytes, &task});
    os::run_on_stack({static_cast<std::byte*>(stack.memory()), large_bytes}, run_task);
    current = outer;
    if (task.error) std::rethrow_exception(task.error);
}

}  // namespace lanefold::runtime
