// IR as text, in both directions. docs/ir.md has the grammar.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "ir/kernel.h"

namespace lanefold::ir {

// What `print` writes. `parse` also reads version 1, in which any operation may take an index.
inline constexpr int text_version = 2;

// The text is not a well-formed kernel. The message starts with "line:column: ".
struct SyntaxError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

std::string print(const Kernel& kernel, bool with_positions = false);
// One expression, fully nested, for tests and diagnostics. Deep operands are cut short.
std::string print(Value value);

Kernel parse(std::string_view text);

}  // namespace lanefold::ir
