// The dependences that only stalls order, each with the distance that the code gives it.
#pragma once

#include <functional>

#include "sass/check/finding.h"
#include "sass/model/flow.h"

namespace lanefold::sass {

struct Dependence {
    int producer = 0;
    int consumer = 0;
    Register reg = no_register;
    Unit writer = Unit::Alu;
    Role role = Role::Source;
    int distance = 0;  // the sum of the stalls along one path
};

// Every register dependence closer than `horizon` cycles. The latency tables are calibrated by it.
void for_each_dependence(const Kernel& kernel, const Graph& graph, int horizon,
                         const std::function<void(const Dependence&)>& visit);

// Spreads what a finding's path lacks, and up to `margin` more, over its last instructions.
// `limits` may give each instruction its own longest stall.
struct Lengthening {
    std::vector<std::pair<int, int>> stalls;  // instruction index, new stall
    int missing = 0;                          // cycles for which the path has no room
};
Lengthening lengthen(const Kernel& kernel, const Finding& finding, int margin = 0,
                     std::span<const uint8_t> limits = {});

}  // namespace lanefold::sass
