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

private:
    void step(const std::function<void()>& work);

    struct State;
    std::unique_ptr<State> state_;
};

// The symbols that an object file needs from elsewhere.
std::vector<std::string> undefined_symbols(const std::string& object);

}  // namespace lanefold::target
