// expand s by 8
//
// A loop that allocates can run only one iteration at a time. A strip of them allocates once, with
// their elements side by side, so that they can run in lanes.
//
//     for s:                          for s_strip:
//         t = allocate n      ->          t = allocate n x 8
//         ... t[i]                        for s in the strip: ... t[i, s - first]
//
// Where the arrays are large, the loop runs as it was.
#include <algorithm>

#include "schedule/plan/primitive.h"
#include "schedule/plan/strips.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t largest_array_bytes = 256 << 10;

// Each is used only through arrays of one type that start at its first byte.
void require_plain_uses(const Statement& loop, const ValueSet& allocated) {
    DependsOn uses_one(allocated);
    ValueMap<Type> element_of;
    const auto require_free = [&](std::span<const Value> values) {
        require(std::ranges::none_of(values, std::ref(uses_one)),
                "one of its arrays is viewed or handed on");
    };
    require_free(loop.body().yields);
    walk(loop.body(), [&](const Statement& statement) {
        const bool is_own =
            statement.is_access() && allocated.contains(address_of(statement.array()));
        require_free(std::span(statement.operands).subspan(is_own ? 1 : 0));
        for (const Block& block : statement.blocks) require_free(block.yields);
        if (!is_own) return;
        const Value array = statement.array();
        require(
            element_of.try_emplace(address_of(array), array.type()).first->second == array.type(),
            "one of its arrays is used as two types");
    });
}

Value with_lane_axis(Value whole, int count) {
    Values extents(extents_of(whole).begin(), extents_of(whole).end());
    Values strides;
    for (const Value stride : strides_of(whole)) strides.push_back(stride * count);
    extents.push_back(whole.context().i64(count));
    strides.push_back(whole.context().i64(whole.type().bytes()));
    return array(whole.type().scalar, address_of(whole), extents, strides);
}

Values build_strips(Builder& build, const Statement& loop, const ValueSet& allocated, int count) {
    const auto strip = [&](Value number, const Values& so_far) {
        const Value first = loop.begin() + number * count;
        Statement inner = loop;
        std::erase_if(inner.body().statements, [&](const Statement& statement) {
            if (!statement.is(Kind::Allocate)) return false;
            build.append(statement).set_bytes(statement.operands[0] * count);
            return true;
        });
        walk(inner.body(), [&](Statement& access) {
            if (!access.is_access() || !allocated.contains(address_of(access.array()))) return;
            access.set_array(with_lane_axis(access.array(), count));
            access.operands.push_back(loop.index() - first);
        });
        return run_over(build, std::move(inner), {first, minimum(first + count, loop.end())},
                        so_far);
    };
    Values results =
        loop_like(build, loop, build.context().i64(0), ceildiv(loop.end() - loop.begin(), count),
                  Values(loop.initial().begin(), loop.initial().end()), strip);
    name_index(build.last(), loop.index().name() + "_strip");
    return results;
}

void expand(Draft& draft, Words& words) {
    const Label label = words.loop();
    words.expect("by");
    const int count = words.number(max_lanes);
    words.end();
    Site site(draft, label);
    const Chain chain = site.chain_to(label);
    const Statement& loop = *chain[0];
    require(!exits_early(loop), "it may stop early");
    require_modest_bounds(site, chain);
    DependsOn is_local(defined_within(loop));
    ValueSet allocated;
    Value are_small = site.context.boolean(true);
    for (const Statement& statement : loop.body().statements) {
        if (!statement.is(Kind::Allocate)) continue;
        const Value bytes = statement.operands[0];
        require(!is_local(bytes), "its arrays differ in size from one iteration to the next");
        allocated.insert(statement.results[0]);
        are_small = are_small & (0 <= bytes) & (bytes <= largest_array_bytes);
    }
    require(!allocated.empty(), "it allocates nothing");
    require_plain_uses(loop, allocated);
    replace_when(site, are_small, Expected::Usually,
                 [&](Builder& build) { return build_strips(build, loop, allocated, count); });
}

const Primitive expand_primitive("expand LOOP by NUMBER", expand);

}  // namespace

}  // namespace lanefold::schedule
