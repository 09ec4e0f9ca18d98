// cache k in i
//
// In a.T @ b, each row of the result walks down a column of `a`, once for every tile of columns.
// Each step there fetches a cache line, and often a page. A copy in the order of the loops pays
// once.
//
//     for i:                              for i.2:
//         for j:                              for k.2: copy[i, k] = a[k, i]
//             for k: ... a[k, i]    ->    for i:
//                                             for j:
//                                                 for k: ... copy[i, k]
#include "schedule/operands.h"
#include "schedule/plan/primitive.h"
#include "schedule/plan/region.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

void cache(Draft& draft, Words& words) {
    const Label inner = words.loop();
    words.expect("in");
    const Label outer = words.loop();
    words.end();
    Site site(draft, outer);
    const Chain chain = site.chain_to(inner);
    require(chain.size() == 3, "one loop must stand between the two");
    const Statement& rows = *chain[0];
    const Statement& columns = *chain[1];
    const Statement& terms = *chain[2];
    const Statement* load = column_walk(rows, terms);
    require(load != nullptr, "no load there walks down a column that the nest leaves alone");
    const Chain axes{chain[0], chain[2]};
    require_buffer(site, axes, load->array().type());

    site.replace([&](Builder& build) {
        const Buffer copy = allocate_buffer(build, axes, load->array().type());
        loop_like(build, rows, rows.begin(), rows.end(), {}, [&](Value i, const Values&) {
            return loop_like(
                build, terms, terms.begin(), terms.end(), {}, [&](Value k, const Values&) {
                    Substitution at;
                    at.set(Values{rows.index(), terms.index()}, Values{i, k});
                    // A row with no columns reads nothing.
                    const Value has_columns = at(columns.begin() < columns.end());
                    build.store(copy.array, at(copy.subscripts),
                                build.load(load->array(), at(load->subscripts()), has_columns));
                    return Values{};
                });
        });
        walk(build.append(rows).body(), [&](Statement& own) {
            if (own.is(Kind::Load) && own.results[0].is(load->results[0]))
                own.operands = {copy.array, own.gate(), own.fallback(), copy.subscripts[0],
                                copy.subscripts[1]};
        });
        return Values{};
    });
}

const Primitive cache_primitive("cache LOOP in OUTER", cache);

}  // namespace

}  // namespace lanefold::schedule
