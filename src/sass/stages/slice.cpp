#include "sass/stages/slice.h"

#include <algorithm>
#include <utility>

namespace lanefold::sass {
namespace {

bool counts(const Instruction& instruction) {
    using enum Effect;
    const Effect effect = instruction.effect;
    return effect == CommitsCopies || effect == CountedWait || effect == SignalsCopies ||
           effect == WaitsForProducts || instruction.commits_products;
}

}  // namespace

Slice::Slice(const Kernel& kernel, const Graph& graph, std::vector<Exposure> found,
             bool with_stores)
    : exposures(std::move(found)),
      nodes(graph.size()),
      kernel_(kernel),
      graph_(graph),
      operations_(kernel.size()),
      touches_(kernel.size()),
      starts_(graph.size()) {
    find_touches(with_stores);
    find_joins();
    find_minor_branches();
    for (int node = entry_of(graph); node < int(graph.size()); node = nodes[node].join)
        nodes[node].is_common = true;
}

const Operation& Slice::operation(int index) {
    if (!operations_[index]) {
        const Instruction& instruction = kernel_.code[index];
        bool is_spill = uses_stack(kernel_, instruction);
        // No pointer reaches the words that nvdisasm marks so.
        if (is_spill && !kernel_.text_of(instruction).ends_with("(*\"SpillRefill\"*)")) {
            if (!has_plain_stack_) has_plain_stack_ = has_plain_stack(kernel_);
            is_spill = *has_plain_stack_;
        }
        operations_[index] =
            std::make_unique<Operation>(operation_of(kernel_, instruction, is_spill));
    }
    return *operations_[index];
}

void Slice::find_touches(bool with_stores) {
    std::vector<char> precedes_read(graph_.size());
    for (bool changed = true; std::exchange(changed, false);) {
        for (int node = int(graph_.size()) - 1; node >= 0; --node) {
            bool matters = false, is_read_later = false;
            for (const int next : graph_[node].successors) {
                matters |= nodes[next].matters;
                is_read_later |= precedes_read[next] != 0;
            }
            for (int index = graph_[node].end - 1; index >= graph_[node].begin; --index) {
                const Instruction& instruction = kernel_.code[index];
                const Effect effect = instruction.effect;
                if (effect == Effect::None || instruction.never_runs) continue;
                const bool is_exposed = exposures[index].matters();
                matters |= is_exposed;
                is_read_later |= exposures[index].meets_copy;
                needs_addresses |= is_exposed && effect != Effect::ArrivesAtMbarrier;
                if (effect == Effect::CommitsCopies)
                    copy_barriers |= only(instruction.control.write_barrier);
                // A store that is not exposed itself may still explain what a later read finds.
                const bool fills =
                    effect == Effect::StartsCopy || (stores_shared(effect) && with_stores);
                if (is_exposed || (fills && is_read_later) ||
                    (effect == Effect::StartsProduct && matters))
                    touches_[index] = 1;
            }
            changed |= matters != nodes[node].matters || is_read_later != bool(precedes_read[node]);
            nodes[node].matters = matters;
            precedes_read[node] = char(is_read_later);
        }
    }
}

// Immediate postdominators, among the nodes that matter. A join comes later in the graph's order
// than its branch, so a loop's own start never counts as one.
void Slice::find_joins() {
    const int end = int(graph_.size());
    for (int node = end - 1; node >= 0; --node) {
        int join = -1;
        for (int next : graph_[node].successors) {
            nodes[node].may_stop |= !nodes[next].matters;
            if (next <= node || !nodes[next].matters) continue;
            while (join >= 0 && join != next) {
                int& earlier = join < next ? join : next;
                earlier = nodes[earlier].join;
            }
            join = next;
        }
        const bool exits =
            graph_[node].end > 0 && kernel_.code[graph_[node].end - 1].effect == Effect::Exit;
        nodes[node].may_stop |= exits;
        nodes[node].join = join < 0 ? end : join;
    }
}

void Slice::find_minor_branches() {
    // How many of the nodes before each start work, touch memory, and count groups or loop.
    struct Totals {
        int starts = 0, touches = 0, counts = 0;
    };
    std::vector<Totals> before(graph_.size() + 1);
    for (int node = 0; node < int(graph_.size()); ++node) {
        Totals totals = before[node];
        for (int index = graph_[node].begin; index < graph_[node].end; ++index) {
            const Effect effect = kernel_.code[index].effect;
            if (effect == Effect::None) continue;
            totals.starts += int{effect == Effect::StartsCopy || effect == Effect::StartsProduct};
            totals.touches += int{touches_[index] != 0 && effect != Effect::ArrivesAtMbarrier};
            totals.counts += int{counts(kernel_.code[index])};
        }
        for (const int next : graph_[node].successors) totals.counts += int{next <= node};
        before[node + 1] = totals;
    }
    for (int node = 0; node < int(graph_.size()); ++node) {
        const Totals from = before[node + 1], to = before[nodes[node].join];
        const bool loops =
            std::ranges::any_of(graph_[node].successors, [&](int next) { return next <= node; });
        nodes[node].only_skips = !loops && to.touches > from.touches && to.counts == from.counts;
        nodes[node].is_minor = !nodes[node].may_stop && (to.starts == 0 || nodes[node].only_skips);
    }
}

// A branch that chooses needs its condition, which may make other branches choose.
void Slice::cut(Detail wanted) {
    detail = wanted;
    for (bool changed = true; std::exchange(changed, false);) {
        find_live_registers();
        seen_from_.assign(graph_.size(), -1);
        for (int node = int(graph_.size()) - 1; node >= 0; --node) {
            const bool branches = graph_[node].successors.size() > 1 || nodes[node].may_stop;
            if (!nodes[node].matters || nodes[node].chooses || !branches) continue;
            nodes[node].chooses = nodes[node].may_stop || has_effect_before_join(node);
            changed |= tests(node);
        }
    }
    std::vector<Register> used;
    places.assign(register_limit + 4, -1);
    for (Register reg = 0; reg < no_register; ++reg) {
        if (!used_[reg]) continue;
        places[reg] = int(used.size());
        used.push_back(reg);
    }
    place_count = int(used.size());
    for (size_t node = 0; node < graph_.size(); ++node) {
        nodes[node].live.clear();
        std::copy_if(used.begin(), used.end(), std::back_inserter(nodes[node].live),
                     [&](Register reg) { return starts_[node].needed[reg]; });
    }
}

bool Slice::has_effect_before_join(int branch) {
    if (nodes[branch].join == int(graph_.size())) return true;
    for (std::vector<int> stack = graph_[branch].successors; !stack.empty();) {
        const int node = stack.back();
        stack.pop_back();
        if (node == nodes[branch].join || std::exchange(seen_from_[node], branch) == branch ||
            !nodes[node].matters)
            continue;
        if (!nodes[node].steps.empty() || nodes[node].chooses) return true;
        stack.insert(stack.end(), graph_[node].successors.begin(), graph_[node].successors.end());
    }
    return false;
}

void Slice::find_live_registers() {
    std::vector<std::optional<Live>> ends(graph_.size());
    for (bool changed = true; std::exchange(changed, false);) {
        for (int node = int(graph_.size()) - 1; node >= 0; --node) {
            if (!nodes[node].matters) continue;
            Live live;
            for (const int next : graph_[node].successors) {
                live.needed |= starts_[next].needed;
                live.addressing |= starts_[next].addressing;
            }
            if (ends[node] == live) continue;
            ends[node] = live;
            run_backward(node, live);
            changed |= live != starts_[node];
            starts_[node] = live;
        }
    }
}

void Slice::run_backward(int node, Live& live) {
    std::vector<Step>& steps = nodes[node].steps;
    steps.clear();
    needed_under_.clear();
    for (int index = graph_[node].end - 1; index >= graph_[node].begin; --index) {
        const Instruction& instruction = kernel_.code[index];
        Step step{.index = index, .counts = counts(instruction), .touches = touches_[index] != 0};
        end_uses(step, live);
        const bool acts = step.computes || step.touches || step.counts;
        const bool chooses = tests(node) && instruction.transfers();
        if (acts || chooses) add_uses(step, chooses, live);
        if (acts || (instruction.control.waits & copy_barriers) != 0) steps.push_back(step);
    }
    std::reverse(steps.begin(), steps.end());
}

// A guarded result that is only used under the same guard may as well be unguarded. That keeps
// whatever the register held before out of the slice.
void Slice::end_uses(Step& step, Live& live) {
    const Guard guard = kernel_.code[step.index].guard;
    for_each_result(step.index, [&](Register reg) {
        if (!live.needed[reg]) return;
        step.computes = true;
        step.addresses |= live.addressing[reg];
        step.guarded |= guard.exists() && std::count(needed_under_.begin(), needed_under_.end(),
                                                     std::pair(reg, guard)) == 0;
    });
    if (!step.computes && needed_under_.empty()) return;
    for_each_result(step.index, [&](Register reg) {
        std::erase_if(needed_under_, [&](const auto& one) {
            return one.first == reg || one.second.predicate == reg;
        });
        if (!step.guarded) live.needed[reg] = live.addressing[reg] = false;
    });
}

void Slice::add_uses(Step& step, bool chooses, Live& live) {
    const Instruction& instruction = kernel_.code[step.index];
    auto use = [&](Register reg, bool addresses, Guard under) {
        if (!live.needed[reg] && under.exists()) needed_under_.emplace_back(reg, under);
        std::erase_if(needed_under_,
                      [&](const auto& one) { return one.first == reg && one.second != under; });
        live.needed[reg] = used_[reg] = true;
        if (addresses) live.addressing[reg] = true;
    };
    const Operation& parsed = operation(step.index);
    const bool is_followed = parsed.code != Operation::Code::Unknown;
    has_rows |= parsed.reads_row;
    step.guarded =
        instruction.guard.exists() && ((step.guarded && is_followed) || step.counts || chooses ||
                                       (step.touches && detail == Detail::Exact));
    if (step.guarded) use(instruction.guard.predicate, step.addresses && is_followed, {});

    const bool is_exposed = instruction.effect == Effect::StartsCopy ||
                            instruction.effect == Effect::StartsProduct ||
                            exposures[step.index].matters();
    for (const SharedAddress& address : parsed.addresses) {
        for (const Argument& part : address.parts) {
            if (step.touches && needs_addresses && part.kind == Argument::Kind::Register)
                use(part.reg, is_exposed, instruction.guard);
        }
    }
    const bool refills = parsed.spill.count > 0 && !parsed.spill.is_result();
    has_spills_ |= refills;
    for (const Operand& operand : refills ? std::span(&parsed.spill, 1) : instruction.operands()) {
        if ((!is_followed && !chooses) || operand.is_result() || operand.role == Role::Guard)
            continue;
        for (Register reg = operand.first; reg < operand.end(); ++reg)
            use(reg, step.addresses, instruction.guard);
    }
}

}  // namespace lanefold::sass
