// Whether a computation gives the same bits when two indices change places.
#pragma once

#include <map>

#include "ir/walk.h"

namespace lanefold::analysis {

// Reads statements in program order, once as they stand and once with the indices swapped, and
// numbers the values of both readings so that equal numbers mean equal values. It takes memory not
// to change, and a NaN to be as good as any other.
class Symmetry {
public:
    Symmetry(ir::Value i, ir::Value j);

    // Whether the statement gives the same results in both readings. For a loop, that is if its
    // accumulators start alike.
    bool read(const ir::Statement& statement);
    bool holds_for(ir::Value value) { return number(value, false) == number(value, true); }
    // Makes the variables differ between the readings.
    void forget(std::span<const ir::Value> variables);

private:
    enum class Shape : uint8_t { Node, Load, Unknown, Distance, Square, Product };
    using Key = std::vector<uint64_t>;

    uint64_t number(Shape shape, Key key);
    uint64_t number(ir::Value root, bool swapped);
    uint64_t number_of_node(ir::Value value, const ir::ValueMap<uint64_t>& known);
    uint64_t magnitude(ir::Value value, const ir::ValueMap<uint64_t>& known);
    uint64_t product(ir::Value a, ir::Value b, const ir::ValueMap<uint64_t>& known);

    std::map<std::pair<Shape, Key>, uint64_t> numbers_;
    ir::ValueMap<uint64_t> known_[2];
};

}  // namespace lanefold::analysis
