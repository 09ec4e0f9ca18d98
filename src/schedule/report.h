// Says what a plan does with each loop, and why.
#pragma once

#include "schedule/planner.h"

namespace lanefold::schedule {

void report(const Nest& nest, const Plan& plan, const target::Machine& machine,
            std::vector<ir::Remark>& remarks);

}  // namespace lanefold::schedule
