// Finds the loops whose iterations different threads may run.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::schedule::gpu {

// Marks as `threaded` each loop whose iterations leave each other's memory alone. Their
// accumulators are not looked at, so the marks must be cleared before the kernel is verified.
// A loop that has the mark already keeps it, if the device allows.
// Where scattered updates are all that stand in the way, they become atomic stores.
class Independence {
public:
    Independence(ir::Kernel& kernel, const target::Settings& settings);

    // Why a loop has no mark, in plain words.
    std::string obstacle(const ir::Statement& loop) const;

private:
    std::map<std::tuple<uint32_t, uint32_t, uint32_t, bool>, std::string>
        obstacles_;  // by position
};

inline bool is_independent(const ir::Statement& statement) { return statement.marks.threaded; }

// Whether two accesses of one `no_overlap` nest may touch one element, and one of them writes.
bool may_conflict(const ir::Statement& a, const ir::Statement& b);

}  // namespace lanefold::schedule::gpu
