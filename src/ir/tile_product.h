// What a Multiply means: where its tiles lie in shared memory, and which thread holds which sum.
// The layouts are those of NVIDIA's tensor cores, or plain ones for Vulkan's cooperative matrices.
#pragma once

#include <array>
#include <optional>

#include "ir/builder.h"

namespace lanefold::ir {

// One factor. It lies in panels whose rows have at most 128 bytes. The 16-byte chunks of a row are
// permuted, so that those of a column fall in different banks. A plain one has a spare chunk after
// each row instead.
struct Tile {
    static constexpr int chunk_bytes = 16;
    static constexpr int alignment = 1024;

    Scalar element;  // F16, BF16, I8 or U8
    int side;        // the rows of the product, or its columns
    int depth;
    bool runs_along_depth;  // else along its side, which takes 16-bit elements
    bool is_plain = false;

    auto operator<=>(const Tile&) const = default;
    int depth_bytes() const { return depth * Type(element).bytes(); }
    int bytes() const { return rows() * (chunks() + (is_plain ? 1 : 0)) * chunk_bytes; }
    int rows() const { return runs_along_depth ? side : depth; }
    // Of a row, over all panels.
    int chunks() const { return side * depth_bytes() / rows() / chunk_bytes; }
    int chunks_in_panel() const { return chunks() < 8 ? chunks() : 8; }

    // In chunks from the tile's start. `Number` is an integer or a Value.
    template <class Number>
    Number place_of(Number row, Number chunk) const {
        if (is_plain) return row * (chunks() + 1) + chunk;
        const int width = chunks_in_panel();
        const Number plain = (chunk & -width) * rows() + row * width + (chunk & (width - 1));
        return plain ^ (plain >> 3 & (width - 1));
    }
};

// Its statement is (memory, first byte of a, of b, the form as literals..., sums...) -> sums. The
// memory is a shared block, and the first bytes are U32s. The order of a float sum is unspecified.
struct TileProduct {
    static constexpr size_t first_sum = 13;

    std::array<Tile, 2> tiles;
    // Each warp has a block of the product. They are numbered down its columns first.
    int block_rows;
    int block_columns;
    int plain_lanes = 0;  // of a warp, if the tiles are plain

    auto operator<=>(const TileProduct&) const = default;
    bool is_plain() const { return plain_lanes != 0; }
    int lanes() const { return is_plain() ? plain_lanes : 32; }
    // Such a form needs sm_90a, and any other sm_80.
    bool takes_four_warps() const {
        return block_rows == 16 && block_columns == tiles[1].side && tiles[0].side >= 64 &&
               tiles[0].depth_bytes() == 128;
    }
    int warps_down() const { return tiles[0].side / block_rows; }
    int threads() const { return lanes() * warps_down() * tiles[1].side / block_columns; }
    int sums() const { return block_rows * block_columns / lanes(); }  // in each thread
    Scalar sum_type() const {
        return Type(tiles[0].element).is_float() ? Scalar::F32 : Scalar::I32;
    }

    // The first row and column of a thread's block, and the place in it of one of the thread's
    // sums. Four sums in a row belong to one piece of 16 x 8, and the pieces go along the rows.
    // In a plain form, the lanes take turns along the rows of the block.
    template <class Number>
    std::array<Number, 2> corner_of(Number thread) const {
        const Number warp = thread >> __builtin_ctz(lanes());
        return {(warp & (warps_down() - 1)) * block_rows,
                (warp >> __builtin_ctz(warps_down())) * block_columns};
    }
    template <class Number>
    std::array<Number, 2> place_of(Number thread, int sum) const {
        if (is_plain()) {
            const Number lane = thread & (lanes() - 1);
            return {(lane >> __builtin_ctz(block_columns)) + sum * lanes() / block_columns,
                    (lane & (block_columns - 1)) + sum * lanes() % block_columns};
        }
        const int piece = sum / 4;
        const int across = block_columns / 8;
        return {(thread >> 2 & 7) + (piece / across * 16 + sum % 4 / 2 * 8),
                (thread & 3) * 2 + (piece % across * 8 + sum % 2)};
    }

    Values append(Builder& build, Value memory, std::array<Value, 2> first_bytes,
                  const Values& sums) const;
    // Nothing if the statement is malformed.
    static std::optional<TileProduct> of(const Statement& multiply);

    // One thread's sum after the statement, as the bits of a value.
    uint64_t evaluate(std::array<const char*, 2> memory, int thread, int sum, uint64_t bits) const;
};

}  // namespace lanefold::ir
