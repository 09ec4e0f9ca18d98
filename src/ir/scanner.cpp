#include "ir/scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "ir/text.h"

namespace lanefold::ir {

Scanner::Scanner(std::string_view text) : text_(text) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (text_.starts_with(byte_order_mark)) text_.remove_prefix(byte_order_mark.size());
    advance(0);
}

void Scanner::advance(size_t count) {
    at_ += count;
    for (bool in_comment = false; !at_end(); ++at_) {
        const char c = peek();
        if (c == '\n' || (c == '\r' && !text_.substr(at_).starts_with("\r\n"))) {
            ++line_;
            line_start_ = at_ + 1;
            in_comment = false;
        } else if (c == '#') {
            in_comment = true;
        } else if (!in_comment && c != ' ' && c != '\t' && c != '\r') {
            break;
        }
    }
}

size_t Scanner::word_length() const {
    size_t end = at_;
    for (; end < text_.size(); ++end) {
        const auto c = static_cast<unsigned char>(text_[end]);
        const bool is_sign = (c == '-' || c == '+') && (end == at_ || text_[end - 1] == 'e');
        const bool is_sigil = (c == '%' || c == '@') && end == at_;
        if (std::isalnum(c) == 0 && c < 0x80 && c != '_' && c != '.' && !is_sign && !is_sigil)
            break;
    }
    return end - at_;
}

bool Scanner::accept(std::string_view token) {
    const size_t length = word_length();
    if (text_.substr(at_, length == 0 ? token.size() : length) != token) return false;
    advance(token.size());
    return true;
}

void Scanner::expect(std::string_view token) {
    if (!accept(token)) fail_expecting(fmt::format("'{}'", token));
}

std::string_view Scanner::word() {
    const std::string_view text = text_.substr(at_, word_length());
    if (text.empty()) fail_expecting("a name or a number");
    advance(text.size());
    return text;
}

int64_t Scanner::integer() {
    const char* first = text_.data() + at_;
    const char* last = first + word_length();
    int64_t number = 0;
    const auto [end, error] = std::from_chars(first, last, number);
    if (error != std::errc() || end != last) fail_expecting("an integer");
    advance(last - first);
    return number;
}

std::string Scanner::string() {
    if (peek() != '"') fail_expecting("a string");
    std::string bytes;
    size_t end = at_ + 1;
    for (; end < text_.size() && text_[end] != '"' && text_[end] != '\n'; ++end) {
        auto byte = static_cast<unsigned char>(text_[end]);
        if (byte == '\\') {
            const char* digits = text_.data() + end + 1;
            if (end + 2 >= text_.size() ||
                std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
                fail("a backslash in a string needs two hexadecimal digits");
            }
            end += 2;
        }
        bytes += static_cast<char>(byte);
    }
    if (end == text_.size() || text_[end] != '"') fail("this string does not end on its line");
    advance(end + 1 - at_);
    return bytes;
}

void Scanner::fail_expecting(std::string_view wanted) const {
    const std::string_view found = text_.substr(at_, std::clamp<size_t>(word_length(), 1, 40));
    fail(fmt::format("expected {}, found {}", wanted,
                     at_end() ? "the end" : fmt::format("'{}'", found)));
}

void Scanner::fail(Position position, std::string_view fault) {
    throw SyntaxError(fmt::format("{}:{}: {}", position.line, position.column, fault));
}

}  // namespace lanefold::ir
