#include "ir/tile_product.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/evaluate.h"
#include "ir/walk.h"

namespace lanefold::ir {
namespace {

constexpr std::array elements{Scalar::F16, Scalar::BF16, Scalar::I8, Scalar::U8};

bool is_valid(const Tile& tile) {
    return (tile.depth_bytes() == 64 || tile.depth_bytes() == 128) &&
           (tile.runs_along_depth || (Type(tile.element).is_float() && tile.side >= 64));
}

double element_at(const Tile& tile, const char* memory, int along_side, int along_depth) {
    const int size = Type(tile.element).bytes();
    const int row = tile.runs_along_depth ? along_side : along_depth;
    const int byte = (tile.runs_along_depth ? along_depth : along_side) * size;
    uint64_t bits = 0;
    std::memcpy(&bits,
                &memory[tile.place_of(row, byte / Tile::chunk_bytes) * Tile::chunk_bytes +
                        byte % Tile::chunk_bytes],
                size);
    if (size == 1) return static_cast<double>(static_cast<int64_t>(normalize(tile.element, bits)));
    bits = tile.element == Scalar::BF16
               ? bits << 16
               : evaluate(Op::FromHalf, Scalar::F32, Scalar::U16, {&bits, 1});
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
}

}  // namespace

Values TileProduct::append(Builder& build, Value memory, std::array<Value, 2> first_bytes,
                           const Values& sums) const {
    Statement multiply{Kind::Multiply, {memory, first_bytes[0], first_bytes[1]}};
    const auto add = [&](std::initializer_list<int64_t> numbers) {
        for (int64_t number : numbers) multiply.operands.push_back(build.context().i64(number));
    };
    for (const Tile& tile : tiles)
        add({std::ranges::find(elements, tile.element) - elements.begin(), tile.side,
             tile.runs_along_depth});
    add({tiles[0].depth, block_rows, block_columns, plain_lanes});
    for (Value sum : sums) {
        multiply.operands.push_back(sum);
        multiply.results.push_back(build.context().variable(sum.type()));
    }
    return build.append(std::move(multiply)).results;
}

std::optional<TileProduct> TileProduct::of(const Statement& multiply) {
    const Values& operands = multiply.operands;
    if (operands.size() != first_sum + multiply.results.size() ||
        operands[0].type() != Scalar::Pointer || operands[1].type() != Scalar::U32 ||
        operands[2].type() != Scalar::U32)
        return std::nullopt;
    bool is_sound = true;
    const auto number = [&](size_t k, int most) {
        const int64_t given = operands[3 + k].as_integer().value_or(-1);
        is_sound &= given >= 0 && given <= most;
        return is_sound ? static_cast<int>(given) : 0;
    };
    const auto size = [&](size_t k) {
        const int given = number(k, 256);
        is_sound &= given >= 16 && std::has_single_bit<unsigned>(given);
        return given;
    };
    const int lanes = number(9, 64);
    is_sound &= lanes == 0 || (lanes >= 8 && std::has_single_bit<unsigned>(lanes));
    const auto tile = [&](size_t k) {
        return Tile{elements[number(k, 3)], size(k + 1), size(6), number(k + 2, 1) == 1,
                    lanes != 0};
    };
    const TileProduct form{{tile(0), tile(3)}, size(7), size(8), lanes};
    const auto& [a, b] = form.tiles;
    const auto is_sum = [&](Value value) { return value.type() == form.sum_type(); };
    is_sound = is_sound && is_valid(a) && is_valid(b) && form.block_rows <= a.side &&
               form.block_columns <= b.side && form.sums() == std::ssize(multiply.results) &&
               (a.element == b.element || Type(a.element).bytes() + Type(b.element).bytes() == 2) &&
               std::ranges::all_of(multiply.results, is_sum) &&
               std::ranges::all_of(std::span(operands).subspan(first_sum), is_sum);
    return is_sound ? std::optional(form) : std::nullopt;
}

uint64_t TileProduct::evaluate(std::array<const char*, 2> memory, int thread, int sum,
                               uint64_t bits) const {
    const auto [top, left] = corner_of(thread);
    const auto [row, column] = place_of(thread, sum);
    double total = 0;
    for (int k = 0; k < tiles[0].depth; ++k)
        total += element_at(tiles[0], memory[0], top + row, k) *
                 element_at(tiles[1], memory[1], left + column, k);
    if (sum_type() == Scalar::I32)
        return normalize(Scalar::I32, bits + static_cast<int64_t>(total));
    return encode_float(Scalar::F32, std::bit_cast<float>(static_cast<uint32_t>(bits)) + total);
}

}  // namespace lanefold::ir
