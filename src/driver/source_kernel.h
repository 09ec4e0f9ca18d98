// A kernel that is found by its name in a module which is read, and not run.
#pragma once

#include "front/datum.h"
#include "target/settings.h"

namespace lanefold::driver {

class SourceKernel {
public:
    // Throws std::invalid_argument if the module has no such function.
    SourceKernel(const std::shared_ptr<const front::Module>& module, const std::string& name);

    const front::Datum& function() const { return function_; }

    // As `lf.kernel(...)` sets them in the source. A mode that only running the module would tell
    // throws front::CompileError; bounds are then checked.
    target::MathMode math() const;
    bool bounds() const;

private:
    std::optional<front::Datum> option(std::string_view name) const;

    front::Datum function_;
    std::optional<front::Datum> wrapper_;  // the outermost use of lf.kernel, as an Expression
};

std::optional<target::MathMode> math_mode_named(std::string_view name);

}  // namespace lanefold::driver
