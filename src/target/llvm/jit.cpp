#include "target/llvm/jit.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/TargetSelect.h>

#include "target/llvm/emit.h"
#include "target/llvm/errors.h"
#include "target/llvm/perf_map.h"

namespace lanefold::target {
namespace {

// Never destroyed, since kernels may outlive static destructors.
llvm::orc::LLJIT& loader(std::span<const Symbol> services) {
    static llvm::orc::LLJIT* const jit = [&] {
        llvm::InitializeNativeTarget();
        auto made = checked(
            llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
        llvm::orc::SymbolMap symbols;
        for (const Symbol& service : services) {
            symbols[made->mangleAndIntern(service.name)] = {
                llvm::orc::ExecutorAddr::fromPtr(service.address), llvm::JITSymbolFlags::Exported};
        }
        check(made->getMainJITDylib().define(llvm::orc::absoluteSymbols(std::move(symbols))));
        return made.release();
    }();
    return *jit;
}

}  // namespace

Code host_code(const Compilation& compilation) {
    return {{}, [&](llvm::Module& module) {
                emit(compilation.routine, compilation.name, compilation.sites, compilation.machine,
                     module);
            }};
}

// Each object has a library of its own, so that two may define one name.
struct LoadedCode::State {
    llvm::orc::LLJIT& jit;
    llvm::orc::JITDylib& library;
    void* address = nullptr;

    ~State() {
        llvm::consumeError(jit.getExecutionSession().removeJITDylib(library));
        jit.getExecutionSession().getSymbolStringPool()->clearDeadEntries();
    }
};

LoadedCode::LoadedCode(std::string_view object, const std::string& name,
                       std::span<const Symbol> services) {
    static uint64_t loaded = 0;
    llvm::orc::LLJIT& jit = loader(services);
    llvm::orc::JITDylib& library =
        jit.getExecutionSession().createBareJITDylib(std::to_string(loaded++));
    state_.reset(new State{jit, library});
    library.addToLinkOrder(jit.getMainJITDylib());
    library.addToLinkOrder(*jit.getProcessSymbolsJITDylib());
    check(jit.addObjectFile(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
    state_->address = checked(jit.lookup(library, name)).toPtr<void*>();
    announce_to_perf(object, name, state_->address);
}

LoadedCode::~LoadedCode() = default;

void* LoadedCode::address() const { return state_->address; }

}  // namespace lanefold::target
