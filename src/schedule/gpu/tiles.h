// One tile of a product, built inside a launch that does other work too.
#pragma once

#include "ir/tile_product.h"
#include "schedule/gpu/plans.h"
#include "schedule/gpu/tiling.h"

namespace lanefold::schedule::gpu {

struct TileShape {
    std::array<int, 2> threads;
    int copies;  // of one thread, along each side

    int width(int side) const { return threads[side] * copies; }
};

// What that launch lends to a tile. All its threads reach the tile.
struct TileHost {
    ir::Value thread;
    ir::Values groups;  // the tile's place along each level of its band, as I64s
    // Shared memory, of `bytes` for each type of element. A tile leaves nothing in it.
    std::function<ir::Value(ir::Scalar)> memory;
    int64_t bytes;
    std::function<bool(const ir::Statement&)> is_on_chip;  // of an access
};

// Each inner loop must run at least once.
void build_tile(const Site& site, const Tiling& tiling, const TileShape& shape,
                const TileHost& host);

// The same on NVIDIA's tensor cores, with 256 threads and 64 x 64 sums.
inline constexpr int tensor_tile_bytes = 8 << 10;
bool suits_a_tensor_tile(const Band& band);
void build_tensor_tile(const Site& site, const Tiling& tiling, const TileHost& host);

// Runs the statements around `loop` for each of a thread's sums. `numbers` has the iteration at the
// tile's corner.
void finish_in_registers(ir::Builder& build, const Tiling& tiling, const ir::Statement& loop,
                         const ir::TileProduct& form, ir::Value thread, const ir::Values& numbers,
                         const ir::Values& sums);

}  // namespace lanefold::schedule::gpu
