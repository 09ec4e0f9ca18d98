#include "sass/repair/repair.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <tuple>

#include "lanefold/sass.h"
#include "sass/check/passes.h"
#include "sass/check/stalls.h"
#include "sass/repair/tighten.h"
#include "sass/report/describe.h"

namespace lanefold::sass {
namespace {

// The tables hold the closest that NVIDIA's compiler goes, so a repair stays a cycle clear of them.
constexpr int stall_margin = 1;
// A check names one producer or path where several meet. After this many rounds of answering
// exactly what it names, a repair turns to cruder means, which end in one round.
constexpr int exact_rounds = 6;
constexpr int never = std::numeric_limits<int>::max();

class Repairer {
public:
    Repairer(Kernel& kernel, bool strict)
        : kernel_(kernel), graph_(build_graph(kernel)), strict_(strict) {}

    std::string run(bool tightens) {
        Verdict verdict = check();
        if (!verdict.findings.empty()) {
            find_bad_reuse(kernel_, [&](const Finding& finding) {
                kernel_.code[finding.producer].control.reuse = 0;
            });
            count_copy_groups();
            assign_barriers();
            add_waits();
            lengthen_stalls();
            verdict = check();
        }
        // What cannot be checked may rely on any wait.
        if (tightens && verdict.findings.empty() && verdict.undecided.empty()) {
            tighten();
            verdict = check();
        }
        if (verdict.findings.empty()) return verdict.undecided;
        const Hazard hazard = describe(kernel_, verdict.findings[0]);
        throw CannotFix(fmt::format("at 0x{:04x}, {}. That takes a change of instructions: {}",
                                    hazard.consumer.address, hazard.problem, hazard.fix));
    }

private:
    Verdict check() const {
        Verdict verdict = find_hazards(kernel_, graph_);
        if (verdict.findings.empty() && strict_)
            verdict.findings = find_first_strict_hazard(kernel_);
        return verdict;
    }

    // Takes away what it may, and lets the repairs put back what the rules need.
    void tighten() {
        const Tightening tightening(kernel_, graph_, reserved_barriers());
        tightening.restore_order();
        add_waits();
        // The strict rules ignore branches, so to them no wait is idle.
        if (!strict_) tightening.drop_idle_waits();
        lengthen_stalls(tightening.old_stalls());
        lengthen_stalls();  // a wait that has moved may need a stall that was not there
    }

    void missing_waits(const FindingSink& sink) const {
        if (strict_) find_strict_missing_waits(kernel_, sink);
        find_missing_waits(kernel_, graph_, sink);
    }

    // The waits for cp.async name SB0 in their operands, so its groups must count on SB0.
    void count_copy_groups() {
        for (Instruction& instruction : kernel_.code) {
            uint8_t& barrier = instruction.control.write_barrier;
            if (instruction.effect == Effect::CommitsCopies && only(barrier) == 0) barrier = 0;
        }
    }

    // Results go first, since a write barrier covers its instruction's sources too.
    void assign_barriers() {
        for (int round = 0; round < exact_rounds; ++round) {
            if (!assign_needed(&Control::write_barrier) && !assign_needed(&Control::read_barrier)) {
                return;
            }
        }
        assign_all(&Control::write_barrier);
        assign_all(&Control::read_barrier);
    }

    bool assign_needed(uint8_t Control::* field) {
        std::vector<int> needed_at(kernel_.size(), never);
        bool any = false;
        missing_waits([&](const Finding& finding) {
            // A generic atomic's early predicate goes with its sources.
            const bool on_sources = finding.kind == Kind::WriteAfterRead ||
                                    kernel_.code[finding.producer].delivers_early(finding.reg);
            if (finding.barriers != 0 || on_sources != (field == &Control::read_barrier)) return;
            const int consumer =
                finding.consumer > finding.producer ? finding.consumer : kernel_.size();
            needed_at[finding.producer] = std::min(needed_at[finding.producer], consumer);
            any = true;
        });
        if (any) allocate(field, needed_at);
        return any;
    }

    void assign_all(uint8_t Control::* field) {
        std::vector<int> needed_at(kernel_.size(), never);
        for (int index = 0; index < kernel_.size(); ++index) {
            const Instruction& instruction = kernel_.code[index];
            if (!instruction.variable_latency || only(instruction.control.*field) != 0) continue;
            for (const Operand& operand : instruction.named_operands()) {
                const bool fits =
                    field == &Control::write_barrier
                        ? operand.is_result()
                        : !operand.is_result() && instruction.reads_late(operand.first);
                if (fits) needed_at[index] = index + 1;
            }
        }
        allocate(field, needed_at);
    }

