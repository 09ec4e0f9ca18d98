#include "sass/repair/tighten.h"

#include "sass/model/barriers.h"

namespace lanefold::sass {
namespace {

// Nothing outlives a kernel's end but its stores, which need no wait.
bool orders(const Instruction& instruction) {
    return instruction.orders && instruction.effect != Effect::Exit;
}

// The tables know too little of these, and a matrix product's stall also paces its pipe.
bool keeps_stall(const Instruction& instruction) {
    const bool is_product =
        instruction.unit >= Unit::MmaStep && instruction.unit <= Unit::DoubleMma;
    return orders(instruction) || is_product || instruction.control.stall == 0;
}

}  // namespace

Tightening::Tightening(Kernel& kernel, const Graph& graph, BarrierSet kept)
    : kernel_(kernel), graph_(graph) {
    const std::vector<BarrierSet> held = barriers_held(kernel, graph);
    const std::vector<BarrierSet> held_by_ordering = barriers_held(kernel, graph, true);
    for (int index = 0; index < kernel.size(); ++index) {
        Instruction& instruction = kernel.code[index];
        Control& control = instruction.control;
        stalls_.push_back(control.stall);
        finished_.push_back(~held[index] | instruction.clears());
        control.waits &= (held[index] & kept) | held_by_ordering[index];
        if (!keeps_stall(instruction))
            control.stall = std::min(control.stall, instruction.minimum_stall);
    }
}

void Tightening::drop_idle_waits() const {
    const std::vector<BarrierSet> held = barriers_held(kernel_, graph_);
    for (int index = 0; index < kernel_.size(); ++index)
        kernel_.code[index].control.waits &= held[index];
}

// In order, since a wait at one such instruction may spare the next.
void Tightening::restore_order() const {
    solve<BarrierSet>(
        graph_,
        [&](const Node& node, BarrierSet& held) {
            for (int index = node.begin; index < node.end; ++index) {
                Instruction& instruction = kernel_.code[index];
                if (orders(instruction))
                    instruction.control.waits |= held & finished_[index] & ~instruction.clears();
                held = (held & ~instruction.clears()) | instruction.control.sets();
            }
        },
        [](BarrierSet& into, BarrierSet from) {
            const BarrierSet before = into;
            into |= from;
            return into != before;
        });
}

}  // namespace lanefold::sass
