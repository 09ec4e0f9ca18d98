#include "driver/aot/object.h"

#include <fmt/core.h>

#include "driver/aot/asserted_shapes.h"
#include "driver/aot/c_header.h"
#include "driver/aot/c_names.h"
#include "driver/explanation.h"
#include "driver/pipeline.h"
#include "driver/signature.h"
#include "driver/specialization.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "lower/share_nests.h"
#include "lower/workspace.h"
#include "target/emitted_loops.h"
#include "target/llvm/lifetimes.h"
#include "vectorize/vectorize.h"

namespace lanefold::driver {
namespace {

target::Settings without_a_runtime(target::Settings settings, const target::CpuTarget& target) {
    settings.machine = target.machine;
    settings.machine.has_threads = false;
    return settings;
}

// What libgcc and compiler-rt provide: arithmetic that the processor lacks.
bool is_compiler_helper(std::string_view symbol) {
    return symbol.starts_with("__") && symbol.find("mem") == std::string_view::npos;
}

front::Invocation for_c(front::Invocation invocation) {
    invocation.caller = front::Caller::C;
    return invocation;
}

}  // namespace

ObjectKernel::ObjectKernel(const std::string& name, front::Invocation invocation,
                           const target::CpuTarget& target, target::Settings settings)
    : target_(target),
      settings_(without_a_runtime(std::move(settings), target)),
      invocation_(for_c(std::move(invocation))),
      lowered_(lower_with_asserted_shapes(invocation_, settings_)),
      interface_(c_interface(name, invocation_, lowered_, settings_.machine)) {
    lower::bound_counted_sizes(interface_.kernel);
    finished_ = interface_.kernel;
    // Sizes are bounded before `narrow-addresses` makes them wrap.
    const std::span<const Pass> first_passes =
        passes_up_to("lower-checks", cpu_pipeline(), settings_.machine, "");
    run_passes(first_passes, finished_, settings_);
    const int64_t stack_bytes = settings_.machine.has_caches ? 4096 : 512;
    try {
        workspace_ =
            lower::use_workspace(finished_, interface_.workspace, interface_.workspace_bytes,
                                 target::stack_allocations(finished_.body, stack_bytes,
                                                           settings_.machine.has_caches ? 64 : 16),
                                 settings_.machine);
    } catch (const lower::UnboundedSize& fault) {
        throw front::CompileError(
            invocation_.function.module->source, {fault.position.line, 0},
            "the size of this temporary has no bound that the header could state",
            "size it from the lengths of arrays and integer parameters, or pass it in");
    }
    ir::verify(finished_);
    run_passes(cpu_pipeline().subspan(first_passes.size()), finished_, settings_);
    if (settings_.machine.predication == target::Predication::ElementCount) revert_rejected_loops();
}

// Each round changes the code, and so what LLVM makes of the loops that are left.
void ObjectKernel::revert_rejected_loops() {
    for (;;) {
        std::string text = assembly();
        const std::vector<target::Rejection> rejections = target::rejected_loops(finished_, text);
        if (rejections.empty()) {
            checked_assembly_ = std::move(text);
            return;
        }
        const size_t before = finished_.remarks.size();
        for (const auto& [line, reason] : rejections)
            vectorize::revert_predication(finished_, line, reason);
        if (finished_.remarks.size() == before)
            throw std::logic_error("internal error: LLVM predicated a loop that was not marked");
        ir::verify(finished_);
    }
}

target::Code ObjectKernel::code() const {
    if (!settings_.small_code)
        return freestanding_code(finished_, interface_.function, target_, false);
    const front::Datum& own = invocation_.function;
    ir::Kernel shared = finished_;
    lower::share_nests(shared, [&](ir::Position at) {
        return at.line < own.node->at.line || at.line > own.node->last_line ||
               shared.context->file_name(at.file) != own.module->source.name();
    });
    return freestanding_code(shared, interface_.function, target_, true);
}

void ObjectKernel::generate_object() const {
    if (!object_.empty()) return;
    const std::lock_guard lock(target::compiler_mutex());
    target::Code generated = code();
    object_ = std::move(generated).object();
    footprint_ = {target::loaded_bytes(object_),
                  generated.stack_bytes(finished_.name),  // NOLINT(bugprone-use-after-move)
                  target::undefined_symbols(object_)};
}

std::string ObjectKernel::assembly() const {
    if (checked_assembly_) return *checked_assembly_;
    const std::lock_guard lock(target::compiler_mutex());
    return code().assembly();
}

void ObjectKernel::require_free_name() const {
    const std::string& name = finished_.name;
    const std::string clash = clash_of_function(name);
    if (clash.empty()) return;
    throw front::CompileError(
        invocation_.function.module->source, invocation_.function.node->at,
        fmt::format("a C function cannot be named `{}`: {}", name, clash),
        fmt::format("add a line such as `my_{0} = {0}`, and compile `my_{0}`", name));
}

std::string ObjectKernel::object() const {
    require_free_name();
    generate_object();
    for (const std::string& symbol : footprint_.helpers) {
        if (!is_compiler_helper(symbol))
            throw std::runtime_error(fmt::format("on {}, `{}` would need the C library's `{}`",
                                                 settings_.machine.name, finished_.name, symbol));
    }
    return object_;
}

std::string ObjectKernel::header() const {
    require_free_name();
    generate_object();
    return c_header(invocation_, interface_, workspace_, footprint_, settings_);
}

std::string ObjectKernel::explain() const {
    ir::Kernel kernel = finished_;
    for (ir::Remark& remark : confirm_predication(kernel, assembly(), settings_.machine))
        kernel.remarks.push_back(std::move(remark));
    if (settings_.machine.flushes_vector_subnormals)
        kernel.remarks.push_back(
            {{},
             fmt::format("on {}, vector arithmetic flushes subnormal floats to zero",
                         settings_.machine.name)});
    if (is_microcontroller(settings_.machine)) {
        generate_object();
        kernel.remarks.push_back({{}, "it takes " + describe(footprint_)});
    }
    return explanation(kernel, signature_text(invocation_.arguments), lowered_.functions);
}

std::string ObjectKernel::source(std::string_view stage) const {
    if (stage == "asm") return assembly();
    const std::lock_guard lock(target::compiler_mutex());
    if (stage == "llvm") return code().llvm_text();
    ir::Kernel kernel = interface_.kernel;
    run_passes(passes_up_to(stage, cpu_pipeline(), settings_.machine, ", llvm, asm"), kernel,
               settings_);
    return ir::print(kernel);
}

}  // namespace lanefold::driver
