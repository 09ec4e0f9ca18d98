// The stall check. From each instruction it follows every path for as many cycles as that
// instruction's longest latency, so the work per instruction is bounded. Waits only ever add time,
// and count for nothing.
#include "sass/check/stalls.h"

#include <algorithm>

#include "sass/check/passes.h"
#include "sass/model/latency.h"

namespace lanefold::sass {
namespace {

class Walker {
public:
    Walker(const Kernel& kernel, const Graph& graph)
        : kernel_(kernel), graph_(graph), arrivals_(graph.size()) {}

    // Calls `visit(consumer, distance)` for each instruction within `horizon` cycles of
    // `producer`. While it runs, `dependences` and `path` describe the way there.
    template <class Visit>
    void walk(int node, int producer, int horizon, Visit visit) {
        const Instruction& instruction = kernel_.code[producer];
        if (instruction.control.cycles() >= horizon) return;
        ++walk_;
        producer_ = producer;
        watched_.clear();
        for (const Operand& operand : instruction.operands()) {
            if (!instruction.fixed_latency) break;
            const int longest = longest_latency(kernel_.sm, instruction.unit, operand);
            if (!operand.is_result() && instruction.control.cycles() >= longest) continue;
            for (Register reg = operand.first; reg < operand.end(); ++reg) {
                watched_.push_back(
                    {reg, writer_of(instruction, operand, reg), operand.is_result()});
            }
        }
        const bool keeps_guard =
            instruction.guard.exists() && !instruction.writes(instruction.guard.predicate);
        path_.assign(1, producer);
        forks_.assign(
            1, {node, producer + 1, 1, instruction.control.cycles(), ~uint64_t{0}, keeps_guard});
        while (!forks_.empty()) {
            at_ = forks_.back();
            forks_.pop_back();
            path_.resize(at_.steps);
            for (; at_.index < graph_[at_.node].end && at_.distance < horizon; advance()) {
                visit(at_.index, at_.distance);
            }
            if (at_.distance < horizon) fork();
        }
    }

    // Calls `visit` for each use that the current consumer makes of the producer's registers.
    template <class Visit>
    void dependences(Visit visit) const {
        const Instruction& consumer = kernel_.code[at_.index];
        if (at_.same_guard && kernel_.code[producer_].guard.excludes(consumer.guard)) return;
        for (size_t slot = 0; slot < watched_.size(); ++slot) {
            if (!(at_.live >> slot & 1)) continue;
            const auto [reg, writer, is_result] = watched_[slot];
            for (const Operand& operand : consumer.operands()) {
                if (!operand.contains(reg) || (!is_result && !operand.is_result())) continue;
                visit(Dependence{producer_, at_.index, reg, writer,
                                 is_result ? operand.role : Role::Clobber, at_.distance});
            }
        }
    }

    // Calls `visit` for each general register that is still to be written as control leaves the
    // kernel.
    template <class Visit>
    void escaping_results(Visit visit) const {
        if (!graph_[at_.node].leaves || at_.index + 1 != graph_[at_.node].end) return;
        for (size_t slot = 0; slot < watched_.size(); ++slot) {
            const auto [reg, writer, is_result] = watched_[slot];
            if (at_.live >> slot & 1 && is_result && file_of(reg) == File::R) visit(reg, writer);
        }
    }

    const std::vector<int>& path() const { return path_; }

private:
    struct Watched {
        Register reg;
        Unit unit;
        bool is_result;
    };
    struct Position {
        int node = 0;
        int index = 0;
        int steps = 0;  // the length of the path so far
        int distance = 0;
        uint64_t live = 0;        // the watched registers that nothing has overwritten
        bool same_guard = false;  // the producer's guard still has its value

        bool is_no_worse_than(const Position& other) const {
            return distance >= other.distance && (live & ~other.live) == 0 &&
                   same_guard >= other.same_guard;
        }
    };
    struct Arrivals {
        int walk = 0;
        std::vector<Position> positions;
    };

    void advance() {
        const Instruction& passed = kernel_.code[at_.index];
        const Guard guard = kernel_.code[producer_].guard;
        const bool runs_too = !passed.guard.exists() ||
                              (at_.same_guard && passed.guard.predicate == guard.predicate &&
                               passed.guard.negated == guard.negated);
        for (size_t slot = 0; runs_too && slot < watched_.size(); ++slot) {
            if (passed.writes(watched_[slot].reg)) at_.live &= ~(uint64_t{1} << slot);
        }
        at_.same_guard = at_.same_guard && !passed.writes(guard.predicate);
        at_.distance += passed.control.cycles();
        path_.push_back(at_.index++);
        ++at_.steps;
    }

