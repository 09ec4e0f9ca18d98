#include "target/llvm/jit.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/TargetSelect.h>

#include "target/llvm/emit.h"
#include "target/llvm/errors.h"
#include "target/llvm/out_of_memory.h"
#include "target/llvm/perf_map.h"

namespace lanefold::target {
namespace {

// Never destroyed, since kernels may outlive static destructors. If memory runs out inside it, the
// code that it has loaded stays for good, and another takes its place.
llvm::orc::LLJIT* loader = nullptr;

void abandon_loader() { loader = nullptr; }

llvm::orc::LLJIT* new_loader(std::span<const Symbol> services) {
    llvm::InitializeNativeTarget();
    llvm::orc::LLJIT* made =
        checked(
            llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create())
            .release();
    llvm::orc::SymbolMap symbols;
    for (const Symbol& service : services) {
        symbols[made->mangleAndIntern(service.name)] = {
            llvm::orc::ExecutorAddr::fromPtr(service.address), llvm::JITSymbolFlags::Exported};
    }
    check(made->getMainJITDylib().define(llvm::orc::absoluteSymbols(std::move(symbols))));
    return made;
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
    llvm::orc::LLJIT* jit = nullptr;
    llvm::orc::JITDylib* library = nullptr;
    void* address = nullptr;

    void load(std::string_view object, const std::string& name) {
        static uint64_t loaded = 0;
        jit = loader;
        library = &jit->getExecutionSession().createBareJITDylib(std::to_string(loaded++));
        library->addToLinkOrder(jit->getMainJITDylib());
        library->addToLinkOrder(*jit->getProcessSymbolsJITDylib());
        check(jit->addObjectFile(*library, llvm::MemoryBuffer::getMemBufferCopy(object)));
        address = checked(jit->lookup(*library, name)).toPtr<void*>();
    }

    void unload() const {
        llvm::consumeError(jit->getExecutionSession().removeJITDylib(*library));
        jit->getExecutionSession().getSymbolStringPool()->clearDeadEntries();
    }

    ~State() {
        if (library == nullptr || jit != loader) return;
        try {
            run_llvm_step(0, [&] { unload(); }, abandon_loader);
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the code stays loaded
        }
    }
};

LoadedCode::LoadedCode(std::string_view object, const std::string& name,
                       std::span<const Symbol> services)
    : state_(new State) {
    const auto load = [&] {
        if (loader == nullptr) loader = new_loader(services);
        state_->load(object, name);
    };
    run_llvm_step(8 * object.size(), load, abandon_loader);
    announce_to_perf(object, name, state_->address);
}

LoadedCode::~LoadedCode() = default;

void* LoadedCode::address() const { return state_->address; }

}  // namespace lanefold::target
