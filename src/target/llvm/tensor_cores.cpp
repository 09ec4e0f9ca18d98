#include "target/llvm/tensor_cores.h"

#include <fmt/format.h>
#include <llvm/IR/InlineAsm.h>

#include <numeric>

namespace lanefold::target {
namespace {

using Registers = TensorCoreEmitter::Registers;
using ir::Tile;

constexpr int step_bytes = 32;  // of the depth, in one instruction
constexpr int piece_rows = 16;
constexpr int piece_columns = 8;

// Lets the layouts of tile_product.h compute in LLVM's values.
struct Number {
    llvm::IRBuilder<>& b;
    llvm::Value* value;

    Number with(llvm::Value* other) const { return {b, other}; }
    Number operator+(Number other) const { return with(b.CreateAdd(value, other.value)); }
    Number operator^(Number other) const { return with(b.CreateXor(value, other.value)); }
    Number operator+(int n) const { return *this + with(b.getInt32(n)); }
    Number operator^(int n) const { return *this ^ with(b.getInt32(n)); }
    Number operator*(int n) const { return with(b.CreateMul(value, b.getInt32(n))); }
    Number operator&(int n) const { return with(b.CreateAnd(value, b.getInt32(uint32_t(n)))); }
    Number operator>>(int n) const { return with(b.CreateLShr(value, n)); }
};

std::string operand_list(size_t first, size_t count) {
    std::vector<size_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return fmt::format("{{${}}}", fmt::join(numbers, ", $"));
}

// The results are the first operands of the text. Each has the register of an `updated` value, or
// else is one of so many `fresh` words.
Registers assembly(llvm::IRBuilder<>& b, const std::string& text, const Registers& updated,
                   const Registers& inputs, size_t fresh = 0) {
    const auto letter = [](const llvm::Type* type) {
        return type->isFloatTy() ? "f" : type->isIntegerTy(64) ? "l" : "r";
    };
    std::vector<llvm::Type*> results(fresh, b.getInt32Ty());
    for (const llvm::Value* value : updated) results.push_back(value->getType());
    std::string constraints;
    for (const llvm::Type* type : results) constraints += fmt::format("={},", letter(type));
    for (const llvm::Value* value : inputs)
        constraints += fmt::format("{},", letter(value->getType()));
    for (size_t k = 0; k < updated.size(); ++k) constraints += fmt::format("{},", k);
    Registers arguments = inputs;
    arguments.insert(arguments.end(), updated.begin(), updated.end());
    std::vector<llvm::Type*> types;
    for (const llvm::Value* value : arguments) types.push_back(value->getType());
    llvm::Type* result =
        results.empty() ? b.getVoidTy() : llvm::StructType::get(b.getContext(), results);
    llvm::CallInst* call =
        b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text,
                                          constraints + "~{memory}", /*hasSideEffects=*/true),
                     arguments);
    call->setConvergent();
    Registers given;
    for (unsigned k = 0; k < results.size(); ++k) given.push_back(b.CreateExtractValue(call, k));
    return given;
}

const char* name_of(ir::Scalar element) {
    using enum ir::Scalar;
    return element == F16 ? "f16" : element == BF16 ? "bf16" : element == I8 ? "s8" : "u8";
}

}  // namespace

std::string TensorCoreEmitter::shape_and_types(int rows, int columns, const char* layouts) const {
    const auto& [a, other] = form_.tiles;
    return fmt::format("sync.aligned.m{}n{}k{}{}.{}.{}.{}", rows, columns,
                       step_bytes / ir::Type(a.element).bytes(), layouts,
                       ir::Type(a.element).is_float() ? "f32" : "s32", name_of(a.element),
                       name_of(other.element));
}

// Four matrices of 8 x 16 bytes, which cover 16 rows or columns of the product for one step. Each
// lane gives the address of one row of one of them.
Registers TensorCoreEmitter::load_fragments(int factor, int along_side, int step) {
    const Tile& tile = form_.tiles[factor];
    const Number thread{b, thread_};
    const Number corner = form_.corner_of(thread)[factor];
    const Number side_half = thread >> (3 + factor) & 1;
    const Number depth_half = thread >> (4 - factor) & 1;
    const Number own =
        tile.runs_along_depth
            ? tile.place_of(corner + side_half * 8 + (thread & 7), depth_half)
            : tile.place_of(depth_half * 8 + (thread & 7), (corner >> 3) + side_half);
    // The layout is linear in the bits of rows and chunks, so most of this distance is an offset.
    const int distance = tile.runs_along_depth ? tile.place_of(along_side, 2 * step)
                                               : tile.place_of(16 * step, along_side / 8);
    const Number address = thread.with(tiles_[factor]) +
                           (own ^ (distance & 7)) * Tile::chunk_bytes +
                           (distance & ~7) * Tile::chunk_bytes;
    return assembly(b,
                    fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, [$4];",
                                tile.runs_along_depth ? "" : ".trans", operand_list(0, 4)),
                    {}, {address.value}, 4);
}

