// A finished kernel as machine code for the host: joins the JIT to the runtime and the cache.
//
// The cache holds a kernel as its outline, and each routine as an object file. A call that neither
// fails nor meets a routine that is not there yet never reads the kernel's text.
#pragma once

#include <atomic>
#include <list>

#include "driver/cache.h"
#include "ir/interpreter.h"
#include "runtime/call.h"
#include "target/llvm/jit.h"

namespace lanefold::driver {

class Executable final : runtime::LazyRoutines {
public:
    // The kernel and the machine must outlive it. Nothing is compiled yet.
    Executable(const ir::Kernel& kernel, const target::Machine& machine,
               std::optional<Cache> cache = {});
    // From what outline() gave. Failures name their files as the context of `given` does.
    Executable(std::string outline, const ir::Kernel& given, const target::Machine& machine,
               Cache cache);
    ~Executable();

    // Only with a cache.
    const std::string& outline() const { return outline_; }

    runtime::Routine entry();
    ir::Outcome run(std::span<const uint64_t> arguments, int threads,
                    runtime::Host* host = nullptr);

    std::string llvm_text();
    std::string assembly_text();

private:
    runtime::Routine routine(int64_t site) override;
    ir::Failure failure_of(const runtime::Call& call);

    // Callers of these hold target::compiler_mutex().
    const target::Sites& sites();
    std::string name_of(size_t site) const;
    target::Code code_for(size_t site);
    std::string object_for(size_t site);

    const ir::Kernel& named_;  // for its name, its files and the types of its results
    const target::Machine& machine_;
    std::optional<Cache> cache_;
    std::string outline_;  // the number of sites, and then the kernel as text
    std::optional<ir::Kernel> parsed_;
    std::optional<target::Sites> sites_;
    std::vector<std::atomic<runtime::Routine>> routines_;  // by site, and then the entry
    std::list<target::LoadedCode> code_;
};

// Names all that decides what the CPU's passes and code generator make of a kernel.
std::string cache_key(const ir::Kernel& given, const target::Settings& settings);

}  // namespace lanefold::driver
