// Reads the affine.* forms of IR text. docs/affine.md has the grammar.
#pragma once

#include <functional>

#include "ir/affine.h"
#include "ir/scanner.h"

namespace lanefold::ir {

// What the parser lends to these forms.
struct AffineReader {
    Scanner& in;
    Affine& affine;
    std::function<Value()> expression;
    // Reads a name, and binds it to a new index until the form ends.
    std::function<Value()> parameter;
};

inline constexpr std::string_view affine_prefix = "affine.";

// `operation` is the word after the prefix, which started at `position`.
Values read_affine(std::string_view operation, Position position, const AffineReader& reader);

}  // namespace lanefold::ir
