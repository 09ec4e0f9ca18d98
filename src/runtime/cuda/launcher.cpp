#include "runtime/cuda/launcher.h"

#include <algorithm>

namespace lanefold::runtime::cuda {
namespace {

constexpr size_t direct_commands = 16;  // they keep the card busy while the first batch gathers
constexpr size_t shortest_batch = 48;
constexpr size_t most_graphs = 32;
constexpr size_t most_shapes = 1024;
constexpr size_t commands_between_marks = 512;

FillNode fill_node(const Launcher::Command& fill) {
    return {.address = fill.words[0], .word = uint32_t(fill.words[1]), .count = fill.words[2]};
}

}  // namespace

bool Launcher::Command::operator==(const Command& other) const {
    return function == other.function && groups == other.groups &&
           std::ranges::equal(words, other.words);
}

void Launcher::Batch::add(const Command& command) {
    const auto& [function, groups, threads, words] = command;
    words_.insert(words_.end(), words.begin(), words.end());
    const Form form{function, function == nullptr ? fill_node(command).count : 0};
    heads_.push_back({form, groups, threads, words_.size() - words.size(), words.size()});
    shape_ = (shape_ + reinterpret_cast<uint64_t>(function) + form.filled) * 0x9e3779b97f4a7c15;
}

void Launcher::Batch::clear() {
    heads_.clear();
    words_.clear();
    shape_ = 0;
}

Launcher::Command Launcher::Batch::operator[](size_t k) const {
    const Head& head = heads_[k];
    return {head.form.function, head.groups, head.threads,
            std::span(words_).subspan(head.first_word, head.words)};
}

bool Launcher::Batch::has_forms_of(const Batch& other) const {
    return shape_ == other.shape_ &&
           std::ranges::equal(heads_, other.heads_, {}, &Head::form, &Head::form);
}

// The driver lets a graph that is running finish.
Launcher::Graph::~Graph() {
    if (executable != nullptr) driver().destroy_executable.attempt(executable);
    if (source != nullptr) driver().destroy_graph.attempt(source);
}

KernelNode Launcher::kernel_node(const Command& command) {
    addresses_.clear();
    for (const uint64_t& word : command.words) addresses_.push_back(const_cast<uint64_t*>(&word));
    return {.function = command.function,
            .grid = {command.groups, 1, 1},
            .block = {command.threads, 1, 1},
            .parameters = addresses_.data()};
}

void Launcher::issue(const Command& command) {
    if (command.function == nullptr) {
        const FillNode fill = fill_node(command);
        return driver().fill(fill.address, fill.word, fill.count, order_.stream());
    }
    const KernelNode node = kernel_node(command);
    driver().launch(node.function, command.groups, 1, 1, command.threads, 1, 1, node.shared_bytes,
                    order_.launching_stream(), node.parameters, nullptr);
}

bool Launcher::ends_batch(const Command& next) const {
    const size_t size = held_.size();
    return size >= shortest_batch &&
           (next == held_[0] ||
            (size >= 2 * shortest_batch && next.function == held_[0].function) ||
            size >= 4 * shortest_batch);
}

void Launcher::add(const Command& command) {
    if (++run_ <= direct_commands || order_.is_captured()) return issue(command);
    if (ends_batch(command)) send(true);
    held_.add(command);
}

void Launcher::flush() {
    run_ = 0;
    if (held_.size() > 0) send(false);
}

void Launcher::send(bool may_replay) {
    try {
        if (!may_replay || !replay(held_)) {
            for (size_t k = 0; k < held_.size(); ++k) issue(held_[k]);
        }
    } catch (...) {
        graphs_.clear();  // one may be half made, or half updated
        held_.clear();
        throw;
    }
    held_.clear();
}

bool Launcher::replay(const Batch& batch) {
    const auto known = std::ranges::find_if(
        graphs_, [&](const Graph& graph) { return graph.batch.has_forms_of(batch); });
    if (known != graphs_.end()) {
        graphs_.splice(graphs_.begin(), graphs_, known);
        update(graphs_.front(), batch);
    } else if (shapes_seen_.erase(batch.shape()) > 0) {
        if (graphs_.size() == most_graphs) {
            graphs_.pop_back();
            shapes_seen_.clear();  // or a loop with more shapes would make a graph of every batch
        }
        build(graphs_.emplace_front(), batch);
    } else {
        if (shapes_seen_.size() == most_shapes) shapes_seen_.clear();
        shapes_seen_.insert(batch.shape());
        return false;
    }
    driver().launch_graph(graphs_.front().executable, order_.launching_stream());
    limit_backlog(batch.size());
    return true;
}

void Launcher::build(Graph& graph, const Batch& batch) {
    driver().create_graph(&graph.source, 0);
    graph.nodes.resize(batch.size());
    for (size_t k = 0; k < batch.size(); ++k) {
        Handle* node = &graph.nodes[k];
        const Handle* before = k > 0 ? node - 1 : nullptr;
        if (batch[k].function == nullptr) {
            const FillNode fill = fill_node(batch[k]);
            driver().add_fill_node(node, graph.source, before, k > 0, &fill, context_);
        } else {
            const KernelNode kernel = kernel_node(batch[k]);
            driver().add_kernel_node(node, graph.source, before, k > 0, &kernel);
        }
    }
    driver().instantiate(&graph.executable, graph.source, 0);
    graph.batch = batch;
}

void Launcher::update(Graph& graph, const Batch& batch) {
    for (size_t k = 0; k < batch.size(); ++k) {
        if (batch[k] == graph.batch[k]) continue;
        if (batch[k].function == nullptr) {
            const FillNode fill = fill_node(batch[k]);
            driver().set_fill_node(graph.executable, graph.nodes[k], &fill, context_);
        } else {
            const KernelNode kernel = kernel_node(batch[k]);
            driver().set_kernel_node(graph.executable, graph.nodes[k], &kernel);
        }
    }
    graph.batch = batch;
}

// The driver would queue hours of graphs, which Ctrl-C could not take back.
void Launcher::limit_backlog(size_t commands) {
    unmarked_ += commands;
    if (unmarked_ < commands_between_marks) return;
    unmarked_ = 0;
    driver().synchronize_event(mark_.handle());
    driver().record(mark_.handle(), order_.launching_stream());
}

}  // namespace lanefold::runtime::cuda
