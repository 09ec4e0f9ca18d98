// Removes a clean kernel's waits and stalls, all but those that may serve something other than
// the register rules. The repairs then put back the ones that the rules need.
#pragma once

#include "sass/model/flow.h"

namespace lanefold::sass {

class Tightening {
public:
    // Waits on the barriers in `kept` stay, wherever those may be held.
    Tightening(Kernel& kernel, const Graph& graph, BarrierSet kept);

    // Whatever had finished before a barrier, a fence or the like must still have.
    void restore_order() const;
    void drop_idle_waits() const;
    std::span<const uint8_t> old_stalls() const { return stalls_; }

private:
    Kernel& kernel_;
    const Graph& graph_;
    std::vector<uint8_t> stalls_;
    std::vector<BarrierSet> finished_;  // once each instruction had issued
};

}  // namespace lanefold::sass
