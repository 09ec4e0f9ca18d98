// The one file that sees LLVM's slow headers.
#include "target/llvm/jit.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <pthread.h>

#include "target/llvm/emit.h"

namespace lanefold::target {
namespace {

// Loops arrive scheduled and vectorized, so LLVM only tidies up before it selects instructions.
constexpr const char* llvm_passes =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm))";

// Addresses and the order of instructions are ours too (vectorize::flatten, order.h). LLVM's own
// choices spill in register tiles, and take a third of its time.
constexpr const char* llvm_options[] = {"lanefold", "-enable-misched=false",
                                        "-enable-post-misched=false", "-disable-lsr"};

void check(llvm::Error error) {
    if (error) throw std::runtime_error("LLVM: " + llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
    check(result.takeError());
    return std::move(*result);
}

llvm::orc::JITTargetMachineBuilder host_builder() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    auto builder = checked(llvm::orc::JITTargetMachineBuilder::detectHost());
    builder.setCodeGenOptLevel(llvm::CodeGenOptLevel::Default);
    builder.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
    builder.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
    return builder;
}

// LLVM's objects are never destroyed, since kernels may outlive static destructors.
llvm::TargetMachine& host_compiler() {
    // This copy of LLVM is private, so its options reach no other user of LLVM in the process.
    [[maybe_unused]] static const bool has_options =
        llvm::cl::ParseCommandLineOptions(std::size(llvm_options), llvm_options);
    static llvm::TargetMachine* const machine =
        checked(host_builder().createTargetMachine()).release();
    return *machine;
}

llvm::orc::LLJIT& loader(std::span<const Symbol> services) {
    static llvm::orc::LLJIT* const jit = [&] {
        auto made = checked(llvm::orc::LLJITBuilder()
                                .setJITTargetMachineBuilder(host_builder())
                                .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                                .create());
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

void optimize(llvm::Module& module) {
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graphs;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(&host_compiler());
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(call_graphs);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, call_graphs, modules);
    llvm::ModulePassManager passes;
    check(builder.parsePassPipeline(passes, llvm_passes));
    passes.run(module, modules);
}

struct Module {
    llvm::LLVMContext context;
    llvm::Module module{"kernel", context};

    Module(const Compilation& compilation, const std::string& name) {
        module.setTargetTriple(host_compiler().getTargetTriple());
        module.setDataLayout(host_compiler().createDataLayout());
        emit(compilation.routine, name, compilation.sites, compilation.machine, module);
        std::string faults;
        llvm::raw_string_ostream stream(faults);
        if (llvm::verifyModule(module, &stream))
            throw std::logic_error("internal error in the emitter: " + faults);
        optimize(module);
    }
};

}  // namespace

std::mutex& compiler_mutex() {
    static std::mutex mutex;
    return mutex;
}

[[maybe_unused]] static const int fork_handler =
    pthread_atfork([] { compiler_mutex().lock(); }, [] { compiler_mutex().unlock(); },
                   [] { compiler_mutex().unlock(); });

std::string llvm_text(const Compilation& compilation) {
    std::string text;
    llvm::raw_string_ostream(text) << Module(compilation, compilation.name).module;
    return text;
}

std::string assembly_text(const Compilation& compilation) {
    Module made(compilation, compilation.name);
    llvm::SmallString<0> text;
    {
        llvm::raw_svector_ostream stream(text);
        llvm::legacy::PassManager passes;
        host_compiler().addPassesToEmitFile(passes, stream, nullptr,
                                            llvm::CodeGenFileType::AssemblyFile);
        passes.run(made.module);
    }
    return std::string(text);
}

struct LoadedCode::State {
    llvm::orc::LLJIT& jit;
    llvm::orc::ResourceTrackerSP tracker = jit.getMainJITDylib().createResourceTracker();
    void* address = nullptr;
};

LoadedCode::LoadedCode(const Compilation& compilation, std::span<const Symbol> services)
    : state_(new State{loader(services)}) {
    static uint64_t loaded = 0;
    const std::string symbol = compilation.name + "." + std::to_string(loaded++);
    Module made(compilation, symbol);
    check(state_->jit.addObjectFile(
        state_->tracker, checked(llvm::orc::SimpleCompiler(host_compiler())(made.module))));
    state_->address = checked(state_->jit.lookup(symbol)).toPtr<void*>();
}

LoadedCode::~LoadedCode() {
    llvm::consumeError(state_->tracker->remove());
    state_->jit.getExecutionSession().getSymbolStringPool()->clearDeadEntries();
}

void* LoadedCode::address() const { return state_->address; }

}  // namespace lanefold::target
