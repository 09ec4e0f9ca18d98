// Reads back from assembly what became of the loops that were handed to the machine. LLVM may
// revert one without a word.
#pragma once

#include <string>

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::target {

struct Rejection {
    uint32_t line;  // 0 if the loop cannot be traced to a predicated one
    std::string_view reason;
};

// The Helium loops that must not stay predicated. Under dlstp the spill, reload or copy of a vector
// register is masked like any other instruction, so it loses lanes; LLVM 22 lets that happen to
// accumulators. A loop left under vctp is right, but twice as long as an ordinary one.
std::vector<Rejection> rejected_loops(const ir::Kernel& kernel, const std::string& assembly);

// A remark for each line with a loop marked @tail(predicated). The assembly has `.loc` lines.
std::vector<ir::Remark> confirm_predication(const ir::Kernel& kernel, const std::string& assembly,
                                            const Machine& machine);

}  // namespace lanefold::target
