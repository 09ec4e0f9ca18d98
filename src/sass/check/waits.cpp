// The barrier check. An instruction of variable latency leaves a claim on each register that it
// will write or has yet to read. A wait on a barrier that covers a claim ends it, and touching the
// register before that is a hazard.
//
// Claims flow forward through the graph. One that another is sure to outlast is dropped, which
// bounds the state by the number of registers and keeps the pass linear.
#include <algorithm>
#include <bit>
#include <bitset>

#include "sass/check/passes.h"

namespace lanefold::sass {
namespace {

struct Claim {
    Register reg = 0;
    bool is_result = false;
    bool has_own_barrier = false;
    Queue queue = Queue::None;
    BarrierSet covered_by = 0;
    Guard guard;  // the producer's, while its predicate is unchanged
    // For DEPBAR: a covering barrier, and how many later members of the queue count on it.
    uint8_t counter = no_barrier;
    uint8_t younger = 0;
    int producer = 0;

    // Claims of one family differ only in what ends them.
    uint64_t family() const {
        return uint64_t{reg} << 24 | has_own_barrier << 21 | is_result << 20 | int(queue) << 16 |
               guard.predicate << 4 | guard.negated << 3 | counter;
    }
    uint64_t key() const { return family() << 16 | covered_by << 8 | younger; }
    bool operator<(const Claim& other) const { return key() < other.key(); }
    bool operator==(const Claim& other) const { return key() == other.key(); }
    // Within a family: whatever ends this claim ends `other` too. Such a claim sorts first.
    bool outlasts(const Claim& other) const {
        return (covered_by & ~other.covered_by) == 0 && younger <= other.younger;
    }
};

using Claims = std::vector<Claim>;

// `claims` is sorted.
void drop_outlasted(Claims& claims) {
    auto family = claims.begin();
    auto kept = claims.begin();
    for (const Claim claim : claims) {
        if (family->family() != claim.family()) family = kept;
        auto outlasts = [&](const Claim& earlier) { return earlier.outlasts(claim); };
        if (std::none_of(family, kept, outlasts)) *kept++ = claim;
    }
    claims.erase(kept, claims.end());
}

class WaitCheck {
public:
    WaitCheck(const Kernel& kernel, const FindingSink& sink) : kernel_(kernel), sink_(sink) {
        for (const Instruction& instruction : kernel.code) {
            if (instruction.counted.limit > 0) counted_ |= only(instruction.counted.barrier);
        }
    }

    void run(const Node& node, Claims& claims) {
        claims_.swap(claims);
        summarize();
        size_t tidy_at = 2 * claims_.size() + 64;
        for (int index = node.begin; index < node.end; ++index) {
            step(index, node.leaves && index + 1 == node.end);
            if (claims_.size() < tidy_at) continue;
            tidy();
            tidy_at = 2 * claims_.size() + 64;
        }
        tidy();
        claims_.swap(claims);
    }

    bool merge(Claims& into, const Claims& from) {
        merged_.resize(into.size() + from.size());
        std::merge(into.begin(), into.end(), from.begin(), from.end(), merged_.begin());
        drop_outlasted(merged_);
        if (into == merged_) return false;
        into = merged_;
        return true;
    }

private:
    void tidy() {
        if (!std::is_sorted(claims_.begin(), claims_.end())) {
            std::sort(claims_.begin(), claims_.end());
        }
        drop_outlasted(claims_);
    }

    void summarize() {
        results_.reset();
        sources_.reset();
        guards_.reset();
        for (const Claim& claim : claims_) note(claim);
    }

    void note(const Claim& claim) {
        (claim.is_result ? results_ : sources_)[claim.reg] = true;
        guards_[claim.guard.predicate] = true;
    }

    template <class Predicate>
    void end_claims(Predicate ends) {
        if (std::erase_if(claims_, ends) > 0) summarize();
    }

    void step(int index, bool leaves) {
        const Instruction& instruction = kernel_.code[index];
        wait(instruction);
        if (leaves || may_conflict(instruction)) {
            const BarrierSet waits = instruction.control.waits;
            // A claim is reported where it is first violated, and not again further on.
            end_claims([&](const Claim& claim) { return report(claim, index, leaves); });
            if (instruction.control.waits != waits) wait(instruction);
        }
        if (instruction.drains_sources && !instruction.conditional) {
            end_claims([](const Claim& claim) {
                return !claim.is_result && claim.queue == Queue::Memory;
            });
        }
        if (instruction.control.sets() != 0) cover_earlier_members(instruction);
        add_claims(index);
        forget_overwritten_guards(instruction);
    }

