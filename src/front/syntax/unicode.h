// What Python's grammar takes from Unicode's tables.
#pragma once

#include <optional>
#include <string>

namespace lanefold::front {

// The NFKC form, under which two spellings of a name are one. Invalid UTF-8 stays as it is.
std::string normalized_name(const std::string& written);

std::u32string code_points(std::string_view text);

// The character of an escape such as \N{DEGREE SIGN}.
std::optional<char32_t> character_named(std::string_view name);

}  // namespace lanefold::front
