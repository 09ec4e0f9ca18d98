// The body of an innermost loop, divided into what is independent of earlier iterations and the
// rest.
#pragma once

#include "ir/walk.h"
#include "target/settings.h"

namespace lanefold::schedule {

class Stages {
public:
    // The loop has no branches, and outlives this.
    explicit Stages(const ir::Statement& loop);

    // Of a loop as it stands.
    static bool suit(const ir::Statement& loop);
    bool are_possible() const;
    // The scalar cycles of the independent work, less those of reading its results back, and those
    // that the rest would hide.
    double gain(const target::Machine& machine);

    std::vector<const ir::Statement*> ahead;
    std::vector<const ir::Statement*> rest;
    ir::Values passed;

private:
    void find_passed(ir::Value root);

    const ir::Statement& loop_;
    ir::DependsOn is_local_;
    ir::DependsOn is_sequential_{ir::ValueSet{}};
    ir::DependsOn is_loaded_ahead_{ir::ValueSet{}};
    ir::ValueSet seen_;
};

}  // namespace lanefold::schedule
