/* Runs a script of calls with no C library, on Linux or on one of QEMU's boards. Where it can, it
 * puts each block of memory beside memory that faults. calls.py writes the script and calls.h, and
 * reads what this prints: for each call its status, its stack and workspace, its results, and the
 * address and bytes of each block. */
#include <stddef.h>
#include <stdint.h>

enum { MOST_BLOCKS = 64, MOST_WORDS = 512, ARENA_BYTES = 8 << 20 };

typedef union {
    uint64_t bits;
    void* pointer;
} Word;

#ifdef MEASURES_STACK
enum { PAINT = 0x5a17c0de, PAINTED_WORDS = MEASURES_STACK / 4 };
static volatile uint32_t* stack_at_call;
#ifdef __riscv
#define READ_STACK_POINTER "mv %0, sp"
#else
#define READ_STACK_POINTER "mov %0, sp"
#endif
/* Paints the stack, and finds how far down the call has worn the paint off. */
#define MEASURED(call) ({ \
    __asm__ volatile(READ_STACK_POINTER : "=r"(stack_at_call)); \
    for (int word_ = 1; word_ <= PAINTED_WORDS; ++word_) stack_at_call[-word_] = PAINT; \
    const int status_ = call; \
    int words_ = PAINTED_WORDS; \
    while (words_ > 0 && stack_at_call[-words_] == PAINT) --words_; \
    stack_bytes = 4 * words_; \
    status_; })
#else
#define MEASURED(call) call
#endif
static uint32_t stack_bytes;

#include "calls.h"

extern const uint64_t script[];
__asm__(".section .rodata\n.balign 8\nscript: .incbin \"script.bin\"\n.text");

#ifdef __linux__

static long system_call(long number, long a, long b, long c, long d, long e) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
#if defined(__aarch64__)
#define REGISTER(k) __asm__("x" #k)
    register long which __asm__("x8") = number;
#define TRAP "svc 0"
#else
#define REGISTER(k) __asm__("a" #k)
    register long which __asm__("a7") = number;
#define TRAP "ecall"
#endif
    register long r0 REGISTER(0) = a, r1 REGISTER(1) = b, r2 REGISTER(2) = c;
    register long r3 REGISTER(3) = d, r4 REGISTER(4) = e, r5 REGISTER(5) = 0;
    __asm__ volatile(TRAP : "+r"(r0) : "r"(which), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5) : "memory");
    return r0;
#endif
}

#ifdef __x86_64__
enum { WRITE = 1, MMAP = 9, MPROTECT = 10, EXIT = 60 };
#else
enum { WRITE = 64, MMAP = 222, MPROTECT = 226, EXIT = 93 };
#endif

static void print(const void* bytes, size_t size) { system_call(WRITE, 1, (long)bytes, (long)size, 0, 0); }
static void stop(int status) { system_call(EXIT, status, 0, 0, 0, 0); }

static char* guarded(int number, size_t size, int at_end) {
    enum { GUARD = 1 << 16, READ_WRITE = 3, PRIVATE_ANONYMOUS = 0x22 };
    static char* arenas[MOST_BLOCKS];
    if (!arenas[number]) {
        arenas[number] = GUARD + (char*)system_call(MMAP, 0, ARENA_BYTES + 2 * GUARD, 0, PRIVATE_ANONYMOUS, -1);
        system_call(MPROTECT, (long)arenas[number], ARENA_BYTES, READ_WRITE, 0, 0);
    }
    return arenas[number] + (at_end ? ARENA_BYTES - size : 0);
}

#else

#if defined(__riscv)
static int semihost(int operation, const void* arguments) {
    register int a0 __asm__("a0") = operation;
    register const void* a1 __asm__("a1") = arguments;
    __asm__ volatile(".balign 16\n.option push\n.option norvc\n"
                     "slli zero, zero, 31\nebreak\nsrai zero, zero, 7\n.option pop"
                     : "+r"(a0) : "r"(a1) : "memory");
    return a0;
}
#else
static int semihost(int operation, const void* arguments) {
    register int r0 __asm__("r0") = operation;
    register const void* r1 __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}
#endif

static void stop(int status) {
    const int arguments[] = {0x20026, status};
    semihost(0x20, arguments);
}

#ifdef GUARDS_BLOCKS

/* With no background region, the MPU faults wherever none of its regions lies. */
#define MPU ((volatile uint32_t*)0xE000ED94)
#define REGIONS (MPU[-1] >> 8 & 0xFF)
enum { STACK = MEMORY + (56 << 20), ARENAS = MEMORY + (64 << 20) };

static void allow(uint32_t region, uintptr_t first, uintptr_t end) {
    MPU[1] = region;
    MPU[3] = 0;
    MPU[2] = first & ~31U;
    MPU[3] = first < end ? ((end - 1) & ~31U) | 1 : 0;
    __asm__ volatile("dsb; isb");
}

static void protect(int is_on) { MPU[0] = is_on; }

