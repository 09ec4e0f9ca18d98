// Finds and runs NVIDIA's programs.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lanefold/sass.h"
#include "support/error.h"

namespace lanefold::sass {

// The program ran and refused its input. The message is the program's own.
struct ToolFailed : Error {
    using Error::Error;
};

// Runs `work`, and turns a failure of the system into the Error that the public functions promise.
template <class Work>
auto with_own_errors(const Work& work) {
    try {
        return work();
    } catch (const support::Error& error) {
        throw Error(error.what());
    }
}

// Looks in LANEFOLD_CUDA_BIN alone if that is set. Otherwise in NVIDIA's Python packages (beside
// Lanefold, or in the active virtual environment), on PATH, and in the CUDA toolkit. Throws an
// Error that says what to install.
std::filesystem::path find_tool(std::string_view name);

// Passes the standard output to `take` as it arrives. Runs in `folder` unless that is empty.
// Returns the first MiB of the standard error.
std::string run_tool(std::string_view name, std::vector<std::string> arguments,
                     const std::function<void(std::string_view)>& take = {},
                     const std::filesystem::path& folder = {});

}  // namespace lanefold::sass
