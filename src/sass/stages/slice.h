// The part of a kernel that decides whether its shared-memory pipeline is safe: the accesses that
// may meet work in flight, and the arithmetic and branches that lead to them.
#pragma once

#include <bitset>
#include <memory>

#include "sass/stages/exposure.h"
#include "sass/stages/operation.h"

namespace lanefold::sass {

using RegisterSet = std::bitset<register_limit>;

struct Step {
    int index = 0;
    bool computes = false;   // a value that is needed
    bool addresses = false;  // and that value goes into an address
    bool guarded = false;    // its guard is needed
    bool counts = false;     // it closes a group, or waits for one
    bool touches = false;    // shared memory, in a way that matters
};

struct SliceNode {
    bool matters = false;     // an exposed instruction can be reached from its start
    int join = -1;            // the first node that all paths from this one pass, or the end
    bool may_stop = false;    // one of its ways leads to nothing that matters
    bool only_skips = false;  // up to its join there are accesses, but no loops and no groups
    bool is_minor = false;    // its branch is over before any work starts, or only skips accesses
    bool is_common = false;   // all threads pass it
    bool chooses = false;     // which way it takes has an effect before `join`
    std::vector<Step> steps;
    std::vector<Register> live;  // at its start
};

// Rough takes every branch both ways and lets every access run, which is quick and enough for
// many kernels. Branches also computes the conditions of branches that are not minor, and Exact
// those of all branches and accesses.
enum class Detail { Rough, Branches, Exact };

class Slice {
public:
    // Without stores, a read that no copy feeds is harder to account for.
    Slice(const Kernel& kernel, const Graph& graph, std::vector<Exposure> exposures,
          bool with_stores);

    // Detail may only grow.
    void cut(Detail wanted);
    // Whether a node's condition is computed, in the current detail.
    bool tests(int node) const {
        return nodes[node].chooses &&
               (detail == Detail::Exact || (detail == Detail::Branches && !nodes[node].is_minor));
    }
    const Operation& operation(int index);
    // Calls `visit` for each register or word of the stack that an instruction writes.
    template <class Visit>
    void for_each_result(int index, Visit visit) {
        const Instruction& instruction = kernel_.code[index];
        const bool spills = has_spills_ && !instruction.never_runs &&
                            uses_stack(kernel_, instruction) && operation(index).spill.is_result();
        for (const Operand& operand :
             spills ? std::span(&operation(index).spill, 1) : instruction.operands()) {
            for (Register reg = operand.first; operand.is_result() && reg < operand.end(); ++reg)
                visit(reg);
        }
    }

    std::vector<Exposure> exposures;
    std::vector<SliceNode> nodes;
    Detail detail = Detail::Rough;
    std::vector<int> places;  // for Registers
    int place_count = 0;
    BarrierSet copy_barriers = 0;  // those that count groups of copies
    bool has_rows = false;  // an address depends on threadIdx.y or .z, of which only 0 is followed
    bool needs_addresses = false;  // not only arrivals at mbarriers are exposed

private:
    struct Live {
        RegisterSet needed;
        RegisterSet addressing;  // those that go into addresses

        bool operator==(const Live&) const = default;
    };

    void find_touches(bool with_stores);
    void find_joins();
    void find_minor_branches();
    void find_live_registers();
    void run_backward(int node, Live& live);
    void end_uses(Step& step, Live& live);
    void add_uses(Step& step, bool chooses, Live& live);
    bool has_effect_before_join(int branch);

    const Kernel& kernel_;
    const Graph& graph_;
    std::vector<std::unique_ptr<Operation>> operations_;
    std::vector<char> touches_;  // by instruction
    std::vector<Live> starts_;   // by node
    std::vector<int> seen_from_;
    RegisterSet used_;
    std::optional<bool> has_plain_stack_;
    bool has_spills_ = false;  // some refill is needed
    // Within a node: the registers that are needed only if a guard holds.
    std::vector<std::pair<Register, Guard>> needed_under_;
};

}  // namespace lanefold::sass