Registers TensorCoreEmitter::by_one_warp(Registers sums) {
    const std::string text = fmt::format(
        "mma.{}.{} {}, {}, {}, {};", shape_and_types(piece_rows, piece_columns, ".row.col"),
        form_.sum_type() == ir::Scalar::F32 ? "f32" : "s32", operand_list(0, 4), operand_list(4, 4),
        operand_list(8, 2), operand_list(0, 4));
    for (int step = 0; step < form_.tiles[0].depth_bytes() / step_bytes; ++step) {
        Registers columns;
        for (int column = 0; column < form_.block_columns; column += 2 * piece_columns)
            std::ranges::copy(load_fragments(1, column, step), std::back_inserter(columns));
        auto piece = sums.begin();
        for (int row = 0; row < form_.block_rows; row += piece_rows) {
            Registers inputs = load_fragments(0, row, step);
            for (auto column = columns.begin(); column != columns.end(); column += 2, piece += 4) {
                inputs.resize(4);
                inputs.insert(inputs.end(), column, column + 2);
                std::ranges::copy(assembly(b, text, {piece, piece + 4}, inputs), piece);
            }
        }
    }
    return sums;
}

// In units of 16 bytes: the start, the distance between panels, and that between groups of 8 rows.
llvm::Value* TensorCoreEmitter::descriptor(int factor, int step) {
    constexpr uint64_t permutes_128_bytes = uint64_t{1} << 62;
    const Tile& tile = form_.tiles[factor];
    const Number thread{b, thread_};
    const int for_each_four_warps = factor == 0 ? 64 * tile.depth_bytes() / Tile::chunk_bytes : 0;
    const Number start =
        ((thread.with(tiles_[factor]) & 0x3FFFF) >> 4) + (thread >> 7) * for_each_four_warps +
        (tile.runs_along_depth ? tile.place_of(0, 2 * step) : tile.place_of(16 * step, 0));
    const uint64_t panels = tile.runs_along_depth ? 1 : tile.place_of(0, 8);
    const uint64_t groups = tile.place_of(8, 0);
    return b.CreateOr(b.CreateZExt(start.value, b.getInt64Ty()),
                      panels << 16 | groups << 32 | permutes_128_bytes);
}

Registers TensorCoreEmitter::by_four_warps(const Registers& sums) {
    const std::string options =
        form_.sum_type() == ir::Scalar::F32
            ? fmt::format(", 1, 1, {:d}, {:d}", !form_.tiles[0].runs_along_depth,
                          !form_.tiles[1].runs_along_depth)
            : "";
    std::string text = "wgmma.fence.sync.aligned;\n";
    Registers inputs;
    for (int step = 0; step < form_.tiles[0].depth_bytes() / step_bytes; ++step) {
        const size_t next = sums.size() + inputs.size();
        text += fmt::format("wgmma.mma_async.{} {}, ${}, ${}, 1{};\n",
                            shape_and_types(4 * piece_rows, form_.block_columns, ""),
                            operand_list(0, sums.size()), next, next + 1, options);
        inputs.insert(inputs.end(), {descriptor(0, step), descriptor(1, step)});
    }
    return assembly(b, text + "wgmma.commit_group.sync.aligned;", sums, inputs);
}

Registers TensorCoreEmitter::start(Registers sums) {
    return form_.takes_four_warps() ? by_four_warps(sums) : by_one_warp(std::move(sums));
}

Registers TensorCoreEmitter::wait(llvm::IRBuilder<>& builder, const Registers& sums) {
    return assembly(builder, "wgmma.wait_group.sync.aligned 0;", sums, {});
}

void TensorCoreEmitter::publish(llvm::IRBuilder<>& builder) {
    assembly(builder, "fence.proxy.async.shared::cta;", {}, {});
}

}  // namespace lanefold::target
