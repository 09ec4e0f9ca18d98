// Which loads the reverse sweep can repeat, and which iterations it can take in any order.
#pragma once

#include "derive/pointers.h"

namespace lanefold::derive {

// Statements are known by their address, so ask before moving one. Memory from outside the region
// is taken to be apart wherever its pointers differ: see edges.h.
class Overwrites {
public:
    explicit Overwrites(const ir::Kernel& region);

    // Of a load's result: nothing writes the element again before the region ends.
    bool is_stable(ir::Value loaded) const { return stable_.contains(loaded); }
    // The element was not written before, since its array was allocated.
    bool is_first_write(const ir::Statement& store);
    bool is_only_write(const ir::Statement& store);  // nor is it written later
    // What one iteration writes, no other touches, unless both only add to it.
    enum class Use : uint8_t { None, Adds, Any };
    bool are_apart(const ir::Statement& loop,
                   const std::function<Use(const ir::Statement&)>& use_of);
    // The load is in the statement, and its pointer from before it.
    bool may_write(const ir::Statement& statement, const ir::Statement& load);
    // How many of the loops around a load, from the innermost, do not write its array.
    int loops_that_spare(const ir::Statement& load);

    bool is_visible(ir::Value allocation, const ir::Statement& from) const;
    bool comes_after(ir::Value allocation, const ir::Statement& statement) const;
    ir::Value size_of(ir::Value allocation) const { return allocations_.at(allocation).bytes; }

    Pointers pointers;

private:
    struct Step {
        const ir::Statement* owner;
        size_t block;
        bool operator==(const Step&) const = default;
    };
    struct Place {
        int time;
        int function;  // -1 for the region's own body
        std::vector<Step> path;
    };
    struct Touch {
        const ir::Statement* statement;
        ir::Value address;
        Pointers::Family family;
    };
    struct Allocation {
        Place place;
        ir::Value bytes;
    };

    void number(const ir::Block& block, Place& place);
    std::vector<Touch> writes_of(const ir::Statement& statement);
    Touch touch_of(const ir::Statement& access);
    bool may_alias(const Touch& a, const Touch& b);
    bool may_follow(const Touch& write, const Touch& other) const;

    std::unordered_map<const ir::Statement*, Place> places_;
    ir::ValueMap<Allocation> allocations_;
    ir::ValueMap<Place> definitions_;  // of pointers
    std::vector<Touch> writes_;
    ir::ValueSet stable_;
};

// Whether the subscript differs for each index of the loop, and does not change within one.
bool tells_apart(ir::Value subscript, ir::Value index, ir::DependsOn& is_inner);

}  // namespace lanefold::derive
