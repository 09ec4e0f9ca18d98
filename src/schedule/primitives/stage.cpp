// stage i by 128
//
// A recurrence or a scattered update keeps a loop sequential, though most of its work may be
// independent. That work moves to a loop of its own, which can be vectorized, and reaches the
// sequential rest through small buffers, one strip of iterations at a time.
//
//     for i:                          for each 128:
//         s = G(s, F(x[i]))    ->         for i in the strip: buffer[i] = F(x[i])
//                                         for i in the strip: s = G(s, buffer[i])
#include <algorithm>

#include "schedule/canonical/gate_branches.h"
#include "schedule/plan/primitive.h"
#include "schedule/stages.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

Values build_strips(Builder& build, const Statement& loop, const Stages& split, int64_t strip) {
    Context& context = build.context();
    // A condition travels as an integer as wide as the data, since narrowing a mask is slow.
    int bits = 32;
    for (Value value : split.passed) bits = std::max(bits, value.type().bits());
    Values buffers;
    for (Value value : split.passed) {
        const Type type = value.type().is_bool() ? integer_scalar(bits, true) : value.type();
        buffers.push_back(row_major_array(type.scalar,
                                          build.allocate(context.i64(strip * type.bytes())),
                                          Values{context.i64(strip)}));
    }
    const Value strips = ceildiv(maximum(loop.end(), loop.begin()) - loop.begin(), strip);
    return loop_like(
        build, loop, context.i64(0), strips, Values(loop.initial().begin(), loop.initial().end()),
        [&](Value number, const Values& so_far) {
            const Value first = loop.begin() + number * strip;
            const Value end = end_of_strip(first, strip, loop.end());
            loop_like(build, loop, first, end, {}, [&](Value index, const Values&) {
                Substitution renaming;
                renaming.set(loop.index(), index);
                for (const Statement* statement : split.ahead)
                    build.append(clone(*statement, renaming));
                for (size_t k = 0; k < buffers.size(); ++k)
                    build.store(buffers[k], {index - first},
                                cast(buffers[k].type().scalar, renaming(split.passed[k])));
                return Values{};
            });
            build.last().derived = loop.derived;
            Statement rest = loop;
            rest.body().statements.clear();
            Builder body(context, rest.body());
            Substitution buffered;
            for (size_t k = 0; k < buffers.size(); ++k)
                buffered.set(split.passed[k], cast(split.passed[k].type().scalar,
                                                   body.load(buffers[k], {loop.index() - first})));
            for (const Statement* statement : split.rest) buffered.apply(body.append(*statement));
            rest.body().yields = buffered(rest.body().yields);
            return copy_over(build, rest, first, end, so_far);
        });
}

void stage(Draft& draft, Words& words) {
    constexpr int longest_strip = 256;
    const Label label = words.loop();
    words.expect("by");
    const int strip = words.number(longest_strip);
    words.end();
    Site site(draft, label);
    const Statement& loop = *site.chain_to(label)[0];
    require(Stages::suit(loop), "it is not a plain innermost loop");
    require(site.facts.is_exact(loop.end() - loop.begin() + longest_strip),
            "its range may be huge");
    const Statement flat = without_branches(loop);
    const Stages stages(flat);
    require(stages.are_possible(), "none of its work can run ahead");
    site.replace([&](Builder& build) { return build_strips(build, flat, stages, strip); });
}

const Primitive stage_primitive("stage LOOP by NUMBER", stage);

}  // namespace

}  // namespace lanefold::schedule
