// Turns an LLVM module into machine code, for any processor. Callers hold compiler_mutex().
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "target/cpu_targets.h"

namespace llvm {
class Module;
}

namespace lanefold::target {

Processor host_processor();

// A fork waits for it, so that a child never inherits LLVM in mid-change.
std::mutex& compiler_mutex();

// If memory runs out it throws std::bad_alloc, and is of no more use.
class Code {
public:
    // `fill` gets an empty module that has the processor's triple and data layout.
    Code(const Processor& processor, const std::function<void(llvm::Module&)>& fill);
    ~Code();

    std::string llvm_text();
    // LLVM changes the module as it generates code, so each of these uses it up.
    std::string assembly() &&;
    std::string object() &&;
    // After one of those: the most that a call of the function takes, with the functions of the
    // module that it calls. Each needs the attribute "warn-stack-size".
    int64_t stack_bytes(const std::string& function) const;

private:
    void step(const std::function<void()>& work);

    struct State;
    std::unique_ptr<State> state_;
};

struct LoadedBytes {
    int64_t code = 0;
    int64_t constants = 0;
};
LoadedBytes loaded_bytes(const std::string& object);

// The symbols that an object file needs from elsewhere.
std::vector<std::string> undefined_symbols(const std::string& object);

}  // namespace lanefold::target
