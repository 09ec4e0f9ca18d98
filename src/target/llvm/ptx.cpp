// Values and control flow are emitted as for a CPU. What differs is here: memory spaces, atomics,
// and the ways in which threads meet.
#include "target/llvm/ptx.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include <numbers>

#include "ir/operations.h"
#include "target/llvm/codegen.h"
#include "target/llvm/control.h"
#include "target/llvm/tensor_cores.h"

namespace lanefold::target {
namespace {

using ir::Kind;
using ir::Op;
using ir::Statement;
namespace Intrinsic = llvm::Intrinsic;

constexpr unsigned global_space = 1;
constexpr unsigned shared_space = 3;
constexpr int warp_size = 32;
constexpr int widest_access_bytes = 16;

const Machine scalar_machine;  // the description matters only to vectors, and a launch has none

bool holds(const Statement& launch, const std::function<bool(const Statement&)>& test) {
    bool found = false;
    walk(launch.body(), [&](const Statement& statement) { found |= test(statement); });
    return found;
}

bool takes_four_warps(const Statement& statement) {
    return statement.is(Kind::Multiply) && ir::TileProduct::of(statement)->takes_four_warps();
}

class EntryEmitter final : ControlEmitter {
public:
    EntryEmitter(const Statement& launch, llvm::Module& module)
        : ControlEmitter(launch.body(), scalar_machine, module), launch_(launch) {
        placement_ = ir::Placement::for_launch(launch);
    }

