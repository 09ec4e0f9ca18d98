// The register check for warpgroup products. A product owns its accumulators, and its factor A if
// that is in registers, until a wait finishes its group. Only another product of the same shape may
// go on accumulating meanwhile. Before a product uses registers that other instructions have
// touched, the warpgroup must pass a fence.
#include <algorithm>

#include "sass/check/passes.h"
#include "sass/stages/flight.h"

namespace lanefold::sass {
namespace {

struct Hold {
    Flight flight;  // its work is the product's index
    Register first = 0;
    uint8_t count = 0;
    bool is_result = false;

    bool is_like(const Hold& other) const {
        return first == other.first && count == other.count && is_result == other.is_result &&
               flight.barrier == other.flight.barrier;
    }
};

constexpr int no_writer = -1;

struct ProductState {
    std::vector<Hold> holds;
    // For each general register, an instruction that has written it since the last fence.
    std::vector<int> writers = std::vector<int>(256, no_writer);

    // Keeps the younger of two like holds, and tells whether that was news.
    bool add(const Hold& hold) {
        const auto like = std::find_if(holds.begin(), holds.end(),
                                       [&](const Hold& one) { return one.is_like(hold); });
        if (like == holds.end()) {
            holds.push_back(hold);
            return true;
        }
        if (like->flight.younger <= hold.flight.younger) return false;
        *like = hold;
        return true;
    }

    bool merge(const ProductState& from) {
        bool changed = false;
        for (const Hold& hold : from.holds) changed |= add(hold);
        for (size_t reg = 0; reg < writers.size(); ++reg) {
            if (writers[reg] != no_writer || from.writers[reg] == no_writer) continue;
            writers[reg] = from.writers[reg];
            changed = true;
        }
        return changed;
    }
};

class ProductCheck {
public:
    ProductCheck(const Kernel& kernel, const FindingSink& sink) : kernel_(kernel), sink_(sink) {}

    void step(int index, bool leaves, ProductState& state) const {
        const Instruction& instruction = kernel_.code[index];
        if (instruction.never_runs) return;
        const bool must_run = !instruction.guard.exists();
        // A hold is reported where it is first violated, and not again further on.
        std::erase_if(state.holds, [&](const Hold& hold) {
            return (instruction.effect == Effect::WaitsForProducts &&
                    hold.flight.is_ended_by(instruction, must_run)) ||
                   report(hold, index, leaves);
        });
        if (instruction.effect == Effect::StartsProduct) return start(index, state);
        if (instruction.effect == Effect::FencesProducts && must_run)
            std::fill(state.writers.begin(), state.writers.end(), no_writer);
        for (const Operand& operand : instruction.operands()) {
            if (!operand.is_result() || file_of(operand.first) != File::R) continue;
            std::fill_n(state.writers.begin() + operand.first, operand.count, index);
        }
    }

private:
    bool report(const Hold& hold, int index, bool leaves) const {
        const Instruction& instruction = kernel_.code[index];
        if (leaves) {
            sink_({Kind::BusyAccumulator, hold.flight.work, index, hold.first});
            return true;
        }
        for (const Operand& operand : instruction.operands()) {
            if (operand.first >= hold.first + hold.count || operand.end() <= hold.first) continue;
            if (!hold.is_result && !operand.is_result()) continue;
            const bool goes_on = instruction.effect == Effect::StartsProduct && hold.is_result &&
                                 operand.first == hold.first && operand.count == hold.count &&
                                 (operand.is_result() || operand.slot > 0);
            if (goes_on) continue;
            sink_({Kind::BusyAccumulator, hold.flight.work, index,
                   std::max(operand.first, hold.first)});
            return true;
        }
        return false;
    }

    void start(int index, ProductState& state) const {
        const Instruction& product = kernel_.code[index];
        for (const Operand& operand : product.operands()) {
            if (file_of(operand.first) != File::R) continue;
            const auto first = state.writers.begin() + operand.first;
            const auto written = std::find_if(first, first + operand.count,
                                              [](int writer) { return writer != no_writer; });
            if (!operand.is_result() && written != first + operand.count) {
                sink_({Kind::MissingFence, *written, index,
                       Register(written - state.writers.begin())});
                std::fill_n(first, operand.count, no_writer);
            }
            if (!operand.is_result() && product.writes(operand.first)) continue;
            state.add({{index, true}, operand.first, operand.count, operand.is_result()});
        }
        if (!product.commits_products) return;
        const std::vector<Hold> before = state.holds;
        if (!product.guard.exists()) state.holds.clear();
        for (Hold hold : before) {
            hold.flight.pass(product, 63);
            state.add(hold);
        }
    }

    const Kernel& kernel_;
    const FindingSink& sink_;
};

}  // namespace

void find_busy_accumulators(const Kernel& kernel, const Graph& graph, const FindingSink& sink) {
    if (!kernel.has(Effect::StartsProduct)) return;
    const ProductCheck check(kernel, sink);
    solve<ProductState>(
        graph,
        [&](const Node& node, ProductState& state) {
            for (int index = node.begin; index < node.end; ++index)
                check.step(index, node.leaves && index + 1 == node.end, state);
        },
        [](ProductState& into, const ProductState& from) { return into.merge(from); });
}

}  // namespace lanefold::sass