    void fork() {
        for (const int next : graph_[at_.node].successors) {
            Arrivals& arrivals = arrivals_[next];
            if (arrivals.walk != walk_) arrivals.positions.clear();
            arrivals.walk = walk_;
            if (std::any_of(
                    arrivals.positions.begin(), arrivals.positions.end(),
                    [&](const Position& earlier) { return at_.is_no_worse_than(earlier); })) {
                continue;
            }
            arrivals.positions.push_back(at_);
            forks_.push_back(at_);
            forks_.back().node = next;
            forks_.back().index = graph_[next].begin;
        }
    }

    const Kernel& kernel_;
    const Graph& graph_;
    std::vector<Arrivals> arrivals_;
    int walk_ = 0;
    int producer_ = 0;
    std::vector<Watched> watched_;
    std::vector<Position> forks_;
    std::vector<int> path_;
    Position at_;
};

int horizon_of(const Instruction& producer, int sm) {
    int horizon = producer.effect == Effect::BlockBarrier ? block_barrier_cycles
                  : producer.control.sets() != 0          ? barrier_set_cycles
                                                          : 0;
    for (const Operand& operand : producer.operands()) {
        if (!producer.fixed_latency) break;
        horizon = std::max(horizon, longest_latency(sm, producer.unit, operand));
    }
    return horizon;
}

bool waits_for_block_barrier(const Instruction& instruction) {
    const bool transfers = instruction.unit == Unit::Branch && instruction.minimum_stall >= 5;
    return instruction.unit == Unit::Memory || instruction.unit == Unit::Slow || transfers;
}

}  // namespace

void find_short_stalls(const Kernel& kernel, const Graph& graph, const FindingSink& sink) {
    for (int index = 0; index < kernel.size(); ++index) {
        const Instruction& instruction = kernel.code[index];
        const Control control = instruction.control;
        if (instruction.must_drain ? !control.drains()
                                   : control.cycles() < instruction.minimum_stall) {
            sink(stall_below_minimum(index, instruction.minimum_stall));
        }
    }

    Walker walker(kernel, graph);
    for (size_t node = 0; node < graph.size(); ++node) {
        for (int index = graph[node].begin; index < graph[node].end; ++index) {
            const Instruction& producer = kernel.code[index];
            walker.walk(node, index, horizon_of(producer, kernel.sm), [&](int later, int distance) {
                const Instruction& consumer = kernel.code[later];
                auto require = [&](int cycles, Kind kind, Register reg, BarrierSet barriers) {
                    if (distance < cycles) {
                        sink({kind, index, later, reg, barriers, cycles, walker.path()});
                    }
                };
                walker.dependences([&](const Dependence& use) {
                    require(
                        latency(kernel.sm, file_of(use.reg), use.writer, consumer.unit, use.role),
                        Kind::ShortStall, use.reg, 0);
                });
                walker.escaping_results([&](Register reg, Unit writer) {
                    // The first instruction out there could be any.
                    const int cycles = longest_latency(kernel.sm, writer, {reg, 1, Role::Result});
                    if (distance + consumer.control.cycles() >= cycles) return;
                    Finding finding{Kind::ShortStall, index, later, reg, 0, cycles, walker.path()};
                    finding.path.push_back(later);
                    sink(finding);
                });
                if (const BarrierSet early = producer.control.sets() & consumer.control.waits) {
                    require(barrier_set_cycles, Kind::EarlyWait, no_register, early);
                }
                if (producer.effect == Effect::BlockBarrier && waits_for_block_barrier(consumer)) {
                    require(block_barrier_cycles, Kind::ShortStall, no_register, 0);
                }
            });
        }
    }
}

void for_each_dependence(const Kernel& kernel, const Graph& graph, int horizon,
                         const std::function<void(const Dependence&)>& visit) {
    Walker walker(kernel, graph);
    for (size_t node = 0; node < graph.size(); ++node) {
        for (int index = graph[node].begin; index < graph[node].end; ++index) {
            walker.walk(node, index, horizon,
                        [&](int, int) { walker.dependences(std::cref(visit)); });
        }
    }
}

Lengthening lengthen(const Kernel& kernel, const Finding& finding, int margin) {
    if (finding.kind == Kind::MinimumStall) {
        const Instruction& instruction = kernel.code[finding.producer];
        return {{{finding.producer, instruction.must_drain ? 0 : finding.cycles}}};
    }
    int missing = finding.cycles - finding.distance(kernel);
    if (missing <= 0) return {};

    Lengthening result;
    missing += margin;
    for (auto index = finding.path.rbegin(); index != finding.path.rend() && missing > 0; ++index) {
        if (kernel.code[*index].must_drain) continue;
        const int stall = finding.cycles_of(kernel.code[*index].control);
        const int added = std::min(missing, max_stall - stall);
        if (added > 0) result.stalls.emplace_back(*index, stall + added);
        missing -= added;
    }
    result.missing = std::max(missing - margin, 0);
    return result;
}

}  // namespace lanefold::sass
