// Ways to damage a kernel's control words, for the tests and the long sweep. The sites are found by
// plain scans that share no logic with the checks.
#pragma once

#include <vector>

#include "sass/check/passes.h"
#include "sass/scan.h"

namespace lanefold::sass::mutations {

struct Mutation {
    int index = 0;
    Control control;
    std::string producer;  // the opcode whose result it exposes, if that is known
};

inline bool reads_result(const Instruction& consumer, const Instruction& producer) {
    if (producer.guard.excludes(consumer.guard)) return false;
    for (const Operand& operand : consumer.operands()) {
        for (Register reg = operand.first; reg < operand.end() && !operand.is_result(); ++reg) {
            if (producer.writes(reg)) return true;
        }
    }
    return false;
}

inline std::vector<Mutation> dropped_waits(const Kernel& kernel) {
    std::vector<Mutation> sites;
    for (int index = 0; index < kernel.size(); ++index) {
        for (int barrier = 0; barrier < barrier_count; ++barrier) {
            Control control = kernel.code[index].control;
            if (!(control.waits & only(barrier))) continue;
            control.waits &= ~only(barrier);
            sites.push_back({index, control});
        }
    }
    return sites;
}

inline std::string opcode_of(const Kernel& kernel, const Instruction& instruction) {
    std::string_view text = kernel.text_of(instruction);
    if (text.starts_with('@')) take_token(text);
    return std::string(before(take_token(text), '.'));
}

// The dropped barrier is the write barrier of an earlier instruction of the same straight line,
// whose result this instruction is the first to read, and nothing in between waits on it.
inline std::vector<Mutation> dropped_waits_at_first_readers(const Kernel& kernel) {
    std::vector<Mutation> sites;
    for (const Mutation& site : dropped_waits(kernel)) {
        const Instruction& consumer = kernel.code[site.index];
        const BarrierSet dropped = consumer.control.waits & ~site.control.waits;
        for (int earlier = site.index - 1; earlier >= 0; --earlier) {
            const Instruction& producer = kernel.code[earlier];
            if (only(producer.control.write_barrier) == dropped &&
                reads_result(consumer, producer)) {
                bool is_first = true;
                for (int between = earlier + 1; between < site.index; ++between) {
                    is_first = is_first && !reads_result(kernel.code[between], producer);
                }
                if (is_first)
                    sites.push_back({site.index, site.control, opcode_of(kernel, producer)});
                break;
            }
            if (producer.transfers() || producer.clears() & dropped) break;
        }
    }
    return sites;
}

// One cycle off each stall of a fixed-latency instruction whose result the next one reads.
inline std::vector<Mutation> shortened_stalls(const Kernel& kernel) {
    std::vector<Mutation> sites;
    for (int index = 0; index + 1 < kernel.size(); ++index) {
        const Instruction& producer = kernel.code[index];
        Control control = producer.control;
        if (producer.variable_latency || control.stall < 2 ||
            !reads_result(kernel.code[index + 1], producer)) {
            continue;
        }
        --control.stall;
        sites.push_back({index, control});
    }
    return sites;
}

inline bool is_caught(Kernel& kernel, const Graph& graph, Mutation mutation) {
    std::swap(kernel.code[mutation.index].control, mutation.control);
    const bool caught = !find_hazards(kernel, graph).findings.empty();
    std::swap(kernel.code[mutation.index].control, mutation.control);
    return caught;
}

// The waits for groups of copies or of products.
inline std::vector<int> group_waits(const Kernel& kernel) {
    std::vector<int> sites;
    for (int index = 0; index < kernel.size(); ++index) {
        const Instruction& instruction = kernel.code[index];
        if ((instruction.counted.barrier == 0 && kernel.has(Effect::CommitsCopies)) ||
            instruction.effect == Effect::WaitsForProducts)
            sites.push_back(index);
    }
    return sites;
}

// With one more group left in flight by the wait at `index`.
inline Verdict loosened(Kernel kernel, const Graph& graph, int index) {
    Instruction& wait = kernel.code[index];
    ++(wait.effect == Effect::WaitsForProducts ? wait.products_left : wait.counted.limit);
    return find_hazards(kernel, graph);
}

inline Control stripped(Control control, bool keep_barriers) {
    control.waits = 0;
    control.stall = 1;
    if (!keep_barriers) control.write_barrier = control.read_barrier = no_barrier;
    return control;
}

}  // namespace lanefold::sass::mutations
