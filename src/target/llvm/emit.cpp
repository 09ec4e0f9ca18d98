// Control flow, errors and calls between routines.
#include "target/llvm/emit.h"

#include <llvm/IR/Module.h>

#include "target/llvm/lifetimes.h"
#include "target/llvm/order.h"
#include "target/llvm/prefetch.h"
#include "target/llvm/values.h"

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

class FunctionEmitter {
public:
    FunctionEmitter(const Routine& routine, const Sites& sites, const Machine& machine,
                    llvm::Module& module)
        : routine_(routine),
          sites_(sites),
          module_(module),
          b(module.getContext()),
          values_(b, machine),
          placement_(*routine.block, true, is_routine),
          on_stack_(stack_allocations(*routine.block)) {}

    llvm::Function* emit(const std::string& name) {
        function_ =
            llvm::Function::Create(routine_type(), llvm::Function::ExternalLinkage, name, module_);
        function_->addFnAttr(llvm::Attribute::NoUnwind);
        // So that no spilled vector straddles a cache line.
        function_->addFnAttr(
            llvm::Attribute::getWithStackAlignment(b.getContext(), llvm::Align(64)));
        function_->addFnAttr("prefer-vector-width",
                             std::to_string(8 * values_.machine.vector_bytes));
        b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "entry", function_));
        on_failure_ = values_.new_block("failed");
        llvm::IRBuilder<>(on_failure_).CreateRet(b.getInt32(1));

        llvm::Value* frame = function_->getArg(1);
        read(frame, 0, routine_.inputs);
        if (routine_.index)
            values_.bind(routine_.index,
                         b.CreateTrunc(function_->getArg(2), values_.type(routine_.index.type())));
        emit(*routine_.block, mark_heap(*routine_.block), nullptr);
        write(frame, frame_bytes(routine_.inputs), routine_.block->yields);
        b.CreateRet(b.getInt32(0));
        return function_;
    }

