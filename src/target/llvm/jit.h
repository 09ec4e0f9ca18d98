// Compiles routines for the host and loads them. Callers hold compiler_mutex().
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "target/llvm/routines.h"
#include "target/settings.h"

namespace lanefold::target {

// A fork waits for it, so that a child never inherits LLVM in mid-change.
std::mutex& compiler_mutex();

struct Compilation {
    Routine routine;
    std::string name;
    const Sites& sites;
    const Machine& machine;
};

std::string llvm_text(const Compilation& compilation);
std::string assembly_text(const Compilation& compilation);

struct Symbol {
    std::string_view name;
    void* address;
};

// The machine code stays loaded for as long as this lives.
class LoadedCode {
public:
    // `services` are the functions that the code may call; they are the same in every call.
    LoadedCode(const Compilation& compilation, std::span<const Symbol> services);
    ~LoadedCode();

    void* address() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lanefold::target
