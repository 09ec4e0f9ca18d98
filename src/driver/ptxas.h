// Assembles PTX with NVIDIA's ptxas, and passes the result through the SASS checker.
#pragma once

#include <map>
#include <string>

namespace lanefold::driver {

// What one entry point takes of a multiprocessor.
struct Resources {
    int registers = 0;  // for each thread
    int spilled_bytes = 0;
    int shared_bytes = 0;
};

struct Cubin {
    std::string bytes;
    std::map<std::string, Resources> entries;
};

// Throws sass::Error if a tool is missing or fails, or if the code is not shown to be free of
// hazards. `sm` is 80, 86, 89 or 90.
Cubin assemble(const std::string& ptx, int sm);

// The CUDA release that ptxas belongs to, such as 13. Throws sass::Error if it or nvdisasm is
// missing.
int toolkit_release();

}  // namespace lanefold::driver
