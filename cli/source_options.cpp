#include "source_options.h"

#include <fmt/core.h>

#include "driver/signature.h"
#include "driver/source_kernel.h"
#include "support/environment.h"
#include "support/files.h"

namespace lanefold::cli {

void SourceOptions::add_to(Command& command) {
    command.optional("--target", target, "The machine to compile for; see `lanefold targets`");
    command.optional(
        "--signature", signature,
        "Argument types, such as \"f32, f32[::1], f32[:, :]\", in place of annotations");
    command.optional("--math", math,
                     "accurate, reproducible or fast, in place of what lf.kernel says");
    command.flag("--no-bounds", no_bounds, "Promise that every index is in range");
    command.flag("--no-overlap", no_overlap,
                 "Promise that written arrays overlap neither others nor themselves");
    command.flag("--small", small, "Make a C object small, at some cost in speed");
}

ExitStatus SourceOptions::for_each(const std::vector<std::string>& kernels,
                                   const Action& action) const {
    const std::optional<target::MathMode> mode = driver::math_mode_named(math);
    if (!mode && !math.empty())
        throw std::invalid_argument("--math must be accurate, reproducible or fast");
    const std::string_view eager = support::variable("LANEFOLD_EAGER_SCHEDULE");
    try {
        const auto module =
            front::parse_module(file, support::read_file(file, front::max_source_bytes));
        for (const std::string& name : kernels) {
            const driver::SourceKernel kernel(module, name);
            action(name, driver::invocation_of(kernel.function(), signature),
                   {.machine = target::host_machine(),
                    .math = mode ? *mode : kernel.math(),
                    .bounds = !no_bounds && kernel.bounds(),
                    .may_overlap = !no_overlap,
                    .eager_schedule = eager == "1",
                    .small_code = small});
        }
        return ExitStatus::Success;
    } catch (const front::CompileError& error) {
        fmt::print(stderr, "{}\n", error.what());
        return error.file == "<signature>" ? ExitStatus::Usage : ExitStatus::InputHasErrors;
    }
}

}  // namespace lanefold::cli
