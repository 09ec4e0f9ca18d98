// A routine of a kernel that runs in this process: errors, memory and threads are the runtime's.
#include "target/llvm/emit.h"
#include "ir/effects.h"

#include <llvm/IR/Module.h>

#include "ir/routines.h"
#include "target/llvm/control.h"
#include "target/llvm/lifetimes.h"
#include "target/llvm/prefetch.h"

namespace lanefold::target {
namespace {

using ir::Kind;
using ir::Statement;
using Span = std::span<const ir::Value>;

int64_t slot_bytes(ir::Type type) { return (type.bytes() * type.lanes + 7) / 8 * 8; }

int64_t frame_bytes(Span values) {
    int64_t bytes = 0;
    for (ir::Value value : values) bytes += slot_bytes(value.type());
    return bytes;
}

class RoutineEmitter final : ControlEmitter {
public:
    RoutineEmitter(const Routine& routine, const Sites& sites, const Machine& machine,
                   llvm::Module& module, int64_t stack_bytes = 32 << 10)
        : ControlEmitter(*routine.block, machine, module, is_routine),
          routine_(routine),
          sites_(sites),
          on_stack_(stack_allocations(*routine.block, stack_bytes)),
          on_stack_if_small_(repeated_allocations(*routine.block, stack_bytes / 2)) {
        // A loop that folds its tail keeps state in the machine, which a call would lose.
        if (!machine.folds_tails()) cuts_ = Cuts(*routine.block, placement_, is_routine);
    }

    llvm::Function* define(const std::string& name) {
        begin_function(routine_type(), name);
        // So that no spilled vector straddles a cache line.
        function_->addFnAttr(
            llvm::Attribute::getWithStackAlignment(b.getContext(), llvm::Align(64)));
        llvm::IRBuilder<>(on_failure_).CreateRet(b.getInt32(1));

        llvm::Value* frame = function_->getArg(1);
        read(frame, 0, routine_.inputs);
        if (routine_.index)
            values_.bind(routine_.index,
                         b.CreateTrunc(function_->getArg(2), values_.type(routine_.index.type())));
        return finish(frame_bytes(routine_.inputs));
    }

    // One of the kernel's functions. It takes its arguments in registers, after those of a routine.
    llvm::Function* define_function(const std::string& name) {
        std::vector<llvm::Type*> types{b.getPtrTy(), b.getPtrTy()};
        for (const ir::Value input : routine_.inputs) types.push_back(values_.type(input.type()));
        begin_function(llvm::FunctionType::get(b.getInt32Ty(), types, false), name);
        function_->setLinkage(llvm::Function::InternalLinkage);
        llvm::IRBuilder<>(on_failure_).CreateRet(b.getInt32(1));
        for (size_t k = 0; k < routine_.inputs.size(); ++k)
            values_.bind(routine_.inputs[k], function_->getArg(k + 2));
        return finish(0);
    }

private:
    using ControlEmitter::emit;

    llvm::Function* finish(int64_t offset_of_results) {
        if (uses_heap(*routine_.block)) heap_mark_ = service("lanefold_mark", b.getInt64Ty(), {});
        emit(*routine_.block, nullptr);
        write(function_->getArg(1), offset_of_results, routine_.block->yields);
        b.CreateRet(b.getInt32(0));
        move_out(*function_, pieces_);
        return function_;
    }

    llvm::FunctionType* routine_type() {
        return llvm::FunctionType::get(b.getInt32Ty(), {b.getPtrTy(), b.getPtrTy(), b.getInt64Ty()},
                                       false);
    }

    llvm::Value* service(const char* name, llvm::Type* result,
                         std::vector<llvm::Value*> arguments) {
        arguments.insert(arguments.begin(), function_->getArg(0));
        std::vector<llvm::Type*> types;
        types.reserve(arguments.size());
        for (llvm::Value* argument : arguments) types.push_back(argument->getType());
        return b.CreateCall(
            module_.getOrInsertFunction(name, llvm::FunctionType::get(result, types, false)),
            arguments);
    }

    void read(llvm::Value* frame, int64_t offset, Span variables) {
        for (ir::Value variable : variables) {
            const ir::Type type = variable.type();
            llvm::Value* slot = b.CreatePtrAdd(frame, b.getInt64(offset));
            values_.bind(
                variable,
                values_.from_memory(
                    b.CreateAlignedLoad(values_.memory_type(type), slot, llvm::Align(8)), type));
            offset += slot_bytes(type);
        }
    }

