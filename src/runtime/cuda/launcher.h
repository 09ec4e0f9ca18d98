// Hands launches and fills to the driver: one by one, or in a long run of them as graphs.
//
// A run is cut into batches where its first command comes round again, so that the batches of a
// time loop call the same functions. The second such batch becomes a graph, and later ones replay
// it, with whatever parameters have changed. Every function here needs the context to be current.
#pragma once

#include <list>
#include <unordered_set>

#include "runtime/cuda/order.h"

namespace lanefold::runtime::cuda {

class Launcher {
public:
    struct Command {
        Handle function;  // null for a fill, whose words are its address, its value and its count
        uint32_t groups;
        uint32_t threads;
        std::span<const uint64_t> words;

        bool operator==(const Command& other) const;
    };

    Launcher(Order& order, Handle context) : order_(order), context_(context) {}

    void add(const Command& command);
    // Ends the run. It must come before any other work, and before the route changes.
    void flush();
    // Before a function or memory that they may name goes.
    void drop_graphs() { graphs_.clear(); }

private:
    class Batch {
    public:
        void add(const Command& command);
        void clear();
        size_t size() const { return heads_.size(); }
        Command operator[](size_t k) const;
        uint64_t shape() const { return shape_; }  // a hash of its forms
        bool has_forms_of(const Batch& other) const;

    private:
        // What a node of a graph keeps. The driver may refuse to change the length of a fill.
        struct Form {
            Handle function;
            size_t filled;

            bool operator==(const Form&) const = default;
        };
        struct Head {
            Form form;
            uint32_t groups, threads;
            size_t first_word, words;
        };
        std::vector<Head> heads_;
        std::vector<uint64_t> words_;
        uint64_t shape_ = 0;
    };

    struct Graph {
        Graph() = default;
        Graph(const Graph&) = delete;
        ~Graph();

        Batch batch;  // as it stands in `executable`
        Handle source = nullptr;
        Handle executable = nullptr;
        std::vector<Handle> nodes;
    };

    KernelNode kernel_node(const Command& command);
    void issue(const Command& command);
    bool ends_batch(const Command& next) const;
    void send(bool may_replay);
    bool replay(const Batch& batch);
    void build(Graph& graph, const Batch& batch);
    void update(Graph& graph, const Batch& batch);
    void limit_backlog(size_t commands);

    Order& order_;
    Handle context_;
    size_t run_ = 0;  // the commands since the last flush
    Batch held_;
    std::list<Graph> graphs_;  // the last used first
    std::unordered_set<uint64_t> shapes_seen_;
    std::vector<void*> addresses_;  // of parameters; kept, so that a launch allocates nothing
    size_t unmarked_ = 0;           // the commands replayed since the last mark
    Event mark_;
};

}  // namespace lanefold::runtime::cuda
