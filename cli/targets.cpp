// lanefold targets: what --target accepts.
#include <fmt/core.h>

#include "commands.h"
#include "driver/gpu/gpu_targets.h"
#include "target/cpu_targets.h"

namespace lanefold::cli {
namespace {

ExitStatus list_targets() {
    for (const target::CpuTarget& target : target::cpu_targets())
        fmt::print("{:15}{}\n", target.machine.name, target.summary);
    for (const driver::GpuTarget& target : driver::gpu_targets())
        fmt::print("{:15}{}\n", target.name, target.summary);
    fmt::print("\nDevices of this machine:\n{}", driver::describe_devices());
    return ExitStatus::Success;
}

const Registration targets_command("targets", "List the targets, and the devices of this machine",
                                   [](Command& command) { command.on_run(list_targets); });

}  // namespace
}  // namespace lanefold::cli
