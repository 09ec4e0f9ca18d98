// Which pointers may lead to the same memory. Two that ever meet, in a variable, a field or an
// argument, are of one family.
#pragma once

#include <map>

#include "derive/blocks.h"

namespace lanefold::derive {

class Pointers {
public:
    // Each pointer that the block does not define starts a family of its own. Without the
    // functions, whatever is passed to one has left.
    explicit Pointers(const ir::Block& block, const std::vector<ir::Kernel>* functions = nullptr);

    using Family = size_t;
    struct Members {
        ir::Values allocations;
        ir::Values given;  // pointers from before the block
        ir::Values tables;
        // Its memory may also be what a pointer leads to that was loaded from outside the block.
        bool is_unseen = false;
        bool leaves = false;                  // by a yield or a call, or as what such a one holds
        std::map<uint64_t, Family> contents;  // the pointers that it holds, by their ir::owner_of

        bool is_private() const { return given.empty() && !is_unseen && !leaves; }
    };

    Family family_of(ir::Value pointer);
    Family family_of(const ir::Statement& access) { return family_of(access.array()[0]); }
    const Members& operator[](Family family) { return members_[root(family)]; }
    std::vector<Family> families();
    std::vector<Family> held_by(Family family);
    std::vector<Family> reached_from(Family family);  // itself too

private:
    Family root(Family family);
    Family new_family();
    void join(Family a, Family b);
    void join(std::span<const ir::Value> a, std::span<const ir::Value> b);
    void follow(const ir::Statement& statement, const std::vector<ir::Kernel>* functions);
    void settle();

    std::vector<Family> parents_;
    std::vector<Members> members_;
    ir::ValueMap<Family> of_base_;
    ir::ValueSet defined_;
};

// The pointers among the operands, and those that were cast to give one.
ir::Values pointers_passed_to(const ir::Statement& call);

}  // namespace lanefold::derive
