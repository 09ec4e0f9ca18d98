// Emits pure values, and the loads and stores that use them. Private to this folder.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "ir/walk.h"
#include "target/settings.h"

namespace lanefold::target {

class ValueEmitter {
public:
    ValueEmitter(llvm::IRBuilder<>& builder, const Machine& description)
        : b(builder), machine(description) {}

    llvm::Type* type(ir::Type type) const;
    // A literal, or a value that was bound or computed.
    llvm::Value* operator[](ir::Value value);
    void bind(ir::Value variable, llvm::Value* value) {
        known_[variable] = b.CreateSExt(value, held_type(variable.type()));
    }
    void compute(ir::Value value);

    // Without mask registers a mask is held as integers that fill a vector, all ones or zero.
    // As a vector of bits, LLVM would pack and unpack it at the edge of every block.
    llvm::Type* held_type(ir::Type type) const;
    llvm::Value* held(ir::Value value);

    // In memory a Bool is a byte.
    llvm::Type* memory_type(ir::Type type) const;
    llvm::Value* to_memory(llvm::Value* value, ir::Type type) const;
    llvm::Value* from_memory(llvm::Value* value, ir::Type type) const;

    llvm::Value* stack_memory(int64_t bytes) const;
    llvm::Value* spare_slot(bool for_loads);
    llvm::BasicBlock* new_block(const char* name) const;
    llvm::MDNode* unlikely() const;
    // One that LLVM will not turn into a branch.
    llvm::Value* select(llvm::Value* condition, llvm::Value* x, llvm::Value* y) const;

    llvm::IRBuilder<>& b;
    const Machine& machine;

private:
    llvm::Value* operation(ir::Value value);
    llvm::Value* binary(ir::Op op, ir::Type type, llvm::Value* x, llvm::Value* y) const;
    llvm::Value* compare(ir::Op op, ir::Type type, llvm::Value* x, llvm::Value* y) const;
    llvm::Value* convert(ir::Type to, ir::Type from, llvm::Value* x) const;
    llvm::Value* convert_through_32_bits(ir::Type to, ir::Type from, llvm::Value* x) const;
    llvm::Value* convert_directly(ir::Type to, ir::Type from, llvm::Value* x) const;
    llvm::Value* floor_quotient(ir::Value division, llvm::Value* x, llvm::Value* y) const;
    llvm::Value* fold_lanes(ir::Op op, ir::Type type, llvm::Value* x) const;

    ir::ValueMap<llvm::Value*> known_;
    llvm::Value* spare_ = nullptr;
};

// Emits a Load or a Store.
void emit_access(const ir::Statement& access, ValueEmitter& values);

}  // namespace lanefold::target
