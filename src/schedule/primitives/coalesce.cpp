// coalesce x to c in y
//
//     for y:                                          if the arrays are dense:
//         for x:                                          for y:
//             for c: ... a[y, x + 1, c]     ->                for c in range(width * channels):
//                                                                 ... a[y, c + channels]
//                                                     else: the nest as it was
#include <algorithm>

#include "schedule/dense.h"
#include "schedule/plan/primitive.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

Statement as_one_loop(PerfectNest loops, bool is_elementwise) {
    Statement flat = *loops.back();
    const Statement& first = *loops[0];
    Value run = flat.end();  // of the loops inside the first
    for (const Statement* loop : loops.subspan(1, loops.size() - 2)) run = run * loop->end();
    const auto times_run = [&](Value count) {
        return minimum(maximum(count * run, 0), max_extent);
    };
    flat.operands = first.operands;
    flat.set_begin(is_elementwise ? first.begin() : times_run(first.begin()));
    flat.set_end(times_run(first.end()));
    flat.results = first.results;
    flat.no_overlap = first.no_overlap;
    DependsOn moves(flat.index());
    walk(flat.body(), [&](Statement& access) {
        if (!access.is_access() || std::ranges::none_of(access.subscripts(), std::ref(moves)))
            return;
        const Value whole = access.array();
        const size_t kept = rank_of(whole) - loops.size();
        const Value shift = analysis::Polynomial::of(access.subscripts()[kept] - first.index())
                                .to_value(run.context());
        Values extents(extents_of(whole).begin(), extents_of(whole).begin() + kept);
        Values strides(strides_of(whole).begin(), strides_of(whole).begin() + kept);
        extents.push_back(is_elementwise ? flat.end() : times_run(extents_of(whole)[kept]));
        strides.push_back(strides_of(whole).back());
        access.set_array(array(whole.type().scalar, address_of(whole), extents, strides));
        access.operands.resize(3 + kept);
        access.operands.push_back(shift.as_integer() == 0 ? flat.index()
                                                          : flat.index() + shift * run);
    });
    return flat;
}

void coalesce(Draft& draft, Words& words) {
    const Label first = words.loop();
    words.expect("to");
    const Label last = words.loop();
    const Label root = words.takes("in") ? words.loop() : first;
    const Condition condition = words.condition();
    words.end();
    Site site(draft, root);
    const size_t depth = site.chain_to(first).size() - 1;
    const size_t end = site.chain_to(last).size();
    const std::vector<const Statement*> nest = perfect_nest(site.loop());
    require(depth + 1 < end && end <= nest.size(), "the loops are not a perfect nest");
    const PerfectNest loops = PerfectNest(nest).subspan(depth, end - depth);
    DependsOn is_local(defined_within(site.loop()));
    const DenseWalk walk = dense_walk(loops, is_local);
    require(bool(walk.holds), "the loops do not walk their arrays in a straight line");

    Value holds = walk.holds & condition.holds(site);
    if (!walk.is_elementwise) {
        // Then no product wraps, even where the loops touch no memory.
        Value size = cast(Scalar::F32, loops[0]->end());
        for (const Statement* loop : loops.subspan(1)) size = size * cast(Scalar::F32, loop->end());
        holds = holds & (0 <= loops[0]->begin()) & (loops[0]->begin() < loops[0]->end()) &
                (size < 0x1p47);
    }
    replace_when(site, holds, walk.is_elementwise ? Expected::Usually : Expected::Seldom,
                 [&](Builder& build) {
                     Statement coalesced = site.loop();
                     Statement* place = &coalesced;
                     for (size_t k = 0; k < depth; ++k) place = place->body().statements.data();
                     *place = as_one_loop(loops, walk.is_elementwise);
                     return append_with_new_results(build, std::move(coalesced));
                 });
}

const Primitive coalesce_primitive("coalesce LOOP to INNER [in OUTER] [when CONDITION]", coalesce);

}  // namespace

}  // namespace lanefold::schedule
