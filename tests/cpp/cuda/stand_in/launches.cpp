// Launches and fills, alone or as the nodes of a graph.
#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "card.h"
#include "threads.h"

namespace stand_in {
namespace {

constexpr size_t max_parameter_bytes = 4096;

struct KernelParameters {
    void* function;
    unsigned grid[3];
    unsigned block[3];
    unsigned dynamic_bytes;
    void** parameters;
    void** extra;
};

struct FillParameters {
    uint64_t address;
    size_t pitch;
    unsigned value;
    unsigned item_bytes;
    size_t width;
    size_t height;
};

const Program::Entry& find_entry(const Card& card, const void* handle) {
    for (const Program& module : card.modules) {
        for (const auto& [name, entry] : module.entries()) {
            if (&entry == handle) return entry;
        }
    }
    require(false, InvalidHandle, "no such function in this context");
    std::abort();
}

Node node_of(const Card& card, const KernelParameters& given) {
    const auto& [function, grid, block, dynamic_bytes, parameters, extra] = given;
    const Program::Entry& entry = find_entry(card, function);
    require(grid[1] == 1 && grid[2] == 1 && block[1] == 1 && block[2] == 1 && dynamic_bytes == 0 &&
                extra == nullptr,
            InvalidValue, "a form of launch that is not simulated");
    require(grid[0] >= 1 && grid[0] <= INT32_MAX, InvalidValue, "the grid is out of range");
    require(block[0] >= 1 && block[0] <= 1024 &&
                (entry.required_threads == 0 || entry.required_threads == block[0]),
            InvalidValue, "the kernel cannot run in a block of this size");
    // Code for sm_90a may declare more, and ptxas has then been the judge of its target.
    require(entry.shared_bytes <= (card.sm == 90 ? 227 << 10 : max_shared_bytes), InvalidValue,
            "too much shared memory");
    require(8 * entry.parameters <= max_parameter_bytes, InvalidValue, "too many parameters");
    Node node{function, grid[0], block[0], std::vector<uint64_t>(entry.parameters)};
    for (size_t k = 0; k < entry.parameters; ++k) std::memcpy(&node.words[k], parameters[k], 8);
    return node;
}

Node node_of(Card& card, const FillParameters& fill) {
    require(fill.item_bytes == 4 && fill.height == 1, InvalidValue,
            "a form of fill that is not simulated");
    require(fill.address % 4 == 0, InvalidValue, "a fill is not aligned");
    bytes_at(card, fill.address, 4 * fill.width);
    return {.words = {fill.address, fill.value, fill.width}};
}

void enqueue(Card& card, Stream& stream, const Node& node) {
    if (stream.capture != nullptr) return stream.capture->nodes.push_back(node);
    if (node.function == nullptr) {
        auto* words = reinterpret_cast<unsigned*>(bytes_at(card, node.words[0], 4 * node.words[2]));
        return enqueue(stream, [=] { std::fill_n(words, node.words[2], node.words[1]); });
    }
    const Program::Entry& entry = find_entry(card, node.function);
    const Grid grid{entry.kernel, node.words, node.groups, node.threads, entry.shared_bytes};
    enqueue(stream, [&card, grid] { run(grid, card.memory); });
    count("launches");
}

auto find_graph(Card& card, void* handle, bool is_executable) {
    const auto graph = find_handle(card.graphs, handle, "no such graph in this context");
    require(graph->is_executable == is_executable, InvalidHandle, "the wrong kind of graph");
    return graph;
}

void add_node(Graph& graph, void** handle, std::span<void* const> before, const Node& node) {
    require(graph.nodes.empty() ? before.empty()
                                : before.size() == 1 && before[0] == &graph.nodes.back(),
            InvalidValue, "a node does not follow the one before it");
    *handle = &graph.nodes.emplace_back(node);
}

void set_node(Card& card, void* executable, const void* handle, const Node& node) {
    Graph& graph = *find_graph(card, executable, true);
    const auto is_alive = [&](const Graph& source) {
        return std::ranges::any_of(source.nodes, [&](const Node& it) { return &it == handle; });
    };
    const auto place = std::ranges::find(graph.source, handle);
    require(place != graph.source.end() && std::ranges::any_of(card.graphs, is_alive), InvalidValue,
            "no such node in the graph");
    Node& old = *std::next(graph.nodes.begin(), place - graph.source.begin());
    require((old.function == nullptr) == (node.function == nullptr), InvalidValue,
            "a node changes its kind");
    require(node.function != nullptr || node.words[2] == old.words[2], InvalidValue,
            "a fill changes its length");
    old = node;
    count("updates");
}

}  // namespace

extern "C" {

Status cuLaunchKernel(void* function, unsigned groups, unsigned groups_y, unsigned groups_z,
                      unsigned threads, unsigned threads_y, unsigned threads_z,
                      unsigned dynamic_bytes, void* stream, void** parameters, void** extra) {
    return in_context([&](Card& card) {
        const KernelParameters given{function,
                                     {groups, groups_y, groups_z},
                                     {threads, threads_y, threads_z},
                                     dynamic_bytes,
                                     parameters,
                                     extra};
        enqueue(card, stream_of(card, stream), node_of(card, given));
        count("single launches");
    });
}

Status cuMemsetD32Async(uint64_t to, unsigned word, size_t count, void* stream) {
    return in_context([&](Card& card) {
        enqueue(card, stream_of(card, stream),
                node_of(card, FillParameters{to, 0, word, 4, count, 1}));
    });
}

Status cuGraphCreate(void** graph, unsigned /*flags*/) {
    return in_context([&](Card& card) { *graph = &card.graphs.emplace_back(); });
}

Status cuGraphAddKernelNode(void** node, void* graph, void* const* before, size_t count,
                            const KernelParameters* given) {
    return in_context([&](Card& card) {
        add_node(*find_graph(card, graph, false), node, {before, count}, node_of(card, *given));
    });
}

Status cuGraphAddMemsetNode(void** node, void* graph, void* const* before, size_t count,
                            const FillParameters* given, void* context) {
    return in_context([&](Card& card) {
        require(context == &card, InvalidContext, "a fill in another context");
        add_node(*find_graph(card, graph, false), node, {before, count}, node_of(card, *given));
    });
}

Status cuGraphInstantiateWithFlags(void** executable, void* graph, unsigned long long /*flags*/) {
    return in_context([&](Card& card) {
        const Graph& source = *find_graph(card, graph, false);
        Graph& made = card.graphs.emplace_back(Graph{.nodes = source.nodes, .is_executable = true});
        for (const Node& node : source.nodes) made.source.push_back(&node);
        *executable = &made;
        count("graphs");
    });
}

Status cuGraphExecKernelNodeSetParams(void* executable, void* node, const KernelParameters* given) {
    return in_context([&](Card& card) { set_node(card, executable, node, node_of(card, *given)); });
}

Status cuGraphExecMemsetNodeSetParams(void* executable, void* node, const FillParameters* given,
                                      void* /*context*/) {
    return in_context([&](Card& card) { set_node(card, executable, node, node_of(card, *given)); });
}

Status cuGraphLaunch(void* executable, void* stream) {
    return in_context([&](Card& card) {
        for (const Node& node : find_graph(card, executable, true)->nodes)
            enqueue(card, stream_of(card, stream), node);
    });
}

Status cuGraphExecDestroy(void* executable) {
    return in_context([&](Card& card) { card.graphs.erase(find_graph(card, executable, true)); });
}

Status cuGraphDestroy(void* graph) {
    return in_context([&](Card& card) { card.graphs.erase(find_graph(card, graph, false)); });
}

Status cuStreamBeginCapture_v2(void* stream, int /*mode*/) {
    return in_context(
        [&](Card& card) { stream_of(card, stream).capture = &card.graphs.emplace_back(); });
}

Status cuStreamEndCapture(void* stream, void** graph) {
    return in_context(
        [&](Card& card) { *graph = std::exchange(stream_of(card, stream).capture, nullptr); });
}

Status cuStreamIsCapturing(void* stream, int* status) {
    return in_context([&](Card& card) { *status = stream_of(card, stream).capture != nullptr; });
}

}  // extern "C"
}  // namespace stand_in
