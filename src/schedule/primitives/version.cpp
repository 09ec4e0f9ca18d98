// version i when i*j > 1e6
//
//     for i: BODY     ->     if i*j > 1e6: for i: BODY     (compiled on first use; it keeps the
//     labels)
//                            else:         for i.2: BODY
#include "schedule/plan/primitive.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

void version(Draft& draft, Words& words) {
    const Label loop = words.loop();
    const Condition condition = words.condition();
    words.end();
    Site site(draft, loop);
    replace_when(site, condition.holds(site), Expected::Seldom,
                 [&](Builder& build) { return append_with_new_results(build, site.loop()); });
}

const Primitive version_primitive("version LOOP when CONDITION", version);

}  // namespace

}  // namespace lanefold::schedule
