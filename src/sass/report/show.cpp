#include "sass/report/show.h"

#include <fmt/core.h>

#include "sass/model/flow.h"

namespace lanefold::sass {
namespace {

// The barriers that some path leaves set as each instruction is reached.
std::vector<BarrierSet> barriers_held(const Kernel& kernel) {
    std::vector<BarrierSet> held(kernel.size());
    solve<BarrierSet>(
        build_graph(kernel),
        [&](const Node& node, BarrierSet& state) {
            for (int index = node.begin; index < node.end; ++index) {
                held[index] |= state;
                state = (state & ~kernel.code[index].clears()) | kernel.code[index].control.sets();
            }
        },
        [](BarrierSet& into, BarrierSet from) {
            const BarrierSet before = into;
            into |= from;
            return into != before;
        });
    return held;
}

std::string margin(const Instruction& instruction, BarrierSet held) {
    std::string columns;
    for (int barrier = 0; barrier < barrier_count; ++barrier) {
        const bool is_held = held & only(barrier);
        const bool sets = instruction.control.sets() & only(barrier);
        const bool waits =
            (instruction.clears() | only(instruction.counted.barrier)) & only(barrier);
        if (sets) {
            columns += !is_held ? "┬" : waits ? "┼" : "├";
        } else if (waits) {
            columns += !is_held ? "·" : instruction.clears() & only(barrier) ? "┴" : "┤";
        } else {
            columns += is_held ? "│" : " ";
        }
    }
    return columns;
}

}  // namespace

std::string listing_text(const Kernel& kernel, const KernelReport& report) {
    if (!is_supported(kernel.sm) || kernel.code.empty()) {
        return fmt::format("// {}: not checked: {}\n", kernel.name, kernel.not_checked);
    }
    std::string out =
        fmt::format(".target {}\n.section .text.{}\n", kernel.architecture, kernel.name);
    if (!report.cubin.empty()) out += fmt::format("// from {}\n", report.cubin);
    if (!kernel.not_checked.empty()) out += fmt::format("// not checked: {}\n", kernel.not_checked);
    out += "/*012345*/\n";

    const std::vector<BarrierSet> held = barriers_held(kernel);
    auto label = kernel.labels.begin();
    auto hazard = report.hazards.begin();
    std::pair position(-1, 0);
    for (int index = 0; index <= kernel.size(); ++index) {
        for (; label != kernel.labels.end() && label->index == index; ++label) {
            out += label->name + ":\n";
        }
        if (index == kernel.size()) break;

        const Instruction& instruction = kernel.code[index];
        if (position != std::pair(instruction.source_file, instruction.source_line)) {
            position = {instruction.source_file, instruction.source_line};
            out += fmt::format("           //## File \"{}\", line {}\n",
                               kernel.source_files[position.first], position.second);
        }
        out += fmt::format("/*{}*/ {} /*{:04x}*/ {} ;\n", margin(instruction, held[index]),
                           to_string(instruction.control), instruction.address,
                           kernel.text_of(instruction));
        for (; hazard != report.hazards.end() && hazard->consumer.ordinal == size_t(index) + 1;
             ++hazard) {
            out += fmt::format("           // ^ {}: {}; {}\n", hazard->kind, hazard->problem,
                               hazard->fix);
        }
    }
    return out + '\n';
}

}  // namespace lanefold::sass
