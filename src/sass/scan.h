// Small helpers for reading text.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace lanefold::sass {

// 0 to 35 for digits and letters, 36 for '_', and more for anything else.
inline constexpr std::array<uint8_t, 256> digit_values = [] {
    std::array<uint8_t, 256> values{};
    values.fill(255);
    for (int digit = 0; digit < 10; ++digit) values['0' + digit] = digit;
    for (int letter = 0; letter < 26; ++letter) {
        values['a' + letter] = values['A' + letter] = 10 + letter;
    }
    values['_'] = 36;
    return values;
}();

constexpr auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r'; };
constexpr auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
constexpr auto is_word = [](char c) { return digit_values[uint8_t(c)] <= 36; };

constexpr std::string_view trim(std::string_view text) {
    const char* begin = text.data();
    const char* end = begin + text.size();
    while (begin != end && is_space(*begin)) ++begin;
    while (begin != end && is_space(end[-1])) --end;
    return {begin, end};
}

// Removes `prefix`, if `text` starts with it.
constexpr bool consume(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

// Removes and returns the longest prefix whose characters all satisfy `belongs`.
template <class Predicate>
constexpr std::string_view take_while(std::string_view& text, Predicate belongs) {
    size_t size = 0;
    while (size < text.size() && belongs(text[size])) ++size;
    const std::string_view taken(text.begin(), text.begin() + size);
    text.remove_prefix(size);
    return taken;
}

// Removes and returns the characters up to the next space.
constexpr std::string_view take_token(std::string_view& text) {
    take_while(text, is_space);
    return take_while(text, [](char c) { return !is_space(c); });
}

// What follows the first `marker`; empty when there is none.
constexpr std::string_view after(std::string_view text, std::string_view marker) {
    const size_t at = text.find(marker);
    return text.substr(at == std::string_view::npos ? text.size() : at + marker.size());
}

constexpr std::string_view before(std::string_view text, char end) {
    return text.substr(0, text.find(end));
}

// All of `text` must be the number, of at most 16 digits. A leading "0x" overrides `base`.
inline std::optional<uint64_t> parse_number(std::string_view text, int base = 10) {
    if (consume(text, "0x")) base = 16;
    if (text.empty() || text.size() > 16) return std::nullopt;
    uint64_t value = 0;
    for (const char c : text) {
        const int digit = digit_values[uint8_t(c)];
        if (digit >= base) return std::nullopt;
        value = value * base + digit;
    }
    return value;
}

}  // namespace lanefold::sass
