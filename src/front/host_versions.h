// The releases of CPython and NumPy whose answers kernels give, where releases disagree.
#pragma once

#include <atomic>

namespace lanefold::front {

// The 11 of Python 3.11, and the 4 and 6 of NumPy 2.4.6. A process has one of each, and the Python
// package sets these before it compiles. Without it they stay as they are here.
struct HostVersions {
    std::atomic<int> python = 11;
    std::atomic<int> numpy = 4;
    std::atomic<int> numpy_patch = 6;
};

HostVersions& host_versions();

}  // namespace lanefold::front
