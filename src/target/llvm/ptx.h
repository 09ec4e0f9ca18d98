// Translates launches to PTX, NVIDIA's portable assembly, through LLVM.
#pragma once

#include <span>
#include <string>

#include "ir/kernel.h"

namespace lanefold::target {

// A closed Launch statement. Each of its parameters becomes one of 64 bits.
struct PtxEntry {
    const ir::Statement* launch;
    std::string name;
};

struct Ptx {
    std::string llvm_text;  // of the module that the PTX was generated from
    std::string text;
};

// `sm` is a compute capability, such as 86.
Ptx compile_to_ptx(std::span<const PtxEntry> entries, int sm);

}  // namespace lanefold::target
