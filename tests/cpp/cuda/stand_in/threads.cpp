// Fibers are started with makecontext and switched with _longjmp, which makes no system call. The
// fortified _longjmp would refuse to change stacks.
#undef _FORTIFY_SOURCE
#include "threads.h"

#include <fmt/core.h>
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <deque>
#include <memory>
#include <span>
#include <utility>

namespace stand_in {
namespace {

using hardware::Access;

constexpr uint32_t warp_size = 32;
constexpr size_t stack_bytes = 128 << 10;

enum class State : uint8_t { Ready, AtBarrier, AtShuffle, Ended };

struct Copy {
    uint64_t to;
    uint32_t bytes;
    std::array<std::byte, 16> data;
};

struct Fiber {
    jmp_buf resume;
    std::unique_ptr<char[]> stack;
    State state;
    const void* site;  // of the instruction at which it waits
    uint32_t offered;
    uint32_t received;
    uint32_t partner;
    const uint64_t* operands;
    std::deque<std::vector<Copy>> copies;  // in groups, the last of which is still open
    bool has_unfenced_writes;
};

// Who has touched a byte of shared memory since the last barrier: nobody, one thread, or several.
struct History {
    static constexpr int nobody = -1;
    static constexpr int several = -2;

    uint64_t interval = 0;
    int by_access[3];
};

struct Machine {
    const Grid* grid;
    Memory* memory;
    uint32_t group;
    uint32_t thread;
    uint64_t interval = 0;  // between barriers
    std::vector<std::byte> shared;
    std::vector<History> history;
    bool has_unfenced_writes;  // at the last barrier
    std::string fault;
    jmp_buf scheduler;
    Fiber fibers[1024];
} machine;

// NOLINTBEGIN(bugprone-*): setjmp is the point here
void wait(State state, const void* site) {
    Fiber& self = machine.fibers[machine.thread];
    self.state = state;
    self.site = site;
    if (_setjmp(self.resume) == 0) _longjmp(machine.scheduler, 1);
}

void fiber_main() {
    for (;;) {
        Fiber& self = machine.fibers[machine.thread];
        self.copies.assign(1, {});
        self.has_unfenced_writes = false;
        machine.grid->kernel(machine.grid->parameters.data());
        if (!std::ranges::all_of(self.copies, &std::vector<Copy>::empty))
            hardware::fail("ends with groups of copies in flight:", self.copies.size());
        wait(State::Ended, nullptr);
    }
}

void resume(uint32_t thread) {
    machine.thread = thread;
    if (_setjmp(machine.scheduler) != 0) return;
    Fiber& fiber = machine.fibers[thread];
    if (fiber.stack) _longjmp(fiber.resume, 1);
    static ucontext_t context;
    getcontext(&context);
    fiber.stack.reset(new char[stack_bytes]);
    context.uc_stack = {.ss_sp = fiber.stack.get(), .ss_size = stack_bytes};
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

// No exception can pass through the kernel's frames, so the scheduler throws it.
[[noreturn]] void stop() { _longjmp(machine.scheduler, 1); }
// NOLINTEND(bugprone-*)

bool all_wait_together(std::span<const Fiber> fibers) {
    return std::ranges::all_of(fibers, [&](const Fiber& fiber) {
        return fiber.state == fibers[0].state && fiber.site == fibers[0].site;
    });
}

// Each warp runs as far as it can before the next starts, and the order changes from group to
// group, so code that counts on any order goes wrong.
void run_warp(uint32_t first, std::span<Fiber> warp, uint32_t reversal) {
    for (;;) {
        for (uint32_t lane = 0; lane < warp.size(); ++lane) {
            resume(first + (reversal ? warp.size() - 1 - lane : lane));
            if (!machine.fault.empty()) throw Fault(std::exchange(machine.fault, {}));
        }
        if (std::ranges::count(warp, State::AtShuffle, &Fiber::state) == 0) return;
        if (!all_wait_together(warp)) throw Fault("only part of a warp reaches a shuffle");
        for (Fiber& fiber : warp) fiber.received = warp[fiber.partner].offered;
    }
}

void run_group(std::span<Fiber> fibers) {
    std::ranges::fill(machine.shared, std::byte{0xa5});
    const uint32_t warps = (fibers.size() + warp_size - 1) / warp_size;
    const uint32_t reversal = ~machine.group & 1;
    do {
        ++machine.interval;
        for (uint32_t k = 0; k < warps; ++k) {
            const uint32_t first = warp_size * (reversal ? warps - 1 - k : k);
            run_warp(first,
                     fibers.subspan(first, std::min<size_t>(warp_size, fibers.size() - first)),
                     reversal);
        }
        if (!all_wait_together(fibers)) throw Fault("only part of a group reaches a barrier");
        machine.has_unfenced_writes = std::ranges::any_of(fibers, &Fiber::has_unfenced_writes);
    } while (fibers[0].state == State::AtBarrier);
}

}  // namespace

void run(const Grid& grid, Memory& memory) {
    machine.grid = &grid;
    machine.memory = &memory;
    machine.shared.resize(grid.shared_bytes);
    machine.history.resize(grid.shared_bytes);
    try {
        for (machine.group = grid.groups; machine.group-- > 0;)
            run_group(std::span(machine.fibers).first(grid.threads));
    } catch (const Fault&) {
        for (Fiber& fiber : machine.fibers) fiber.stack.reset();  // they stopped in mid-kernel
        throw;
    }
}

namespace hardware {

void fail(const char* what, uint64_t address) {
    machine.fault = fmt::format("thread {} of group {}: {} {:#x}", machine.thread, machine.group,
                                what, address);
    stop();
}

uint32_t thread_number() { return machine.thread; }
uint32_t group_number() { return machine.group; }

void barrier(uint32_t number) {
    if (number != 0) fail("waits at the barrier", number);
    wait(State::AtBarrier, __builtin_return_address(0));
}

uint32_t shuffle_butterfly(uint32_t members, uint32_t value, uint32_t mask, uint32_t clamp) {
    const uint32_t lanes = std::min(warp_size, machine.grid->threads);
    Fiber& self = machine.fibers[machine.thread];
    self.offered = value;
    self.partner = (machine.thread % warp_size) ^ mask;
    if (members != UINT32_MAX >> (warp_size - lanes)) fail("shuffles among the lanes", members);
    if (clamp != warp_size - 1 || self.partner >= lanes) fail("shuffles with the mask", mask);
    wait(State::AtShuffle, __builtin_return_address(0));
    return self.received;
}

void* global_address(uint64_t address, uint32_t bytes, uint32_t alignment, Access /*access*/) {
    if (address % alignment != 0) fail("misaligned access at", address);
    void* found = machine.memory->find(address, bytes);
    if (found == nullptr) fail("access outside all allocations at", address);
    return found;
}

void* shared_address(uint64_t address, uint32_t bytes, uint32_t alignment, Access access) {
    address = uint32_t(address);
    if (address % alignment != 0) fail("misaligned shared access at", address);
    if (address + bytes > machine.shared.size()) fail("access outside shared memory at", address);
    const int self = int(machine.thread);
    machine.fibers[self].has_unfenced_writes |= access != Access::Read;
    for (History& history : std::span(machine.history).subspan(address, bytes)) {
        if (std::exchange(history.interval, machine.interval) != machine.interval)
            std::ranges::fill(history.by_access, History::nobody);
        for (const Access earlier : {Access::Read, Access::Write, Access::Atomic}) {
            const int other = history.by_access[int(earlier)];
            if (other != History::nobody && other != self &&
                (earlier != access || access == Access::Write))
                fail("race in shared memory at", address);
        }
        int& known = history.by_access[int(access)];
        known = known == History::nobody || known == self ? self : History::several;
    }
    return &machine.shared[address];
}

void copy_async(uint64_t to, uint64_t from, uint32_t bytes_read, uint32_t bytes) {
    if (bytes_read > bytes) fail("copies bytes:", bytes_read);
    Copy copy{to, bytes, {}};
    if (bytes_read > 0)
        std::memcpy(copy.data.data(), global_address(from, bytes_read, bytes, Access::Read),
                    bytes_read);
    std::memset(shared_address(to, bytes, bytes, Access::Write), 0x7f, bytes);
    machine.fibers[machine.thread].copies.back().push_back(copy);
}

void commit_copies() { machine.fibers[machine.thread].copies.emplace_back(); }

void wait_for_copies(uint32_t groups_left) {
    auto& groups = machine.fibers[machine.thread].copies;
    for (; groups.size() > groups_left + 1; groups.pop_front()) {
        for (const auto& [to, bytes, data] : groups.front())
            std::memcpy(shared_address(to, bytes, bytes, Access::Write), data.data(), bytes);
    }
}

void with_the_warp(const uint64_t* operands,
                   const std::function<void(std::span<const uint64_t* const>)>& work) {
    Fiber& self = machine.fibers[machine.thread];
    self.operands = operands;
    self.partner = 0;
    wait(State::AtShuffle, __builtin_return_address(0));
    std::array<const uint64_t*, warp_size> lanes;
    for (uint32_t lane = 0; lane < warp_size; ++lane)
        lanes[lane] = machine.fibers[machine.thread / warp_size * warp_size + lane].operands;
    work(lanes);
    wait(State::AtShuffle, nullptr);
}

void fence_writes() { machine.fibers[machine.thread].has_unfenced_writes = false; }

void require_fenced_writes() {
    if (machine.has_unfenced_writes)
        fail("multiplies after writes with no fence, in interval", machine.interval);
}

float add_flushing(float* element, float term) {
    const auto flushed = [](float x) {
        return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
    };
    return std::exchange(*element, flushed(flushed(*element) + flushed(term)));
}

}  // namespace hardware
}  // namespace stand_in
