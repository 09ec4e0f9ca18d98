// lanefold targets: what --target accepts.
#include <fmt/core.h>

#include "commands.h"
#include "target/cpu_targets.h"

namespace lanefold::cli {
namespace {

ExitStatus list_targets() {
    for (const target::CpuTarget& target : target::cpu_targets())
        fmt::print("{:12}{}\n", target.machine.name, target.summary);
    return ExitStatus::Success;
}

const Registration registration("targets", "List the targets",
                                [](Command& command) { command.on_run(list_targets); });

}  // namespace
}  // namespace lanefold::cli
