#include "sass/report/show.h"

#include <fmt/core.h>

#include "sass/model/barriers.h"
#include "sass/report/describe.h"
#include "sass/report/loops.h"

namespace lanefold::sass {
namespace {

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

std::string summary(const Kernel& kernel, const Loop& loop) {
    std::string out = fmt::format(
        "           // loop to 0x{:04x}: at least {} an iteration\n           // longest chain: {}",
        kernel.code[loop.last].address, count_of(loop.least_cycles, "cycle"),
        count_of(loop.chain_cycles, "cycle"));
    if (loop.chain_waits > 0) out += " and " + count_of(loop.chain_waits, "wait");
    out += ", through";
    for (size_t at = 0; at < loop.chain.size(); ++at) {
        if (at % 12 == 6) out += "\n           //";
        out += fmt::format(" 0x{:04x}", kernel.code[loop.chain[at]].address);
    }
    return out + '\n';
}

}  // namespace

std::string listing_text(const Kernel& kernel, const KernelReport& report) {
    if (!is_supported(kernel.sm) || kernel.code.empty()) {
        return fmt::format("// {}: not checked: {}\n", kernel.name, kernel.not_checked);
    }
    std::string out =
        fmt::format(".target {}\n.section .text.{}\n", kernel.architecture, kernel.name);
    if (!report.cubin.empty()) out += fmt::format("// from {}\n", report.cubin);
    if (!report.not_checked.empty()) out += fmt::format("// not checked: {}\n", report.not_checked);
    out += "/*012345*/\n";

    const Graph graph = build_graph(kernel);
    const std::vector<BarrierSet> held = barriers_held(kernel, graph);
    const std::vector<Loop> loops =
        kernel.not_checked.empty() ? find_loops(kernel, graph) : std::vector<Loop>();
    auto loop = loops.begin();
    auto label = kernel.labels.begin();
    auto hazard = report.hazards.begin();
    std::pair position(-1, 0);
    for (int index = 0; index <= kernel.size(); ++index) {
        for (; label != kernel.labels.end() && label->index == index; ++label) {
            out += label->name + ":\n";
        }
        if (index == kernel.size()) break;

        if (loop != loops.end() && loop->first == index) out += summary(kernel, *loop++);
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
