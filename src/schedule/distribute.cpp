#include <algorithm>

#include "analysis/dependence.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// The loop with only the statements [first, end) of its body.
Statement piece_of(const Statement& loop, size_t first, size_t end) {
    Statement piece = loop;
    const auto& body = loop.body().statements;
    piece.body().statements.assign(body.begin() + first, body.begin() + end);
    return piece;
}

bool carries_values_across(const Statement& loop, size_t cut) {
    ValueSet defined;
    const auto& body = loop.body().statements;
    for (size_t at = 0; at < cut; ++at)
        defined.insert(body[at].results.begin(), body[at].results.end());
    Dependence needs_earlier(defined);
    bool found = false;
    for (size_t at = cut; at < body.size(); ++at)
        for_each_use(body[at], [&](Value use) { found |= needs_earlier(use); });
    return found;
}

// Cuts that leave each inner nest with deep reuse alone, or with only loads ahead of it.
std::vector<size_t> cuts_in(const Statement& loop) {
    const auto& body = loop.body().statements;
    std::vector<size_t> cuts{0};
    const auto cut_at = [&](size_t at) {
        if (at > cuts.back() && at < body.size() && !carries_values_across(loop, at))
            cuts.push_back(at);
    };
    for (size_t at = 0; at < body.size(); ++at) {
        if (!is_counted(body[at]) || !body[at].results.empty() ||
            !has_deep_reuse(piece_of(loop, at, at + 1)))
            continue;
        size_t first = at;
        while (first > 0 && body[first - 1].is(Kind::Load)) --first;
        cut_at(first);
        cut_at(at + 1);
    }
    cuts.push_back(body.size());
    return cuts;
}

}  // namespace

void distribute(Kernel& kernel, const target::Settings&) {
    rewrite_loops(
        kernel, Order::InnerFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            if (!loop.results.empty() || loop.marks != Marks{} || exits_early(loop) ||
                has_ordered_effects(loop))
                return std::nullopt;
            const std::vector<size_t> cuts = cuts_in(loop);
            if (cuts.size() == 2 || !analysis::Dependences(loop, facts).carried().empty())
                return std::nullopt;
            kernel.remarks.push_back(
                {loop.position, "split, so that a nest inside can be tiled on its own"});
            for (size_t k = 0; k + 1 < cuts.size(); ++k)
                copy_over(build, piece_of(loop, cuts[k], cuts[k + 1]), loop.begin(), loop.end(),
                          {});
            return Values{};
        });
}

}  // namespace lanefold::schedule
