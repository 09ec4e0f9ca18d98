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
// hazards. `sm` is 80, 86, 89 or 90.
Cubin assemble(const std::string& ptx, int sm);

// Saves each stage for NVIDIA's tools, if LANEFOLD_CUDA_KEEP names a folder. `cubin` may be empty.
void keep_stages(const std::string& name, const target::Ptx& ptx, const std::string& cubin);

// The bytes alone, from the cache if this ptxas has assembled this PTX before.
std::string assemble_once(const std::string& ptx, int sm, const std::optional<Cache>& cache);

// The CUDA release that ptxas belongs to, such as 13. Throws sass::Error if it or nvdisasm is
// missing.
int toolkit_release();

}  // namespace lanefold::driver