    void emit_entry(const std::string& name) {
        const Span parameters = launch_.parameters();
        std::vector<llvm::Type*> types;
        for (const ir::Value parameter : parameters) {
            types.push_back(parameter.type().is_pointer()
                                ? static_cast<llvm::Type*>(b.getPtrTy(global_space))
                                : b.getInt64Ty());
        }
        begin_function(llvm::FunctionType::get(b.getVoidTy(), types, false), name);
        function_->setCallingConv(llvm::CallingConv::PTX_Kernel);
        function_->addFnAttr(llvm::Attribute::Convergent);
        // Then ptxas never takes more registers than a group of this size can have.
        function_->addFnAttr("nvvm.reqntid", std::to_string(launch_.threads));
        llvm::IRBuilder<>(on_failure_).CreateRetVoid();

        values_.bind(launch_.group(),
                     position(Intrinsic::nvvm_read_ptx_sreg_ctaid_x, ir::max_groups));
        values_.bind(launch_.thread(),
                     position(Intrinsic::nvvm_read_ptx_sreg_tid_x, launch_.threads));
        for (size_t k = 0; k < parameters.size(); ++k)
            values_.bind(parameters[k], from_word(function_->getArg(k), parameters[k].type()));
        ControlEmitter::emit(launch_.body(), nullptr);
        b.CreateRetVoid();
    }

private:
    llvm::Value* position(Intrinsic::ID which, uint32_t count) {
        auto* read = llvm::cast<llvm::CallInst>(b.CreateIntrinsic(which, {}));
        read->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, count)});
        return read;
    }

    llvm::Value* from_word(llvm::Value* word, ir::Type type) {
        if (type.is_pointer()) return b.CreateAddrSpaceCast(word, b.getPtrTy());
        return b.CreateBitCast(b.CreateTrunc(word, b.getIntNTy(type.bits())), values_.type(type));
    }

    // The special function unit's versions, for math="fast".
    llvm::Value* builtin(ir::Function function, llvm::Value* x) {
        const auto apply = [&](Intrinsic::ID which, llvm::Value* operand) {
            return b.CreateIntrinsic(b.getFloatTy(), which, {operand});
        };
        const auto times = [&](llvm::Value* operand, float factor) {
            return b.CreateFMul(operand, llvm::ConstantFP::get(b.getFloatTy(), factor));
        };
        using enum ir::Function;
        switch (function) {
        case Exp2: return apply(Intrinsic::nvvm_ex2_approx, x);
        case Log2: return apply(Intrinsic::nvvm_lg2_approx_f, x);
        case Exp: return builtin(Exp2, times(x, std::numbers::log2e_v<float>));
        case Log: return times(builtin(Log2, x), std::numbers::ln2_v<float>);
        case Sin: return apply(Intrinsic::nvvm_sin_approx_f, x);
        case Cos: return apply(Intrinsic::nvvm_cos_approx_f, x);
        default: throw std::logic_error("the emitter needs lower-math to have run");
        }
    }

    // ptxas has its own scheduler. A Multiply of four warps stands twice: where it starts, and
    // after the copies that follow it, where it is waited for.
    std::vector<Step> steps_of(const ir::Block& block) override {
        std::vector<Step> steps;
        const Statement* running = nullptr;
        const auto wait_if = [&](bool must) {
            if (must && running != nullptr) steps.push_back({{}, std::exchange(running, nullptr)});
        };
        const auto is_running = [&](ir::Value operand) {
            return running != nullptr && std::ranges::any_of(running->results, [&](ir::Value it) {
                       return it.is(operand);
                   });
        };
        for (size_t k = 0; k <= block.statements.size(); ++k) {
            for (const ir::Value value : placement_.before(block, k)) {
                wait_if(std::ranges::any_of(value.operands(), is_running));
                steps.push_back({value});
            }
            wait_if(k == block.statements.size() || !block.statements[k].in_flight);
            if (k == block.statements.size()) break;
            steps.push_back({{}, &block.statements[k]});
            if (takes_four_warps(block.statements[k])) running = &block.statements[k];
        }
        return steps;
    }

    void compute(ir::Value value) override {
        if (!value.is(Op::Call)) return values_.compute(value);
        values_.bind(value, builtin(static_cast<ir::Function>(value.payload()), values_[value[0]]));
    }

    // A check only ends its thread. The passes have added the code that records an error.
    void record_failure(const Statement& /*raiser*/, Span /*details*/) override {}

    void allocate(const Statement& statement) override {
        auto* type = llvm::ArrayType::get(b.getInt8Ty(), *statement.operands[0].as_integer());
        auto* memory = new llvm::GlobalVariable(
            module_, type, false, llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
            "shared", nullptr, llvm::GlobalValue::NotThreadLocal, shared_space);
        const bool holds_tiles = holds(launch_, [&](const Statement& it) {
            return it.is(Kind::Multiply) && it.operands[0].is(statement.results[0]);
        });
        memory->setAlignment(llvm::Align(holds_tiles ? ir::Tile::alignment : widest_access_bytes));
        shared_[statement.results[0]] = memory;
    }

    // Shared addresses are summed in 32 bits. Constant terms come last, so that they fold into the
    // instruction, and LLVM sees which accesses are neighbours.
    llvm::Value* element_address(const Statement& access) {
        const ir::Value array = access.array();
        const auto shared = shared_.find(address_of(array));
        llvm::Value* address =
            shared != shared_.end()
                ? shared->second
                : b.CreateAddrSpaceCast(values_[address_of(array)], b.getPtrTy(global_space));
        llvm::Type* width = module_.getDataLayout().getIndexType(address->getType());
        const auto narrow = [&](ir::Value value) { return b.CreateTrunc(values_[value], width); };
        llvm::Value* constant = llvm::ConstantInt::get(width, 0);
        for (size_t axis = 0; axis < rank_of(array); ++axis) {
            ir::Value subscript = access.subscripts()[axis];
            const ir::Value stride = strides_of(array)[axis];
            while (stride.is(Op::Literal) && subscript.is(Op::Add) &&
                   subscript[1].is(Op::Literal)) {
                constant = b.CreateAdd(constant, b.CreateMul(narrow(subscript[1]), narrow(stride)));
                subscript = subscript[0];
            }
            llvm::Value* term = b.CreateMul(narrow(subscript), narrow(stride));
            if (llvm::isa<llvm::Constant>(term)) {
                constant = b.CreateAdd(constant, term);
            } else {
                address = b.CreatePtrAdd(address, term);
            }
        }
        return b.CreatePtrAdd(address, constant);
    }

    // Runs `work` where the condition holds, and leaves the builder after it. ptxas turns so short
    // a branch into a predicate.
    void only_if(llvm::Value* condition, llvm::function_ref<void()> work) {
        llvm::BasicBlock* taken = values_.new_block("gated");
        llvm::BasicBlock* after = values_.new_block("after");
        b.CreateCondBr(condition, taken, after);
        b.SetInsertPoint(taken);
        work();
        b.CreateBr(after);
        b.SetInsertPoint(after);
    }

    using Run = std::span<const Statement>;

    llvm::Type* memory_type(Run run) {
        llvm::Type* element = values_.memory_type(run[0].array().type());
        return run.size() == 1 ? element : llvm::FixedVectorType::get(element, run.size());
    }
    static llvm::Align alignment(Run run) {
        return llvm::Align(run.size() * run[0].array().type().bytes());
    }
    // The values of stores, or the fallbacks of loads.
    llvm::Value* contents(Run run) {
        llvm::Value* whole = llvm::PoisonValue::get(memory_type(run));
        for (size_t k = 0; k < run.size(); ++k) {
            llvm::Value* part = values_.to_memory(values_[run[k].stored()], run[k].array().type());
            whole = run.size() == 1 ? part : b.CreateInsertElement(whole, part, k);
        }
        return whole;
    }

    void load(Run run) {
        const Statement& first = run[0];
        llvm::Value* address = element_address(first);
        if (first.in_flight) {
            sources_[first.results[0]] = {address, values_[first.gate()]};
            return;
        }
        llvm::LoadInst* loaded = nullptr;
        const auto read = [&] {
            loaded = b.CreateAlignedLoad(memory_type(run), address, alignment(run));
            if (first.atomic) loaded->setAtomic(llvm::AtomicOrdering::Monotonic, whole_device());
        };
        llvm::Value* whole = nullptr;
        if (first.gate().is_true()) {
            read();
            whole = loaded;
        } else {
            llvm::Value* otherwise = contents(run);
            llvm::BasicBlock* before = b.GetInsertBlock();
            only_if(values_[first.gate()], read);
            llvm::PHINode* either = b.CreatePHI(loaded->getType(), 2);
            either->addIncoming(loaded, loaded->getParent());
            either->addIncoming(otherwise, before);
            whole = either;
        }
        for (size_t k = 0; k < run.size(); ++k) {
            llvm::Value* part = run.size() == 1 ? whole : b.CreateExtractElement(whole, k);
            values_.bind(run[k].results[0], values_.from_memory(part, first.array().type()));
        }
    }

    // Where the load's gate is false, no bytes are read and zeros are written.
    void copy(Run run, llvm::Value* to) {
        const auto [from, gate] = sources_.at(run[0].stored());
        const uint64_t bytes = alignment(run).value();
        b.CreateIntrinsic(bytes == 16  ? Intrinsic::nvvm_cp_async_cg_shared_global_16_s
                          : bytes == 8 ? Intrinsic::nvvm_cp_async_ca_shared_global_8_s
                                       : Intrinsic::nvvm_cp_async_ca_shared_global_4_s,
                          {to, from, b.CreateSelect(gate, b.getInt32(bytes), b.getInt32(0))});
    }

    void store(Run run) {
        const Statement& first = run[0];
        llvm::Value* address = element_address(first);
        llvm::Value* value = first.in_flight ? nullptr : contents(run);
        const auto write = [&] {
            if (first.in_flight) return copy(run, address);
            if (first.atomic) return update(*first.atomic, first.array().type(), address, value);
            b.CreateAlignedStore(value, address, alignment(run));
        };
        first.gate().is_true() ? write() : only_if(values_[first.gate()], write);
    }

    // A run is emitted at its last access, when all its operands are at hand.
    void access(const Statement& statement) {
        if (run_.empty()) run_ = {&statement, size_t(statement.marks.lanes)};
        if (&statement != &run_.back()) return;
        const Run run = std::exchange(run_, {});
        statement.is(Kind::Load) ? load(run) : store(run);
    }

    static llvm::AtomicRMWInst::BinOp atomic_operation(Op op, ir::Type type) {
        using Atomic = llvm::AtomicRMWInst;
        switch (op) {
        case Op::Add: return type.is_float() ? Atomic::FAdd : Atomic::Add;
        case Op::Min: return type.is_signed() ? Atomic::Min : Atomic::UMin;
        case Op::Max: return type.is_signed() ? Atomic::Max : Atomic::UMax;
        case Op::And: return Atomic::And;
        case Op::Or: return Atomic::Or;
        case Op::Xor: return Atomic::Xor;
        default: throw std::logic_error("internal error: no such atomic operation");
        }
    }

    llvm::SyncScope::ID whole_device() const {
        return b.getContext().getOrInsertSyncScopeID("device");
    }

    void update(Op op, ir::Type type, llvm::Value* address, llvm::Value* value) {
        const auto in_hardware = [&] {
            b.CreateAtomicRMW(atomic_operation(op, type), address, value, llvm::Align(type.bytes()),
                              llvm::AtomicOrdering::Monotonic, whole_device());
        };
        if (type != ir::Scalar::F32 || address->getType()->getPointerAddressSpace() != global_space)
            return in_hardware();
        // atom.global.add.f32 flushes subnormal operands and results. Beside a term of 2^-100 or
        // more, a subnormal is rounded away in any case, and the sum is 0 or normal.
        llvm::Value* is_tiny = b.CreateFCmpOLT(b.CreateUnaryIntrinsic(Intrinsic::fabs, value),
                                               llvm::ConstantFP::get(value->getType(), 0x1p-100));
        only_if(b.CreateNot(is_tiny), in_hardware);
        only_if(is_tiny, [&] { add_by_exchange(address, value); });
    }

    void add_by_exchange(llvm::Value* address, llvm::Value* term) {
        constexpr auto relaxed = llvm::AtomicOrdering::Monotonic;
        llvm::BasicBlock* again = values_.new_block("again");
        llvm::BasicBlock* done = values_.new_block("added");
        b.CreateBr(again);
        b.SetInsertPoint(again);
        llvm::LoadInst* old = b.CreateAlignedLoad(b.getInt32Ty(), address, llvm::Align(4));
        old->setAtomic(relaxed, whole_device());
        llvm::Value* sum = b.CreateBitCast(
            b.CreateFAdd(b.CreateBitCast(old, term->getType()), term), b.getInt32Ty());
        leave_if(b.CreateICmpEQ(sum, old), done, nullptr);  // as when the term is 0
        llvm::Value* exchanged = b.CreateAtomicCmpXchg(address, old, sum, llvm::Align(4), relaxed,
                                                       relaxed, whole_device());
        b.CreateCondBr(b.CreateExtractValue(exchanged, 1), done, again);
        b.SetInsertPoint(done);
    }

    void exchange(const Statement& statement) {
        const auto every_lane = b.getInt32(UINT32_MAX >> std::max(0, warp_size - launch_.threads));
        values_.bind(
            statement.results[0],
            b.CreateIntrinsic(Intrinsic::nvvm_shfl_sync_bfly_i32,
                              {every_lane, values_[statement.operands[0]],
                               values_[statement.operands[1]], b.getInt32(warp_size - 1)}));
    }

    void barrier(const Statement& statement) {
        if (has_copies_) {
            b.CreateIntrinsic(Intrinsic::nvvm_cp_async_commit_group, {});
            b.CreateIntrinsic(Intrinsic::nvvm_cp_async_wait_group, {b.getInt32(statement.number)});
        }
        if (has_four_warp_products_) TensorCoreEmitter::publish(b);
        b.CreateIntrinsic(Intrinsic::nvvm_barrier_cta_sync_aligned_all, {b.getInt32(0)});
    }

    void multiply(const Statement& statement) {
        const ir::TileProduct form = *ir::TileProduct::of(statement);
        TensorCoreEmitter::Registers sums = std::exchange(running_sums_, {});
        if (sums.empty()) {
            llvm::Value* memory =
                b.CreatePtrToInt(shared_.at(statement.operands[0]), b.getInt32Ty());
            const auto tile = [&](size_t k) {
                return b.CreateAdd(memory, values_[statement.operands[1 + k]]);
            };
            for (const ir::Value sum : Span(statement.operands).subspan(ir::TileProduct::first_sum))
                sums.push_back(values_[sum]);
            sums = TensorCoreEmitter(b, form, values_[launch_.thread()], {tile(0), tile(1)})
                       .start(std::move(sums));
            if (form.takes_four_warps()) return running_sums_.swap(sums);
        } else {
            sums = TensorCoreEmitter::wait(b, sums);
        }
        for (size_t k = 0; k < sums.size(); ++k) values_.bind(statement.results[k], sums[k]);
    }

    void emit(const Statement& statement, Join* loop_end) override {
        switch (statement.kind) {
        case Kind::Load:
        case Kind::Store: return access(statement);
        case Kind::Exchange: return exchange(statement);
        case Kind::Barrier: return barrier(statement);
        case Kind::Multiply: return multiply(statement);
        default: return ControlEmitter::emit(statement, loop_end);
        }
    }

    struct Source {
        llvm::Value* address;
        llvm::Value* gate;
    };

    const Statement& launch_;
    const bool has_copies_ = holds(launch_, &Statement::in_flight);
    const bool has_four_warp_products_ = holds(launch_, takes_four_warps);
    ir::ValueMap<llvm::Value*> shared_;
    ir::ValueMap<Source> sources_;  // of the loads in flight
    Run run_;
    TensorCoreEmitter::Registers running_sums_;
};

}  // namespace

Ptx compile_to_ptx(std::span<const PtxEntry> entries, int sm) {
    const std::lock_guard lock(compiler_mutex());
    // PTX 7.8 is the oldest that knows sm_90, and 8.0 the oldest that knows sm_90a.
    const bool is_for_hopper = std::ranges::any_of(
        entries, [](const PtxEntry& entry) { return holds(*entry.launch, takes_four_warps); });
    Code code({"nvptx64-nvidia-cuda", "sm_" + std::to_string(sm) + (is_for_hopper ? "a" : ""),
               is_for_hopper ? "+ptx80" : "+ptx78"},
              [&](llvm::Module& module) {
                  for (const auto& [launch, name] : entries)
                      EntryEmitter(*launch, module).emit_entry(name);
              });
    Ptx ptx{code.llvm_text()};
    ptx.text = std::move(code).assembly();
    return ptx;
}

}  // namespace lanefold::target
