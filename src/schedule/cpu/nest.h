// What the planner knows of one nest: the freedom of each loop, and the work in its body.
#pragma once

#include <string>
#include <vector>

#include "analysis/facts.h"
#include "analysis/reuse.h"
#include "schedule/summary/freedom.h"

namespace lanefold::schedule {

// Loops are numbered in program order, from 0 for the outermost.
using LoopSet = uint64_t;
inline constexpr size_t most_loops_in_a_nest = 64;
inline constexpr double share_under_a_branch = 0.35;  // of the iterations, where it tests data
constexpr LoopSet only(int loop) { return loop < 0 ? 0 : LoopSet{1} << loop; }

struct Operation {
    ir::Value value;
    LoopSet varies_in;
};

struct Access {
    const ir::Statement* statement;
    LoopSet varies_in;
    LoopSet masked_in;                     // the loops whose lanes would reach it under a mask
    std::vector<analysis::Motion> motion;  // in each loop around it
    LoopSet packable_in = 0;               // the loops along which it can be copied to a panel
    bool is_gated_by_data = false;
};

struct Loop {
    ir::Statement* statement;
    int parent;
    std::vector<int> children;
    Freedom freedom;
    double trips;  // exact for a constant count, and otherwise a guess
    bool has_constant_trips;
    bool has_bounded_trips;    // it never runs more often than `trips`
    bool has_monotonic_range;  // in its parent
    bool may_run_in_parts =
        false;  // its body is one loop, whose pieces may each repeat the loads ahead
    bool may_block_outside = false;  // see panels.h
    LoopSet diverges_in;             // the loops whose iterations would not all run it alike
    LoopSet slides_in = 0;           // those whose iterations run most of it alike: see triangle.h
    bool has_uneven_trips = false;   // from one run of it to the next
    double share = 1;  // of its parent's iterations that are taken to reach it, one at a time

    // Of its own body, inner loops aside.
    std::vector<Operation> operations;
    std::vector<Operation> accumulators;
    std::vector<Access> accesses;
    ir::ValueSet gated;             // the operations that matter only under a gate on data
    std::vector<LoopSet> branches;  // what each If's condition varies in
    double carried_latency = 0;     // cycles from one iteration's accumulators to the next's
    double path_latency = 0;        // cycles through the body
};

class Nest {
public:
    // The block holds one loop, in which at most most_loops_in_a_nest are not plain.
    Nest(ir::Block& holder, analysis::Facts& facts, const target::Settings& settings);

    const Loop& operator[](int loop) const { return loops_[loop]; }
    int size() const { return static_cast<int>(loops_.size()); }
    bool encloses(int outer, int inner) const;  // or is it

    // The loops of the subtree, in program order.
    std::vector<int> within(int loop) const;

private:
    std::vector<Loop> loops_;
};

}  // namespace lanefold::schedule
