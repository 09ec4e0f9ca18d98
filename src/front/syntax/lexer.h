// Splits Python source into tokens. It reads every form of Python 3.11 to 3.14.
#pragma once

#include "front/syntax/source.h"

namespace lanefold::front {

inline constexpr int max_syntax_nesting = 200;  // brackets, blocks and prefix operators

struct Token {
    enum Kind : uint8_t {
        Name,  // normalized; keywords too
        Number,
        String,    // `text` holds the value, with escapes replaced
        Template,  // before each t-string, which is then read as an f-string
        Bytes,
        // An f-string is String tokens around fields. A field holds an expression's tokens, and
        // then its format as strings and fields after a ':' symbol.
        FieldStart,
        FieldEnd,  // `text` is the letter of its conversion, if it has one
        Symbol,
        Newline,
        Indent,
        Dedent,
        End,
    };
    Kind kind;
    std::string text;
    Location at;
};

std::vector<Token> tokenize(const Source& source);

}  // namespace lanefold::front
