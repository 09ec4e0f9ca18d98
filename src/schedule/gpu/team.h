// A team of threads runs one stretch of sequential code together. All compute its scalars alike,
// the first does its stores, and they share out the bands in it, with barriers where one thread
// may need what another wrote.
#pragma once

#include "schedule/gpu/partials.h"
#include "schedule/gpu/plans.h"

namespace lanefold::schedule::gpu {

using Accesses = std::vector<const ir::Statement*>;

Accesses accesses_in(const ir::Statement& statement);  // itself included

// Decides how a team runs each statement.
class Roles {
public:
    enum Role : uint8_t {
        Shared,      // a band
        Together,    // a loop or branch around one, which the whole group takes alike
        BothSides,   // a branch around one, which teams may take differently
        Alike,       // every member runs it
        ByTheFirst,  // it writes
    };

    // A barrier stops a whole group. So where it holds several teams, only control flow that does
    // not depend on the nest's own variables may lead to one.
    Roles(const ir::Statement& nest, bool is_only_team, const target::Settings& settings)
        : is_local_(is_only_team ? ir::ValueSet{} : defined_within(nest)),
          is_only_team_(is_only_team),
          settings_(settings) {}

    Role of(const ir::Statement& statement);
    // False if the others would need a value that only the first thread has.
    bool find_bands(const ir::Statement& statement, std::vector<Band>& bands);

private:
    bool is_uniform(const ir::Statement& statement);

    ir::DependsOn is_local_;
    bool is_only_team_;
    const target::Settings& settings_;
};

class Team {
public:
    // A team has 2^bits threads. One that is not `active` has no iteration of its own, and only
    // keeps its group company at barriers.
    Team(const Site& site, const ir::Statement& nest, Roles& roles, ir::Value thread,
         ir::Value bits, ir::Value active);

    ir::Value is_first() const { return active_ & eq(member_, 0); }
    void run(const ir::Statement& statement);

    ir::Substitution copy;
    // May build a statement for all the teams of the group at once, and then returns true.
    std::function<bool(const ir::Statement&)> run_as_a_group;

private:
    void wait_ahead_of(const Accesses& accesses);
    ir::Values when(ir::Value condition, const ir::Builder::Branch& action,
                    const ir::Values& otherwise);
    void run_in_role(const ir::Statement& statement, const Accesses& accesses);
    void run_if(ir::Value condition, const ir::Statement& statement);
    void run_both_sides(const ir::Statement& branch);
    void run_together(const ir::Statement& statement, const Accesses& accesses);
    void share_out(const ir::Statement& loop);

    const Site& site_;
    ir::Builder& build_;
    Roles& roles_;
    Work work_;
    Tree tree_;
    ir::Value member_;  // the thread's number within its team
    ir::Value bits_;
    ir::Value active_;
    Accesses unsettled_;  // since the last barrier
};

}  // namespace lanefold::schedule::gpu
