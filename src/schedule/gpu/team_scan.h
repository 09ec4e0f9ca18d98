// Running totals across the threads of a team, through shared memory. The order in which pieces
// merge depends on the team's width, and on nothing of the device.
#pragma once

#include "schedule/gpu/partials.h"

namespace lanefold::schedule::gpu {

// A team has `depth` items for each of its 2^bits members. Member m has the items m, m + 2^bits and
// so on, so that neighbouring members touch neighbouring elements.
class TeamScan {
public:
    struct Layout {
        ir::Value bits;  // an I64 for the host
        int depth;
        // Neighbouring threads belong to neighbouring teams, since it is the teams that coalesce.
        bool interleaves;
    };

    // The builder stands directly in a launch, all of whose threads will reach each step.
    // `none` is the piece of no iterations.
    TeamScan(ir::Builder& build, const Partials& partials, ir::Values none, const Layout& layout,
             ir::Value thread, int threads);

    // The shared memory that a group takes, for pieces like this one.
    static int64_t bytes_for(const ir::Values& piece, int depth, int threads);

    static ir::Value team_of(const Layout& layout, ir::Value thread, int threads);  // an I64
    ir::Value item(ir::Operand k) const;  // the number of this member's kth, an I64

    ir::Values total(const std::vector<ir::Values>& items);
    // Gives the total too. Afterwards `before(k)` is that of all the items ahead of the kth.
    ir::Values scan(const std::vector<ir::Values>& items);
    ir::Values before(ir::Operand k);

private:
    struct Sums {
        ir::Values before;
        ir::Values total;
    };

    Sums across_members(ir::Values piece);
    ir::Value slot_of(ir::Value item) const;
    ir::Values arrays(int64_t slots);
    ir::Values load(const ir::Values& arrays, ir::Value slot);
    void store(const ir::Values& arrays, ir::Value slot, const ir::Values& piece);

    ir::Builder& build_;
    const Partials& partials_;
    ir::Values none_;
    int depth_;
    int threads_;
    ir::Value bits_;  // these four are U32s
    ir::Value width_;
    ir::Value member_;
    ir::Value first_;  // the team's first member, if they are numbered team by team
    ir::Values items_;
    ir::Values members_;
};

}  // namespace lanefold::schedule::gpu