private:
    // A place where control flow meets, and the variables that it binds.
    struct Join {
        llvm::BasicBlock* block;
        Span variables;
        std::vector<llvm::PHINode*> phis;
    };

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

    llvm::Value* frame_with(Span inputs, Span outputs = {}) {
        llvm::Value* frame = values_.stack_memory(frame_bytes(inputs) + frame_bytes(outputs));
        write(frame, 0, inputs);
        return frame;
    }

    Join join(const char* name, Span variables) {
        Join made{values_.new_block(name), variables};
        llvm::IRBuilder<> inside(made.block);
        for (ir::Value variable : variables)
            made.phis.push_back(inside.CreatePHI(values_.held_type(variable.type()), 2));
        return made;
    }

    // Gives the join its values for the edge from the current block, which the caller then makes.
    llvm::BasicBlock* edge_to(Join& to, Span values) {
        for (size_t k = 0; k < values.size(); ++k) {
            to.phis[k]->addIncoming(values_.held(values[k]), b.GetInsertBlock());
        }
        return to.block;
    }

    void enter(Join& at) {
        at.block->moveAfter(b.GetInsertBlock());
        b.SetInsertPoint(at.block);
        for (size_t k = 0; k < at.phis.size(); ++k) values_.bind(at.variables[k], at.phis[k]);
    }

    void leave_if(llvm::Value* condition, llvm::BasicBlock* to, llvm::MDNode* weights) {
        llvm::BasicBlock* next = values_.new_block("next");
        // Split into a branch for each clause, a condition that never holds could be mispredicted.
        b.CreateCondBr(condition, to, next, weights, llvm::MDNode::get(b.getContext(), {}));
        b.SetInsertPoint(next);
    }

    void raise_if(llvm::Value* condition, const Statement& raiser, Span details) {
        llvm::BasicBlock* raise = values_.new_block("raise");
        leave_if(condition, raise, values_.unlikely());
        const llvm::IRBuilderBase::InsertPointGuard resume(b);
        b.SetInsertPoint(raise);
        if (details_ == nullptr) details_ = values_.stack_memory(8 * ir::max_check_details);
        write(details_, 0, details);
        service("lanefold_fail", b.getVoidTy(),
                {b.getInt64(sites_.number(raiser)), details_, b.getInt64(details.size())});
        b.CreateBr(on_failure_);
    }

    void pass_on_failure(llvm::Value* status) {
        leave_if(b.CreateIsNotNull(status), on_failure_, values_.unlikely());
    }

    bool uses_heap(const Statement& statement) const {
        if (statement.is(Kind::Allocate)) return !on_stack_.contains(statement.results[0]);
        return std::any_of(statement.blocks.begin(), statement.blocks.end(),
                           [&](const ir::Block& block) { return uses_heap(block); });
    }
    bool uses_heap(const ir::Block& block) const {
        return std::any_of(block.statements.begin(), block.statements.end(),
                           [&](const Statement& s) { return uses_heap(s); });
    }

    llvm::Value* mark_heap(const ir::Block& block) {
        return uses_heap(block) ? service("lanefold_mark", b.getInt64Ty(), {}) : nullptr;
    }

    void allocate(const Statement& statement) {
        const ir::Value bytes = statement.operands[0];
        llvm::Value* memory = nullptr;
        if (on_stack_.contains(statement.results[0])) {
            memory = values_.stack_memory(*bytes.as_integer());
            if (statement.zeroed)
                b.CreateMemSet(memory, b.getInt8(0), values_[bytes], llvm::Align(64));
        } else {
            memory = service("lanefold_allocate", b.getPtrTy(),
                             {values_[bytes], b.getInt64(statement.zeroed ? 1 : 0)});
            raise_if(b.CreateIsNull(memory), statement, statement.operands);
        }
        values_.bind(statement.results[0], memory);
        allocated_.insert(statement.results[0]);
    }

    // Binds the block's yields to `results`.
    void call_lazily(const Statement& owner, Span results) {
        const Routine routine = Routine::within(owner);
        llvm::Value* code =
            service("lanefold_lazy_routine", b.getPtrTy(), {b.getInt64(sites_.number(owner))});
        llvm::Value* frame = frame_with(routine.inputs, results);
        pass_on_failure(
            b.CreateCall(routine_type(), code, {function_->getArg(0), frame, b.getInt64(0)}));
        read(frame, frame_bytes(routine.inputs), results);
    }

    void branch(const Statement& statement) {
        llvm::BasicBlock* arms[] = {values_.new_block("then"), values_.new_block("else")};
        Join after = join("merge", statement.results);
        b.CreateCondBr(values_[statement.condition()], arms[0], arms[1],
                       statement.rare ? values_.unlikely() : nullptr);
        for (size_t k = 0; k < 2; ++k) {
            const ir::Block& block = statement.blocks[k];
            b.SetInsertPoint(arms[k]);
            if (is_lazy(statement, k)) {
                call_lazily(statement, statement.results);
            } else {
                emit(block, mark_heap(block), nullptr);
            }
            b.CreateBr(edge_to(after, is_lazy(statement, k) ? statement.results : block.yields));
        }
        enter(after);
    }

    void attempt(const Statement& statement) {
        llvm::BasicBlock* replay = values_.new_block("replay");
        llvm::BasicBlock* outer = std::exchange(on_failure_, replay);
        emit(statement.body(), mark_heap(statement.body()), nullptr);
        for (size_t k = 0; k < statement.results.size(); ++k)
            values_.bind(statement.results[k], values_[statement.body().yields[k]]);
        on_failure_ = outer;
        const llvm::IRBuilderBase::InsertPointGuard resume(b);
        b.SetInsertPoint(replay);
        call_lazily(statement, {});
        b.CreateBr(outer);
    }

    void threaded_loop(const Statement& loop) {
        const Routine routine = Routine::within(loop);
        const std::string name =
            function_->getName().str() + ".chunk" + std::to_string(sites_.number(loop));
        llvm::Function* body =
            FunctionEmitter(routine, sites_, values_.machine, module_).emit(name);
        body->setLinkage(llvm::Function::InternalLinkage);
        const auto bound = [&](ir::Value value) {
            return b.CreateSExt(values_[value], b.getInt64Ty());
        };
        pass_on_failure(
            service("lanefold_threaded_loop", b.getInt32Ty(),
                    {body, frame_with(routine.inputs), bound(loop.begin()), bound(loop.end())}));
    }

    void prefetch_for(const Statement& loop) {
        for (const ColumnWalk& walk : column_walks(loop, allocated_)) {
            llvm::Value* ahead =
                b.CreatePtrAdd(values_[walk.address],
                               b.CreateMul(values_[walk.step], b.getInt64(prefetch_distance)));
            for (int64_t byte = walk.last - walk.first; byte >= 0;
                 byte -= values_.machine.cache_line_bytes) {
                llvm::Value* line = b.CreatePtrAdd(ahead, b.getInt64(walk.first + byte));
                // For reading, into every level, of data.
                b.CreateIntrinsic(llvm::Intrinsic::prefetch, {b.getPtrTy()},
                                  {line, b.getInt32(0), b.getInt32(3), b.getInt32(1)});
            }
        }
    }

    void for_loop(const Statement& loop) {
        llvm::Value* begin = values_[loop.begin()];
        llvm::Value* end = values_[loop.end()];
        llvm::Value* step = values_[loop.step()];
        llvm::Value* falling = b.CreateIsNeg(step);
        llvm::Value* mark = mark_heap(loop.body());
        Join top = join("for", loop.body().arguments);
        Join after = join("done", loop.results);

        ir::Values first{loop.begin()};
        first.insert(first.end(), loop.initial().begin(), loop.initial().end());
        llvm::Value* runs =
            b.CreateSelect(falling, b.CreateICmpSGT(begin, end), b.CreateICmpSLT(begin, end));
        llvm::BasicBlock* skip = edge_to(after, loop.initial());
        b.CreateCondBr(runs, edge_to(top, first), skip);
        enter(top);
        emit(loop.body(), mark, &after);

        prefetch_for(loop);

        llvm::PHINode* index = top.phis[0];
        top.phis.erase(top.phis.begin());
        const bool is_unit = loop.step().as_integer() == 1;
        llvm::Value* next = b.CreateAdd(index, step, "", false, /*HasNSW=*/is_unit);
        // Any other step may overflow, so it is compared with the distance that is left.
        const auto toward_end = [&](llvm::Value* x) {
            return b.CreateSelect(falling, b.CreateNeg(x), x);
        };
        llvm::Value* more =
            is_unit ? b.CreateICmpNE(next, end)
                    : b.CreateICmpUGT(toward_end(b.CreateSub(end, index)), toward_end(step));
        index->addIncoming(next, b.GetInsertBlock());
        llvm::BasicBlock* finish = edge_to(after, loop.body().yields);
        b.CreateCondBr(more, edge_to(top, loop.body().yields), finish);
        enter(after);
    }

    void while_loop(const Statement& loop) {
        llvm::Value* mark = mark_heap(loop.body());
        Join top = join("while", loop.accumulators());
        Join after = join("done", loop.results);
        b.CreateBr(edge_to(top, loop.initial()));
        enter(top);
        emit(loop.body(), mark, &after);
        b.CreateBr(edge_to(top, loop.body().yields));
        enter(after);
    }

    void emit(const Statement& statement, Join* loop_end) {
        const auto after_condition = [&] { return Span(statement.operands).subspan(1); };
        switch (statement.kind) {
        case Kind::Load:
        case Kind::Store: return emit_access(statement, values_);
        case Kind::Check:
            return raise_if(b.CreateNot(values_[statement.condition()]), statement,
                            after_condition());
        case Kind::Allocate: return allocate(statement);
        case Kind::If: return branch(statement);
        case Kind::For:
            return statement.marks.threaded ? threaded_loop(statement) : for_loop(statement);
        case Kind::While: return while_loop(statement);
        case Kind::Exit:
            return leave_if(values_[statement.condition()], edge_to(*loop_end, after_condition()),
                            nullptr);
        case Kind::Try: return attempt(statement);
        }
    }

    // Before it allocates, a block frees what was allocated since `mark` and is out of reach.
    void emit(const ir::Block& block, llvm::Value* mark, Join* loop_end) {
        const std::vector<ir::Values> live =
            mark != nullptr ? live_pointers(block) : std::vector<ir::Values>();
        for (const auto& [value, statement] : order_of(block, placement_)) {
            if (value) {
                values_.compute(value);
                continue;
            }
            if (mark != nullptr && uses_heap(*statement)) {
                const ir::Values& keep = live[statement - block.statements.data()];
                service("lanefold_release", b.getVoidTy(),
                        {mark, frame_with(keep), b.getInt64(keep.size())});
            }
            emit(*statement, loop_end);
        }
    }

    const Routine& routine_;
    const Sites& sites_;
    llvm::Module& module_;
    llvm::IRBuilder<> b;
    ValueEmitter values_;
    ir::Placement placement_;
    ir::ValueSet on_stack_;
    ir::ValueSet allocated_;
    llvm::Function* function_ = nullptr;
    llvm::BasicBlock* on_failure_ = nullptr;
    llvm::Value* details_ = nullptr;
};

}  // namespace

llvm::Function* emit(const Routine& routine, const std::string& name, const Sites& sites,
                     const Machine& machine, llvm::Module& module) {
    return FunctionEmitter(routine, sites, machine, module).emit(name);
}

}  // namespace lanefold::target