    // Any choice is safe, because barriers count. Sharing one makes a consumer wait for the
    // slower holder, so take an idle barrier, or else the one that is due at about the same time.
    void allocate(uint8_t Control::* field, const std::vector<int>& needed_at) {
        const BarrierSet usable = all_barriers & ~reserved_barriers();
        std::vector<std::array<int, barrier_count>> next_wait(kernel_.size() + 1);
        next_wait.back().fill(kernel_.size());
        for (int index = kernel_.size() - 1; index >= 0; --index) {
            for (int barrier = 0; barrier < barrier_count; ++barrier) {
                const bool waits = kernel_.code[index].clears() & only(barrier);
                next_wait[index][barrier] = waits ? index : next_wait[index + 1][barrier];
            }
        }

        std::array<int, barrier_count> due{};  // where each barrier's holders are waited for
        for (int index = 0; index < kernel_.size(); ++index) {
            Control& control = kernel_.code[index].control;
            const int needed = needed_at[index];
            auto due_if_set = [&](int barrier) {
                return std::min(needed, next_wait[index + 1][barrier]);
            };
            if (needed != never) {
                auto cost = [&](int barrier) {
                    const bool is_idle = due[barrier] <= index;
                    // A wait that is already in the right place costs nothing at all.
                    const int mismatch =
                        needed - due_if_set(barrier) + int{next_wait[index + 1][barrier] != needed};
                    return mismatch + (is_idle ? 0 : 1 + std::abs(due[barrier] - needed));
                };
                int best = -1;
                for (int barrier = 0; barrier < barrier_count; ++barrier) {
                    if (usable & only(barrier) && (best < 0 || cost(barrier) < cost(best))) {
                        best = barrier;
                    }
                }
                if (best < 0) {
                    throw CannotFix(
                        "DEPBAR counts on all six barriers, which leaves none to assign");
                }
                control.*field = best;
            }
            for (int barrier = 0; barrier < barrier_count; ++barrier) {
                if (!(control.sets() & only(barrier))) continue;
                due[barrier] = due[barrier] > index ? std::min(due[barrier], due_if_set(barrier))
                                                    : due_if_set(barrier);
            }
        }
    }

    // Another holder would upset the count that a DEPBAR relies on.
    BarrierSet reserved_barriers() const {
        BarrierSet reserved = 0;
        for (const Instruction& instruction : kernel_.code) {
            if (instruction.counted.limit > 0) reserved |= only(instruction.counted.barrier);
            if (instruction.effect == Effect::CommitsCopies) {
                reserved |= only(instruction.control.write_barrier);
            }
        }
        return reserved;
    }

    void add_waits() {
        missing_waits([&](const Finding& finding) {
            BarrierSet& waits = kernel_.code[finding.consumer].control.waits;
            if ((waits & finding.barriers) == 0) waits |= only(finding.barrier_to_wait_on(kernel_));
        });
    }

    // Encoded code has no room for a NOP, so it gets what ptxas -O0 gives a matrix product: a stall
    // of 0. Its length is not documented, so text, whose author can add the NOP, is refused
    // instead.
    bool may_drain(const Finding& finding) const {
        return !strict_ && kernel_.code[finding.producer].spelling == Spelling::Encoding;
    }

    void lengthen_stalls(std::span<const uint8_t> limits = {}) {
        bool changed = true;
        for (int round = 0; changed; ++round) {
            std::vector<Finding> findings;
            const FindingSink collect = [&](const Finding& finding) {
                findings.push_back(finding);
            };
            if (strict_) find_strict_short_stalls(kernel_, collect);
            find_short_stalls(kernel_, graph_, collect);
            // Earlier delays first, since later dependences may gain from them.
            auto order = [](const Finding& f) {
                return std::tuple(f.kind != Kind::MinimumStall, f.consumer, -f.producer, -f.cycles);
            };
            std::sort(findings.begin(), findings.end(),
                      [&](const Finding& a, const Finding& b) { return order(a) < order(b); });
            changed = false;
            for (Finding& finding : findings) {
                // A delay at the producer's end serves all its paths at once.
                if (round >= exact_rounds) std::reverse(finding.path.begin(), finding.path.end());
                Lengthening change = lengthen(kernel_, finding, stall_margin, limits);
                if (change.missing > 0 && limits.empty() && may_drain(finding))
                    change.stalls = {{finding.producer, 0}};
                for (const auto& [index, stall] : change.stalls) {
                    kernel_.code[index].control.set_stall(stall);
                    changed = true;
                }
            }
        }
    }

    Kernel& kernel_;
    const Graph graph_;
    bool strict_;
};

}  // namespace

std::string repair(Kernel& kernel, bool strict, bool tighten) {
    if (!kernel.not_checked.empty()) {
        throw CannotFix("it cannot be checked: " + kernel.not_checked);
    }
    return Repairer(kernel, strict).run(tighten);
}

}  // namespace lanefold::sass
