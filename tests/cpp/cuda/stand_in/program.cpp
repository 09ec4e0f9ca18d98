// Intrinsics and memory accesses become calls of stand_in::hardware. All else runs as it stands.
#include "program.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>

#include <cmath>
#include <set>
#include <sstream>

#include "tensor_cores.h"
#include "threads.h"

namespace stand_in {
namespace {

using hardware::Access;

constexpr unsigned global_space = 1;
constexpr unsigned shared_space = 3;

template <class Function>
uint64_t address_of(Function* function) {
    return reinterpret_cast<uint64_t>(function);
}

template <uint32_t bytes>
void copy_async(uint64_t to, uint64_t from, uint32_t bytes_read) {
    hardware::copy_async(to, from, bytes_read, bytes);
}

uint64_t substitute_for(const std::string& intrinsic) {
    static const std::map<std::string, uint64_t> substitutes = {
        {"read.ptx.sreg.tid.x", address_of(hardware::thread_number)},
        {"read.ptx.sreg.ctaid.x", address_of(hardware::group_number)},
        {"barrier.cta.sync.aligned.all", address_of(hardware::barrier)},
        {"shfl.sync.bfly.i32", address_of(hardware::shuffle_butterfly)},
        {"cp.async.ca.shared.global.4.s", address_of(copy_async<4>)},
        {"cp.async.ca.shared.global.8.s", address_of(copy_async<8>)},
        {"cp.async.cg.shared.global.16.s", address_of(copy_async<16>)},
        {"cp.async.commit.group", address_of(hardware::commit_copies)},
        {"cp.async.wait.group", address_of(hardware::wait_for_copies)},
        {"ex2.approx.f32", address_of(exp2f)},
        {"lg2.approx.f", address_of(log2f)},
        {"sin.approx.f", address_of(sinf)},
        {"cos.approx.f", address_of(cosf)},
    };
    const auto found = substitutes.find(intrinsic);
    if (found == substitutes.end()) throw std::runtime_error("unknown intrinsic " + intrinsic);
    return found->second;
}

void check(LLVMErrorRef error) {
    if (error != nullptr) throw std::runtime_error(LLVMGetErrorMessage(error));
}

std::string name_of(LLVMValueRef value) {
    size_t size = 0;
    const char* name = LLVMGetValueName2(value, &size);
    return {name, size};
}

template <class Owner, class Item>
std::vector<Item> all_of(Owner owner, Item (*first)(Owner), Item (*next)(Item)) {
    std::vector<Item> items;
    for (Item item = first(owner); item != nullptr; item = next(item)) items.push_back(item);
    return items;
}

// Without optimization, so that no barrier is duplicated, and since tests are short.
LLVMOrcLLJITRef new_jit() {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    static const char* const triple = LLVMGetDefaultTargetTriple();
    LLVMTargetRef target = nullptr;
    LLVMGetTargetFromTriple(triple, &target, nullptr);
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
        builder,
        LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(LLVMCreateTargetMachine(
            target, triple, "", "+f16c", LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelSmall)));
    LLVMOrcLLJITRef jit = nullptr;
    check(LLVMOrcCreateLLJIT(&jit, builder));
    return jit;
}

class Rewriter {
public:
    explicit Rewriter(LLVMModuleRef module)
        : module_(module),
          context_(LLVMGetModuleContext(module)),
          b(LLVMCreateBuilderInContext(context_)) {}
    ~Rewriter() { LLVMDisposeBuilder(b); }

    // Each entry gets a function "run.NAME" that takes its parameters from an array.
    std::map<std::string, Program::Entry> rewrite() {
        std::map<LLVMValueRef, size_t> shared_bytes = place_shared_memory();
        std::map<std::string, Program::Entry> entries;
        for (LLVMValueRef function : all_of(module_, LLVMGetFirstFunction, LLVMGetNextFunction)) {
            const std::string name = name_of(function);
            if (constexpr std::string_view prefix = "llvm.nvvm."; name.starts_with(prefix))
                LLVMReplaceAllUsesWith(function,
                                       pointer(substitute_for(name.substr(prefix.size()))));
            if (LLVMIsDeclaration(function)) continue;
            if (LLVMGetFunctionCallConv(function) != LLVMPTXKernelCallConv)
                throw std::runtime_error(name + " is not a kernel");
            LLVMSetFunctionCallConv(function, LLVMCCallConv);
            for (auto block : all_of(function, LLVMGetFirstBasicBlock, LLVMGetNextBasicBlock)) {
                for (auto step : all_of(block, LLVMGetFirstInstruction, LLVMGetNextInstruction))
                    is_assembly(step) ? redirect_assembly(step, function) : redirect_access(step);
            }
            add_caller(function, "run." + name);
            entries[name] = {nullptr, LLVMCountParams(function), required_threads(function),
                             shared_bytes[function]};
        }
        return entries;
    }

private:
    LLVMValueRef integer(int bits, uint64_t value) const {
        return LLVMConstInt(LLVMIntTypeInContext(context_, bits), value, 0);
    }
    LLVMTypeRef pointer_type(unsigned space = 0) const {
        return LLVMPointerTypeInContext(context_, space);
    }
    LLVMValueRef pointer(uint64_t address, unsigned space = 0) const {
        return LLVMConstIntToPtr(integer(64, address), pointer_type(space));
    }
    uint64_t size_of(LLVMTypeRef type) const {
        return LLVMStoreSizeOfType(LLVMGetModuleDataLayout(module_), type);
    }

