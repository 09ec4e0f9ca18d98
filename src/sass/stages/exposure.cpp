#include "sass/stages/exposure.h"

#include <utility>

#include "sass/stages/flight.h"

namespace lanefold::sass {
namespace {

bool reads_shared(Effect effect) {
    return effect == Effect::ReadsShared || effect == Effect::StartsProduct;
}

// Only the youngest flight of each kind is kept.
struct InFlight {
    std::vector<Flight> flights;
    bool stored = false;

    bool add(Flight flight) {
        for (Flight& known : flights) {
            if (known.is_product != flight.is_product || known.barrier != flight.barrier) continue;
            if (known.younger <= flight.younger) return false;
            known = flight;
            return true;
        }
        flights.push_back(flight);
        return true;
    }

    void run(const Instruction& instruction, Exposure& exposure) {
        const Effect effect = instruction.effect;
        if (effect == Effect::None && (flights.empty() || instruction.control.waits == 0)) return;
        const bool must_run = !instruction.guard.exists() && !instruction.never_runs;
        std::erase_if(flights,
                      [&](Flight flight) { return flight.is_ended_by(instruction, must_run); });
        if (instruction.never_runs) return;
        const bool writes = effect == Effect::StartsCopy || effect == Effect::StartsBulkCopy ||
                            effect == Effect::ArrivesAtMbarrier;
        for (const Flight flight : flights) {
            exposure.meets_copy |= !flight.is_product && reads_shared(effect);
            exposure.meets_product |= flight.is_product && writes;
        }
        exposure.follows_store |= stored;
        stored |= stores_shared(effect) || effect == Effect::SignalsCopies;
        if (effect == Effect::StartsCopy || effect == Effect::StartsProduct)
            add({.is_product = effect == Effect::StartsProduct});
        if (effect != Effect::CommitsCopies && !instruction.commits_products) return;
        std::vector<Flight> before = flights;
        if (must_run) flights.clear();
        for (Flight flight : before) {
            flight.pass(instruction, 63);
            add(flight);
        }
    }
};

}  // namespace

std::vector<Exposure> find_exposures(const Kernel& kernel, const Graph& graph) {
    if (!kernel.has(Effect::StartsCopy) && !kernel.has(Effect::StartsProduct)) return {};
    std::vector<Exposure> exposures(kernel.size());
    solve<InFlight>(
        graph,
        [&](const Node& node, InFlight& state) {
            for (int index = node.begin; index < node.end; ++index)
                state.run(kernel.code[index], exposures[index]);
        },
        [](InFlight& into, const InFlight& from) {
            bool changed = from.stored && !std::exchange(into.stored, true);
            for (const Flight flight : from.flights) changed |= into.add(flight);
            return changed;
        });
    if (std::none_of(exposures.begin(), exposures.end(),
                     [](Exposure one) { return one.matters(); }))
        return {};
    return exposures;
}

}  // namespace lanefold::sass
