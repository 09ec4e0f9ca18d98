// Estimates of time, by which a chain of products runs in one launch or in several. All are F64s
// for the host. The unit is one instruction of one thread, of which a processor runs about 128 in
// a cycle. They come from how GPUs are built, and not from timings.
#pragma once

#include "schedule/gpu/plans.h"

namespace lanefold::schedule::gpu {

// A group's part of a product.
struct TileSize {
    int rows;
    int columns;
    double per_term;  // the price of one multiply-add
};
TileSize plain_tile(int rows, int columns, int copies);  // of a thread, along each side
inline constexpr TileSize tensor_tile_of_a_panel{64, 64, 0.3};

ir::Value price_in_panels(const Site& site, const Band& band, const TileSize& tile);

// How the band's work is arranged in the source.
struct Arrangement {
    size_t common_levels;  // the outer loops that enclose all its nests
    int nests;
    ir::Value traffic;  // for each row: the bytes of temporaries that those load and store
    ir::Value held;     // and the bytes that they allocate
};
ir::Value price_as_arranged(const Site& site, const Band& band, const Arrangement& arrangement);

}  // namespace lanefold::schedule::gpu
