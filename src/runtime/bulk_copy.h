// Copies between the host's own memory and a device's staging memory.
#pragma once

#include <cstddef>

namespace lanefold::runtime {

// As memcpy, on several threads if it is long: one core is slower than the bus.
void bulk_copy(void* to, const void* from, size_t bytes);

}  // namespace lanefold::runtime
