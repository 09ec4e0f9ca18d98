// The code for a Multiply, by SPV_KHR_cooperative_matrix.
//
// Which thread holds which element of such a matrix is the driver's secret. So sums stay matrices
// while a loop carries them, and reach the threads that the IR names through shared memory.
#pragma once

#include "ir/tile_product.h"
#include "target/spirv/access.h"

namespace lanefold::target::spirv {

// SPIRV-Tools knows the extension only from 2023.4 on. NVIDIA's older one has the same four
// instructions, with operands in another order, so that is how the validator is shown a module.
enum class Spelling : uint8_t { Standard, ForTheValidator };

class MatrixEmitter {
public:
    // `memory` is the array of 64-bit words that holds the tiles.
    MatrixEmitter(const ir::Statement& multiply, const Features& features, Spelling spelling,
                  Code& code, ValueEmitter& values, Id memory, Typed thread);

    // The Multiply of a loop whose first accumulators are its sums, and have no other use.
    static const ir::Statement* carried_by(const ir::Statement& loop);

    Id type_of_sums() { return matrix_type(2); }
    // A subgroup's block is some matrices, row by row. The sums must all be one literal.
    Words start(std::span<const ir::Value> sums);
    Words multiply(Words block);
    void hand_out(const Words& block, std::span<const ir::Value> sums, Words& globals);

private:
    Id matrix_type(uint32_t use);  // 0 and 1 for the factors, and 2 for the sums
    Words placing(uint32_t stride, bool by_columns);
    Id load_piece(int factor, int along_side, int along_depth);

    const ir::Statement& statement_;
    ir::TileProduct form_;
    MatrixShape shape_;
    bool is_standard_;
    Code& code_;
    Module& module_;
    ValueEmitter& values_;
    Id memory_;
    Typed thread_;
};

}  // namespace lanefold::target::spirv
