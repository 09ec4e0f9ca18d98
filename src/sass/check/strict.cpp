// The strict rules: two passes over the code as one straight line, which ignore branches and the
// values of guards, and assume no order among instructions of variable latency.
#include <algorithm>
#include <bitset>

#include "sass/check/passes.h"
#include "sass/model/latency.h"

namespace lanefold::sass {
namespace {

// The general registers in flight, by barrier. The slot of no_barrier is the barrier that no wait
// can name: what lands there stays for ever.
class InFlight {
public:
    void retire(BarrierSet waits) {
        for (int barrier = 0; barrier < barrier_count; ++barrier) {
            if (waits & only(barrier)) registers_[barrier].reset();
        }
    }

    // The value 6 is not a barrier, and not the absence of one either: it goes untracked.
    void issue(int barrier, const Operand& operand, int producer) {
        if (barrier == 6) return;
        for (Register reg = operand.first; reg < operand.end(); ++reg) {
            registers_[barrier][reg] = true;
            producers_[barrier][reg] = producer;
        }
    }

    void report(Kind kind, const Operand& operand, int consumer, const FindingSink& sink) const {
        for (Register reg = operand.first; reg < operand.end(); ++reg) {
            for (int barrier = 0; barrier <= no_barrier; ++barrier) {
                if (registers_[barrier][reg]) {
                    sink({kind, producers_[barrier][reg], consumer, reg, only(barrier)});
                }
            }
        }
    }

    void report_if_busy(int barrier, int consumer, const FindingSink& sink) const {
        if (only(barrier) == 0 || registers_[barrier].none()) return;
        Register reg = 0;
        while (!registers_[barrier][reg]) ++reg;
        sink({Kind::BusyReadBarrier, producers_[barrier][reg], consumer, no_register,
              only(barrier)});
    }

private:
    std::bitset<256> registers_[no_barrier + 1];
    int producers_[no_barrier + 1][256] = {};
};

// These rules trust no stall to outlast a matrix product. A warpgroup product has no barrier to
// declare, and answers to its own check.
bool is_variable(const Instruction& instruction) {
    return instruction.variable_latency ||
           (instruction.unit >= Unit::MmaStep && instruction.unit <= Unit::DoubleMma);
}

bool is_general(const Operand& operand) { return file_of(operand.first) == File::R; }

}  // namespace

void find_strict_missing_waits(const Kernel& kernel, const FindingSink& sink) {
    InFlight results;
    InFlight sources;
    for (int index = 0; index < kernel.size(); ++index) {
        const Instruction& instruction = kernel.code[index];
        const Control& control = instruction.control;
        auto retire = [&] {
            results.retire(control.waits);
            sources.retire(control.waits);
        };

        retire();
        for (const Operand& operand : instruction.named_operands()) {
            if (!is_general(operand) || operand.is_result()) continue;
            results.report(Kind::ReadAfterWrite, operand, index, sink);
            // A read barrier is a single token, whichever registers its holders read.
            sources.report_if_busy(control.read_barrier, index, sink);
        }
        for (const Operand& operand : instruction.named_operands()) {
            if (!is_general(operand) || !operand.is_result()) continue;
            results.report(Kind::WriteAfterWrite, operand, index, sink);
            sources.report(Kind::WriteAfterRead, operand, index, sink);
        }
        retire();  // the sink may have added waits

        for (const Operand& operand : instruction.named_operands()) {
            const int barrier = operand.is_result() ? control.write_barrier : control.read_barrier;
            if (is_general(operand) && (is_variable(instruction) || barrier != no_barrier)) {
                (operand.is_result() ? results : sources).issue(barrier, operand, index);
            }
        }
    }
}

void find_strict_short_stalls(const Kernel& kernel, const FindingSink& sink) {
    auto cycles_of = [&](int index) { return std::max<int>(kernel.code[index].control.stall, 1); };
    for (int later = 0; later < kernel.size(); ++later) {
        const Instruction& consumer = kernel.code[later];
        int distance = 0;
        for (int earlier = later - 1; earlier >= 0; --earlier) {
            distance += cycles_of(earlier);
            if (distance >= max_latency) break;
            const Instruction& producer = kernel.code[earlier];
            auto require = [&](int cycles, Kind kind, Register reg, BarrierSet barriers) {
                if (distance >= cycles) return;
                Finding finding{kind, earlier, later, reg, barriers, cycles, {}, true};
                for (int index = earlier; index < later; ++index) finding.path.push_back(index);
                sink(finding);
            };

            if (const BarrierSet early = producer.control.sets() & consumer.control.waits) {
                require(barrier_set_cycles, Kind::EarlyWait, no_register, early);
            }
            for (const Operand& result : producer.named_operands()) {
                if (!result.is_result() || is_variable(producer)) continue;
                for (const Operand& use : consumer.named_operands()) {
                    const Register end = std::min(result.end(), use.end());
                    for (Register reg = std::max(result.first, use.first); reg < end; ++reg) {
                        // Writing a result again waits as long as reading it.
                        const Role role = use.is_result() ? Role::Source : use.role;
                        require(latency(kernel.sm, file_of(reg), writer_of(producer, result, reg),
                                        consumer.unit, role),
                                Kind::ShortStall, reg, 0);
                    }
                }
            }
        }
        const int minimum = consumer.effect == Effect::BlockBarrier
                                ? block_barrier_cycles(kernel.sm)
                                : consumer.minimum_stall;
        // Assemblers pad a kernel with a branch to itself, which never runs.
        const bool is_padding =
            consumer.targets.size() == 1 && consumer.targets[0] == later && !consumer.conditional;
        if (cycles_of(later) < minimum && !is_padding) {
            sink(stall_below_minimum(later, minimum, true));
        }
    }
}

}  // namespace lanefold::sass
