#include "target/llvm/codegen.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>

#include <map>

#include "ir/cancellation.h"
#include "support/os.h"
#include "target/headroom.h"
#include "target/llvm/errors.h"
#include "target/llvm/fences.h"
#include "target/llvm/out_of_memory.h"
#include "target/llvm/overflow_flags.h"
#include "target/llvm/x86_choices.h"

namespace lanefold::target {
namespace {

// Loops arrive scheduled and vectorized, so LLVM only tidies up before it selects instructions.
constexpr const char* llvm_passes =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm))";
// Each step of instcombine may look at all the branches above it, so a function with very many
// goes without.
constexpr size_t max_blocks_to_combine = 600;
constexpr const char* plain_llvm_passes = "function(sroa,early-cse,loop-mssa(licm))";

// Some processors have a last scheduler on, whose time grows with the square of a block's stores.
constexpr size_t max_stores_to_schedule = 256;

// It has no AVX encoding, and amid AVX code one of its shuffles takes a Zen 3 about 100 cycles.
constexpr llvm::StringLiteral slow_feature = "sse4a";

// More than LLVM usually takes to optimize a module, or to generate its code.
constexpr size_t bytes_per_instruction = 2 << 10;

bool has_long_run_of_stores(const llvm::Module& module) {
    const auto is_store = [](const llvm::Instruction& step) { return step.mayWriteToMemory(); };
    return llvm::any_of(module, [&](const llvm::Function& function) {
        return llvm::any_of(function, [&](const llvm::BasicBlock& block) {
            return size_t(llvm::count_if(block, is_store)) > max_stores_to_schedule;
        });
    });
}

// These turn a state that scalar code tests in each iteration into places in the code. They add a
// sixth to LLVM's time, so only such code gets them.
constexpr const char* passes_for_flags =
    "function(jump-threading,instcombine<no-verify-fixpoint>,sink,simplifycfg)";

bool carries_a_flag(const llvm::Module& module) {
    const auto is_flag = [](const llvm::Instruction& step) {
        return llvm::isa<llvm::PHINode>(step) && step.getType()->isIntegerTy(1) &&
               llvm::any_of(step.users(), llvm::IsaPred<llvm::BranchInst>);
    };
    return llvm::any_of(module, [&](const llvm::Function& function) {
        return llvm::any_of(llvm::instructions(function), is_flag);
    });
}

void register_targets() {
#define LANEFOLD_REGISTER(NAME)         \
    LLVMInitialize##NAME##TargetInfo(); \
    LLVMInitialize##NAME##Target();     \
    LLVMInitialize##NAME##TargetMC();   \
    LLVMInitialize##NAME##AsmPrinter()
    LANEFOLD_REGISTER(X86);
    LANEFOLD_REGISTER(AArch64);
    LANEFOLD_REGISTER(ARM);
    LANEFOLD_REGISTER(RISCV);
    LANEFOLD_REGISTER(NVPTX);
#undef LANEFOLD_REGISTER
}

// This copy of LLVM is private, so its options reach no other user of LLVM in the process.
void set_option(const char* name, int value) {
    llvm::cl::Option& option = *llvm::cl::getRegisteredOptions().lookup(name);
    option.reset();
    option.addOccurrence(0, name, std::to_string(value));
}

llvm::TargetMachine* new_compiler(const Processor& processor) {
    const llvm::Triple triple(processor.triple);
    std::string fault;
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, fault);
    if (target == nullptr) throw std::runtime_error("LLVM: " + fault);
    if (triple.isNVPTX()) set_option("nvptx-short-ptr", true);  // 32 bits for shared memory
    if (triple.isThumb()) set_option("mve-max-interleave-factor", 4);
    llvm::TargetOptions options;
    options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
    options.MCOptions.ABIName = processor.abi;
    options.MCOptions.AsmVerbose =
        triple.isThumb();  // emitted_loops.cpp reads which accesses are spills
    return target->createTargetMachine(triple, processor.cpu, processor.features, options,
                                       triple.isOSLinux() ? llvm::Reloc::PIC_ : llvm::Reloc::Static,
                                       llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default);
}

// LLVM's objects are never destroyed, since kernels may outlive static destructors.
llvm::TargetMachine*& compiler_for(const Processor& processor) {
    static auto& compilers = *new std::map<std::string, llvm::TargetMachine*>;
    return compilers[processor.triple + " " + processor.cpu + " " + processor.features];
}

