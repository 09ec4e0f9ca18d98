// Says what a binding does with each loop, and why.
#pragma once

#include "schedule/cpu/planner.h"

namespace lanefold::schedule {

void report(const Nest& nest, const Binding& binding, const Model& model,
            std::vector<ir::Remark>& remarks);

}  // namespace lanefold::schedule
