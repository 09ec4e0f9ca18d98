/* Runs a script of calls with no C library, on Linux or on QEMU's Cortex-M55 board. Each block of
 * memory borders on memory that faults. emulation.py writes the script and calls.h, and reads what
 * this prints: for each call its status, its results, and the address and bytes of each block. */
#include <stddef.h>
#include <stdint.h>

enum { MOST_BLOCKS = 64, MOST_WORDS = 512, ARENA_BYTES = 8 << 20 };

typedef union {
    uint64_t bits;
    void* pointer;
} Word;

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

/* With no background region, the MPU faults wherever none of its 16 regions lies. */
#define MPU ((volatile uint32_t*)0xE000ED94)

static int semihost(int operation, const void* arguments) {
    register int r0 __asm__("r0") = operation;
    register const void* r1 __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void print(const void* bytes, size_t size) {
    enum { OPEN = 1, WRITE = 5, WRITE_BINARY = 5 };
    static int file;
    if (!file) file = semihost(OPEN, (uintptr_t[]){(uintptr_t) "output.bin", WRITE_BINARY, 10});
    MPU[0] = 0; /* QEMU reads whole pages */
    semihost(WRITE, (uintptr_t[]){file, (uintptr_t)bytes, size});
    MPU[0] = 1;
}

static void stop(int status) { semihost(0x20, (int[]){0x20026, status}); }

enum { PROGRAM = 0x60000000, ARENAS = 0x64000000, GUARDED_BLOCKS = 13 };

static void allow(int region, uintptr_t first, uintptr_t end) {
    MPU[1] = region;
    MPU[3] = 0;
    MPU[2] = first & ~31U;
    MPU[3] = first < end ? ((end - 1) & ~31U) | 1 : 0;
    __asm__ volatile("dsb; isb");
}

static char* guarded(int number, size_t size, int at_end) {
    const uintptr_t arena = ARENAS + number * 2U * ARENA_BYTES;
    const uintptr_t first = arena + (at_end ? ARENA_BYTES - size : 0);
    if (number < GUARDED_BLOCKS) allow(3 + number, first, first + size);
    return (char*)first;
}

void _start(void);
static void fault(void) { stop(99); }
__attribute__((noreturn)) static void reset(void) {
    *(volatile uint32_t*)0xE000ED88 |= 0xF << 20; /* turns on the FPU and Helium */
    *(volatile uint32_t*)0xE000EDC0 = 0x44;       /* normal memory */
    allow(0, 0, 1024);
    allow(1, PROGRAM, ARENAS - ARENA_BYTES);
    allow(2, ARENAS + GUARDED_BLOCKS * 2U * ARENA_BYTES, ARENAS + MOST_BLOCKS * 2U * ARENA_BYTES);
    MPU[0] = 1;
    _start();
    __builtin_unreachable();
}
__attribute__((used, section(".vectors"))) static void* const vectors[] = {
    (void*)(ARENAS - ARENA_BYTES), (void*)reset, (void*)fault, (void*)fault};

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
    const uint64_t status = kernel->call(words, workspace, size, results);
    print(&status, sizeof status);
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