    LLVMValueRef call(uint64_t function, LLVMTypeRef result, std::vector<LLVMValueRef> arguments) {
        std::vector<LLVMTypeRef> types;
        types.reserve(arguments.size());
        for (LLVMValueRef argument : arguments) types.push_back(LLVMTypeOf(argument));
        return LLVMBuildCall2(b, LLVMFunctionType(result, types.data(), types.size(), 0),
                              pointer(function), arguments.data(), arguments.size(), "");
    }

    static LLVMValueRef function_using(LLVMValueRef value) {
        if (LLVMIsAInstruction(value))
            return LLVMGetBasicBlockParent(LLVMGetInstructionParent(value));
        for (LLVMUseRef use = LLVMGetFirstUse(value); use != nullptr; use = LLVMGetNextUse(use)) {
            if (LLVMValueRef function = function_using(LLVMGetUser(use))) return function;
        }
        return nullptr;
    }

    // Returns how much each kernel has.
    std::map<LLVMValueRef, size_t> place_shared_memory() {
        std::map<LLVMValueRef, size_t> totals;
        for (LLVMValueRef global : all_of(module_, LLVMGetFirstGlobal, LLVMGetNextGlobal)) {
            if (LLVMGetPointerAddressSpace(LLVMTypeOf(global)) != shared_space)
                throw std::runtime_error(name_of(global) + " is not in shared memory");
            size_t& bytes = totals[function_using(global)];
            const size_t alignment = LLVMGetAlignment(global);
            bytes = (bytes + alignment - 1) / alignment * alignment;
            LLVMReplaceAllUsesWith(global, pointer(bytes, shared_space));
            bytes += size_of(LLVMGlobalGetValueType(global));
            LLVMDeleteGlobal(global);
        }
        return totals;
    }

    static bool is_assembly(LLVMValueRef step) {
        return LLVMIsACallInst(step) && LLVMIsAInlineAsm(LLVMGetCalledValue(step));
    }

    // The operands pass through an array. A constraint that is a number ties an input to a result.
    void redirect_assembly(LLVMValueRef step, LLVMValueRef function) {
        static std::set<std::string> texts;
        size_t size = 0;
        const char* text = LLVMGetInlineAsmAsmString(LLVMGetCalledValue(step), &size);
        const char* kept = texts.emplace(text, size).first->c_str();
        text = LLVMGetInlineAsmConstraintString(LLVMGetCalledValue(step), &size);
        std::istringstream constraints(std::string(text, size));

        LLVMTypeRef word = LLVMInt64TypeInContext(context_);
        LLVMPositionBuilderBefore(b, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
        LLVMValueRef words = LLVMBuildAlloca(b, LLVMArrayType2(word, size / 2 + 1), "");
        const auto slot = [&](uint64_t number) {
            LLVMValueRef index = integer(64, number);
            return LLVMBuildGEP2(b, word, words, &index, 1, "");
        };
        LLVMPositionBuilderBefore(b, step);
        unsigned results = 0;
        unsigned inputs = 0;
        for (std::string it; std::getline(constraints, it, ',') && it[0] != '~';) {
            if (it[0] == '=') {
                ++results;
                continue;
            }
            LLVMValueRef place = slot(std::isdigit(it[0]) ? std::stoul(it) : results + inputs);
            LLVMBuildStore(b, integer(64, 0), place);
            LLVMBuildStore(b, LLVMGetOperand(step, inputs++), place);
        }
        call(address_of(hardware::run_assembly), LLVMVoidTypeInContext(context_),
             {pointer(address_of(kept)), words});
        while (LLVMUseRef use = LLVMGetFirstUse(step)) {
            LLVMValueRef part = LLVMGetUser(use);
            LLVMValueRef result =
                LLVMBuildLoad2(b, LLVMTypeOf(part), slot(*LLVMGetIndices(part)), "");
            LLVMReplaceAllUsesWith(part, result);
            LLVMSetOperand(part, 0, LLVMGetPoison(LLVMTypeOf(step)));
        }
        LLVMInstructionEraseFromParent(step);
    }

    void redirect_access(LLVMValueRef step) {
        const LLVMOpcode opcode = LLVMGetInstructionOpcode(step);
        if (opcode != LLVMLoad && opcode != LLVMStore && opcode != LLVMAtomicRMW &&
            opcode != LLVMAtomicCmpXchg)
            return;
        const unsigned slot = opcode == LLVMStore ? 1 : 0;
        LLVMValueRef address = LLVMGetOperand(step, slot);
        LLVMTypeRef type = LLVMTypeOf(opcode == LLVMLoad ? step : LLVMGetOperand(step, 1 - slot));
        const unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(address));
        if (space != global_space && space != shared_space)
            throw std::runtime_error("an access is neither global nor shared");
        const Access access = opcode == LLVMLoad    ? Access::Read
                              : opcode == LLVMStore ? Access::Write
                                                    : Access::Atomic;
        LLVMPositionBuilderBefore(b, step);
        LLVMValueRef on_host = call(
            address_of(space == shared_space ? hardware::shared_address : hardware::global_address),
            pointer_type(),
            {LLVMBuildPtrToInt(b, address, LLVMInt64TypeInContext(context_), ""),
             integer(32, size_of(type)), integer(32, LLVMGetAlignment(step)),
             integer(32, uint32_t(access))});
        LLVMSetOperand(step, slot, on_host);
        if (opcode == LLVMAtomicRMW && space == global_space &&
            LLVMGetTypeKind(type) == LLVMFloatTypeKind) {
            LLVMReplaceAllUsesWith(step, call(address_of(hardware::add_flushing), type,
                                              {on_host, LLVMGetOperand(step, 1)}));
            LLVMInstructionEraseFromParent(step);
        }
    }

