// What the commands that read a Python file share.
#pragma once

#include "commands.h"
#include "driver/aot/output_files.h"

namespace lanefold::cli {

struct SourceOptions {
    std::string file;
    std::string target = "cpu";
    std::string signature;
    std::string math;  // empty: as the source says
    bool no_bounds = false;
    bool no_overlap = false;
    bool small = false;

    // All but the file.
    void add_to(Command& command);

    using Action = std::function<void(const std::string& name, front::Invocation invocation,
                                      const target::Settings& settings)>;
    // Calls `action` for each kernel of the file. A CompileError is printed, and ends it.
    ExitStatus for_each(const std::vector<std::string>& kernels, const Action& action) const;
};

}  // namespace lanefold::cli
