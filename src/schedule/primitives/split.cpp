// split k by 64                      split k into 4 outside i
//
//     for k_strip:                       for k_strip:
//         for k in the strip: BODY           for i:
//                                                s = its start in the first strip, else out[i]
//                                                for k in the strip: s += TERM
//                                                out[i] = f(s) in the last strip, else s
//
// A sum sees its terms in order. Between strips it waits in the element that it is bound for, or
// else in a buffer. Where the condition fails there is a single strip.
#include <algorithm>

#include "analysis/reuse.h"
#include "schedule/plan/primitive.h"
#include "schedule/plan/strips.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// There is always at least one.
struct Strips {
    Value count;
    std::function<Range(Value)> range;
};

Strips strips_of_size(const Statement& loop, Value size) {
    const Value count = maximum(ceildiv(loop.end() - loop.begin(), size), 1);
    return {count, [&loop, size](Value strip) {
                const Value first = loop.begin() + strip * size;
                return size.is(Op::Literal) ? Range{first, minimum(first + size, loop.end())}
                                            : within(loop, {first, first + size});
            }};
}

Strips strips_by_count(const Statement& loop, Value count) {
    const Pieces pieces(loop, count, 1);
    return {pieces.count(), [&loop, pieces](Value strip) {
                return within(loop, {pieces.begin(strip), pieces.end(strip)});
            }};
}

// The element that a sum is bound for, if nothing else in the nest can see it in the meantime.
std::optional<Buffer> destination_of(const Chain& chain) {
    const Statement& sum = *chain.back();
    const Statement& store = chain[chain.size() - 2]->body().statements.back();
    if (sum.results.size() != 1 || !store.is(Kind::Store) ||
        store.stored().type() != sum.results[0].type())
        return std::nullopt;
    ValueSet later(sum.results.begin(), sum.results.end());
    for (const Statement* next = &sum + 1; next != &store; ++next) {
        if (!next->is(Kind::Load)) return std::nullopt;
        later.insert(next->results[0]);
    }
    bool is_private = std::ranges::none_of(store.subscripts(), DependsOn(later)) &&
                      !DependsOn(later)(store.array()) && !DependsOn(later)(store.gate());
    // Only the sum's own start may read it, and that counts in the first strip alone.
    const bool is_plain_update = store.stored().is(sum.results[0]);
    const ValueMap<int> uses = count_uses(chain[0]->body());
    walk(chain[0]->body(), [&](const Statement& load) {
        if (!load.is(Kind::Load) || !analysis::may_read_back(load, store)) return;
        is_private &= is_plain_update && load.results[0].is(sum.initial()[0]) &&
                      uses.at(load.results[0]) == 1;
    });
    if (!is_private) return std::nullopt;
    return Buffer{
        store.array(), {store.subscripts().begin(), store.subscripts().end()}, store.gate()};
}

void carry_sums(Builder& build, const Statement& sum, Block following, Range range, Value is_first,
                Value is_last, const std::vector<Buffer>& buffers) {
    Values initial;
    for (size_t k = 0; k < buffers.size(); ++k) {
        const auto& [array, subscripts, gate] = buffers[k];
        initial.push_back(
            build.load(array, subscripts, gate ? gate & ~is_first : ~is_first, sum.initial()[k]));
    }
    const Values results = run_over(build, sum, range, initial);
    Substitution finished;
    finished.set(sum.results, results);
    finished.apply(following);
    const Block waiting = build.nested({}, [&] {
        for (size_t k = 0; k < buffers.size(); ++k)
            build.store(buffers[k].array, buffers[k].subscripts, results[k], buffers[k].gate);
        return Values{};
    });
    const bool ends_as_it_waits = following.statements.size() == 1 && buffers.size() == 1 &&
                                  following.statements[0].is(Kind::Store) &&
                                  following.statements[0].array().is(buffers[0].array) &&
                                  following.statements[0].stored().is(results[0]);
    if (ends_as_it_waits) {
        build.append(following.statements[0]);
    } else {
        build.compound(Kind::If, {is_last}, {std::move(following), waiting});
    }
}

void split_outside(Site& site, const Chain& chain, const Strips& strips) {
    const Statement& loop = *chain.back();
    const Loops around = Loops(chain).first(chain.size() - 1);
    require_repeatable(site, chain);
    const bool is_sum = !contains(loop.body(), Kind::Store);
    const std::optional<Buffer> destination = is_sum ? destination_of(chain) : std::nullopt;
    if (is_sum || !loop.results.empty()) {
        require_independent_sums(site, chain);
        for (const Value result : loop.results) {
            if (!destination) require_buffer(site, around, result.type());
        }
    } else {
        for (const Statement* outer : around) {
            require(site.summary().of(*outer).dependences().least_lag(loop) == 0,
                    "an iteration would overtake one that it needs");
        }
    }

    site.replace([&](Builder& build) {
        const Value zero = site.context.i64(0);
        std::vector<Buffer> buffers;
        for (const Value result : loop.results) {
            if (destination) break;
            // A single strip needs no memory.
            buffers.push_back(
                allocate_buffer(build, around, result.type(), cast(Scalar::I64, strips.count > 1)));
            buffers.back().subscripts.insert(buffers.back().subscripts.begin(), zero);
        }
        if (destination) buffers.push_back(*destination);
        return loop_like(build, loop, zero, strips.count, {}, [&](Value strip, const Values&) {
            build.append(
                rebuilt_nest(chain, [&](Builder& inside, const Statement& last, Block following) {
                    if (is_sum) {
                        carry_sums(inside, last, std::move(following), strips.range(strip),
                                   eq(strip, 0), eq(strip + 1, strips.count), buffers);
                    } else {
                        run_over(inside, last, strips.range(strip), {});
                    }
                }));
            return Values{};
        });
    });
}

void split(Draft& draft, Words& words) {
    const Label label = words.loop();
    const bool is_by_size = words.takes("by");
    if (!is_by_size) words.expect("into");
    const Size size = words.size();
    const Label outer = words.takes("outside") ? words.loop() : label;
    const Condition condition = words.condition();
    words.end();

    Site site(draft, outer);
    const Chain chain = site.chain_to(label);
    const Statement& loop = *chain.back();
    const std::string name = loop.index().name() + "_strip";
    require(!exits_early(loop), "it may stop early");
    if (is_by_size) require_modest_bounds(site, chain);
    const Value wanted =
        select(condition.holds(site), size.count(site), is_by_size ? int64_t{1} << 61 : 1);
    const Strips strips = is_by_size ? strips_of_size(loop, wanted) : strips_by_count(loop, wanted);
    const size_t count = site.block->statements.size();
    if (chain.size() > 1) {
        split_outside(site, chain, strips);
    } else {
        site.replace([&](Builder& build) {
            return loop_like(build, loop, site.context.i64(0), strips.count,
                             Values(loop.initial().begin(), loop.initial().end()),
                             [&](Value strip, const Values& so_far) {
                                 return run_over(build, loop, strips.range(strip), so_far);
                             });
        });
    }
    name_index(site.block->statements[site.at + site.block->statements.size() - count], name);
}

const Primitive split_primitive("split LOOP (by SIZE | into SIZE) [outside OUTER] [when CONDITION]",
                                split);

}  // namespace

}  // namespace lanefold::schedule