static void start_protection(void) {
    *(volatile uint32_t*)0xE000EDC0 = 0x44; /* normal memory */
    const uintptr_t vectors = *(volatile uint32_t*)0xE000ED08;
    allow(0, vectors, vectors + 1024);
    allow(1, MEMORY, STACK);
    allow(2, ARENAS + (REGIONS - 3) * 2U * ARENA_BYTES, ARENAS + MOST_BLOCKS * 2U * ARENA_BYTES);
    protect(1);
}

static char* guarded(int number, size_t size, int at_end) {
    const uintptr_t arena = ARENAS + number * 2U * ARENA_BYTES;
    const uintptr_t first = arena + (at_end ? ARENA_BYTES - size : 0);
    if (3U + number < REGIONS) allow(3 + number, first, first + size);
    return (char*)first;
}

#else

#define STACK (MEMORY + (16 << 20))
extern char end_of_program[];

static void protect(int is_on) { (void)is_on; }
static void start_protection(void) {}

/* One after another. Block 0, the workspace, is the last of each call. */
static char* guarded(int number, size_t size, int at_end) {
    static uintptr_t used;
    const uintptr_t first = ((uintptr_t)end_of_program + used + 15) & ~15U;
    (void)at_end;
    if (first + size > STACK - (1 << 20)) stop(98);
    used = number == 0 ? 0 : first + size - (uintptr_t)end_of_program;
    return (char*)first;
}

#endif

static void print(const void* bytes, size_t size) {
    enum { OPEN = 1, WRITE = 5, WRITE_BINARY = 5 };
    static const uintptr_t opening[] = {(uintptr_t) "output.bin", WRITE_BINARY, 10};
    static int file;
    protect(0); /* QEMU reads whole pages */
    if (!file) file = semihost(OPEN, opening);
    semihost(WRITE, (uintptr_t[]){file, (uintptr_t)bytes, size});
    protect(1);
}

void _start(void);
__attribute__((used, aligned(4))) static void fault(void) { stop(99); }
__attribute__((used, noreturn)) static void reset(void) {
#ifdef __ARM_FP
    *(volatile uint32_t*)0xE000ED88 |= 0xF << 20; /* turns on the FPU and Helium */
    __asm__ volatile("dsb; isb");
#endif
    start_protection();
    _start();
    __builtin_unreachable();
}

#ifdef __riscv
__attribute__((used, naked, section(".vectors"))) static void vectors(void) {
    __asm__(".option arch, +zicsr\nli sp, %0\nla t0, fault\ncsrw mtvec, t0\nj reset" ::"i"(STACK));
}
#else
__attribute__((used, section(".vectors"))) static void* const vectors[] = {
    (void*)STACK, (void*)reset, (void*)fault, (void*)fault};
#endif

/* libgcc's division refers to these. */
void raise(void) { fault(); }
void __aeabi_unwind_cpp_pr0(void) {}

#endif

static const uint64_t* run_call(const uint64_t* next) {
    static Word words[MOST_WORDS], results[MOST_WORDS];
    static uint64_t blocks[MOST_BLOCKS][2];
    const struct Kernel* kernel = &kernels[*next++];
    const int at_end = (int)*next++;
    const int block_count = (int)*next++;
    if (block_count >= MOST_BLOCKS) stop(97);
    for (int k = 1; k <= block_count; ++k) {
        const size_t size = *next++;
        if (size > ARENA_BYTES) stop(98);
        char* block = guarded(k, size, at_end);
        for (size_t byte = 0; byte < size; ++byte) block[byte] = ((const char*)next)[byte];
        blocks[k][0] = (uintptr_t)block;
        blocks[k][1] = size;
        next += (size + 7) / 8;
    }
    blocks[0][0] = 0;
    const int word_count = (int)*next++;
    if (word_count > MOST_WORDS) stop(97);
    for (int k = 0; k < word_count; ++k, next += 2) words[k].bits = blocks[next[0]][0] + next[1];

    const size_t size = kernel->workspace_bytes(words);
    if (size > ARENA_BYTES) stop(98);
    char* workspace = guarded(0, size, 1);
    for (size_t byte = 0; byte < size && byte < 4096; ++byte) workspace[byte] = 0x55;
    for (int k = 0; k < kernel->results; ++k) results[k].bits = 0;
    const int status = kernel->call(words, workspace, size, results);
    const uint64_t report[] = {status, stack_bytes, size};
    print(report, sizeof report);
    print(results, kernel->results * sizeof(Word));
    blocks[0][0] = (uintptr_t)workspace;
    blocks[0][1] = kernel->returns_array ? size : 0;
    for (int k = 0; k <= block_count; ++k) {
        print(blocks[k], sizeof blocks[k]);
        print((void*)(uintptr_t)blocks[k][0], blocks[k][1]);
    }
    return next;
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
    const uint64_t* next = script + 1;
    for (uint64_t call = 0; call < script[0]; ++call) next = run_call(next);
    stop(0);
}
