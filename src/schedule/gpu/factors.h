// Finds the products that tensor cores can make, and lays their factors out for them.
#pragma once

#include "schedule/gpu/plans.h"
#include "schedule/gpu/tiling.h"

namespace lanefold::schedule::gpu {

struct Widened {
    ir::Value narrow;
    ir::Scalar element;
};

// The only one of the statements that is no access, if it is a loop of two and one accumulator.
const ir::Statement* sole_product_loop(const std::vector<const ir::Statement*>& statements);
// The two factors, if an iteration of such a loop only adds their exact product.
std::optional<std::array<Widened, 2>> factors_in(const ir::Statement& loop);
// Whether the device and the math mode allow them for the sums in a loop over columns.
bool may_use_tensor_cores(const Site& site, const ir::Statement& columns);

// Where a factor lies. All of it is known to the host, and all distances are in bytes.
struct Factor {
    ir::Scalar element;  // F16, BF16, I8 or U8
    ir::Value address;
    ir::Value side_stride;
    ir::Value depth_stride;
    ir::Values strides;  // along each level of the band, with 0 for the two sides
    ir::Value side;
    ir::Value depth;
    bool runs_along_depth;

    ir::Value rows() const { return runs_along_depth ? side : depth; }
    ir::Value row_stride() const { return runs_along_depth ? side_stride : depth_stride; }
    ir::Value row_bytes() const {
        return (runs_along_depth ? depth : side) * ir::Type(element).bytes();
    }
};

// One loop sums products of two loads, and the rest of the band only accesses memory.
struct Product {
    Tiling tiling;
    const ir::Statement* loop;
    std::array<Factor, 2> factors;  // for the rows, and for the columns, which are along the lanes
    ir::Value fits;                 // the sums, in the 32 bits that tensor cores have

    const Side& side(int factor) const { return tiling.sides[1 - factor]; }
};

std::optional<Product> find_product(const Site& site, const Band& band);

// A factor whose rows are whole, aligned chunks. If they are not, they are copied and padded with
// zeros.
Factor in_whole_chunks(const Site& site, const Band& band, const Factor& factor);

}  // namespace lanefold::schedule::gpu
