// Room on the stack, whichever thread the host program calls from.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>

namespace lanefold::runtime {

// The bytes below the caller's frame. Nothing if the stack is not known, as a coroutine's is not.
std::optional<size_t> stack_left();

bool is_on_large_stack();

// Runs `work` on this thread, but on a stack of 16 MiB, and passes on what it throws. Throws
// std::bad_alloc if there is no memory for the stack.
void on_large_stack(const std::function<void()>& work);

}  // namespace lanefold::runtime
