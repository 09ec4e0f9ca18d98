// The control-flow graph of a kernel, and a forward dataflow solver over it.
//
// A local function's blocks are copied for each call, so that a return goes back to its own
// caller. Past a depth and size limit, calls share one copy; that can add paths but loses none.
#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "sass/model/code.h"

namespace lanefold::sass {

struct Node {
    int begin = 0;  // instruction indices
    int end = 0;
    std::vector<int> successors;
    // Its last instruction calls, or returns to, code that is not in the kernel.
    bool leaves = false;
};

// In reverse postorder. Every instruction is in at least one node, reachable or not.
using Graph = std::vector<Node>;

Graph build_graph(const Kernel& kernel);
// The node where the kernel starts.
int entry_of(const Graph& graph);

// Returns the state at the start of each node. `transfer(node, state)` runs a node, and
// `merge(into, from)` joins two states and tells whether `into` changed.
template <class State, class Transfer, class Merge>
std::vector<State> solve(const Graph& graph, Transfer transfer, Merge merge) {
    std::vector<State> entry(graph.size());
    std::vector<bool> queued(graph.size(), true);
    // By sweep, then by node: what flows around a loop waits for the next sweep.
    using Visit = std::pair<int, int>;
    std::priority_queue<Visit, std::vector<Visit>, std::greater<>> visits;
    for (size_t node = 0; node < graph.size(); ++node) visits.emplace(0, node);

    State state{};
    while (!visits.empty()) {
        const auto [sweep, node] = visits.top();
        visits.pop();
        queued[node] = false;
        state = entry[node];
        transfer(graph[node], state);
        for (const int next : graph[node].successors) {
            if (!merge(entry[next], state) || queued[next]) continue;
            queued[next] = true;
            visits.emplace(next > node ? sweep : sweep + 1, next);
        }
    }
    return entry;
}

}  // namespace lanefold::sass
