#include "target/emitted_loops.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "ir/walk.h"

namespace lanefold::target {
namespace {

// From a label to the branch that jumps back to it.
struct EmittedLoop {
    uint32_t line;
    size_t first;
    std::vector<std::string> instructions;

    bool holds(const EmittedLoop& other) const {
        return this != &other && first <= other.first &&
               other.first + other.instructions.size() <= first + instructions.size();
    }
    bool has(std::string_view prefix) const {
        return std::any_of(instructions.begin(), instructions.end(),
                           [&](const std::string& text) { return text.starts_with(prefix); });
    }
};

bool moves_a_whole_register(const std::string& mnemonic, std::string_view line) {
    const auto has = [&](std::string_view text) {
        return line.find(text) != std::string_view::npos;
    };
    if (mnemonic == "vmov") return has("\tq") && has(", q");
    return mnemonic.starts_with('v') && has("\tq") && (has("Spill") || has("Reload"));
}

std::vector<EmittedLoop> loops_in(const std::string& assembly) {
    std::vector<EmittedLoop> loops;
    std::vector<std::string> instructions;
    std::map<std::string, size_t> labels;
    uint32_t source_line = 0;
    std::istringstream lines(assembly);
    for (std::string line; std::getline(lines, line);) {
        std::istringstream words(line);
        std::string first;
        words >> first;
        if (int file = 0; first == ".loc") words >> file >> source_line;
        if (first.ends_with(':')) labels[first.substr(0, first.size() - 1)] = instructions.size();
        if (first.empty() || first[0] == '.' || first.ends_with(':')) continue;
        if (first[0] == '@' || first[0] == '#' || first[0] == '/') continue;
        instructions.push_back(moves_a_whole_register(first, line) ? "spill" : first);
        for (std::string operand; words >> operand;) {
            if (const auto label = labels.find(operand); label != labels.end())
                loops.push_back({source_line,
                                 label->second,
                                 {instructions.begin() + label->second, instructions.end()}});
        }
    }
    return loops;
}

std::string outcome(const EmittedLoop& loop, Predication predication) {
    const std::string length = fmt::format("{} instructions", loop.instructions.size());
    if (predication == Predication::WhileLower)
        return loop.has("whilelo") ? "a whilelo loop of " + length + ", for any vector length" : "";
    if (predication == Predication::VectorLength)
        return loop.has("vsetvli") ? "a vsetvli loop of " + length + ", for any vector length" : "";
    return loop.has("letp") ? "a dlstp/letp loop of " + length : "";
}

// The layout of blocks makes backward jumps around a loop, too.
bool is_outer_jump(const EmittedLoop& loop, const std::vector<EmittedLoop>& loops) {
    return std::any_of(loops.begin(), loops.end(), [&](const EmittedLoop& inner) {
        return inner.line == loop.line && loop.holds(inner);
    });
}

bool carries_vectors(const ir::Kernel& kernel, uint32_t line) {
    bool carries = false;
    ir::walk(kernel.body, [&](const ir::Statement& loop) {
        if (loop.marks.tail != ir::Tail::Predicated || (line != 0 && loop.position.line != line))
            return;
        for (const ir::Value result : loop.results) carries |= result.type().is_vector();
    });
    return carries;
}

std::map<uint32_t, ir::Position> predicated_lines(const ir::Kernel& kernel) {
    std::map<uint32_t, ir::Position> lines;
    ir::walk(kernel.body, [&](const ir::Statement& loop) {
        if (loop.marks.tail == ir::Tail::Predicated) lines[loop.position.line] = loop.position;
    });
    return lines;
}

}  // namespace

std::vector<Rejection> rejected_loops(const ir::Kernel& kernel, const std::string& assembly) {
    const std::map<uint32_t, ir::Position> predicated = predicated_lines(kernel);
    const std::vector<EmittedLoop> loops = loops_in(assembly);
    std::vector<Rejection> rejections;
    for (const EmittedLoop& loop : loops) {
        const bool is_traced = predicated.contains(loop.line);
        if (loop.instructions.back() == "letp" && loop.has("spill") &&
            carries_vectors(kernel, is_traced ? loop.line : 0))
            rejections.push_back(
                {is_traced ? loop.line : 0, "its vectors did not stay in their registers"});
        if (is_traced && loop.has("vctp") && !is_outer_jump(loop, loops))
            rejections.push_back({loop.line, "LLVM would not make it a dlstp loop"});
    }
    return rejections;
}

std::vector<ir::Remark> confirm_predication(const ir::Kernel& kernel, const std::string& assembly,
                                            const Machine& machine) {
    const std::vector<EmittedLoop> loops = loops_in(assembly);
    std::vector<ir::Remark> remarks;
    for (const auto& [line, position] : predicated_lines(kernel)) {
        const size_t before = remarks.size();
        for (const EmittedLoop& loop : loops) {
            if (loop.line != line || is_outer_jump(loop, loops)) continue;
            if (const std::string text = outcome(loop, machine.predication); !text.empty())
                remarks.push_back({position, "tail-predicated; the emitted code has " + text});
        }
        if (remarks.size() == before)
            remarks.push_back(
                {position,
                 "tail-predicated, but no loop of the emitted code could be traced to this line"});
    }
    return remarks;
}

}  // namespace lanefold::target
