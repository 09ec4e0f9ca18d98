#include "schedule/plan/strips.h"

#include <algorithm>

#include "ir/effects.h"

namespace lanefold::schedule {

using namespace ir;

void require_repeatable(const Site& site, const Chain& chain) {
    const Statement& last = *chain.back();
    DependsOn is_local(defined_within(*chain[0]));
    require(!is_local(last.begin()) && !is_local(last.end()), "its range changes from run to run");
    require(!has_ordered_effects(*chain[0]), "its checks must keep their order");
    require(!exits_early(last), "it may stop early");
    analysis::Dependences& dependences = site.summary().dependences();
    for (size_t k = 0; k + 1 < chain.size(); ++k) {
        const std::span<const Statement> body = chain[k]->body().statements;
        const size_t at = chain[k + 1] - body.data();
        require(chain[k]->results.empty() && !exits_early(*chain[k]),
                "a loop around it has accumulators or may stop early");
        require(
            at + 1 == body.size() || (k + 2 == chain.size() && !contains(last.body(), Kind::Store)),
            "other work follows it");
        for (const Statement& load : body.first(at)) {
            require(load.is(Kind::Load), "other work precedes it");
            walk(last.body(), [&](const Statement& store) {
                require(!store.is(Kind::Store) || !dependences.may_meet(load, store),
                        "it overwrites what was loaded ahead of it");
            });
        }
    }
}

void require_independent_sums(const Site& site, const Chain& chain) {
    require(!effects(*chain.back()).writes, "it has both accumulators and stores");
    for (const Statement* loop : Loops(chain).first(chain.size() - 1))
        require(site.summary().of(*loop).is_parallel(), "the sums depend on each other");
}

Statement rebuilt_nest(const Chain& chain, const StripBody& fill) {
    Statement nest = *chain[0];
    Statement* parent = &nest;
    const auto place_of = [&](size_t k) {
        return chain[k] - chain[k - 1]->body().statements.data();
    };
    for (size_t k = 1; k + 1 < chain.size(); ++k) parent = &parent->body().statements[place_of(k)];
    std::vector<Statement>& body = parent->body().statements;
    const auto last = body.begin() + place_of(chain.size() - 1);
    Block following{{}, {last + 1, body.end()}};
    body.erase(last, body.end());
    Builder build(nest.index().context(), parent->body());
    fill(build, *chain.back(), std::move(following));
    return nest;
}

Range within(const Statement& loop, Range part) {
    return {maximum(minimum(part.begin, loop.end()), loop.begin()),
            minimum(maximum(part.end, loop.begin()), loop.end())};
}

Values run_over(Builder& build, Statement loop, Range range, const Values& initial) {
    loop.operands = {range.begin, range.end, loop.step()};
    loop.operands.insert(loop.operands.end(), initial.begin(), initial.end());
    return append_with_new_results(build, std::move(loop));
}

}  // namespace lanefold::schedule
