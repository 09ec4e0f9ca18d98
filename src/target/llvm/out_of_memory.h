// Turns a lack of memory inside LLVM into std::bad_alloc. Private to this folder, and for
// callers that hold compiler_mutex().
//
// LLVM is built without exceptions: it cleans nothing up, and some of its frames cannot even be
// unwound. A step therefore starts only if there is as much memory as it should need. If it runs
// out even so, all that it worked on is abandoned: never used again, and never destroyed.
#pragma once

#include <cstddef>
#include <functional>

namespace lanefold::target {

// If memory runs out, `step` is left by a jump, so it may hold no lock, and what it owns leaks.
void run_llvm_step(size_t expected_bytes, const std::function<void()>& step,
                   const std::function<void()>& abandon);

}  // namespace lanefold::target
