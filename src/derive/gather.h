// Builds the nests that run over the elements of an array, and gather what additions gave to each.
#pragma once

#include "derive/nest.h"

namespace lanefold::derive {

// A subscript is `rest` plus or minus up to two indices. The first is solved for.
struct Axis {
    struct Index {
        size_t level;
        int64_t sign;
        bool operator==(const Index&) const = default;
    };
    std::vector<Index> indices;
    ir::Value rest;

    bool slides() const { return indices.size() == 2; }
};

struct Source {
    ir::Statement addition;
    std::vector<Axis> axes;
    std::vector<size_t> summed;  // the levels that are not solved for
    bool is_product = false;
};
std::optional<Source> source_for(const ir::Statement& addition, Nest& nest);

// Restates the subscripts of a source for the array of another, if the two run side by side.
bool align(Source& source, const Source& first);

using Group = std::vector<Source>;  // aligned with the first
// Whether its nest might visit an element that is not there, and so skips those that gain zero.
bool may_stray(const Group& group);
// The riders are other additions of the nest, which then take no pass over memory of their own.
// The group must sum over no loop to have any.
void gather(const Group& group, const Statements& riders, Nest& nest, ir::Builder& build);

}  // namespace lanefold::derive
