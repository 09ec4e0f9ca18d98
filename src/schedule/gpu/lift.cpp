// The `lift-parallel` pass. It also puts a sum into one element innermost, ready for `promote`.
#include <fmt/core.h>

#include "analysis/dependence.h"
#include "schedule/gpu/passes.h"
#include "schedule/interchange.h"

namespace lanefold::schedule::gpu {

using namespace ir;

void lift_parallel_loops(Kernel& kernel, const target::Settings&) {
    sink_loops(kernel, [](const Statement& outer, const Statement& inner, analysis::Facts& facts) {
        const auto is_parallel = [&](const Statement& loop) {
            return analysis::Dependences(loop, facts).carried().empty();
        };
        return !is_parallel(outer) && is_parallel(swapped(outer))
                   ? fmt::format("moved inside the parallel loop of line {}", inner.position.line)
                   : std::string();
    });
}

}  // namespace lanefold::schedule::gpu
