// The pipeline check. It traces the kernel in ever more detail, until a trace shows that no access
// meets work in flight, or the most exact one has found that some does.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sass/check/passes.h"
#include "sass/stages/overlaps.h"

namespace lanefold::sass {
namespace {

// In steps of a trace.
constexpr int first_budget = 100'000;
constexpr int full_budget = 1'000'000;

class StageCheck {
public:
    StageCheck(const Kernel& kernel, const Graph& graph, std::vector<Exposure> exposures)
        : kernel_(kernel), graph_(graph), exposures_(std::move(exposures)) {}

    Verdict run() {
        for (;;) {
            if (std::optional<Verdict> verdict = try_each_detail()) return std::move(*verdict);
        }
    }

private:
    // Nothing when something has changed that is worth another try.
    std::optional<Verdict> try_each_detail() {
        Slice slice(kernel_, graph_, exposures_, !lowest_table_);
        std::vector<bool> suspects(kernel_.size(), true);
        for (const Detail detail : {Detail::Rough, Detail::Branches, Detail::Exact}) {
            slice.cut(detail);
            Trace trace = trace_accesses(kernel_, graph_, slice, suspects,
                                         detail == Detail::Rough ? rough_budget_ : full_budget);
            std::vector<bool> involved(kernel_.size());
            Verdict verdict = judge(slice, trace, involved);
            if (verdict.findings.empty() && verdict.undecided.empty()) return verdict;
            if (trace.is_too_long && set_tables_aside(trace)) return std::nullopt;
            // More detail only adds paths, so a rough trace that found nothing gets longer instead.
            if (trace.is_too_long && detail == Detail::Rough && verdict.findings.empty() &&
                rough_budget_ < full_budget) {
                rough_budget_ = full_budget;
                return std::nullopt;
            }
            if (detail == Detail::Exact) return verdict;
            // Only the exact trace can vouch for a finding.
            if (trace.is_too_long && detail == Detail::Branches)
                return Verdict{.undecided = verdict.undecided};
            // What a trace with more paths has cleared need not be reached again.
            if (verdict.undecided.empty()) suspects = std::move(involved);
        }
        return Verdict{};
    }

    Verdict judge(const Slice& slice, Trace& trace, std::vector<bool>& involved) const {
        Verdict verdict;
        std::vector<bool> reported(kernel_.size());
        // One producer stands for the others.
        const FindingSink once = [&](const Finding& finding) {
            if (!reported[finding.consumer]) verdict.findings.push_back(finding);
            reported[finding.consumer] = involved[finding.consumer] = involved[finding.producer] =
                true;
        };
        for (const auto& [product, arrival] : trace.early_releases)
            once({Kind::BusyStage, product, arrival});
        if (slice.needs_addresses) verdict.undecided = find_overlaps(kernel_, slice, trace, once);
        if (lowest_table_ &&
            end_of_copies(kernel_, trace).value_or(UINT32_MAX) > lowest_table_->first) {
            trace.unreached = lowest_table_->second;
        }
        if (verdict.undecided.empty() && trace.unreached) {
            verdict.undecided = fmt::format(
                "the paths to 0x{:04x} could not all be followed, and work is in flight",
                kernel_.code[*trace.unreached].address);
        }
        return verdict;
    }

    // An instruction that only ever read above all copies reads a table, and the ways of computing
    // its index may be what made the trace too long.
    bool set_tables_aside(Trace& trace) {
        const std::optional<uint32_t> end = end_of_copies(kernel_, trace);
        if (!end || *end == 0) return false;
        std::map<int, uint32_t> lowest;
        for (const Access& read : trace.accesses) {
            if (kernel_.code[read.index].effect != Effect::ReadsShared ||
                !exposures_[read.index].meets_copy)
                continue;
            const bool is_apart = !read.is_copied && trace.terms.is_known(read.address);
            uint32_t& address = lowest.try_emplace(read.index, UINT32_MAX).first->second;
            address =
                std::min(address, is_apart ? trace.terms.in_thread(read.address, read.thread) : 0);
        }
        std::erase_if(lowest, [&](const auto& read) { return read.second < *end; });
        for (const auto [index, address] : lowest) {
            exposures_[index].meets_copy = false;
            if (!lowest_table_ || address < lowest_table_->first) lowest_table_ = {address, index};
        }
        return !lowest.empty();
    }

    const Kernel& kernel_;
    const Graph& graph_;
    std::vector<Exposure> exposures_;
    int rough_budget_ = first_budget;
    std::optional<std::pair<uint32_t, int>>
        lowest_table_;  // its address, and an instruction that reads it
};

}  // namespace

std::string find_stage_conflicts(const Kernel& kernel, const Graph& graph,
                                 const FindingSink& sink) {
    std::vector<Exposure> exposures = find_exposures(kernel, graph);
    if (exposures.empty()) return {};
    const Verdict verdict = StageCheck(kernel, graph, std::move(exposures)).run();
    for (const Finding& finding : verdict.findings) sink(finding);
    return verdict.undecided;
}

}  // namespace lanefold::sass