// Addresses and the order of instructions are ours (vectorize::flatten, order.h). LLVM's own
// choices spill in register tiles, and take a third of its time. But only x86 adds a scaled index
// to any address for free, and a microcontroller runs instructions in the order given, so there
// LLVM may still move them once they have registers.
void set_options(const llvm::Module& module) {
    const llvm::Triple& triple = module.getTargetTriple();
    set_option("enable-misched", false);
    set_option("enable-post-misched", triple.isThumb());
    set_option("disable-post-ra", !triple.isThumb() && has_long_run_of_stores(module));
    set_option("disable-lsr", triple.isX86());
    set_option("disable-machine-sink", triple.isNVPTX());
}

// LLVM cannot be left half-way. But it generates one function after another, so when this has its
// turn at the end of one, it can empty the rest.
class Abridger final : public llvm::FunctionPass {
public:
    Abridger() : FunctionPass(identity) {}

    bool runOnFunction(llvm::Function& done) override {
        if (has_emptied_ || !ir::is_cancelled()) return false;
        has_emptied_ = true;
        for (llvm::Function& later :
             llvm::make_range(std::next(done.getIterator()), done.getParent()->end())) {
            if (later.isDeclaration()) continue;
            later.dropAllReferences();
            llvm::IRBuilder<>(llvm::BasicBlock::Create(later.getContext(), "", &later))
                .CreateUnreachable();
        }
        return true;
    }

private:
    static inline char identity = 0;
    bool has_emptied_ = false;
};

struct Optimizer {
    llvm::PassInstrumentationCallbacks callbacks;
    llvm::PassBuilder builder;
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graphs;
    llvm::ModuleAnalysisManager modules;
    llvm::ModulePassManager passes;

    explicit Optimizer(llvm::TargetMachine* compiler) : builder(compiler, {}, {}, &callbacks) {
        callbacks.registerShouldRunOptionalPassCallback(
            [](llvm::StringRef, const llvm::Any&) { return !ir::is_cancelled(); });
    }
};

struct Generator {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream{bytes};
    llvm::legacy::PassManager passes;
};

}  // namespace

Processor host_processor() {
    llvm::SubtargetFeatures features;
    for (const auto& feature : llvm::sys::getHostCPUFeatures())
        features.AddFeature(feature.first(), feature.second && feature.first() != slow_feature);
    return {llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(), features.getString()};
}

std::mutex& compiler_mutex() {
    static std::mutex mutex;
    return mutex;
}

[[maybe_unused]] static const bool fork_handler =
    os::on_fork([] { compiler_mutex().lock(); }, [] { compiler_mutex().unlock(); },
                [] { compiler_mutex().unlock(); });

// It holds all of LLVM's objects that point to each other, so that they can be abandoned together.
struct Code::State {
    llvm::TargetMachine*& compiler;
    std::optional<llvm::LLVMContext> context;
    std::optional<llvm::Module> module;
    std::optional<Optimizer> optimizer;
    std::optional<Generator> generator;
    std::map<const llvm::Function*, int64_t> frame_bytes;

