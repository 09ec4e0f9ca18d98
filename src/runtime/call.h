// One call of a compiled kernel, and the services that its machine code asks for.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/heap.h"

namespace lanefold::runtime {

struct Activation;
struct Call;

// Generated code. `frame` holds its inputs and then its outputs, and `index` is the iteration of
// a threaded loop. It returns 0, or 1 after recording a failure in the call.
using Routine = int32_t (*)(Call* call, void* frame, int64_t index);

// Compiles the parts of a kernel that were left until they are needed.
class LazyRoutines {
public:
    virtual Routine routine(int64_t site) = 0;

protected:
    ~LazyRoutines() = default;
};

struct alignas(64) Call {
    int threads;
    LazyRoutines* lazy_routines;
    bool is_watched = false;  // see interrupt.h
    Activation* activation = nullptr;
    // For the chunks of threaded loops: one for each thread, so that their memory is used again.
    std::vector<Call> parts;
    Heap heap;
    int64_t failed_site = -1;  // numbers the statement that raised
    std::array<int64_t, 8> details{};
};

struct Service {
    std::string_view name;
    void* address;
};

std::span<const Service> services();

}  // namespace lanefold::runtime
