// reorder i
//
//     for i:                 for j:
//         for j: BODY   ->       for i: BODY
#include "schedule/plan/primitive.h"
#include "schedule/rectangle.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

void reorder(Draft& draft, Words& words) {
    const Label loop = words.loop();
    words.end();
    Site site(draft, loop);
    Statement& outer = site.loop();
    require(is_rectangle(outer), "the loops are not a plain rectangle");
    require(outer.results.empty() && sole_inner_loop(outer)->results.empty(),
            "a loop has accumulators");
    require(least_lag(site.summary()) == 0, "an iteration would overtake one that it needs");
    outer = swapped(std::move(outer));
}

const Primitive reorder_primitive("reorder LOOP", reorder);

}  // namespace

}  // namespace lanefold::schedule
