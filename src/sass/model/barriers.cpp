#include "sass/model/barriers.h"

namespace lanefold::sass {

std::vector<BarrierSet> barriers_held(const Kernel& kernel, const Graph& graph, bool by_ordering) {
    std::vector<BarrierSet> held(kernel.size());
    solve<BarrierSet>(
        graph,
        [&](const Node& node, BarrierSet& state) {
            for (int index = node.begin; index < node.end; ++index) {
                const Instruction& instruction = kernel.code[index];
                held[index] |= state;
                state &= ~instruction.clears();
                if (instruction.orders || !by_ordering) state |= instruction.control.sets();
            }
        },
        [](BarrierSet& into, BarrierSet from) {
            const BarrierSet before = into;
            into |= from;
            return into != before;
        });
    return held;
}

}  // namespace lanefold::sass
