#include "front/syntax/lexer.h"

#include <fmt/core.h>

#include <charconv>

#include "front/syntax/unicode.h"

namespace lanefold::front {
namespace {

// What is within this limit is parsed in under a second.
constexpr size_t max_tokens = 1'000'000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }
bool starts_name(char c) { return (lower(c) >= 'a' && lower(c) <= 'z') || c == '_' || c & 0x80; }
bool continues_name(char c) { return starts_name(c) || is_digit(c); }
bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

void append_utf8(std::string& text, uint32_t code) {
    const int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    constexpr uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    text += static_cast<char>(leads[extra] | code >> (6 * extra));
    for (int k = extra - 1; k >= 0; --k) text += static_cast<char>(0x80 | (code >> (6 * k) & 63));
}

struct Quote {
    Location at;
    std::string_view delimiter;
    bool raw = false;
    bool formatted = false;
    bool bytes = false;
};

class Lexer {
public:
    explicit Lexer(const Source& source) : source_(source), text_(source.text()) {}

    std::vector<Token> run() {
        while (!at_end()) logical_line();
        for (; indents_.size() > 1; indents_.pop_back()) add(Token::Dedent, "", here());
        add(Token::End, "", here());
        return std::move(tokens_);
    }

private:
    bool at_end() const { return next_ >= text_.size(); }
    char peek(size_t ahead = 0) const {
        return next_ + ahead < text_.size() ? text_[next_ + ahead] : '\0';
    }
    bool sees(std::string_view text) const { return text_.substr(next_).starts_with(text); }
    Location here() const { return {line_, static_cast<uint32_t>(next_ - line_start_)}; }
    char take() {
        const char c = peek();
        if (!at_end()) ++next_;
        if (c == '\n') ++line_, line_start_ = next_;
        return c;
    }
    void add(Token::Kind kind, std::string_view text, Location at) {
        if (tokens_.size() == max_tokens) {
            throw CompileError(source_, at,
                               fmt::format("the file has more than {} tokens", max_tokens),
                               "move the kernel to a file of its own, and pass tables as arrays");
        }
        tokens_.push_back({kind, std::string(text), at});
    }
    [[noreturn]] void fail(Location at, std::string_view problem) const {
        throw CompileError(source_, at, problem, {}, "SyntaxError");
    }

    void skip_blanks(bool newlines_too) {
        while (!at_end()) {
            if (peek() == '#') {
                while (peek() != '\n') take();
            } else if (sees("\\\n")) {
                take(), take();
            } else if (is_one_of(peek(), " \t\f") || (newlines_too && peek() == '\n')) {
                take();
            } else {
                return;
            }
        }
    }

    void logical_line() {
        int width = 0;
        while (is_one_of(peek(), " \t\f")) {
            const char c = take();
            width = c == ' ' ? width + 1 : c == '\t' ? width / 8 * 8 + 8 : 0;
        }
        skip_blanks(false);
        if (peek() != '\n' && !at_end()) {
            indent_to(width);
            for (; peek() != '\n' && !at_end(); skip_blanks(false)) token();
            add(Token::Newline, "", here());
        }
        take();
    }

    void indent_to(int width) {
        if (width > indents_.back()) {
            indents_.push_back(width);
            add(Token::Indent, "", here());
        }
        for (; width < indents_.back(); indents_.pop_back()) add(Token::Dedent, "", here());
        if (width != indents_.back()) fail(here(), "this indentation matches no outer block");
    }

    void token() {
        if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number();
        if (starts_name(peek()) || is_one_of(peek(), "'\"")) return name_or_string();
        if (is_one_of(peek(), "([{")) return brackets();
        for (const std::string_view symbol :
             {"**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "<=", ">=", "==",
              "!=",  "->",  ":=",  "+=",  "-=",  "*=", "/=", "%=", "&=", "|=", "^=", "@="}) {
            if (sees(symbol)) return add_symbol(symbol.size());
        }
        if (is_one_of(peek(), "+-*/%@&|^~<>=.,:;")) return add_symbol(1);
        fail(here(), is_one_of(peek(), ")]}") ? "this bracket closes nothing"
                                              : "this character is not valid in Python");
    }

    void add_symbol(size_t length) {
        add(Token::Symbol, text_.substr(next_, length), here());
        next_ += length;
    }

    void descend() {
        if (++depth_ > max_syntax_nesting) {
            fail(here(), fmt::format("brackets nest more than {} deep", max_syntax_nesting));
        }
    }

    void brackets() {
        const Location opened = here();
        const char closer = peek() == '(' ? ')' : peek() == '[' ? ']' : '}';
        descend();
        add_symbol(1);
        for (skip_blanks(true); peek() != closer; skip_blanks(true)) {
            if (at_end()) fail(opened, "this bracket is never closed");
            token();
        }
        add_symbol(1);
        --depth_;
    }

    void number() {
        const Location at = here();
        std::string digits;
        const auto take_all = [&](std::string_view set) {
            while (is_one_of(lower(peek()), set)) {
                if (const char c = take(); c != '_') digits += lower(c);
            }
        };
        if (peek() == '0' && is_one_of(lower(peek(1)), "xob")) {
            digits = {take(), lower(take())};
            take_all(digits == "0x" ? "0123456789abcdef_" : digits == "0o" ? "01234567_" : "01_");
            if (digits.size() == 2) fail(at, "this number has no digits");
        } else {
            take_all("0123456789_");
            if (peek() == '.') digits += take(), take_all("0123456789_");
            const bool has_sign = is_one_of(peek(1), "+-");
            if (lower(peek()) == 'e' && is_digit(peek(1 + has_sign))) {
                digits += lower(take());
                if (has_sign) digits += take();
                take_all("0123456789_");
            }
            if (lower(peek()) == 'j') digits += lower(take());
        }
        add(Token::Number, digits, at);
    }

