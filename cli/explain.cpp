// lanefold explain: what becomes of each loop of a kernel, without Python.
#include <fmt/core.h>

#include "driver/aot/object.h"
#include "driver/gpu/gpu_targets.h"
#include "source_options.h"

namespace lanefold::cli {
namespace {

struct ExplainRequest {
    SourceOptions source;
    std::string kernel;
    std::string stage;
};

std::string report(const ExplainRequest& request, front::Invocation invocation,
                   const target::Settings& settings) {
    const driver::GpuTarget* gpu = driver::find_gpu_target(request.source.target);
    if (gpu != nullptr || request.source.target == "cpu") {
        const auto code =
            gpu != nullptr
                ? driver::Specialization(std::move(invocation), gpu->emitter(), settings)
                : driver::Specialization(std::move(invocation), driver::Backend::Cpu, settings);
        return request.stage.empty() ? code.explain() : code.program().source(request.stage);
    }
    const driver::ObjectKernel code(request.kernel, std::move(invocation),
                                    driver::cpu_target(request.source.target), settings);
    return request.stage.empty() ? code.explain() : code.source(request.stage);
}

void describe_explain(Command& command) {
    const auto request = std::make_shared<ExplainRequest>();
    command.required("file", request->source.file, "A Python file; it is read, and not run");
    command.required("kernel", request->kernel, "The name of a function in it");
    request->source.add_to(command);
    command.optional("--source", request->stage,
                     "Print the code instead: ir, a pass's name, llvm, asm, spirv or ptx");
    command.on_run([request] {
        return request->source.for_each(
            {request->kernel}, [&](const std::string&, front::Invocation invocation,
                                   const target::Settings& settings) {
                fmt::print("{}", report(*request, std::move(invocation), settings));
            });
    });
}

const Registration explain_command("explain", "Show what becomes of each loop of a kernel",
                                   describe_explain);

}  // namespace
}  // namespace lanefold::cli
