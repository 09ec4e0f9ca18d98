// Tests for memory ahead of code that cannot recover from a failed allocation.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

namespace lanefold::target {

// Whether the system would give the process this much more.
inline bool has_headroom(size_t bytes) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

inline void require_headroom(size_t bytes) {
    if (!has_headroom(bytes)) throw std::bad_alloc();
}

}  // namespace lanefold::target
