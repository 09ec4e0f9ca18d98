// What the compiler needs of the thread that it runs on. Every way into it goes through here.
#pragma once

#include <functional>
#include <optional>
#include <type_traits>

namespace lanefold::driver {

// Runs `work` on this thread, with the default float state and a stack that is deep enough for any
// source within the limits. It may be nested. Throws std::bad_alloc if memory is short already.
void run_compiler(const std::function<void()>& work);

template <class Work>
auto compiling(const Work& work) {
    using Result = decltype(work());
    if constexpr (std::is_void_v<Result>) {
        run_compiler(work);
    } else {
        std::optional<Result> result;
        run_compiler([&] { result.emplace(work()); });
        return std::move(*result);
    }
}

// For a destructor, which recurses over trees too, and must not fail.
void with_stack_to_destroy(const std::function<void()>& destroy) noexcept;

}  // namespace lanefold::driver
