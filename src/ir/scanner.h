// The tokens of IR text, read on demand.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/value.h"

namespace lanefold::ir {

class Scanner {
public:
    explicit Scanner(std::string_view text);

    // Of the next token. Blanks, line ends and comments from # are skipped.
    Position position() const { return {0, line_, static_cast<uint32_t>(at_ - line_start_ + 1)}; }
    char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
    bool at_end() const { return at_ == text_.size(); }

    // Takes a whole word or a punctuation mark, if it comes next.
    bool accept(std::string_view token);
    void expect(std::string_view token);

    std::string_view word();  // a keyword, a type, a number, or a name with its %
    int64_t integer();
    std::string string();  // in double quotes, with \hh for any byte

    [[noreturn]] void fail(std::string_view fault) const { fail(position(), fault); }
    [[noreturn]] static void fail(Position position, std::string_view fault);

private:
    size_t word_length() const;
    void advance(size_t count);
    [[noreturn]] void fail_expecting(std::string_view wanted) const;

    std::string_view text_;
    size_t at_ = 0;
    size_t line_start_ = 0;
    uint32_t line_ = 1;
};

}  // namespace lanefold::ir
