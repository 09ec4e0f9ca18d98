// One call of a compiled kernel, and the services that its machine code asks for.
#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/heap.h"
#include "support/os.h"

namespace lanefold::runtime {

struct Activation;
struct Call;
struct Turn;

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

// The program that runs a kernel which makes requests, or shares objects with it.
class Host {
public:
    // Gives a pointer, or throws.
    virtual uint64_t answer(int request, uint64_t arguments) = 0;

    Heap heap;  // the call uses this one

protected:
    ~Host() = default;
};

struct alignas(64) Call {
    uintptr_t stack_limit;  // generated code reads it here, and calls no function below it
    int threads;
    LazyRoutines* lazy_routines;
    bool is_watched = false;  // see interrupt.h
    Activation* activation = nullptr;
    const Turn* turn = nullptr;  // of the chunk that a part runs
    // Of a part: its thread, and the number of its chunk or -1. Other threads read them atomically.
    os::Thread thread = 0;
    int64_t running = -1;
    bool shuts_out_alerts = false;  // of the calling thread; known once there are parts
    // For the chunks of threaded loops: one for each thread, so that their memory is used again.
    std::vector<Call> parts;
    Host* host = nullptr;
    Heap own_heap;
    Heap& heap() { return host != nullptr ? host->heap : own_heap; }
    int64_t failed_site = -1;  // numbers the statement that raised
    std::array<int64_t, 8> details{};
    std::exception_ptr error;  // what a service threw, which cannot pass through generated code
};

struct Service {
    std::string_view name;
    void* address;
};

std::span<const Service> services();

}  // namespace lanefold::runtime
