// A panel is a few neighbouring rows of a band, whose iterations each allocate some arrays and run
// products and other loops over them. A group keeps those arrays in shared memory. It makes each
// product for the whole panel at once, in tiles, and a team runs the rest of each row.
#pragma once

#include "schedule/gpu/plans.h"

namespace lanefold::schedule::gpu {

// Finds the loops over columns, in the rows of a band, that sum products of what varies with the
// row and what varies with the column. They stand directly in a row, or in its loops over strips.
std::vector<const ir::Statement*> products_in(const Band& band);

// The same nest with no array as long as its last product is deep. It takes `strip` elements at a
// time, and computes them again for each pass that needs the results of an earlier one.
struct Recomputed {
    ir::Statement nest;
    ir::Value holds;  // for the host to test
};
std::optional<Recomputed> recomputed_in_strips(const Band& band, int64_t strip);

// What it would cost to run the band, as an F64 for the host: see prices.h. It is infinite where no
// panel fits, and null if none ever does.
ir::Value price_of_panels(const Site& site, const Band& band);
// For where that price is finite.
void build_panels(const Site& site, const Band& band);

}  // namespace lanefold::schedule::gpu
