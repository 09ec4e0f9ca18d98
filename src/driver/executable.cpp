#include "driver/executable.h"

#include "ir/evaluate.h"
#include "runtime/interrupt.h"

namespace lanefold::driver {

static_assert(std::tuple_size_v<decltype(runtime::Call::details)> == ir::max_check_details);

Executable::Executable(const ir::Kernel& kernel, const target::Machine& machine)
    : kernel_(kernel), machine_(machine), sites_(kernel), routines_(sites_.size() + 1) {}

Executable::~Executable() {
    const std::lock_guard lock(target::compiler_mutex());
    code_.clear();
}

target::Compilation Executable::compilation(size_t site) const {
    const std::string name = "lanefold." + kernel_.name;
    if (site == sites_.size()) return {target::Routine::entry(kernel_), name, sites_, machine_};
    return {target::Routine::within(sites_[site]), name + ".rare", sites_, machine_};
}

runtime::Routine Executable::routine(int64_t site) {
    if (const runtime::Routine known = routines_[site].load(std::memory_order_acquire))
        return known;
    const std::lock_guard lock(target::compiler_mutex());
    if (routines_[site] == nullptr) {
        std::vector<target::Symbol> symbols;
        for (const auto& [name, address] : runtime::services()) symbols.push_back({name, address});
        const target::Compilation wanted = compilation(site);
        routines_[site] = reinterpret_cast<runtime::Routine>(
            code_.emplace_back(target::host_code(wanted).object(), wanted.name, symbols).address());
    }
    return routines_[site];
}

runtime::Routine Executable::entry() { return routine(sites_.size()); }

ir::Outcome Executable::run(std::span<const uint64_t> arguments, int threads) {
    const ir::Values& yields = kernel_.body.yields;
    // A short call allocates nothing.
    std::array<uint64_t, 128> small;
    std::vector<uint64_t> large;
    if (arguments.size() + yields.size() > small.size())
        large.resize(arguments.size() + yields.size());
    uint64_t* frame = large.empty() ? small.data() : large.data();
    std::copy(arguments.begin(), arguments.end(), frame);
    std::fill_n(frame + arguments.size(), yields.size(), 0);

    runtime::Call call{threads, this, runtime::Watch::covers_this_thread()};
    ir::Outcome outcome;
    const int32_t status = runtime::enter(entry(), call, frame, 0);
    if (runtime::was_stopped(call)) throw runtime::Interrupted();
    if (status != 0) {
        const ir::Statement& raiser = sites_[call.failed_site];
        const size_t count = raiser.operands.size() - (raiser.is(ir::Kind::Check) ? 1 : 0);
        outcome.failure = ir::failure_of(raiser, std::span(call.details).first(count));
        return outcome;
    }

    std::vector<uint64_t> addresses;
    for (size_t k = 0; k < yields.size(); ++k) {
        outcome.results.push_back(
            ir::normalize(yields[k].type().scalar, frame[arguments.size() + k]));
        if (yields[k].type().is_pointer()) addresses.push_back(outcome.results.back());
    }
    call.heap.release(0, addresses);
    for (runtime::Heap::Block& block : call.heap.take())
        outcome.allocations.push_back({{block.memory.release(), {}}, block.bytes});
    return outcome;
}

std::string Executable::llvm_text() const {
    const std::lock_guard lock(target::compiler_mutex());
    return target::host_code(compilation(sites_.size())).llvm_text();
}

std::string Executable::assembly_text() const {
    const std::lock_guard lock(target::compiler_mutex());
    return target::host_code(compilation(sites_.size())).assembly();
}

}  // namespace lanefold::driver
