#include "driver/program.h"

#include <fmt/core.h>

#include <optional>
#include <shared_mutex>

#include "driver/compiling.h"
#include "driver/gpu/gpu_executable.h"
#include "driver/jit/executable.h"
#include "driver/pipeline.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "ir/walk.h"
#include "runtime/float_state.h"
#include "runtime/library/routines.h"
#include "runtime/stack.h"
#include "runtime/thread_pool.h"

namespace lanefold::driver {

namespace {

// Each function of generated code may keep 32 KiB of arrays on the stack, and they call each other.
constexpr size_t stack_to_run = 256 << 10;
constexpr size_t stack_to_recurse = 4 << 20;

struct InterpretersHost final : ir::Host {
    explicit InterpretersHost(runtime::Host* host) : host(host) {}
    uint64_t answer(int request, uint64_t arguments) override {
        return host->answer(request, arguments);
    }
    runtime::Host* host;
};

struct GpuCode {
    GpuCode(const ir::Kernel& given, const ir::Kernel& finished,
            std::shared_ptr<const GpuEmitter> own)
        : emitter(std::move(own)), executable(finished, *emitter), uses(parameter_uses(given)) {}

    std::shared_ptr<const GpuEmitter> emitter;
    GpuExecutable executable;
    std::vector<ParameterUse> uses;
    // Launches are compiled as they run, from the context to which `source` adds. A signal handler
    // may take it again.
    std::recursive_mutex mutex;
};

}  // namespace

struct Program::State {
    ir::Kernel given;
    ir::Kernel finished;
    std::span<const Pass> passes;
    target::Settings settings;
    std::optional<Executable> executable;
    std::atomic<int> default_threads = 0;
    std::shared_mutex interpreting;
    bool is_finished = false;  // not yet, if the executable came from the cache
    std::optional<GpuCode> gpu;

    void finish() {
        finished = given;  // an earlier attempt may have run out of memory half-way
        run_passes(passes, finished, settings);
        is_finished = true;
    }

    void make_executable(const std::optional<Cache>& cache) {
        const std::string key = cache ? cache_key(given, settings) : "";
        if (auto outline = cache ? cache->load(key) : std::nullopt) {
            executable.emplace(std::move(*outline), given, settings.machine, *cache);
            return;
        }
        finish();
        executable.emplace(finished, settings.machine, cache);
        if (cache) cache->store(key, executable->outline());
    }

