#include "sass/model/flow.h"

#include <unordered_map>

namespace lanefold::sass {
namespace {

constexpr int max_call_depth = 4;

// The nodes in reverse postorder from each root in turn.
Graph sorted(Graph graph) {
    std::vector<int> place(graph.size(), -1);
    std::vector<bool> seen(graph.size());
    std::vector<std::pair<int, size_t>> stack;
    int free_place = int(graph.size());
    for (size_t root = 0; root < graph.size(); ++root) {
        if (!seen[root]) stack.emplace_back(root, 0);
        seen[root] = true;
        while (!stack.empty()) {
            auto& [node, edge] = stack.back();
            if (edge == graph[node].successors.size()) {
                place[node] = --free_place;
                stack.pop_back();
            } else if (const int next = graph[node].successors[edge++]; !seen[next]) {
                seen[next] = true;
                stack.emplace_back(next, 0);
            }
        }
    }
    Graph result(graph.size());
    for (size_t node = 0; node < graph.size(); ++node) {
        for (int& next : graph[node].successors) next = place[next];
        result[place[node]] = std::move(graph[node]);
    }
    return result;
}

class Builder {
public:
    explicit Builder(const Kernel& kernel)
        : kernel_(kernel),
          starts_block_(kernel.size() + 1),
          covered_(kernel.size()),
          copy_budget_(8 * int64_t{kernel.size()} + 50'000) {
        starts_block_.back() = true;
        for (int index = 0; index < kernel.size(); ++index) {
            for (const int target : kernel.code[index].targets) starts_block_[target] = true;
            if (kernel.code[index].transfers()) starts_block_[index + 1] = true;
        }
    }

    Graph run() {
        for (int index = 0; index < kernel_.size(); ++index) {
            if (!covered_[index]) node_at(index, Frame{});
            while (!unlinked_.empty()) {
                const auto [node, frame] = unlinked_.back();
                unlinked_.pop_back();
                link(node, frame);
            }
        }
        return sorted(std::move(graph_));
    }

private:
    // One copy of the code. Its returns meet in an empty node, which leads to the callers.
    struct Frame {
        int returns = -1;
        int depth = 0;
    };

    int add_node(int begin, int end) {
        graph_.push_back({begin, end});
        return int(graph_.size()) - 1;
    }

    int node_at(int begin, Frame frame) {
        const uint64_t key = uint64_t(frame.returns + 1) << 32 | begin;
        const auto [entry, is_new] = nodes_.try_emplace(key, graph_.size());
        if (!is_new) return entry->second;
        int end = begin;
        do {
            covered_[end++] = true;
        } while (!starts_block_[end]);
        copy_budget_ -= end - begin;
        unlinked_.emplace_back(add_node(begin, end), frame);
        return entry->second;
    }

    void add_edge(int from, int index, Frame frame) {
        if (index == kernel_.size()) return;
        const int to = node_at(index, frame);
        graph_[from].successors.push_back(to);
    }

    Frame callee_frame(Frame caller) {
        if (caller.depth < max_call_depth && copy_budget_ > 0) {
            return {add_node(0, 0), caller.depth + 1};
        }
        if (shared_.returns < 0) shared_ = {add_node(0, 0), max_call_depth};
        return shared_;
    }

    void link(int node, Frame frame) {
        const int next = graph_[node].end;
        const Instruction& last = kernel_.code[next - 1];
        const bool is_call = last.effect == Effect::Call;
        const bool is_external = is_call && last.targets.empty();
        if (!last.transfers() || last.conditional || is_external) add_edge(node, next, frame);
        if (last.never_runs) return;

        if (is_external || (last.effect == Effect::Return && frame.returns < 0)) {
            graph_[node].leaves = true;
        } else if (last.effect == Effect::Return) {
            graph_[node].successors.push_back(frame.returns);
        } else if (is_call) {
            const Frame callee = callee_frame(frame);
            add_edge(callee.returns, next, frame);
            add_edge(node, last.targets[0], callee);
        } else {
            for (const int target : last.targets) add_edge(node, target, frame);
        }
    }

    const Kernel& kernel_;
    std::vector<bool> starts_block_;
    std::vector<bool> covered_;
    int64_t copy_budget_;  // in instructions
    Graph graph_;
    std::unordered_map<uint64_t, int> nodes_;
    std::vector<std::pair<int, Frame>> unlinked_;
    Frame shared_;
};

}  // namespace

Graph build_graph(const Kernel& kernel) { return Builder(kernel).run(); }

int entry_of(const Graph& graph) {
    int node = int(graph.size()) - 1;
    while (graph[node].begin != 0 || graph[node].end == 0) --node;
    return node;
}

}  // namespace lanefold::sass
