// What to keep is a minimum cut between the uses of the reverse sweep and the variables that it
// lacks. Of equal cuts it is the one nearest the uses, which leaves least to compute again.
#include <algorithm>

#include "derive/recall.h"

namespace lanefold::derive {
namespace {

using namespace ir;

constexpr int endless = 1 << 28;
constexpr int cost_of_a_pointer = 256;  // it keeps a block alive, and needs a heap

class Network {
public:
    static constexpr size_t source = 0;
    static constexpr size_t sink = 1;

    size_t add_vertex() {
        leaving_.emplace_back();
        return leaving_.size() - 1;
    }

    void connect(size_t from, size_t to, int room) {
        leaving_[from].push_back(edges_.size());
        edges_.push_back({to, room});
        leaving_[to].push_back(edges_.size());
        edges_.push_back({from, 0});
    }

    // Fills it, and tells which vertices the source still reaches.
    std::vector<bool> side_of_source() {
        for (;;) {
            std::vector<size_t> entered_by(leaving_.size());
            std::vector<bool> reached(leaving_.size());
            std::vector<size_t> queue{source};
            reached[source] = true;
            for (size_t k = 0; k < queue.size() && !reached[sink]; ++k) {
                for (const size_t edge : leaving_[queue[k]]) {
                    const size_t to = edges_[edge].to;
                    if (edges_[edge].room == 0 || reached[to]) continue;
                    reached[to] = true, entered_by[to] = edge, queue.push_back(to);
                }
            }
            if (!reached[sink]) return reached;
            std::vector<size_t> path;
            for (size_t at = sink; at != source; at = edges_[path.back() ^ 1].to)
                path.push_back(entered_by[at]);
            int flow = endless;
            for (const size_t edge : path) flow = std::min(flow, edges_[edge].room);
            for (const size_t edge : path) edges_[edge].room -= flow, edges_[edge ^ 1].room += flow;
        }
    }

private:
    struct Edge {
        size_t to;
        int room;
    };
    std::vector<Edge> edges_;  // each beside its opposite
    std::vector<std::vector<size_t>> leaving_{2};
};

}  // namespace

Values values_to_keep(const Block& back, const Values& missing, uint32_t first_reverse_node) {
    if (missing.empty()) return {};
    DependsOn is_lacking(ValueSet(missing.begin(), missing.end()));
    Network network;
    ValueMap<size_t> entries;  // a node's exit is the next vertex
    Values nodes;
    const auto add = [&](Value node) {
        const size_t entry = entries[node] = network.add_vertex();
        const size_t exit = network.add_vertex();
        const bool is_variable = node.is(Op::Variable);
        const bool can_keep = is_variable || (node.id() < first_reverse_node &&
                                              !node.is(Op::Array) && !node.type().is_pointer());
        const int cost = node.type().is_pointer() ? cost_of_a_pointer : node.type().bytes();
        network.connect(entry, exit, can_keep ? cost : endless);
        if (is_variable) network.connect(exit, Network::sink, endless);
        for (const Value operand : node.operands()) {
            if (is_lacking(operand)) network.connect(exit, entries.at(operand), endless);
        }
        nodes.push_back(node);
    };
    ValueSet used;
    for_each_use(back, [&](Value use) {
        if (!is_lacking(use) || !used.insert(use).second) return;
        post_order(
            use, [&](Value node) { return !is_lacking(node) || entries.contains(node); }, add);
        network.connect(Network::source, entries.at(use), endless);
    });
    const std::vector<bool> reached = network.side_of_source();
    std::erase_if(nodes, [&](Value node) {
        return !reached[entries.at(node)] || reached[entries.at(node) + 1];
    });
    return nodes;
}

}  // namespace lanefold::derive
