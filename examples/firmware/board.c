#include "board.h"

int main(void);

/* Asks the debugger, which here is QEMU, for a service. */
static void semihost(int operation, const void* argument) {
    register int r0 __asm__("r0") = operation;
    register const void* r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char* text) { semihost(0x04, text); }

void print_number(unsigned number) {
    if (number >= 10) print_number(number / 10);
    print((char[]){(char)('0' + number % 10), 0});
}

void stop(int status) { semihost(0x20, (int[]){0x20026, status}); }

void reset(void) {
    *(volatile unsigned*)0xE000ED88 |= 0xF << 20; /* turns on the FPU and Helium */
    __asm__ volatile("dsb; isb");
    stop(main());
}

static void fault(void) { stop(99); }

__attribute__((used, section(".vectors"))) static void* const vectors[] = {
    (void*)0x20080000, (void*)reset, (void*)fault, (void*)fault};
