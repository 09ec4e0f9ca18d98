#include "target/llvm/out_of_memory.h"

#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/PrettyStackTrace.h>

#include <atomic>
#include <csetjmp>
#include <memory>

#include "support/os.h"
#include "target/headroom.h"

namespace lanefold::target {
namespace {

// Covers the tables that LLVM builds on first use, none of which could be abandoned.
constexpr size_t least_bytes = 4 << 20;
// Given back as the error leaves, so that the caller has memory to report it with.
constexpr size_t reserve_bytes = 1 << 20;

struct Unmap {
    void operator()(void* memory) const { os::unmap(memory, reserve_bytes); }
};

std::jmp_buf way_out;
std::atomic<os::Thread> thread_in_step;
std::atomic<std::new_handler> hosts_handler;

// The whole process shares the handler, so other threads get what they would without it.
void on_failed_allocation() {
    if (thread_in_step == os::this_thread()) std::longjmp(way_out, 1);
    const std::new_handler handler = hosts_handler;
    if (handler == nullptr) throw std::bad_alloc();
    handler();
}

class Handling {
public:
    Handling() {
        // For what LLVM takes from malloc.
        [[maybe_unused]] static const bool is_installed = [] {
            llvm::install_bad_alloc_error_handler([](void*, const char*, bool) {
                on_failed_allocation();
                throw std::bad_alloc();
            });
            return true;
        }();
        thread_in_step = os::this_thread();
        hosts_handler = std::set_new_handler(on_failed_allocation);
    }
    ~Handling() {
        std::set_new_handler(hosts_handler);
        thread_in_step = 0;
    }
    Handling(const Handling&) = delete;
};

bool finds_its_memory(const std::function<void()>& step) {
    const Handling handling;
    if (setjmp(way_out) != 0) return false;
    step();
    return true;
}

}  // namespace

void run_llvm_step(size_t expected_bytes, const std::function<void()>& step,
                   const std::function<void()>& abandon) {
    const std::unique_ptr<void, Unmap> reserve(os::map_memory(reserve_bytes));
    if (!reserve) throw std::bad_alloc();
    require_headroom(least_bytes + expected_bytes);
    const void* tasks = llvm::SavePrettyStackState();  // a list that runs through LLVM's frames
    if (finds_its_memory(step)) return;
    llvm::RestorePrettyStackState(tasks);
    abandon();
    throw std::bad_alloc();
}

}  // namespace lanefold::target
