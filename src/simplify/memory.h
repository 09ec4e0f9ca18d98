// The memory state at one place in a kernel: which elements hold which values.
#pragma once

#include "analysis/facts.h"
#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::simplify {

// Whether the array's shape and strides alone show that no two elements share a byte.
bool is_dense(ir::Value array);

class Memory {
public:
    // Where `gate` holds, the element equals `value`.
    struct Content {
        ir::Value value;
        ir::Value gate;
        ir::Value fallback;  // what `value` is elsewhere; null if unknown
    };

    explicit Memory(analysis::Facts& facts) : facts_(facts) {}

    void add_parameter(ir::Value pointer) { parameters_.insert(pointer); }
    void promise_parameters_apart() { are_parameters_apart_ = true; }
    void add_allocation(ir::Value pointer) { allocations_.insert(pointer); }

    // The best that is known of the element, wherever the access's own gate holds.
    std::optional<Content> find(const ir::Statement& access) const;
    void record(const ir::Statement& access, const Content& content);
    void forget_overwritten(const ir::Statement& store);
    // For a store whose operands do not exist yet, such as one in a later trip of a loop.
    void forget_array(ir::Value root);
    void forget_class(uint64_t owner);
    void forget_all() { entries_.clear(); }

    bool may_alias(const ir::Statement& a, const ir::Statement& b) const;
    // Whether a store may put back what an element holds. Another thread of the program may be
    // writing that of an argument.
    bool may_write_back(const ir::Statement& store) const {
        return no_overlap_ && !is_shared_ &&
               allocations_.contains(root_of(address_of(store.array())));
    }

    // What is learned within a block ends with it, and what is forgotten stays so.
    class Scope {
    public:
        Scope(Memory& memory, const ir::Statement& owner);
        ~Scope();
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;

    private:
        Memory& memory_;
        bool outer_no_overlap_;
        bool was_shared_;
    };

private:
    struct Entry {
        ir::Value array;
        ir::Values subscripts;
        Content content;
        int depth;
    };

    bool are_apart(ir::Value root, ir::Value other_root) const;
    bool may_alias(ir::Value array, std::span<const ir::Value> subscripts,
                   const ir::Statement& access) const;

    analysis::Facts& facts_;
    ir::ValueSet parameters_;
    ir::ValueSet allocations_;
    std::vector<Entry> entries_;
    int depth_ = 0;
    bool no_overlap_ = false;
    bool is_shared_ = false;             // with other iterations, on a promise
    bool are_parameters_apart_ = false;  // a written one overlaps no other
};

bool same_values(std::span<const ir::Value> a, std::span<const ir::Value> b);
bool same_element(const ir::Statement& a, const ir::Statement& b);

}  // namespace lanefold::simplify
