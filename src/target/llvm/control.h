// Emits the control flow of one function. What errors, memory and calls mean is left to a subclass.
// Private to this folder.
#pragma once

#include "ir/placement.h"
#include "target/llvm/cuts.h"
#include "target/llvm/order.h"
#include "target/llvm/pieces.h"
#include "target/llvm/values.h"

namespace lanefold::target {

class ControlEmitter {
public:
    virtual ~ControlEmitter() = default;

protected:
    using Span = std::span<const ir::Value>;
    using BlockTest = Cuts::BlockTest;

    // A place where control flow meets, and the variables that it binds.
    struct Join {
        llvm::BasicBlock* block;
        Span variables;
        std::vector<llvm::PHINode*> phis;
    };

    // A block that `is_sealed` is emitted as a function of its own.
    ControlEmitter(const ir::Block& root, const Machine& machine, llvm::Module& module,
                   const BlockTest& is_sealed = {});

    // Makes the function, and starts its entry block and `on_failure_`.
    void begin_function(llvm::FunctionType* type, const std::string& name);

    void emit(const ir::Block& block, Join* loop_end);
    void leave_if(llvm::Value* condition, llvm::BasicBlock* to, llvm::MDNode* weights);
    void raise_if(llvm::Value* condition, const ir::Statement& raiser, Span details);

    // Control goes to `on_failure_` afterwards.
    virtual void record_failure(const ir::Statement& raiser, Span details) = 0;
    virtual void allocate(const ir::Statement& statement) = 0;

    virtual std::vector<Step> steps_of(const ir::Block& block) {
        return values_.machine.has_caches ? order_of(block, placement_)
                                          : frugal_order_of(block, placement_);
    }
    virtual void compute(ir::Value value) { values_.compute(value); }
    virtual void emit(const ir::Statement& statement, Join* loop_end);
    // One block of an If or a Try. Returns what it yields.
    virtual Span emit_arm(const ir::Statement& owner, size_t block);
    // Whether anything in the block needs `live_`.
    virtual bool uses_heap(const ir::Block&) const { return false; }
    virtual void before_next_iteration(const ir::Statement& /*loop*/) {}

    llvm::Module& module_;
    llvm::IRBuilder<> b;
    ValueEmitter values_;
    llvm::Function* function_ = nullptr;
    llvm::BasicBlock* on_failure_ = nullptr;
    ir::Placement placement_;
    // A subclass that sets cuts moves the pieces out when the function is finished.
    Cuts cuts_;
    std::vector<Piece> pieces_;
    ir::Values live_;  // the pointers that this statement or a later one may use

private:
    Join join(const char* name, Span variables);
    llvm::BasicBlock* edge_to(Join& to, Span values);
    void enter(Join& at);
    void leave_at_any_clause(llvm::Value* condition, llvm::BasicBlock* to, llvm::MDNode* weights);
    void exit_if(llvm::Value* condition, Join& loop_end, Span results);
    void branch(const ir::Statement& statement);
    void attempt(const ir::Statement& statement);
    void for_loop(const ir::Statement& loop);
    void while_loop(const ir::Statement& loop);
    llvm::BasicBlock* start_block(const char* name);
};

}  // namespace lanefold::target
