#include "sass/check/passes.h"

#include <algorithm>
#include <tuple>

namespace lanefold::sass {

Verdict find_hazards(const Kernel& kernel, const Graph& graph) {
    std::vector<Finding> findings;
    const FindingSink collect = [&](const Finding& finding) { findings.push_back(finding); };
    find_missing_waits(kernel, graph, collect);
    find_short_stalls(kernel, graph, collect);
    find_bad_reuse(kernel, collect);
    find_busy_accumulators(kernel, graph, collect);
    find_missing_signals(kernel, graph, collect);
    std::string undecided = find_stage_conflicts(kernel, graph, collect);

    // Of the findings about one pair, the most demanding sorts first and is kept.
    auto pair = [](const Finding& f) { return std::tuple(f.consumer, f.producer, f.kind); };
    auto rank = [&](const Finding& f) {
        return std::tuple(pair(f), f.distance(kernel) - f.cycles, f.barriers, f.reg);
    };
    std::sort(findings.begin(), findings.end(),
              [&](const Finding& a, const Finding& b) { return rank(a) < rank(b); });
    findings.erase(
        std::unique(findings.begin(), findings.end(),
                    [&](const Finding& a, const Finding& b) { return pair(a) == pair(b); }),
        findings.end());
    return {std::move(findings), std::move(undecided)};
}

std::vector<Finding> find_first_strict_hazard(const Kernel& kernel) {
    std::vector<Finding> first;
    const FindingSink keep_earliest = [&](const Finding& finding) {
        if (first.empty() || finding.consumer < first[0].consumer) first = {finding};
    };
    find_strict_missing_waits(kernel, keep_earliest);
    find_strict_short_stalls(kernel, keep_earliest);
    return first;
}

}  // namespace lanefold::sass
