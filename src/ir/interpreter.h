// The reference interpreter: the definition of what IR means. It runs the output of any pass.
#pragma once

#include <cstdlib>
#include <memory>
#include <optional>

#include "ir/kernel.h"

namespace lanefold::ir {

// An error that a kernel raised.
struct Failure {
    Error error;
    std::string exception;  // for Error::Raised
    std::string message;    // with the details filled in
    Position position;
    std::vector<int64_t> details;
};

Failure failure_of(const Statement& raiser, std::span<const int64_t> details);

// The name of the Python class that it raises.
std::string exception_name(const Failure& failure);

// Memory from an Allocate. Release it with std::free.
struct Allocation {
    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };
    std::unique_ptr<void, Free> memory;
    size_t bytes = 0;

    // One past the end counts, since an empty view may point there.
    bool holds(uint64_t address) const {
        return address - reinterpret_cast<uint64_t>(memory.get()) <= bytes;
    }
};

struct Outcome {
    std::vector<uint64_t> results;        // one for each yield of the kernel
    std::vector<Allocation> allocations;  // those that Pointer results point into; with a Host, all
    std::optional<Failure> failure;
};

// The program that runs a kernel, which answers its requests: see Callee::Host.
class Host {
public:
    virtual uint64_t answer(int request, uint64_t arguments) = 0;  // it may throw

protected:
    ~Host() = default;
};

using Routines = int64_t (*)(int number, const uint64_t* arguments);  // it may throw

// Arguments and results are lanes as evaluate.h holds them. An invalid result reads as 0.
// A subscript out of range is a fault of the compiler, and throws std::logic_error.
// Once it has made a traced block or a call, it frees nothing until the end.
Outcome interpret(const Kernel& kernel, std::span<const uint64_t> arguments, Host* host = nullptr,
                  Routines routines = nullptr);

// Holds a kernel's memory and runs its launches, where the interpreter does not.
class Accelerator {
public:
    // Nothing if there is no such memory. Earlier blocks are dead unless `reachable` points in.
    virtual std::optional<uint64_t> allocate(size_t bytes, bool zeroed,
                                             std::span<const uint64_t> reachable) = 0;
    virtual uint64_t address_of_table(Value table) = 0;
    virtual void read(void* to, uint64_t address, size_t bytes) = 0;
    virtual void launch(const Statement& launch, int64_t groups,
                        std::span<const uint64_t> arguments) = 0;

protected:
    ~Accelerator() = default;
};

// Runs what stands outside a kernel's launches, which must hold no store. Not thread-safe.
class HostInterpreter {
public:
    explicit HostInterpreter(const Kernel& kernel);  // which must outlive it
    ~HostInterpreter();

    Outcome run(std::span<const uint64_t> arguments, Accelerator& accelerator);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lanefold::ir
