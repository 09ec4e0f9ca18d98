#include "driver/program.h"

#include <fmt/core.h>

#include <mutex>

#include "driver/pipeline.h"
#include "ir/text.h"
#include "ir/verify.h"

namespace lanefold::driver {

struct Program::State {
    ir::Kernel given;
    ir::Kernel final;
    Backend backend;
    target::Settings settings;
    std::mutex context_mutex;

    std::span<const Pass> passes() const {
        return backend == Backend::Cpu ? cpu_pipeline() : interpreter_pipeline();
    }
};

Program::Program(ir::Kernel kernel, Backend backend, target::Settings settings)
    : state_(new State{kernel, std::move(kernel), backend, std::move(settings)}) {
    ir::verify(state_->given);
    run_passes(state_->passes(), state_->final, state_->settings);
}

Program::~Program() = default;

ir::Outcome Program::run(std::span<const uint64_t> arguments, int) const {
    const std::lock_guard lock(state_->context_mutex);
    return ir::interpret(state_->final, arguments);
}

const ir::Kernel& Program::kernel() const { return state_->final; }

std::string Program::source(std::string_view stage) const {
    return ir::print(stage == "ir" ? state_->given : state_->final);
}

}  // namespace lanefold::driver
