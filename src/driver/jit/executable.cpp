#include "driver/jit/executable.h"

#include <fmt/core.h>

#include "driver/compiling.h"
#include "ir/cancellation.h"
#include "ir/evaluate.h"
#include "ir/text.h"
#include "runtime/interrupt.h"
#include "runtime/stack.h"

namespace lanefold::driver {

static_assert(std::tuple_size_v<decltype(runtime::Call::details)> == ir::max_check_details);

namespace {

// The rest of a machine's description follows from these.
std::string identity_of(const target::Machine& machine) {
    static const target::Processor host = target::host_processor();
    return fmt::format("{} {} {} {} {} {} {}", machine.name, machine.l1_bytes, machine.l2_bytes,
                       machine.has_fast_gather, host.triple, host.cpu, host.features);
}

}  // namespace

std::string cache_key(const ir::Kernel& given, const target::Settings& settings) {
    // A new setting does not compile here until it is named. If the CPU's code depends on it, it
    // belongs in the key.
    const auto& [machine, math, bounds, may_overlap, eager_schedule, small_code] = settings;
    return Cache::key({"outline", given.name, ir::print(given, true), identity_of(machine),
                       fmt::format("{} {} {} {}", int(math), bounds, may_overlap, eager_schedule)});
}

Executable::Executable(const ir::Kernel& kernel, const target::Machine& machine,
                       std::optional<Cache> cache)
    : named_(kernel),
      machine_(machine),
      cache_(std::move(cache)),
      sites_(kernel),
      routines_(sites_->size() + 1) {
    if (cache_) outline_ = fmt::format("{}\n{}", sites_->size(), ir::print(kernel, true));
}

Executable::Executable(std::string outline, const ir::Kernel& given, const target::Machine& machine,
                       Cache cache)
    : named_(given),
      machine_(machine),
      cache_(std::move(cache)),
      outline_(std::move(outline)),
      routines_(std::stoul(outline_) + 1) {}

Executable::~Executable() {
    const std::lock_guard lock(target::compiler_mutex());
    code_.clear();
}

const target::Sites& Executable::sites() {
    if (!sites_) {
        parsed_ = ir::parse(std::string_view(outline_).substr(outline_.find('\n') + 1));
        sites_.emplace(*parsed_);
    }
    return *sites_;
}

std::string Executable::name_of(size_t site) const {
    return fmt::format("lanefold.{}{}", named_.name, site + 1 == routines_.size() ? "" : ".rare");
}

target::Code Executable::code_for(size_t site) {
    const target::Sites& all = sites();
    return target::host_code({site == all.size()
                                  ? target::Routine::entry(parsed_ ? *parsed_ : named_)
                                  : target::Routine::within(all[site]),
                              name_of(site), all, machine_});
}

// Routines agree on their frames and sites because their keys hold the same finished kernel.
std::string Executable::object_for(size_t site) {
    if (!cache_) return code_for(site).object();
    const std::string key = Cache::key(
        {"routine", outline_, std::to_string(site), name_of(site), identity_of(machine_)});
    if (std::optional<std::string> object = cache_->load(key)) return std::move(*object);
    std::string object = code_for(site).object();
    cache_->store(key, object);
    return object;
}

runtime::Routine Executable::routine(int64_t site) {
    if (const runtime::Routine known = routines_[site].load(std::memory_order_acquire))
        return known;
    const std::lock_guard lock(target::compiler_mutex());
    if (routines_[site] != nullptr) return routines_[site];
    // A kernel may run in the middle of another's compilation, and no exception can pass through
    // it.
    std::optional<ir::Cancellable> never;
    if (site + 1 < std::ssize(routines_)) never.emplace([] { return false; });
    compiling([&] {
        std::vector<target::Symbol> symbols;
        for (const auto& [name, address] : runtime::services()) symbols.push_back({name, address});
        routines_[site] = reinterpret_cast<runtime::Routine>(
            code_.emplace_back(object_for(site), name_of(site), symbols).address());
    });
    return routines_[site];
}

runtime::Routine Executable::entry() {
    const runtime::Routine known = routines_.back().load(std::memory_order_acquire);
    return known != nullptr ? known : routine(routines_.size() - 1);
}

ir::Failure Executable::failure_of(const runtime::Call& call) {
    const std::lock_guard lock(target::compiler_mutex());
    if (!sites_) compiling([&] { sites(); });
    const ir::Statement& raiser = sites()[call.failed_site];
    const size_t count = raiser.is(ir::Kind::Call)
                             ? 0
                             : raiser.operands.size() - (raiser.is(ir::Kind::Check) ? 1 : 0);
    ir::Failure failure = ir::failure_of(raiser, std::span(call.details).first(count));
    if (uint32_t& file = failure.position.file; parsed_)
        file = named_.context->file(parsed_->context->file_name(file));
    return failure;
}

ir::Outcome Executable::run(std::span<const uint64_t> arguments, int threads, runtime::Host* host) {
    const ir::Values& yields = named_.body.yields;
    // A short call allocates nothing.
    std::array<uint64_t, 128> small;
    std::vector<uint64_t> large;
    if (arguments.size() + yields.size() > small.size())
        large.resize(arguments.size() + yields.size());
    uint64_t* frame = large.empty() ? small.data() : large.data();
    std::copy(arguments.begin(), arguments.end(), frame);
    std::fill_n(frame + arguments.size(), yields.size(), 0);

    // What is left serves the last function, and the services that it asks for.
    constexpr size_t spare_stack_bytes = 512 << 10;
    const uintptr_t stack_limit = named_.functions.empty()
                                      ? 0
                                      : reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) -
                                            runtime::stack_left().value_or(0) + spare_stack_bytes;
    runtime::Call call{stack_limit, threads, this, runtime::Watch::covers_this_thread()};
    call.host = host;
    ir::Outcome outcome;
    const int32_t status = runtime::enter(entry(), call, frame, 0);
    if (status != 0 && runtime::was_stopped(call)) throw runtime::Interrupted();
    if (status != 0 && call.error) std::rethrow_exception(call.error);
    if (status != 0) {
        outcome.failure = failure_of(call);
        return outcome;
    }
    if (yields.empty()) return outcome;

    outcome.results.resize(yields.size());
    size_t addresses = 0;  // they are gathered at the start of the frame
    for (size_t k = 0; k < yields.size(); ++k) {
        outcome.results[k] = ir::normalize(yields[k].type().scalar, frame[arguments.size() + k]);
        if (yields[k].type().is_pointer()) frame[addresses++] = outcome.results[k];
    }
    if (host != nullptr || addresses == 0) return outcome;  // a host's heap has the blocks
    call.heap().release(0, {frame, addresses});
    for (runtime::Heap::Block& block : call.heap().take())
        outcome.allocations.push_back({{block.memory.release(), {}}, block.bytes});
    return outcome;
}

std::string Executable::llvm_text() {
    const std::lock_guard lock(target::compiler_mutex());
    return code_for(routines_.size() - 1).llvm_text();
}

std::string Executable::assembly_text() {
    const std::lock_guard lock(target::compiler_mutex());
    return code_for(routines_.size() - 1).assembly();
}

}  // namespace lanefold::driver
