#include "driver/program.h"

#include <fmt/core.h>

#include <optional>
#include <shared_mutex>

#include "driver/executable.h"
#include "driver/pipeline.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "runtime/thread_pool.h"

namespace lanefold::driver {

struct Program::State {
    ir::Kernel given;
    ir::Kernel finished;
    std::span<const Pass> passes;
    target::Settings settings;
    std::optional<Executable> executable;
    std::atomic<int> default_threads = 0;
    std::shared_mutex interpreting;

    // Running passes again adds nodes to the context that the emitter and the interpreter read.
    std::string text_after(size_t count) {
        const std::scoped_lock lock(target::compiler_mutex(), interpreting);
        ir::Kernel kernel = given;
        run_passes(passes.first(count), kernel, settings);
        return ir::print(kernel);
    }
};

Program::Program(ir::Kernel kernel, Backend backend, target::Settings settings)
    : state_(new State{kernel, std::move(kernel),
                       backend == Backend::Cpu ? cpu_pipeline() : interpreter_pipeline(),
                       std::move(settings)}) {
    ir::verify(state_->given);
    run_passes(state_->passes, state_->finished, state_->settings);
    if (backend == Backend::Cpu)
        state_->executable.emplace(state_->finished, state_->settings.machine);
}

Program::~Program() = default;

void Program::prepare() const {
    if (!state_->executable) return;
    state_->default_threads = runtime::default_thread_count();
    state_->executable->entry();
}

ir::Outcome Program::run(std::span<const uint64_t> arguments, int threads) const {
    const ir::Kernel& finished = state_->finished;
    if (arguments.size() != finished.body.arguments.size()) {
        throw std::invalid_argument(fmt::format("{} takes {} arguments, not {}", finished.name,
                                                finished.body.arguments.size(), arguments.size()));
    }
    if (!state_->executable) {
        const std::shared_lock lock(state_->interpreting);
        return ir::interpret(finished, arguments);
    }
    if (state_->default_threads == 0) prepare();
    return state_->executable->run(arguments,
                                   threads > 0 ? threads : state_->default_threads.load());
}

const ir::Kernel& Program::kernel() const { return state_->finished; }

std::string Program::source(std::string_view stage) const {
    if (stage == "ir") return state_->text_after(0);
    if (state_->executable && stage == "llvm") return state_->executable->llvm_text();
    if (state_->executable && stage == "asm") return state_->executable->assembly_text();
    for (size_t count = state_->passes.size(); count > 0; --count) {
        if (state_->passes[count - 1].name == stage) return state_->text_after(count);
    }
    throw std::invalid_argument(fmt::format("there is no stage '{}'; the stages are ir, {}{}",
                                            stage, names_of(state_->passes),
                                            state_->executable ? ", llvm, asm" : ""));
}

}  // namespace lanefold::driver
