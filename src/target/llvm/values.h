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
    llvm::ElementCount element_count(ir::Type type) const;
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

    llvm::Value* intrinsic(const std::string& name, llvm::Type* result,
                           llvm::ArrayRef<llvm::Value*> arguments) const;
    llvm::Value* active_lanes(ir::Type type, llvm::Value* base, llvm::Value* count) const;
    llvm::Value* first_lanes(ir::Type type, llvm::Value* count) const;
    llvm::Value* helium_mask(ir::Type type, llvm::Value* count) const;

    llvm::IRBuilder<>& b;
    const Machine& machine;
    // C aligns each element to its size, and NumPy need not.
    bool has_aligned_elements = false;
    // Inside a loop that sets the vector length: its mask, and that length.
    ir::Value length_mask;
    llvm::Value* vector_length = nullptr;

private:
    llvm::Value* operation(ir::Value value);
    llvm::Value* binary(ir::Op op, ir::Type type, llvm::Value* x, llvm::Value* y) const;
    llvm::Value* compare(ir::Op op, ir::Type type, llvm::Value* x, llvm::Value* y) const;
    llvm::Value* convert(ir::Type to, ir::Type from, llvm::Value* x) const;
    llvm::Value* convert_through_32_bits(ir::Type to, ir::Type from, llvm::Value* x) const;
    llvm::Value* convert_directly(ir::Type to, ir::Type from, llvm::Value* x) const;
    llvm::Value* divide(ir::Value division, llvm::Value* x, llvm::Value* y) const;
    llvm::Value* floor_quotient(ir::Value division, llvm::Value* x, llvm::Value* y) const;
    llvm::Value* fold_lanes(ir::Op op, ir::Type type, llvm::Value* x) const;

    llvm::Value* fixed_point(ir::Value value, llvm::Value* x, llvm::Value* y) const;
    llvm::Value* native_fixed_point(ir::Value value, llvm::Value* x, llvm::Value* y) const;
    // These two give null for what the machine has no special instruction for.
    llvm::Value* in_packed_words(ir::Value value);
    llvm::Value* helium_conversion(ir::Value value);
    llvm::Value* add_partial(ir::Type type, llvm::Value* sums, llvm::Value* terms) const;
    llvm::Value* hidden(llvm::Value* floats, int side) const;
    llvm::Value* scaled(llvm::Value* number) const;
    // LLVM's vscale counts 128 bits on SVE, and 64 on RISC-V, whose registers have at least 128.
    int least_vscale() const { return machine.predication == Predication::VectorLength ? 2 : 1; }

    ir::ValueMap<llvm::Value*> known_;
    llvm::Value* spare_ = nullptr;
};

// Emits a Load or a Store.
void emit_access(const ir::Statement& access, ValueEmitter& values);

}  // namespace lanefold::target
