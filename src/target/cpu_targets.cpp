#include "target/cpu_targets.h"

#include <vector>

#include "support/os.h"

namespace lanefold::target {
namespace {

Machine x86_64_v3() { return {.has_half_conversions = true}; }

Machine x86_64_v2() {
    return {.name = "x86-64-v2", .vector_bytes = 16, .has_fma = false, .masked_access_bytes = 0};
}

Machine x86_64_v4() {
    return {.name = "x86-64-v4",
            .vector_bytes = 64,
            .vector_registers = 32,
            .masked_access_bytes = 1,
            .has_mask_registers = true,
            .has_fast_gather = true,
            .has_int64_vector_multiply = true,
            .has_half_conversions = true};
}

Machine neon() {
    return {.name = "neon",
            .vector_bytes = 16,
            .vector_registers = 32,
            .masked_access_bytes = 0,
            .can_count_masks = false,
            .has_half_conversions = true,
            .has_fixed_point = true,
            .has_record_access = true};
}

// The sizes of a scalable machine are its least.
Machine sve() {
    Machine machine = neon();
    machine.name = "sve";
    machine.masked_access_bytes = 1;
    machine.has_mask_registers = machine.has_fast_gather = true;
    machine.has_int64_vector_multiply = true;
    machine.predication = Predication::WhileLower;
    return machine;
}

// Registers go in pairs, which halves the upkeep of a loop.
Machine rvv() {
    Machine machine = sve();
    machine.name = "rvv";
    machine.has_half_conversions = false;
    machine.vector_bytes = 32;
    machine.vector_registers = 15;  // the first pair holds the mask
    machine.predication = Predication::VectorLength;
    return machine;
}

Machine microcontroller(std::string name) {
    return {.name = std::move(name),
            .has_mask_registers = true,
            .can_count_masks = false,
            .has_half_conversions = true,
            .pointer_bytes = 4,
            .issue_width = 1,
            .arithmetic_ports = 1,
            .load_ports = 1,
            .fma_latency = 1,
            .has_caches = false};
}

// The compiler's helper routines do all its floats.
Machine without_floats(std::string name) {
    Machine machine = microcontroller(std::move(name));
    machine.vector_bytes = 4;
    machine.widest_lane_bytes = machine.masked_access_bytes = 0;
    machine.has_fma = machine.has_float32 = machine.has_float64 = false;
    machine.has_rounding = machine.has_half_conversions = false;
    return machine;
}

Machine with_dsp(std::string name) {
    Machine machine = without_floats(std::move(name));
    machine.has_fma = machine.has_float32 = machine.has_half_conversions = true;
    machine.has_float64_fma = false;
    machine.has_packed_words = machine.has_fixed_point = true;
    return machine;
}

Machine cortex_m7() {
    Machine machine = with_dsp("cortex-m7");
    machine.has_float64 = machine.has_float64_fma = machine.has_rounding = true;
    return machine;
}

Machine helium(std::string name) {
    Machine machine = microcontroller(std::move(name));
    machine.vector_bytes = 16;
    machine.vector_registers = 8;
    machine.widest_lane_bytes = 4;
    machine.masked_access_bytes = 1;
    machine.predication = Predication::ElementCount;
    machine.has_fast_gather = machine.has_fixed_point = machine.has_hardware_loops = true;
    machine.has_scalar_operands = machine.flushes_vector_subnormals = true;
    machine.has_record_access = true;
    return machine;
}

#if defined(__x86_64__)
bool is_open_to_downfall() {
    return __builtin_cpu_is("skylake") || __builtin_cpu_is("skylake-avx512") ||
           __builtin_cpu_is("cascadelake") || __builtin_cpu_is("cooperlake") ||
           __builtin_cpu_is("icelake-client") || __builtin_cpu_is("icelake-server") ||
           __builtin_cpu_is("tigerlake") || __builtin_cpu_is("rocketlake");
}
#endif

Machine host_instruction_set() {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return x86_64_v2();
    const bool has_avx512 = __builtin_cpu_supports("avx512vl") &&
                            __builtin_cpu_supports("avx512bw") &&
                            __builtin_cpu_supports("avx512dq");
    Machine machine = has_avx512 ? x86_64_v4() : x86_64_v3();
    machine.has_fast_gather =
        __builtin_cpu_is("intel") && !os::has_slowed_gathers().value_or(is_open_to_downfall());
    return machine;
#else
    return neon();
#endif
}

Machine describe_host() {
    Machine machine = host_instruction_set();
    machine.l1_bytes = os::data_cache_bytes(1).value_or(machine.l1_bytes);
    machine.l2_bytes = os::data_cache_bytes(2).value_or(machine.l2_bytes);
    return machine;
}

std::vector<CpuTarget> list_targets() {
    const std::string x86 = "x86_64-unknown-linux-gnu";
    const std::string arm = "aarch64-unknown-linux-gnu";
    // With fewer than four parts, LLVM silently passes floats in the integer registers.
    const std::string helium_triple = "thumbv8.1m.main-unknown-none-eabihf";
    const std::string dsp_triple = "thumbv7em-unknown-none-eabihf";
    Machine host = host_machine();
    host.name = "cpu";
    return {
        {host, {}, "this machine, " + host_machine().name},
        {x86_64_v2(), {x86, "x86-64-v2"}, "x86-64 with SSE4.2"},
        {x86_64_v3(), {x86, "x86-64-v3"}, "x86-64 with AVX2 and FMA"},
        {x86_64_v4(), {x86, "x86-64-v4"}, "x86-64 with AVX-512"},
        {neon(), {arm, "generic", "+neon"}, "64-bit Arm with NEON"},
        {sve(), {arm, "generic", "+sve"}, "64-bit Arm with SVE, at any vector length"},
        {rvv(),
         {"riscv64-unknown-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+c,+v", "lp64d"},
         "RV64GCV, at any vector length"},
        {without_floats("rv32imc"),
         {"riscv32-unknown-none-elf", "generic-rv32", "+m,+c", "ilp32"},
         "RV32IMC, with floats in software"},
        {without_floats("cortex-m0plus"),
         {"thumbv6m-unknown-none-eabi", "cortex-m0plus", "+strict-align"},
         "Cortex-M0+, with floats in software"},
        {with_dsp("cortex-m4"), {dsp_triple, "cortex-m4"}, "Cortex-M4 with an FPU"},
        {cortex_m7(), {dsp_triple, "cortex-m7"}, "Cortex-M7 with a double-precision FPU"},
        {with_dsp("cortex-m33"),
         {"thumbv8m.main-unknown-none-eabihf", "cortex-m33"},
         "Cortex-M33 with an FPU and the DSP extension"},
        {helium("cortex-m52"), {helium_triple, "cortex-m52"}, "Cortex-M52 with Helium"},
        {helium("cortex-m55"), {helium_triple, "cortex-m55"}, "Cortex-M55 with Helium"},
        {helium("cortex-m85"), {helium_triple, "cortex-m85"}, "Cortex-M85 with Helium"},
    };
}

}  // namespace

const Machine& host_machine() {
    static const Machine machine = describe_host();
    return machine;
}

std::span<const CpuTarget> cpu_targets() {
    static const std::vector<CpuTarget> targets = list_targets();
    return targets;
}

const CpuTarget* find_cpu_target(std::string_view name) {
    for (const CpuTarget& target : cpu_targets()) {
        if (target.machine.name == name) return &target;
    }
    return nullptr;
}

}  // namespace lanefold::target
