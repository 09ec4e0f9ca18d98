// Describes the machine that this process runs on.
#include <unistd.h>

#include "target/settings.h"

namespace lanefold::target {
namespace {

Machine with_128_bit_vectors(std::string name) {
    Machine machine;
    machine.name = std::move(name);
    machine.vector_bytes = 16;
    machine.masked_access_bytes = 0;
    return machine;
}

Machine host_instruction_set() {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
        Machine machine = with_128_bit_vectors("x86-64-v2");
        machine.has_fma = false;
        return machine;
    }
    Machine machine;
    machine.has_fast_gather = __builtin_cpu_is("intel");
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq")) {
        machine.name = "x86-64-v4";
        machine.vector_bytes = 64;
        machine.vector_registers = 32;
        machine.masked_access_bytes = 1;
        machine.has_mask_registers = true;
        machine.has_int64_vector_multiply = true;
    }
    return machine;
#else
    Machine machine = with_128_bit_vectors("neon");
    machine.vector_registers = 32;
    return machine;
#endif
}

Machine describe_host() {
    Machine machine = host_instruction_set();
    if (const long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) machine.l1_bytes = bytes;
    if (const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) machine.l2_bytes = bytes;
    return machine;
}

}  // namespace

const Machine& host_machine() {
    static const Machine machine = describe_host();
    return machine;
}

}  // namespace lanefold::target
