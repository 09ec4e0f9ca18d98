// Assembles PTX with NVIDIA's ptxas, and passes the result through the SASS checker.
#pragma once

#include <map>
#include <string>

#include "driver/cache.h"
#include "target/llvm/ptx.h"

namespace lanefold::driver {

// What one entry point takes of a multiprocessor.
struct Resources {
    int registers = 0;  // for each thread
    int spilled_bytes = 0;
    int shared_bytes = 0;
};

struct Cubin {
    std::string ptx;  // that it was assembled from, with any bounds on registers
    std::string bytes;
    std::map<std::string, Resources> entries;
};

// Throws sass::Error if a tool is missing or fails, or if the code is not shown to be free of
// hazards. `sm` is one of assembled_architectures.
Cubin assemble(const std::string& ptx, int sm);

// Saves each stage for NVIDIA's tools, if LANEFOLD_CUDA_KEEP names a folder. `cubin` may be empty.
void keep_stages(const std::string& name, const target::Ptx& ptx, const std::string& cubin);

// The bytes alone, from the cache if this ptxas has assembled this PTX before.
std::string assemble_once(const std::string& ptx, int sm, const std::optional<Cache>& cache);

struct Release {
    int major, minor;

    auto operator<=>(const Release&) const = default;
};

// The CUDA release that ptxas or nvdisasm belongs to. Throws sass::Error if it is missing.
Release release_of(const char* tool);

}  // namespace lanefold::driver
