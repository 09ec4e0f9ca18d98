// lanefold opt: runs named passes over IR text, and prints the result as IR text.
#include <fmt/core.h>

#include <charconv>
#include <sstream>

#include "commands.h"
#include "driver/gpu/gpu_emitter.h"
#include "driver/gpu/gpu_targets.h"
#include "driver/pipeline.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "simplify/passes.h"
#include "simplify/rules.h"
#include "simplify/trace.h"
#include "source_options.h"
#include "support/files.h"

namespace lanefold::cli {
namespace {

constexpr size_t max_text_bytes = 256 << 20;

struct Options {
    std::string file;
    std::string passes;
    std::string plan;
    std::string stop_after;
    std::string target = "x86-64-v3";
    bool cheap_masks = false;
    bool print_plan = false;
    bool print_summary = false;
    bool trace = false;
    bool list_rules = false;
};

simplify::Trace trace_for(const Options& options) {
    simplify::Trace trace;
    const std::string& count = options.stop_after;
    const auto [end, error] =
        std::from_chars(count.data(), count.data() + count.size(), trace.limit);
    if (!count.empty() &&
        (error != std::errc() || end != count.data() + count.size() || trace.limit < 0)) {
        throw std::invalid_argument(
            fmt::format("--stop-after takes a count of rewrites, not '{}'", count));
    }
    if (!options.trace) return trace;
    trace.observer = [number = 0](const simplify::Rewrite& rewrite) mutable {
        fmt::print(stderr, "{} {}", ++number, rewrite.rule);
        if (rewrite.position.line != 0) fmt::print(stderr, " at line {}", rewrite.position.line);
        if (rewrite.before)
            fmt::print(stderr, ": {} -> {}", ir::print(rewrite.before), ir::print(rewrite.after));
        fmt::print(stderr, "\n");
    };
    return trace;
}

std::string read_text(const std::string& file) {
    std::string text = support::read_file(file, max_text_bytes);
    if (text.size() > max_text_bytes)
        throw std::invalid_argument(
            fmt::format("{} is larger than {} MiB", file, max_text_bytes >> 20));
    return text;
}

void list_rules() {
    for (const simplify::Rule& rule : simplify::value_rules())
        fmt::print("{:28} {}\n", rule.name, rule.text);
    for (const auto& [name, text] : simplify::statement_rules())
        fmt::print("{:28} {}\n", name, text);
}

ExitStatus run(const Options& options) {
    if (options.list_rules) {
        list_rules();
        return ExitStatus::Success;
    }
    if (options.file.empty()) throw std::invalid_argument("opt needs a file of IR text");
    std::vector<driver::Pass> passes;
    std::istringstream names(options.passes);
    const driver::GpuTarget* gpu = driver::find_gpu_target(options.target);
    const target::Settings settings{gpu ? gpu->emitter()->machine()
                                        : driver::cpu_target(options.target).machine};
    const auto pipeline = gpu ? driver::gpu_pipeline() : driver::cpu_pipeline();
    for (std::string name; std::getline(names >> std::ws, name, ',');) {
        name.erase(name.find_last_not_of(' ') + 1);
        if (!passes.emplace_back(driver::find_pass(name, pipeline)).suits(settings.machine))
            throw std::invalid_argument(
                fmt::format("the pass {} is not for {}; choose a --target", name, options.target));
    }
    simplify::Trace trace = trace_for(options);

    ir::Kernel kernel;
    try {
        kernel = ir::parse(read_text(options.file));
    } catch (const ir::SyntaxError& fault) {
        fmt::print(stderr, "{}:{}\n", options.file, fault.what());
        return ExitStatus::InputHasErrors;
    }

    if (!options.plan.empty()) {
        try {
            schedule::replay(schedule::parse_plan(read_text(options.plan)), kernel, settings);
        } catch (const schedule::Refusal& refusal) {
            fmt::print(stderr, "{}: {}\n", options.plan, refusal.what());
            return ExitStatus::InputHasErrors;
        }
        ir::verify(kernel);
    }

    // Only `simplify` is told so: later passes must make code that the machine has.
    target::Settings for_rules = settings;
    for_rules.machine.has_mask_registers |= options.cheap_masks;
    for (const driver::Pass& pass : passes) {
        if (pass.name == "simplify") {
            simplify::simplify_traced(kernel, for_rules, trace);
            ir::verify(kernel);
        } else if (options.print_plan && pass.plan != nullptr) {
            fmt::print("{}", schedule::print(pass.plan(kernel, settings)));
        } else {
            driver::run_passes({&pass, 1}, kernel, settings);
        }
    }
    if (options.print_summary) fmt::print("{}", schedule::print_summaries(kernel, settings));
    if (!options.print_plan && !options.print_summary) fmt::print("{}", ir::print(kernel));
    return ExitStatus::Success;
}

const Registration opt("opt", "Run passes over IR text and print the result", [](Command& command) {
    const auto options = std::make_shared<Options>();
    command.optional("file", options->file, "IR text, as kernel.source(\"ir\", ...) gives it");
    command.optional("--passes", options->passes, "names of passes, separated by commas");
    command.optional("--plan", options->plan, "a file of steps to apply before the passes");
    command.flag("--print-plan", options->print_plan,
                 "print the steps that the passes take, in place of the IR");
    command.flag("--print-summary", options->print_summary,
                 "print each nest's dependences, reductions and footprints, in place of the IR");
    command.optional("--target", options->target, "the CPU or GPU whose passes to run");
    command.flag("--cheap-masks", options->cheap_masks,
                 "let `simplify` move selects into the gates of loads and stores on any target");
    command.flag("--trace", options->trace, "print each rewrite of `simplify` to standard error");
    command.optional("--stop-after", options->stop_after,
                     "let `simplify` make only this many rewrites");
    command.flag("--list-rules", options->list_rules,
                 "print the rules of `simplify`, and do nothing else");
    command.on_run([options] { return run(*options); });
});

}  // namespace
}  // namespace lanefold::cli
