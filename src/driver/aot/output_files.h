// What `lanefold compile` and `kernel.export` write.
#pragma once

#include <map>

#include "front/lower.h"
#include "target/cpu_targets.h"

namespace lanefold::driver {

// Throws std::invalid_argument if there is none.
const target::CpuTarget& cpu_target(const std::string& name);

// Contents by file name: an object and its header, or a GPU's code and launches. Throws
// front::CompileError.
std::map<std::string, std::string> output_files(const std::string& name,
                                                front::Invocation invocation,
                                                const std::string& target,
                                                const target::Settings& settings);

}  // namespace lanefold::driver