    void add_caller(LLVMValueRef kernel, const std::string& name) {
        LLVMTypeRef parameter = pointer_type();
        LLVMValueRef caller =
            LLVMAddFunction(module_, name.c_str(),
                            LLVMFunctionType(LLVMVoidTypeInContext(context_), &parameter, 1, 0));
        LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(context_, caller, ""));
        std::vector<LLVMValueRef> arguments;
        for (unsigned k = 0; k < LLVMCountParams(kernel); ++k) {
            LLVMValueRef index = integer(64, k);
            LLVMValueRef slot =
                LLVMBuildGEP2(b, LLVMTypeOf(index), LLVMGetParam(caller, 0), &index, 1, "");
            arguments.push_back(LLVMBuildLoad2(b, LLVMTypeOf(LLVMGetParam(kernel, k)), slot, ""));
        }
        LLVMBuildCall2(b, LLVMGlobalGetValueType(kernel), kernel, arguments.data(),
                       arguments.size(), "");
        LLVMBuildRetVoid(b);
    }

    static uint32_t required_threads(LLVMValueRef kernel) {
        constexpr std::string_view key = "nvvm.reqntid";
        LLVMAttributeRef attribute = LLVMGetStringAttributeAtIndex(
            kernel, LLVMAttributeFunctionIndex, key.data(), key.size());
        if (attribute == nullptr) return 0;
        unsigned size = 0;
        const char* text = LLVMGetStringAttributeValue(attribute, &size);
        return std::stoul(std::string(text, size));
    }

    LLVMModuleRef module_;
    LLVMContextRef context_;
    LLVMBuilderRef b;
};

}  // namespace

Program::Program(const std::string& llvm_text) {
    LLVMOrcLLJITRef jit = new_jit();
    code_ = {jit, [](LLVMOrcLLJITRef it) { LLVMConsumeError(LLVMOrcDisposeLLJIT(it)); }};

    LLVMContextRef context = LLVMContextCreate();
    LLVMModuleRef module = nullptr;
    LLVMMemoryBufferRef text =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(llvm_text.data(), llvm_text.size(), "kernel");
    char* message = nullptr;
    const bool is_malformed = LLVMParseIRInContext2(context, text, &module, &message) != 0;
    LLVMDisposeMemoryBuffer(text);
    if (is_malformed) throw std::runtime_error(message);
    if (!std::string_view(LLVMGetTarget(module)).starts_with("nvptx64"))
        throw std::runtime_error("the module is not bound for PTX");
    LLVMSetTarget(module, LLVMOrcLLJITGetTripleString(jit));
    LLVMSetDataLayout(module, LLVMOrcLLJITGetDataLayoutStr(jit));
    entries_ = Rewriter(module).rewrite();

    LLVMOrcThreadSafeContextRef owner = LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context);
    check(LLVMOrcLLJITAddLLVMIRModule(jit, LLVMOrcLLJITGetMainJITDylib(jit),
                                      LLVMOrcCreateNewThreadSafeModule(module, owner)));
    LLVMOrcDisposeThreadSafeContext(owner);
    for (auto& [name, entry] : entries_) {
        LLVMOrcExecutorAddress address = 0;
        check(LLVMOrcLLJITLookup(jit, &address, ("run." + name).c_str()));
        entry.kernel = reinterpret_cast<decltype(entry.kernel)>(address);
    }
}

}  // namespace stand_in
