// Turns a lack of memory inside LLVM into std::bad_alloc. Private to this folder.
//
// LLVM is built without exceptions, so one that passes through it leaves its objects half changed
// and its locks held. A step therefore starts only if there is as much memory as it should need.
// If it runs out even so, all that it worked on is abandoned: never used again, and never
// destroyed.
#pragma once

#include <cstddef>
#include <functional>

namespace lanefold::target {

// `step` may own no LLVM object on the stack whose destructor follows pointers into others.
void run_llvm_step(size_t expected_bytes, const std::function<void()>& step,
                   const std::function<void()>& abandon);

}  // namespace lanefold::target