    void wait(const Instruction& instruction) {
        const BarrierSet cleared = instruction.clears();
        const auto counted = instruction.counted;
        if ((cleared == 0 && counted.limit == 0) || claims_.empty()) return;
        end_claims([&](const Claim& claim) {
            return (claim.covered_by & cleared) != 0 ||
                   (counted.limit > 0 && claim.counter == counted.barrier &&
                    claim.younger >= counted.limit);
        });
    }

    bool may_conflict(const Instruction& instruction) const {
        for (const Operand& operand : instruction.operands()) {
            for (Register reg = operand.first; reg < operand.end(); ++reg) {
                if (results_[reg] || (operand.is_result() && sources_[reg])) return true;
            }
        }
        return false;
    }

    // Code outside the kernel may touch any register.
    bool report(const Claim& claim, int index, bool leaves) const {
        const Instruction& instruction = kernel_.code[index];
        if ((claim.covered_by & instruction.control.waits) != 0) return true;
        bool reads = leaves;
        bool writes = leaves;
        const bool is_excluded = claim.guard.excludes(instruction.guard);
        for (const Operand& operand : instruction.operands()) {
            if (operand.contains(claim.reg)) (operand.is_result() ? writes : reads) = true;
        }
        // A later member of the queue writes only after the claim's owner is done.
        const Queue queue = claim.is_result ? instruction.lands_in : instruction.reads_in;
        const bool in_order = claim.queue != Queue::None && claim.queue == queue;
        reads = reads && claim.is_result;
        if (is_excluded || (!reads && (!writes || in_order))) return false;

        const Kind kind = reads             ? Kind::ReadAfterWrite
                          : claim.is_result ? Kind::WriteAfterWrite
                                            : Kind::WriteAfterRead;
        sink_({kind, claim.producer, index, claim.reg, claim.covered_by});
        return true;
    }

    void cover_earlier_members(const Instruction& later) {
        const Control control = later.control;
        for (Claim& claim : claims_) {
            if (claim.queue == Queue::None) continue;
            if (claim.is_result && claim.queue == later.lands_in) {
                // A result with a barrier of its own answers to that one alone.
                cover(claim, only(control.write_barrier) &
                                 (claim.has_own_barrier ? claim.covered_by : all_barriers));
            } else if (!claim.is_result && claim.queue == later.reads_in) {
                cover(claim, control.sets());
            }
        }
    }

    void cover(Claim& claim, BarrierSet barriers) const {
        claim.covered_by |= barriers;
        if ((barriers & only(claim.counter)) != 0) {
            claim.younger = std::min(claim.younger + 1, 63);
        } else if (claim.counter == no_barrier && claim.queue != Queue::None &&
                   (barriers & counted_) != 0) {
            claim.counter = std::countr_zero<unsigned>(barriers & counted_);
        }
    }

    void add_claims(int index) {
        const Instruction& instruction = kernel_.code[index];
        const Control control = instruction.control;
        // A matrix product needs no barrier, but one that it declares must be waited on.
        const bool is_mma = instruction.lands_in == Queue::Mma;
        if (!instruction.variable_latency && !is_mma) return;
        for (const Operand& operand : instruction.operands()) {
            const bool is_result = operand.is_result();
            if (!is_result && !instruction.reads_late(operand.first)) continue;
            if (is_mma && only(is_result ? control.write_barrier : control.read_barrier) == 0) {
                continue;
            }
            Claim claim{.is_result = is_result,
                        .has_own_barrier = is_result && only(control.write_barrier) != 0,
                        .queue = is_result ? instruction.lands_in : instruction.reads_in,
                        .guard = instruction.guard,
                        .producer = index};
            const bool is_late = is_result && !instruction.delivers_early(operand.first);
            cover(claim, is_late ? only(control.write_barrier) : control.sets());
            for (claim.reg = operand.first; claim.reg < operand.end(); ++claim.reg) {
                claims_.push_back(claim);
                note(claim);
            }
        }
    }

    void forget_overwritten_guards(const Instruction& instruction) {
        for (const Operand& operand : instruction.operands()) {
            if (!operand.is_result() || !guards_[operand.first]) continue;
            guards_[operand.first] = false;
            for (Claim& claim : claims_) {
                if (claim.guard.predicate == operand.first) claim.guard = {};
            }
        }
    }

    const Kernel& kernel_;
    const FindingSink& sink_;
    BarrierSet counted_ = 0;  // the barriers that some DEPBAR waits on in part
    Claims claims_;
    Claims merged_;
    // What the claims mention, so that most instructions need not look at them.
    std::bitset<register_limit> results_, sources_, guards_;
};

}  // namespace

void find_missing_waits(const Kernel& kernel, const Graph& graph, const FindingSink& sink) {
    WaitCheck check(kernel, sink);
    solve<Claims>(
        graph, [&](const Node& node, Claims& claims) { check.run(node, claims); },
        [&](Claims& into, const Claims& from) { return check.merge(into, from); });
}

}  // namespace lanefold::sass