    void name_or_string() {
        const Location at = here();
        std::string word;
        for (; continues_name(peek()); word += take()) {
            // No-break and other wide spaces come with code that is pasted from a page.
            if (sees("\xC2\xA0") || (sees("\xE2\x80") && static_cast<uint8_t>(peek(2)) <= 0x8B)) {
                fail(here(), "this invisible character is not a space that Python accepts");
            }
        }
        const bool is_prefix =
            word.size() <= 2 && word.find_first_not_of("rRbBfFuUtT") == std::string::npos;
        if (!is_prefix || !is_one_of(peek(), "'\""))
            return add(Token::Name, normalized_name(word), at);

        const auto has = [&](const char* letters) {
            return word.find_first_of(letters) != std::string::npos;
        };
        const size_t length = peek(1) == peek() && peek(2) == peek() ? 3 : 1;
        const Quote quote{at, text_.substr(next_, length), has("rR"), has("fFtT"), has("bB")};
        if (has("tT")) add(Token::Template, "", at);
        next_ += length;
        string_body(quote, quote.delimiter);
        next_ += length;
    }

    // Stops before `end`, which is the closing quote, or the brace that ends a field's format.
    void string_body(const Quote& quote, std::string_view end) {
        std::string value;
        const auto flush = [&] {
            add(quote.bytes ? Token::Bytes : Token::String, value, quote.at);
            value.clear();
        };
        while (!sees(end)) {
            if (at_end() || (peek() == '\n' && quote.delimiter.size() == 1)) {
                fail(quote.at, "this string is never closed");
            }
            if (peek() == '\\') {
                escape(quote, value);
            } else if (quote.formatted && end != "}" && (sees("{{") || sees("}}"))) {
                value += take(), take();
            } else if (quote.formatted && peek() == '{') {
                flush();
                field(quote);
            } else {
                value += take();
            }
        }
        flush();
    }

    void escape(const Quote& quote, std::string& value) {
        take();
        if (quote.formatted && is_one_of(peek(), "{}")) return value.push_back('\\');
        const auto append_code = [&](size_t digits, int base) {
            uint32_t code = 0;
            const std::string_view field = text_.substr(next_, digits);
            next_ += std::from_chars(field.begin(), field.end(), code, base).ptr - field.begin();
            append_utf8(value, code);
        };
        if (!quote.raw && peek() >= '0' && peek() <= '7') return append_code(3, 8);
        const char c = take();
        constexpr std::string_view letters = "abfnrtv\\'\"";
        if (quote.raw || !(is_one_of(c, letters) || is_one_of(c, quote.bytes ? "\nx" : "\nxuUN"))) {
            value += {'\\', c};
        } else if (is_one_of(c, letters)) {
            value += "\a\b\f\n\r\t\v\\'\""[letters.find(c)];
        } else if (c == 'N') {
            named_character(quote, value);
        } else if (c != '\n') {
            append_code(c == 'x' ? 2 : c == 'u' ? 4 : 8, 16);
        }
    }

    // An abbreviation such as NBSP is not in the table. It stays as it was written, since it may be
    // in a part of the file that no kernel reads.
    void named_character(const Quote& quote, std::string& value) {
        std::string name;
        const bool has_name = peek() == '{';
        while (has_name && !name.ends_with('}') && peek() != '\n' && !sees(quote.delimiter))
            name += take();
        const auto code =
            name.ends_with('}') ? character_named(name.substr(1, name.size() - 2)) : std::nullopt;
        if (code) return append_utf8(value, *code);
        value += "\\N" + name;
    }

    void field(const Quote& quote) {
        descend();
        const size_t text_before = tokens_.size() - 1;
        add(Token::FieldStart, "", here());
        take();
        const size_t start = next_;
        const size_t first = tokens_.size();
        for (skip_blanks(true); !is_one_of(peek(), "}:!") || sees("!="); skip_blanks(true)) {
            if (at_end()) fail(quote.at, "a field of this f-string is never closed");
            token();
        }
        std::string conversion;
        if (tokens_.size() > first && tokens_.back().kind == Token::Symbol &&
            tokens_.back().text == "=") {
            tokens_.pop_back();
            tokens_[text_before].text += text_.substr(start, next_ - start);
            if (peek() == '}') conversion = "r";
        }
        if (peek() == '!') {
            take();
            conversion = take();
            skip_blanks(true);
        }
        if (peek() == ':') {
            add_symbol(1);
            string_body(quote, "}");
        }
        add(Token::FieldEnd, conversion, here());
        if (take() != '}') fail(quote.at, "a field of this f-string is never closed");
        --depth_;
    }

    const Source& source_;
    std::string_view text_;
    size_t next_ = 0;
    size_t line_start_ = 0;
    uint32_t line_ = 1;
    int depth_ = 0;
    std::vector<int> indents_{0};
    std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(const Source& source) { return Lexer(source).run(); }

}  // namespace lanefold::front
