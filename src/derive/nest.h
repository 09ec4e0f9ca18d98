// A rectangular nest of the reverse sweep whose iterations may run in any order, and how the
// amount of one of its additions can be had outside it.
#pragma once

#include <set>

#include "derive/pointers.h"

namespace lanefold::derive {

class Nest {
public:
    // For each such nest that starts here and ends in an innermost loop, its indices.
    static std::vector<ir::Values> paths_from(const ir::Statement& head);

    Nest(ir::Statement& head, ir::Values path, Pointers& pointers);

    size_t depth() const { return loops_.size(); }
    ir::Statement& loop(size_t level) const { return *loops_[level]; }
    bool varies(ir::Value value) { return varies_(value); }

    // Decides which parts of an amount are computed again, and which wait in buffers that the nest
    // fills. It fails if a buffer would be larger than the arrays of the nest, but for a product's
    // factors. Those are always read from memory, so that it gets the plans of any other product.
    bool prepare(ir::Value amount, bool is_product);
    // Whether it can be rebuilt beside those amounts, with no buffer of its own.
    bool can_follow(const ir::Statement& addition);
    // Whether all that was prepared can be had ahead of the nest.
    bool can_run_ahead();
    // If a buffer is larger than the arrays, gives its elements for one iteration of the head.
    ir::Value allocate(ir::Builder& build);
    bool is_buffered(ir::Value value) const { return buffers_.contains(value); }

    // The amount in the iteration that `known` has the indices of, wherever the gate holds.
    ir::Value rebuild(ir::Value amount, ir::Value gate, ir::ValueMap<ir::Value>& known,
                      ir::Builder& build);

private:
    struct Load {
        ir::Values operands;
        Pointers::Family family;
    };
    struct Amount {
        ir::Value value;
        bool is_product;
    };

    void find_loops();
    void survey(const ir::Block& block, int depth, Pointers& pointers);
    size_t level_of(ir::Value value) const;
    bool is_cheap(ir::Value value, bool is_ahead, ir::ValueSet& seen);
    bool find_cuts(Amount amount, bool is_ahead, ir::Values& cuts, int depth = 0);

    ir::Values path_;
    std::vector<ir::Statement*> loops_;
    ir::DependsOn varies_;
    ir::ValueMap<size_t> levels_;  // of the variables
    ir::ValueMap<Load> loads_;     // that no earlier statement may change
    std::set<Pointers::Family> written_;
    size_t widest_access_ = 0;  // the most loops, from the head, that one access follows
    std::vector<Amount> amounts_;
    ir::Values cuts_;
    ir::ValueMap<ir::Value> buffers_;
};

}  // namespace lanefold::derive
