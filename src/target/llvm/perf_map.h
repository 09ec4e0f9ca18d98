// Tells the profiler `perf` what the code at an address is called.
#pragma once

#include <string>
#include <string_view>

namespace lanefold::target {

// Lists the object's functions, of which `name` was loaded at `address`. It does so only under
// `perf record`, or if LANEFOLD_PERF is set.
void announce_to_perf(std::string_view object, const std::string& name, const void* address);

}  // namespace lanefold::target
