// A Python function compiled ahead of time, to a C function that needs no runtime.
#pragma once

#include "analysis/polynomial.h"
#include "driver/aot/c_header.h"

namespace lanefold::driver {

class ObjectKernel {
public:
    // The machine is the target's, whatever `settings` holds. Throws front::CompileError.
    ObjectKernel(const std::string& name, front::Invocation invocation,
                 const target::CpuTarget& target, target::Settings settings);

    // These two throw front::CompileError if C has a use for the name already.
    std::string object() const;
    std::string header() const;
    std::string explain() const;
    // "ir", a pass's name, "llvm" or "asm". Throws std::invalid_argument, listing the stages.
    std::string source(std::string_view stage) const;

private:
    void require_free_name() const;
    void revert_rejected_loops();
    target::Code code() const;
    std::string assembly() const;
    void generate_object() const;

    const target::CpuTarget& target_;
    target::Settings settings_;
    front::Invocation invocation_;
    front::Lowered lowered_;
    CInterface interface_;
    ir::Kernel finished_;
    std::vector<analysis::Polynomial> workspace_;
    std::optional<std::string> checked_assembly_;  // in which LLVM kept every predicated loop
    mutable std::string object_;
    mutable Footprint footprint_;  // of `object_`
};

}  // namespace lanefold::driver
