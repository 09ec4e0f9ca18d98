// Compiles routines for the host and loads them. Callers hold compiler_mutex().
#pragma once

#include <memory>
#include <span>
#include <string>

#include "target/llvm/codegen.h"
#include "target/llvm/routines.h"

namespace lanefold::target {

struct Compilation {
    Routine routine;
    std::string name;
    const Sites& sites;
    const Machine& machine;
};

Code host_code(const Compilation& compilation);

struct Symbol {
    std::string_view name;
    void* address;
};

// The machine code stays loaded for as long as this lives.
class LoadedCode {
public:
    // `services` are the functions that the code may call; they are the same in every call.
    LoadedCode(std::string_view object, const std::string& name, std::span<const Symbol> services);
    ~LoadedCode();

    void* address() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lanefold::target