    // Running passes again adds nodes to the context that the emitter and the interpreter read.
    std::string text_after(std::span<const Pass> first_passes) {
        const std::scoped_lock lock(target::compiler_mutex(), interpreting);
        ir::Kernel kernel = given;
        run_passes(first_passes, kernel, settings);
        return ir::print(kernel);
    }
};

Program::Program(ir::Kernel kernel, Backend backend, target::Settings settings, bool cached)
    : state_(new State{std::move(kernel),
                       {},
                       backend == Backend::Cpu ? cpu_pipeline() : interpreter_pipeline(),
                       std::move(settings)}) {
    ir::verify(state_->given);
    if (backend == Backend::Cpu) {
        state_->make_executable(cached ? Cache::from_environment() : std::nullopt);
    } else {
        state_->finish();
    }
}

Program::Program(ir::Kernel kernel, std::shared_ptr<const GpuEmitter> emitter,
                 target::Settings settings)
    : state_(new State{std::move(kernel), {}, gpu_pipeline(), std::move(settings)}) {
    state_->settings.machine = emitter->machine();
    ir::verify(state_->given);
    state_->finish();
    std::string objection;
    walk(state_->finished.body, [&](const ir::Statement& it) {
        if (it.is(ir::Kind::Multiply) && objection.empty()) objection = emitter->objection_to(it);
    });
    if (!objection.empty()) {
        state_->settings.machine.gpu.tensor_cores = target::TensorCores::None;
        state_->finish();
        state_->finished.remarks.push_back({{}, objection + ", so products do without them"});
    }
    state_->gpu.emplace(state_->given, state_->finished, std::move(emitter));
}

Program::~Program() {
    with_stack_to_destroy([state = state_.release()] { delete state; });
}

void Program::prepare() const {
    if (!state_->executable) return;
    state_->default_threads = runtime::default_thread_count();
    state_->executable->entry();
}

ir::Outcome Program::run(std::span<const uint64_t> arguments, int threads,
                         runtime::Host* host) const {
    const ir::Kernel& given = state_->given;
    if (arguments.size() != given.body.arguments.size()) {
        throw std::invalid_argument(fmt::format("{} takes {} arguments, not {}", given.name,
                                                given.body.arguments.size(), arguments.size()));
    }
    if (!state_->executable) {
        const std::shared_lock lock(state_->interpreting);
        InterpretersHost adapter(host);
        return compiling([&] {
            return ir::interpret(state_->finished, arguments, host != nullptr ? &adapter : nullptr,
                                 [](int number, const uint64_t* words) {
                                     return runtime::run_routine(number, words, 1);
                                 });
        });
    }
    if (state_->default_threads == 0) prepare();
    const runtime::DefaultFloatState floats;
    const auto run = [&] {
        return state_->executable->run(
            arguments, threads > 0 ? threads : state_->default_threads.load(), host);
    };
    const bool has_room = given.functions.empty()
                              ? runtime::stack_left().value_or(stack_to_run) >= stack_to_run
                              : runtime::stack_left() >= stack_to_recurse;
    if (has_room) return run();
    ir::Outcome outcome;
    runtime::on_large_stack([&] { outcome = run(); });
    return outcome;
}

ir::Outcome Program::run(runtime::DeviceHeap& heap, std::span<const uint64_t> arguments) const {
    const std::lock_guard lock(state_->gpu.value().mutex);
    // Its host part is interpreted, and each launch is compiled when it first runs.
    return compiling([&] { return state_->gpu->executable.run(heap, arguments); });
}

std::span<const ParameterUse> Program::parameter_uses() const { return state_->gpu.value().uses; }

std::vector<ir::Remark> Program::remarks_on_code() const {
    if (!state_->gpu) return {};
    const std::lock_guard lock(state_->gpu->mutex);
    return compiling([&] { return state_->gpu->executable.remarks(); });
}

std::vector<ir::Remark> Program::take_warnings() const {
    return state_->gpu.value().executable.lone_work().take_warnings();
}

void Program::foresee(std::span<const uint64_t> arguments, std::vector<ir::Remark>& remarks) const {
    if (!state_->gpu || arguments.size() < state_->given.body.arguments.size()) return;
    const std::lock_guard lock(state_->gpu->mutex);
    compiling([&] { state_->gpu->executable.lone_work().foresee(arguments, remarks); });
}

const ir::Kernel& Program::given() const { return state_->given; }

const ir::Kernel& Program::kernel() const {
    if (state_->executable) {
        const std::lock_guard lock(target::compiler_mutex());
        if (!state_->is_finished) compiling([&] { state_->finish(); });
    }
    return state_->finished;
}

const std::string& Program::file_name(ir::Position position) const {
    return state_->given.context->file_name(position.file);
}

std::string Program::source(std::string_view stage) const {
    return compiling([&] { return text_at(stage); });
}

std::string Program::text_at(std::string_view stage) const {
    std::string last_stages = state_->executable ? ", llvm, asm" : "";
    std::unique_lock<std::recursive_mutex> lock;
    if (state_->gpu) {
        lock = std::unique_lock(state_->gpu->mutex);
        for (const std::string_view own : state_->gpu->emitter->stages()) {
            if (stage == own) return state_->gpu->executable.text(stage);
            last_stages += fmt::format(", {}", own);
        }
    }

    if (state_->executable && stage == "llvm") return state_->executable->llvm_text();
    if (state_->executable && stage == "asm") return state_->executable->assembly_text();
    return state_->text_after(
        passes_up_to(stage, state_->passes, state_->settings.machine, last_stages));
}

}  // namespace lanefold::driver
