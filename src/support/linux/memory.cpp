#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "support/os.h"

namespace lanefold::os {
namespace {

void* map(size_t bytes, int flags) {
    void* memory =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return memory != MAP_FAILED ? memory : nullptr;
}

}  // namespace

void* map_memory(size_t bytes) { return map(bytes, 0); }

void* map_stack(size_t bytes, size_t guard_bytes) {
    void* memory = map(bytes, MAP_STACK);
    if (memory != nullptr) mprotect(memory, guard_bytes, PROT_NONE);
    return memory;
}

void unmap(void* memory, size_t bytes) { munmap(memory, bytes); }

void prefer_huge_pages(void* memory, size_t bytes) {
    if (bytes < (4 << 20)) return;
    const size_t to_page = -reinterpret_cast<uintptr_t>(memory) % sysconf(_SC_PAGESIZE);
    madvise(static_cast<char*>(memory) + to_page, bytes - to_page, MADV_HUGEPAGE);
}

bool is_address_space_limited() {
    rlimit limit{};
    return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

std::span<std::byte> stack_of_this_thread() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
    void* lowest = nullptr;
    size_t bytes = 0;
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    pthread_attr_destroy(&attributes);
    return {static_cast<std::byte*>(lowest), bytes};
}

void run_on_stack(std::span<std::byte> stack, void (*work)()) {
    ucontext_t caller;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
    callee.uc_link = &caller;
    makecontext(&callee, work, 0);
    swapcontext(&caller, &callee);
}

}  // namespace lanefold::os
