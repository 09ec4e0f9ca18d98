// The stall check. From each instruction it follows every path for as many cycles as that
// instruction's longest latency, so the work per instruction is bounded. Waits only ever add time,
// and count for nothing.
#include "sass/check/stalls.h"

#include <algorithm>

#include "sass/check/passes.h"
#include "sass/model/latency.h"

namespace lanefold::sass {
namespace {

// Registers folded into 64 bits. Most pairs of instructions share none, which this shows at once.
struct Footprint {
    uint64_t reads = 0;
    uint64_t writes = 0;
};

uint64_t bits_of(const Operand& operand) {
    const uint64_t run = operand.count >= 64 ? ~uint64_t{0} : (uint64_t{1} << operand.count) - 1;
    return std::rotl(run, operand.first + 19 * int(file_of(operand.first)));
}

class Walker {
public:
    Walker(const Kernel& kernel, const Graph& graph)
        : kernel_(kernel),
          graph_(graph),
          horizons_(kernel.sm),
          arrivals_(graph.size()),
          footprints_(kernel.size()) {
        for (int index = 0; index < kernel.size(); ++index) {
            for (const Operand& operand : kernel.code[index].operands()) {
                (operand.is_result() ? footprints_[index].writes : footprints_[index].reads) |=
                    bits_of(operand);
            }
        }
    }

    // Calls `visit(consumer, distance)` for each instruction within `horizon` cycles of
    // `producer`. While it runs, `dependences` and `path` describe the way there.
    template <class Visit>
    void walk(int node, int producer, int horizon, Visit visit) {
        const Instruction& instruction = kernel_.code[producer];
        if (instruction.control.cycles() >= horizon) return;
        ++walk_;
        producer_ = producer;
        watched_.clear();
        watches_ = {};
        for (const Operand& operand : instruction.operands()) {
            if (!instruction.fixed_latency) break;
            if (!operand.is_result() &&
                instruction.control.cycles() >= horizons_.longest(instruction.unit, operand))
                continue;
            (operand.is_result() ? watches_.writes : watches_.reads) |= bits_of(operand);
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

    // A quick look along the producer's own node, which settles most instructions.
    bool is_surely_safe(int node, int index, int horizon) const {
        const Instruction& producer = kernel_.code[index];
        if (producer.effect == Effect::BlockBarrier) return false;
        const Footprint own = producer.fixed_latency ? footprints_[index] : Footprint{};
        const int end = graph_[node].end - int{graph_[node].leaves};
        for (int distance = producer.control.cycles(); distance < horizon;) {
            if (++index >= end) return false;
            const Instruction& consumer = kernel_.code[index];
            if (distance < barrier_set_cycles &&
                (producer.control.sets() & consumer.control.waits) != 0)
                return false;
            const auto [reads, writes] = footprints_[index];
            if (((own.writes & (reads | writes)) | (own.reads & writes)) != 0 &&
                distance < most_needed(producer, consumer))
                return false;
            distance += consumer.control.cycles();
        }
        return true;
    }

    // Calls `visit` for each use that the current consumer makes of the producer's registers.
    template <class Visit>
    void dependences(Visit visit) const {
        const auto [reads, writes] = footprints_[at_.index];
        if (((watches_.writes & (reads | writes)) | (watches_.reads & writes)) == 0) return;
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

    int most_needed(const Instruction& producer, const Instruction& consumer) const {
        int most = 0;
        for (const Operand& own : producer.operands()) {
            for (const Operand& use : consumer.operands()) {
                if (!own.is_result() && !use.is_result()) continue;
                for (Register reg = std::max(own.first, use.first);
                     reg < std::min(own.end(), use.end()); ++reg) {
                    most = std::max(
                        most, latency(kernel_.sm, file_of(reg), writer_of(producer, own, reg),
                                      consumer.unit, own.is_result() ? use.role : Role::Clobber));
                }
            }
        }
        return most;
    }

    void advance() {
        const Instruction& passed = kernel_.code[at_.index];
        const Guard guard = kernel_.code[producer_].guard;
        const bool overwrites =
            (footprints_[at_.index].writes & (watches_.reads | watches_.writes)) != 0 &&
            (!passed.guard.exists() || (at_.same_guard && passed.guard == guard));
        for (size_t slot = 0; overwrites && slot < watched_.size(); ++slot) {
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
    const Horizons horizons_;
    std::vector<Arrivals> arrivals_;
    std::vector<Footprint> footprints_;
    Footprint watches_;
    int walk_ = 0;
    int producer_ = 0;
    std::vector<Watched> watched_;
    std::vector<Position> forks_;
    std::vector<int> path_;
    Position at_;
};

int horizon_of(const Instruction& producer, int sm, const Horizons& horizons) {
    int horizon = producer.effect == Effect::BlockBarrier ? block_barrier_cycles(sm)
                  : producer.control.sets() != 0          ? barrier_set_cycles
                                                          : 0;
    for (const Operand& operand : producer.operands()) {
        if (!producer.fixed_latency) break;
        horizon = std::max(horizon, horizons.longest(producer.unit, operand));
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

    const Horizons horizons(kernel.sm);
    Walker walker(kernel, graph);
    for (size_t node = 0; node < graph.size(); ++node) {
        for (int index = graph[node].begin; index < graph[node].end; ++index) {
            const Instruction& producer = kernel.code[index];
            const int horizon = horizon_of(producer, kernel.sm, horizons);
            if (walker.is_surely_safe(node, index, horizon)) continue;
            walker.walk(node, index, horizon, [&](int later, int distance) {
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
                    const int cycles = horizons.longest(writer, {reg, 1, Role::Result});
                    if (distance + consumer.control.cycles() >= cycles) return;
                    Finding finding{Kind::ShortStall, index, later, reg, 0, cycles, walker.path()};
                    finding.path.push_back(later);
                    sink(finding);
                });
                if (const BarrierSet early = producer.control.sets() & consumer.control.waits) {
                    require(barrier_set_cycles, Kind::EarlyWait, no_register, early);
                }
                if (producer.effect == Effect::BlockBarrier && waits_for_block_barrier(consumer)) {
                    require(block_barrier_cycles(kernel.sm), Kind::ShortStall, no_register, 0);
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

Lengthening lengthen(const Kernel& kernel, const Finding& finding, int margin,
                     std::span<const uint8_t> limits) {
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
        const int added = std::min(missing, (limits.empty() ? max_stall : limits[*index]) - stall);
        if (added > 0) result.stalls.emplace_back(*index, stall + added);
        missing -= added;
    }
    result.missing = std::max(missing - margin, 0);
    return result;
}

}  // namespace lanefold::sass
