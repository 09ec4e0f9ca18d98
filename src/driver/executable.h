// A finished kernel as machine code for the host: joins the JIT to the runtime.
#pragma once

#include <atomic>
#include <list>

#include "ir/interpreter.h"
#include "runtime/call.h"
#include "target/llvm/jit.h"

namespace lanefold::driver {

class Executable final : runtime::LazyRoutines {
public:
    // Both must outlive it. Nothing is compiled yet.
    Executable(const ir::Kernel& kernel, const target::Machine& machine);
    ~Executable();

    runtime::Routine entry();
    ir::Outcome run(std::span<const uint64_t> arguments, int threads);

    std::string llvm_text() const;
    std::string assembly_text() const;

private:
    runtime::Routine routine(int64_t site) override;
    target::Compilation compilation(size_t site) const;

    const ir::Kernel& kernel_;
    const target::Machine& machine_;
    target::Sites sites_;
    std::vector<std::atomic<runtime::Routine>> routines_;  // by site, and then the entry
    std::list<target::LoadedCode> code_;
};

}  // namespace lanefold::driver
