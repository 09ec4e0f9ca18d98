#include "target/llvm/out_of_memory.h"

#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/PrettyStackTrace.h>

#include <memory>

#include "target/headroom.h"

namespace lanefold::target {
namespace {

// Covers the tables that LLVM builds on first use, none of which could be abandoned.
constexpr size_t least_bytes = 4 << 20;
// Given back as the error leaves, so that the caller has memory to report it with.
constexpr size_t reserve_bytes = 1 << 20;

struct Unmap {
    void operator()(void* memory) const { munmap(memory, reserve_bytes); }
};

}  // namespace

void run_llvm_step(size_t expected_bytes, const std::function<void()>& step,
                   const std::function<void()>& abandon) {
    // For what LLVM takes from malloc. Its `new` throws as it is.
    [[maybe_unused]] static const bool has_handler = [] {
        llvm::install_bad_alloc_error_handler(
            [](void*, const char*, bool) { throw std::bad_alloc(); });
        return true;
    }();
    void* memory =
        mmap(nullptr, reserve_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    const std::unique_ptr<void, Unmap> reserve(memory);
    require_headroom(least_bytes + expected_bytes);
    const void* frames =
        llvm::SavePrettyStackState();  // LLVM's list of what it is in the middle of
    try {
        step();
    } catch (const std::bad_alloc&) {
        llvm::RestorePrettyStackState(frames);
        abandon();
        throw;
    }
}

}  // namespace lanefold::target
