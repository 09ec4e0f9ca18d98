// Tests for memory ahead of code that cannot recover from a failed allocation.
#pragma once

#include <cstddef>
#include <new>

#include "support/os.h"

namespace lanefold::target {

// Whether the system would give the process this much more.
inline bool has_headroom(size_t bytes) {
    void* memory = os::map_memory(bytes);
    if (memory != nullptr) os::unmap(memory, bytes);
    return memory != nullptr;
}

inline void require_headroom(size_t bytes) {
    if (!has_headroom(bytes)) throw std::bad_alloc();
}

}  // namespace lanefold::target
