// lanes j 8 copies 2
//
// Marks a loop, so that the vectorizer runs 2 vectors of 8 iterations in each step. One lane with
// several copies is unroll-and-jam.
#include <bit>

#include "schedule/freedom.h"
#include "schedule/plan/primitive.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

void lanes(Draft& draft, Words& words) {
    const Label label = words.loop();
    const int lanes = words.number(64);
    const int copies = words.takes("copies") ? words.number(16) : 1;
    words.end();
    require(std::has_single_bit(static_cast<unsigned>(lanes)), "lanes come in powers of two");
    require_scalar_surroundings(draft, label);
    Site site(draft, label);
    Statement& loop = *site.chain_to(label)[0];
    walk(loop.body(), [](const Statement& inner) {
        require(inner.marks == Marks{}, "a loop in it is already bound");
    });
    require(!has_ordered_effects(loop), "its checks must keep their order");
    const Freedom freedom = freedom_of(loop, site.facts, site.settings);
    const std::string& obstacle = lanes > 1 ? freedom.lanes : freedom.copies;
    require(obstacle.empty(), obstacle);
    loop.marks = {lanes, copies};
}

const Primitive primitive("lanes LOOP NUMBER [copies NUMBER]", lanes);

}  // namespace

}  // namespace lanefold::schedule
