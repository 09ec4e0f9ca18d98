// The check for work that reports its end to an mbarrier, or to a fence: TMA loads, and tensor
// memory. Which mbarrier belongs to which work is not followed. So this finds the paths from the
// start of such work to a use of its kind of memory that pass no signal at all.
#include <utility>

#include "sass/check/passes.h"

namespace lanefold::sass {
namespace {

using enum Effect;

struct Effects {
    uint32_t bits = 0;

    constexpr Effects(std::initializer_list<Effect> members) {
        for (const Effect member : members) bits |= 1u << int(member);
    }
    constexpr bool contains(Effect effect) const { return bits >> int(effect) & 1; }
};

struct Protocol {
    Kind kind;
    Effect start;
    Effects signals;
    Effects uses;
    // A signal that came before the start counts too: the use may be of an earlier round's data.
    bool signal_lasts;
    Effects other_sources = {};  // of what is used: in a kernel with one, nothing can be said
};

constexpr Protocol protocols[] = {
    {Kind::BulkCopy, StartsBulkCopy, {TestsMbarrier}, {StartsProduct, StartsTensorProduct}, true},
    {Kind::BulkCopy,
     StartsBulkCopy,
     {TestsMbarrier},
     {ReadsShared},
     true,
     {WritesShared, StartsCopy}},
    {Kind::TensorProduct,
     StartsTensorProduct,
     {TestsMbarrier, BlockBarrier},
     {LoadsTensorMemory},
     false},
    {Kind::TensorStore, StoresTensorMemory, {FencesTensorMemory}, {StartsTensorProduct}, false},
};

struct SignalState {
    bool is_signalled = true;  // on every path
    int started = -1;
};

void check(const Protocol& protocol, const Kernel& kernel, const Graph& graph,
           const FindingSink& sink) {
    solve<SignalState>(
        graph,
        [&](const Node& node, SignalState& state) {
            if (node.begin == 0 && node.end > 0) state.is_signalled = false;
            for (int index = node.begin; index < node.end; ++index) {
                const Instruction& instruction = kernel.code[index];
                if (instruction.never_runs) continue;
                if (protocol.signals.contains(instruction.effect)) state = {.is_signalled = true};
                if (instruction.effect == protocol.start &&
                    !(protocol.signal_lasts && state.is_signalled))
                    state.started = index;
                if (state.started >= 0 && protocol.uses.contains(instruction.effect))
                    sink({protocol.kind, std::exchange(state.started, -1), index});
            }
        },
        [](SignalState& into, const SignalState& from) {
            const bool changed = (into.is_signalled && !from.is_signalled) ||
                                 (into.started < 0 && from.started >= 0);
            into.is_signalled &= from.is_signalled;
            if (into.started < 0) into.started = from.started;
            return changed;
        });
}

}  // namespace

void find_missing_signals(const Kernel& kernel, const Graph& graph, const FindingSink& sink) {
    for (const Protocol& protocol : protocols) {
        if (kernel.has(protocol.start) && (kernel.effects & protocol.other_sources.bits) == 0)
            check(protocol, kernel, graph, sink);
    }
}

}  // namespace lanefold::sass
