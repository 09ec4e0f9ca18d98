// What a compiled C function returns. The numbers are in users' headers, so they never change.
#pragma once

#include <array>
#include <string_view>

#include "ir/kernel.h"

namespace lanefold::target {

struct Status {
    std::string_view name;
    std::string_view exception;
    std::string_view meaning;
};

// By number. Those from 1 follow ir::Error.
inline constexpr auto statuses = std::to_array<Status>({
    {"LANEFOLD_OK", "", "success"},
    {"LANEFOLD_INDEX_ERROR", "IndexError", "an index is out of range"},
    {"LANEFOLD_VALUE_ERROR", "ValueError", "shapes do not match, or another ValueError"},
    {"LANEFOLD_ZERO_DIVISION_ERROR", "ZeroDivisionError", "a Python int was divided by zero"},
    {"LANEFOLD_OVERFLOW_ERROR", "OverflowError", "a Python number does not fit its type"},
    {"LANEFOLD_ASSERTION_ERROR", "AssertionError", "an assert failed"},
    {"LANEFOLD_UNBOUND_LOCAL_ERROR", "UnboundLocalError", "a variable was read before it was set"},
    {"LANEFOLD_MEMORY_ERROR", "MemoryError", "the workspace is too small"},
    {"LANEFOLD_RAISED_ERROR", "", "the kernel raised some other exception"},
});
static_assert(statuses.size() == static_cast<size_t>(ir::Error::Raised) + 2);

inline int status_of(const ir::Statement& check) {
    for (size_t number = 1; number < statuses.size() && check.error == ir::Error::Raised;
         ++number) {
        if (statuses[number].exception == check.exception) return static_cast<int>(number);
    }
    return static_cast<int>(check.error) + 1;
}

}  // namespace lanefold::target