    void write(llvm::Value* frame, int64_t offset, Span values) {
        for (ir::Value value : values) {
            llvm::Value* slot = b.CreatePtrAdd(frame, b.getInt64(offset));
            b.CreateAlignedStore(values_.to_memory(values_[value], value.type()), slot,
                                 llvm::Align(8));
            offset += slot_bytes(value.type());
        }
    }

    // A frame serves for one call. In a long function all share their memory, or LLVM would hoist
    // the address of each slot of each frame out of a loop.
    llvm::Value* frame_with(Span inputs, Span outputs = {}) {
        if (call_frame_ == nullptr || cuts_.empty()) {
            call_frame_ = llvm::cast<llvm::AllocaInst>(values_.stack_memory(0));
            call_frame_bytes_ = 0;
        }
        call_frame_bytes_ = std::max(call_frame_bytes_, frame_bytes(inputs) + frame_bytes(outputs));
        call_frame_->setAllocatedType(llvm::ArrayType::get(b.getInt8Ty(), call_frame_bytes_));
        write(call_frame_, 0, inputs);
        return call_frame_;
    }

    void record_failure(const Statement& raiser, Span details) override {
        if (details_ == nullptr) details_ = values_.stack_memory(8 * ir::max_check_details);
        write(details_, 0, details);
        service("lanefold_fail", b.getVoidTy(),
                {b.getInt64(sites_.number(raiser)), details_, b.getInt64(details.size())});
    }

    void pass_on_failure(llvm::Value* status) {
        leave_if(b.CreateIsNotNull(status), on_failure_, values_.unlikely());
    }

    bool uses_heap(const Statement& statement) const {
        if (statement.is(Kind::Allocate)) return !on_stack_.contains(statement.results[0]);
        if (statement.is(Kind::Call))
            return statement.callee == ir::Callee::Host ||
                   (statement.callee == ir::Callee::Function && sites_.do_calls_allocate());
        return std::any_of(statement.blocks.begin(), statement.blocks.end(),
                           [&](const ir::Block& block) { return uses_heap(block); });
    }
    bool uses_heap(const ir::Block& block) const override {
        return std::any_of(block.statements.begin(), block.statements.end(),
                           [&](const Statement& s) { return uses_heap(s); });
    }

    // Only what allocates pays for this, so a loop that seldom does runs at full speed.
    void release_dead_blocks() {
        service("lanefold_release", b.getVoidTy(),
                {heap_mark_, frame_with(live_), b.getInt64(live_.size())});
    }

    void call_function(const Statement& call) {
        constexpr int64_t stack_bytes = 1 << 10;
        const std::string name = "lanefold.function" + std::to_string(call.number);
        llvm::Function* callee = module_.getFunction(name);
        if (callee == nullptr) {
            const Routine routine = Routine::entry(sites_.function(call.number));
            callee = RoutineEmitter(routine, sites_, values_.machine, module_, stack_bytes)
                         .define_function(name);
        }
        llvm::Value* frame = frame_with({}, call.results);
        llvm::Value* limit = b.CreateLoad(b.getPtrTy(), function_->getArg(0));
        raise_if(b.CreateICmpULT(frame, limit), call, {});
        std::vector<llvm::Value*> arguments{function_->getArg(0), frame};
        for (const ir::Value argument : call.operands) arguments.push_back(values_[argument]);
        pass_on_failure(b.CreateCall(callee, arguments));
        read(frame, 0, call.results);
    }

    // A signal must not cut it short, since it may hold a lock.
    void call_foreign(const Statement& call) {
        std::vector<llvm::Value*> arguments;
        std::vector<llvm::Type*> types;
        for (const ir::Value argument : Span(call.operands).subspan(1)) {
            const ir::Type type = argument.type();
            const bool is_narrow = !type.is_float() && type.bytes() < 4;
            arguments.push_back(
                is_narrow ? b.CreateIntCast(values_[argument], b.getInt32Ty(), type.is_signed())
                          : values_[argument]);
            types.push_back(arguments.back()->getType());
        }
        llvm::Type* result =
            call.results.empty() ? b.getVoidTy() : values_.memory_type(call.results[0].type());
        service("lanefold_leave", b.getVoidTy(), {});
        llvm::Value* value =
            b.CreateCall(llvm::FunctionType::get(result, types, false),
                         b.CreateIntToPtr(values_[call.operands[0]], b.getPtrTy()), arguments);
        service("lanefold_resume", b.getVoidTy(), {});
        for (const ir::Value variable : call.results)
            values_.bind(variable, values_.from_memory(value, variable.type()));
    }

