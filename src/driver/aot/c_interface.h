// The C signature of a kernel. It depends on the kernel's parameters and results alone, never on
// how it was optimized, so that programs written against a header keep compiling.
#pragma once

#include "front/lower.h"
#include "target/llvm/freestanding.h"

namespace lanefold::driver {

struct CParameter {
    std::string type;
    std::string name;
    std::string meaning;
    ir::Value sizes_workspace;  // the kernel's parameter, for an extent or an integer
};

struct CInterface {
    ir::Kernel kernel;
    target::CFunction function;
    std::vector<CParameter> parameters;  // the arguments, the workspace, and then the results
    ir::Value workspace;
    ir::Value workspace_bytes;
};

// The most elements along an axis.
int64_t longest_axis(const target::Machine& machine);

// Throws front::CompileError for a result that C cannot have.
CInterface c_interface(const std::string& name, const front::Invocation& invocation,
                       const front::Lowered& lowered, const target::Machine& machine);

}  // namespace lanefold::driver
