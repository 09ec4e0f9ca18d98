#include "sass/report/loops.h"

#include <algorithm>
#include <map>
#include <set>

#include "sass/model/latency.h"

namespace lanefold::sass {
namespace {

// The last instruction of a chain.
struct Link {
    int index = 0;
    int before = -1;             // among the links
    std::pair<int, int> length;  // waits, and cycles
};

// At the start of a node.
struct Arrival {
    int cycles = 0;
    std::map<Register, int> writers;  // links
};

class LoopMeasure {
public:
    LoopMeasure(const Kernel& kernel, const Graph& graph) : kernel_(kernel), graph_(graph) {}

    // The graph's order puts every node of `body` after those that lead to it in one iteration.
    Loop run(const std::set<int>& body) {
        const int head = *body.begin();
        Loop loop{.first = graph_[head].begin, .least_cycles = INT32_MAX};
        std::map<int, Arrival> arrivals = {{head, {}}};
        while (!arrivals.empty()) {
            auto [node, state] = std::move(*arrivals.begin());
            arrivals.erase(arrivals.begin());
            for (int index = graph_[node].begin; index < graph_[node].end; ++index)
                step(index, state);
            for (const int next : graph_[node].successors) {
                if (next == head) {
                    loop.least_cycles = std::min(loop.least_cycles, state.cycles);
                    loop.last = std::max(loop.last, graph_[node].end - 1);
                } else if (next > node && body.contains(next)) {
                    const auto [arrival, is_first] = arrivals.try_emplace(next, state);
                    if (!is_first) merge(arrival->second, state);
                }
            }
        }
        const auto longest =
            std::max_element(links_.begin(), links_.end(),
                             [](const Link& a, const Link& b) { return a.length < b.length; });
        std::tie(loop.chain_waits, loop.chain_cycles) = longest->length;
        for (int at = int(longest - links_.begin()); at >= 0; at = links_[at].before)
            loop.chain.push_back(links_[at].index);
        std::reverse(loop.chain.begin(), loop.chain.end());
        return loop;
    }

private:
    void step(int index, Arrival& state) {
        const Instruction& instruction = kernel_.code[index];
        state.cycles += std::max<int>(instruction.control.stall, 1);
        Link link{index};
        for (const Operand& use : instruction.operands()) {
            for (Register reg = use.first; !use.is_result() && reg < use.end(); ++reg) {
                const auto writer = state.writers.find(reg);
                if (writer == state.writers.end()) continue;
                const Instruction& producer = kernel_.code[links_[writer->second].index];
                auto [waits, cycles] = links_[writer->second].length;
                if (producer.variable_latency || producer.unit == Unit::Warpgroup) {
                    ++waits;
                } else {
                    cycles += latency(kernel_.sm, file_of(reg), unit_of(producer, reg),
                                      instruction.unit, use.role);
                }
                if (std::pair(waits, cycles) > link.length)
                    link = {index, writer->second, {waits, cycles}};
            }
        }
        links_.push_back(link);
        for (const Operand& result : instruction.operands()) {
            for (Register reg = result.first; result.is_result() && reg < result.end(); ++reg) {
                const int newest = int(links_.size()) - 1;
                const auto [writer, is_first] = state.writers.try_emplace(reg, newest);
                if (!instruction.guard.exists() || links_[writer->second].length <= link.length)
                    writer->second = newest;
            }
        }
    }

    static Unit unit_of(const Instruction& producer, Register reg) {
        for (const Operand& result : producer.operands()) {
            if (result.is_result() && result.contains(reg)) return writer_of(producer, result, reg);
        }
        return producer.unit;
    }

    void merge(Arrival& into, const Arrival& from) const {
        into.cycles = std::min(into.cycles, from.cycles);
        for (const auto [reg, link] : from.writers) {
            int& kept = into.writers.try_emplace(reg, link).first->second;
            if (links_[kept].length < links_[link].length) kept = link;
        }
    }

    const Kernel& kernel_;
    const Graph& graph_;
    std::vector<Link> links_;
};

}  // namespace

std::vector<Loop> find_loops(const Kernel& kernel, const Graph& graph) {
    std::vector<std::vector<int>> predecessors(graph.size());
    for (int node = 0; node < int(graph.size()); ++node) {
        for (const int next : graph[node].successors) predecessors[next].push_back(node);
    }
    // A function has a copy in the graph for each call.
    std::map<int, Loop> loops;
    for (int head = 0; head < int(graph.size()); ++head) {
        const Node& start = graph[head];
        if (start.begin == start.end || loops.contains(start.begin)) continue;
        std::set<int> body = {head};
        std::vector<int> stack;
        std::copy_if(predecessors[head].begin(), predecessors[head].end(),
                     std::back_inserter(stack), [&](int node) { return node >= head; });
        // Assemblers pad a kernel with a branch to itself, which never runs.
        const bool is_padding =
            start.end == start.begin + 1 && start.successors == std::vector{head};
        if (stack.empty() || is_padding) continue;
        while (!stack.empty()) {
            const int node = stack.back();
            stack.pop_back();
            if (node > head && body.insert(node).second)
                stack.insert(stack.end(), predecessors[node].begin(), predecessors[node].end());
        }
        loops[start.begin] = LoopMeasure(kernel, graph).run(body);
    }
    std::vector<Loop> ordered;
    ordered.reserve(loops.size());
    for (auto& [first, loop] : loops) ordered.push_back(std::move(loop));
    return ordered;
}

}  // namespace lanefold::sass