    void call(const Statement& call) {
        if (uses_heap(call)) release_dead_blocks();
        if (call.callee == ir::Callee::Function) return call_function(call);
        if (call.callee == ir::Callee::Foreign) return call_foreign(call);
        if (call.callee == ir::Callee::Routine && call.number == ir::clock_routine) {
            const auto counter = module_.getTargetTriple().isX86()
                                     ? llvm::Intrinsic::readcyclecounter
                                     : llvm::Intrinsic::readsteadycounter;
            return values_.bind(call.results[0], b.CreateIntrinsic(counter, {}));
        }
        if (call.callee == ir::Callee::Routine) {
            llvm::Value* result = service("lanefold_routine", b.getInt64Ty(),
                                          {b.getInt64(call.number), frame_with(call.operands)});
            leave_if(b.CreateIsNeg(result), on_failure_, values_.unlikely());
            return values_.bind(call.results[0], result);
        }
        llvm::Value* answer = service("lanefold_ask", b.getPtrTy(),
                                      {b.getInt64(call.number), values_[call.operands[0]]});
        leave_if(b.CreateIsNull(answer), on_failure_, values_.unlikely());
        values_.bind(call.results[0], answer);
    }

    llvm::Value* on_heap(const Statement& statement) {
        llvm::Value* memory = service(
            "lanefold_allocate", b.getPtrTy(),
            {values_[statement.operands[0]], b.getInt64(statement.zeroed + statement.traced),
             heap_mark_, frame_with(live_), b.getInt64(live_.size())});
        raise_if(b.CreateIsNull(memory), statement, statement.operands);
        return memory;
    }

    llvm::Value* wherever_it_fits(const Statement& statement) {
        llvm::Value* bytes = values_[statement.operands[0]];
        llvm::Value* slot = values_.stack_memory(small_allocation_bytes);
        llvm::BasicBlock* small = values_.new_block("small");
        llvm::BasicBlock* large = values_.new_block("large");
        llvm::BasicBlock* after = values_.new_block("allocated");
        b.CreateCondBr(b.CreateICmpUGT(bytes, b.getInt64(small_allocation_bytes)), large, small,
                       values_.unlikely());
        b.SetInsertPoint(small);
        if (statement.zeroed) b.CreateMemSet(slot, b.getInt8(0), bytes, llvm::Align(64));
        b.CreateBr(after);
        b.SetInsertPoint(large);
        llvm::Value* block = on_heap(statement);
        large = b.GetInsertBlock();
        b.CreateBr(after);
        b.SetInsertPoint(after);
        llvm::PHINode* memory = b.CreatePHI(b.getPtrTy(), 2);
        memory->addIncoming(slot, small);
        memory->addIncoming(block, large);
        return memory;
    }

    void allocate(const Statement& statement) override {
        const ir::Value bytes = statement.operands[0];
        llvm::Value* memory = nullptr;
        if (on_stack_.contains(statement.results[0])) {
            // An empty list needs an address of its own, which is its identity.
            memory = values_.stack_memory(std::max<int64_t>(*bytes.as_integer(), 1));
            if (statement.zeroed)
                b.CreateMemSet(memory, b.getInt8(0), values_[bytes], llvm::Align(64));
        } else {
            memory = on_stack_if_small_.contains(statement.results[0]) ? wherever_it_fits(statement)
                                                                       : on_heap(statement);
        }
        values_.bind(statement.results[0], memory);
        allocated_.insert(statement.results[0]);
    }

    Span emit_arm(const Statement& owner, size_t block) override {
        if (!is_lazy(owner, block)) return ControlEmitter::emit_arm(owner, block);
        const Span results = owner.is(Kind::If) ? owner.results : Span();
        const Routine routine = Routine::within(owner);
        if (uses_heap(*routine.block)) release_dead_blocks();
        llvm::Value* code =
            service("lanefold_lazy_routine", b.getPtrTy(), {b.getInt64(sites_.number(owner))});
        llvm::Value* frame = frame_with(routine.inputs, results);
        pass_on_failure(
            b.CreateCall(routine_type(), code, {function_->getArg(0), frame, b.getInt64(0)}));
        read(frame, frame_bytes(routine.inputs), results);
        return results;
    }

