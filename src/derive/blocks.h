// Small tools on blocks, which the parts of the pass share.
#pragma once

#include "ir/builder.h"
#include "ir/walk.h"

namespace lanefold::derive {

using Statements = std::vector<ir::Statement>;

template <class T, class Range>
void extend(std::vector<T>& items, Range&& more) {
    for (auto&& item : more) items.push_back(std::move(item));
}

inline ir::Value zero_like(ir::Value value) { return value.context().literal(value.type(), 0); }

// The variable, table or null pointer that an address starts from.
ir::Value base_of(ir::Value address);
inline ir::Value base_of(const ir::Statement& access) { return base_of(access.array()[0]); }
ir::Value with_address(ir::Value array, ir::Value address);

bool is_function_call(const ir::Statement& statement);
bool has_loops(const ir::Block& block);

// Visits the statement, and then all that it holds.
void walk_from(const ir::Statement& statement,
               const std::function<void(const ir::Statement&)>& visit);
void erase_statements(ir::Block& block, const std::function<bool(const ir::Statement&)>& goes);
// Removes what neither the yields nor an effect needs.
void prune(ir::Block& block, const std::shared_ptr<ir::Context>& context);

// Also removes the arrays of its own that it never reads, and idle While loops.
void tidy(ir::Block& block, const std::shared_ptr<ir::Context>& context);
// For code that runs a second time: removes its checks, and what it prints.
void silence(ir::Block& block);
ir::ValueSet nodes_used_in(const ir::Block& block);

// Gives a loop one more accumulator, which its exits pass on as `next`. Returns the result.
ir::Value carry(ir::Statement& loop, ir::Value accumulator, ir::Value initial, ir::Value next);
ir::Value trips_of(const ir::Statement& loop);  // of one with a unit step, if no exit ends it

void for_each_element(ir::Builder& build, std::span<const ir::Value> extents,
                      const std::function<void(const ir::Values&)>& body);
void copy_elements(ir::Builder& build, ir::Value from, ir::Value to);
ir::Value bytes_in(ir::Value array);  // if it were dense
ir::Value dense_like(ir::Value array, ir::Value address);
ir::Value flat_array(ir::Scalar element, ir::Value address, ir::Value bytes);

// The least and the most that an integer can be in a statement, in terms of what exists before it.
class Bounds {
public:
    // A tight bound is one that most iterations come near.
    explicit Bounds(const ir::Statement& statement, bool must_be_tight = false);

    struct Range {
        ir::Value low;  // either is null if it is not known
        ir::Value high;
    };
    Range of(ir::Value value);
    bool varies(ir::Value value) { return varies_(value); }

private:
    Range combined(ir::Value node);
    void bound_rotations(const ir::Statement& loop);

    std::optional<Range> of_sum(ir::Value node);

    bool must_be_tight_;
    ir::DependsOn varies_;
    ir::ValueMap<Range> known_;
};

}  // namespace lanefold::derive
