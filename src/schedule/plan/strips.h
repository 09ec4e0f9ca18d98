// A nest in which strips of an inner loop run outermost.
#pragma once

#include "schedule/plan/region.h"

namespace lanefold::schedule {

// Refuses unless the loops of a chain can each run again for every strip of the last one. Ahead of
// the next loop a body has only loads, and only the last loop may be followed by anything.
void require_repeatable(const Site& site, const Chain& chain);

// Refuses unless the loops around the last one carry no dependence, and that one writes nothing.
void require_independent_sums(const Site& site, const Chain& chain);

// The chain's nest, in which `fill` builds what replaces the last loop and the statements after it.
using StripBody = std::function<void(ir::Builder&, ir::Statement last, ir::Block following)>;
ir::Statement rebuilt_nest(const Chain& chain, const StripBody& fill);

// The same range, written so that later steps see it to lie within the loop's.
Range within(const ir::Statement& loop, Range part);

// Appends the loop itself over another range, with new results.
ir::Values run_over(ir::Builder& build, ir::Statement loop, Range range, const ir::Values& initial);

}  // namespace lanefold::schedule