    void threaded_loop(const Statement& loop) {
        const Routine routine = Routine::within(loop);
        if (uses_heap(loop)) release_dead_blocks();
        const std::string name =
            function_->getName().str() + ".chunk" + std::to_string(sites_.number(loop));
        llvm::Function* body =
            RoutineEmitter(routine, sites_, values_.machine, module_).define(name);
        body->setLinkage(llvm::Function::InternalLinkage);
        const auto bound = [&](ir::Value value) {
            return b.CreateSExt(values_[value], b.getInt64Ty());
        };
        const ir::Effects does = ir::effects(loop.body());
        pass_on_failure(service("lanefold_threaded_loop", b.getInt32Ty(),
                                {body, frame_with(routine.inputs), bound(loop.begin()),
                                 bound(loop.end()), b.getInt64(does.raises || does.may_not_end)}));
    }

    void before_next_iteration(const Statement& loop) override {
        if (!loop.is(Kind::For)) return;
        for (const ColumnWalk& walk : column_walks(loop, allocated_)) {
            llvm::Value* ahead =
                b.CreatePtrAdd(values_[walk.address],
                               b.CreateMul(values_[walk.step], b.getInt64(prefetch_distance)));
            for (int64_t byte = walk.last - walk.first; byte >= 0;
                 byte -= values_.machine.cache_line_bytes) {
                prefetch(ahead, walk.first + byte);
            }
        }
        for (const PickedRow& row : picked_rows(loop)) prefetch(loop, row);
    }

    void prefetch(llvm::Value* address, int64_t offset) {
        // For reading, into every level, of data.
        b.CreateIntrinsic(llvm::Intrinsic::prefetch, {b.getPtrTy()},
                          {b.CreatePtrAdd(address, b.getInt64(offset)), b.getInt32(0),
                           b.getInt32(3), b.getInt32(1)});
    }

    // The later pick has not been checked, but a prefetch never faults.
    void prefetch(const Statement& loop, const PickedRow& row) {
        std::vector<std::pair<ir::Value, llvm::Value*>> own{{loop.index(), values_[loop.index()]}};
        for (const auto& [value, usual] : row.steps) own.emplace_back(value, values_.held(value));
        const auto number = [&](int n) {
            return llvm::ConstantInt::get(own[0].second->getType(), n);
        };
        values_.bind(loop.index(),
                     b.CreateBinaryIntrinsic(llvm::Intrinsic::smin,
                                             b.CreateAdd(own[0].second, number(picks_ahead)),
                                             b.CreateSub(values_[loop.end()], number(1))));
        for (const auto& [value, usual] : row.steps) {
            if (value.is(row.pick->results[0])) {
                emit_access(*row.pick, values_);
            } else if (usual) {
                values_.bind(value, values_.held(usual));
            } else {
                values_.compute(value);
            }
        }
        for (int line = 0; line < lines_of_a_picked_row; ++line)
            prefetch(values_[row.steps.back().first],
                     int64_t{line} * values_.machine.cache_line_bytes);
        for (const auto& [value, held] : own) values_.bind(value, held);
    }

    void emit(const Statement& statement, Join* loop_end) override {
        if (statement.marks.threaded) return threaded_loop(statement);
        if (statement.is(Kind::Call)) return call(statement);
        ControlEmitter::emit(statement, loop_end);
    }

    const Routine& routine_;
    const Sites& sites_;
    ir::ValueSet on_stack_;
    ir::ValueSet on_stack_if_small_;
    ir::ValueSet allocated_;
    llvm::Value* heap_mark_ = nullptr;
    llvm::Value* details_ = nullptr;
    llvm::AllocaInst* call_frame_ = nullptr;
    int64_t call_frame_bytes_ = 0;
};

}  // namespace

llvm::Function* emit(const Routine& routine, const std::string& name, const Sites& sites,
                     const Machine& machine, llvm::Module& module) {
    return RoutineEmitter(routine, sites, machine, module).define(name);
}

}  // namespace lanefold::target
