// Stores that add to their element, as `total[k] += x` does. The derivative of the element passes
// through one unchanged, so the reverse sweep only reads it there.
#pragma once

#include "derive/blocks.h"

namespace lanefold::derive {

class Updates {
public:
    explicit Updates(const ir::Kernel& region);

    struct Term {
        ir::Value value;
        bool is_subtracted;
    };
    const std::vector<Term>* terms_added_by(const ir::Statement& store) const;  // or null
    bool only_feeds_an_update(ir::Value loaded) const { return passive_.contains(loaded); }

private:
    void find(const ir::Block& block);
    void consider(const ir::Statement& store, ir::Value loaded);

    ir::ValueMap<int> uses_;
    std::unordered_map<const ir::Statement*, std::vector<Term>> terms_;
    ir::ValueSet passive_;
};

}  // namespace lanefold::derive