    // LLVM tells the size of a frame only by warning of it.
    struct FrameSizes final : llvm::DiagnosticHandler {
        explicit FrameSizes(State& state) : state(state) {}
        bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
            const auto* frame = llvm::dyn_cast<llvm::DiagnosticInfoStackSize>(&info);
            if (frame != nullptr)
                state.frame_bytes[&frame->getFunction()] =
                    static_cast<int64_t>(frame->getStackSize());
            return frame != nullptr;
        }
        State& state;
    };

    int64_t stack_bytes(const llvm::Function& function) {
        int64_t deepest = 0;
        for (const llvm::Instruction& step : llvm::instructions(function)) {
            const auto* call = llvm::dyn_cast<llvm::CallInst>(&step);
            if (call != nullptr && call->getCalledFunction() != nullptr)
                deepest = std::max(deepest, stack_bytes(*call->getCalledFunction()));
        }
        return frame_bytes[&function] + deepest;
    }

    void begin(const Processor& processor) {
        [[maybe_unused]] static const bool has_targets = (register_targets(), true);
        if (compiler == nullptr)
            compiler = new_compiler(processor.triple.empty() ? host_processor() : processor);
        module.emplace("kernel", context.emplace());
        context->setDiagnosticHandler(std::make_unique<FrameSizes>(*this));
        module->setTargetTriple(compiler->getTargetTriple());
        module->setDataLayout(compiler->createDataLayout());
    }

    void optimize() {
        std::string faults;
        llvm::raw_string_ostream stream(faults);
        if (llvm::verifyModule(*module, &stream))
            throw std::logic_error("internal error in the emitter: " + faults);
        auto& [callbacks, builder, loops, functions, call_graphs, modules, passes] =
            optimizer.emplace(compiler);
        builder.registerModuleAnalyses(modules);
        builder.registerCGSCCAnalyses(call_graphs);
        builder.registerFunctionAnalyses(functions);
        builder.registerLoopAnalyses(loops);
        builder.crossRegisterProxies(loops, functions, call_graphs, modules);
        const bool is_huge = llvm::any_of(*module, [](const llvm::Function& function) {
            return function.size() > max_blocks_to_combine;
        });
        check(builder.parsePassPipeline(passes, is_huge ? plain_llvm_passes : llvm_passes));
        if (module->getTargetTriple().isX86() && !is_huge && carries_a_flag(*module))
            check(builder.parsePassPipeline(passes, passes_for_flags));
        // It drops the test for an empty loop, which a small machine would feel.
        if (module->getTargetTriple().isArch32Bit() && !is_huge)
            check(
                builder.parsePassPipeline(passes, "function(correlated-propagation,simplifycfg)"));
        // NVPTX merges neighbouring accesses, but only where they are marked as aligned.
        if (module->getTargetTriple().isNVPTX())
            check(builder.parsePassPipeline(passes, "function(infer-alignment)"));
        // A GPU's loads are early on purpose.
        set_option("instcombine-code-sinking", !module->getTargetTriple().isNVPTX());
        if (module->getTargetTriple().isX86() || module->getTargetTriple().isAArch64())
            use_overflow_flags(*module);
        fence_float_selects(*module);
        passes.run(*module, modules);
        remove_fences(*module);
        if (module->getTargetTriple().isX86()) {
            fence_shifted_products(*module);
            fence_shuffled_bytes(*module);
            test_old_clauses_first(*module);
            if (!compiler->getMCSubtargetInfo()->checkFeatures("+avx512f")) {
                blend_scalar_floats(*module);
                keep_masks_wide(*module);
            }
        }
        optimizer.reset();
    }

    std::string generate(llvm::CodeGenFileType kind) {
        set_options(*module);
        auto& [bytes, stream, passes] = generator.emplace();
        compiler->addPassesToEmitFile(passes, stream, nullptr, kind);
        passes.add(new Abridger);
        passes.run(*module);
        return std::string(bytes);
    }
};

void Code::step(const std::function<void()>& work) {
    const size_t instructions = state_->module ? state_->module->getInstructionCount() : 0;
    run_llvm_step(instructions * bytes_per_instruction, work,
                  [&] { state_.release()->compiler = nullptr; });
    ir::stop_if_cancelled();
}

Code::Code(const Processor& processor, const std::function<void(llvm::Module&)>& fill)
    : state_(new State{compiler_for(processor)}) {
    step([&] {
        state_->begin(processor);
        fill(*state_->module);
    });
    step([&] { state_->optimize(); });
}

// LLVM allocates even as it destroys.
Code::~Code() {
    if (state_ && !has_headroom(1 << 20)) std::ignore = state_.release();
}

std::string Code::llvm_text() {
    std::string text;
    step([&] { llvm::raw_string_ostream(text) << *state_->module; });
    return text;
}

std::string Code::assembly() && {
    std::string text;
    step([&] { text = state_->generate(llvm::CodeGenFileType::AssemblyFile); });
    return text;
}

std::string Code::object() && {
    std::string bytes;
    step([&] { bytes = state_->generate(llvm::CodeGenFileType::ObjectFile); });
    return bytes;
}

int64_t Code::stack_bytes(const std::string& function) const {
    return state_->stack_bytes(*state_->module->getFunction(function));
}

LoadedBytes loaded_bytes(const std::string& object) {
    const auto file = checked(llvm::object::ObjectFile::createObjectFile({object, "kernel"}));
    LoadedBytes bytes;
    for (const llvm::object::SectionRef& section : file->sections()) {
        if ((llvm::object::ELFSectionRef(section).getFlags() & llvm::ELF::SHF_ALLOC) != 0)
            (section.isText() ? bytes.code : bytes.constants) +=
                static_cast<int64_t>(section.getSize());
    }
    return bytes;
}

std::vector<std::string> undefined_symbols(const std::string& object) {
    const auto file = checked(llvm::object::ObjectFile::createObjectFile({object, "kernel"}));
    std::vector<std::string> names;
    for (const llvm::object::SymbolRef& symbol : file->symbols()) {
        if ((checked(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0)
            names.push_back(checked(symbol.getName()).str());
    }
    return names;
}

}  // namespace lanefold::target
