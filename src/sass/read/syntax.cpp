#include "sass/read/syntax.h"

#include <algorithm>

#include "sass/scan.h"

namespace lanefold::sass {
namespace {

std::optional<Mention> parse_register(std::string_view word) {
    const std::string_view whole = word;
    const bool uniform = consume(word, "U");
    const bool predicate = consume(word, "P");
    if (!predicate && !consume(word, "R")) return std::nullopt;
    const File file = predicate ? (uniform ? File::UP : File::P) : (uniform ? File::UR : File::R);
    if (word == (predicate ? "T" : "Z")) return Mention{file};

    const std::optional<uint64_t> index = parse_number(word);
    if (!index) return std::nullopt;
    // The last number of each file is the encoding of its constant register.
    const uint64_t constant = predicate ? 7 : uniform ? 63 : 255;
    if (*index > constant) throw Unknown{"register " + std::string(whole)};
    return Mention{file, *index == constant ? -1 : int(*index)};
}

// A word that names no register. Any other may be a misspelt one, and must not be passed over.
bool is_inert(std::string_view word) {
    constexpr std::string_view words[] = {"c",   "cx",  "desc", "PR",   "UPR", "SRZ",
                                          "INF", "NAN", "QNAN", "SNAN", "CUBE"};
    if (is_digit(word[0]) || word.starts_with("SR_") || word.starts_with("ARRAY_")) return true;
    if (std::find(std::begin(words), std::end(words), word) != std::end(words)) return true;
    return (consume(word, "B") || consume(word, "SB")) && parse_number(word);
}

bool opens(char c) { return c == '[' || c == '(' || c == '{'; }
bool closes(char c) { return c == ']' || c == ')' || c == '}'; }

}  // namespace

bool has_part(std::string_view parts, std::string_view word) {
    while (consume(parts, ".")) {
        if (take_while(parts, [](char c) { return c != '.'; }) == word) return true;
    }
    return false;
}

void Statement::parse(std::string_view text) {
    guard = {File::P};
    guard_negated = false;
    count_ = 0;
    if (consume(text, "@")) {
        guard_negated = consume(text, "!");
        const std::string_view word = take_token(text);
        const std::optional<Mention> named = parse_register(word);
        if (!named || named->file == File::R || named->file == File::UR) {
            throw Unknown{"guard " + std::string(word)};
        }
        guard = *named;
    }
    modifiers = take_token(text);
    opcode = take_while(modifiers, [](char c) { return c != '.'; });

    int depth = 0;
    size_t start = 0;
    for (size_t at = 0; at < text.size(); ++at) {
        if (is_word(text[at])) continue;
        depth += int{opens(text[at])} - int{closes(text[at])};
        if (text[at] != ',' || depth != 0) continue;
        add_field(trim(text.substr(start, at - start)));
        start = at + 1;
    }
    if (const std::string_view last = trim(text.substr(start)); !last.empty()) add_field(last);
}

void Statement::add_field(std::string_view text) {
    if (text.empty() || count_ == fields_.size()) throw Unknown{"operand list"};
    Field& field = fields_[count_++];
    field.text = text;
    field.count = 0;
    field.is_address = text[0] == '[' || text.starts_with("desc[");
    field.is_constant = false;

    auto may_name_label = [&] { return opcode == "BRA" || opcode == "CALL" || opcode == "BSSY"; };
    bool in_descriptor = false;
    while (!text.empty()) {
        const std::string_view gap = take_while(
            text, [](char c) { return !is_word(c) && c != '`' && c != '(' && c != '@'; });
        // What is left may be a symbol or a relocation, which can be spelt like a register.
        const std::string_view word = take_while(text, is_word);
        if (word.empty()) return;
        const std::string_view suffixes =
            take_while(text, [](char c) { return is_word(c) || c == '.'; });
        if (std::optional<Mention> mention = parse_register(word)) {
            if (field.count == field.storage.size()) throw Unknown{"operand list"};
            mention->suffixes = suffixes;
            mention->is_descriptor = in_descriptor;
            field.storage[field.count++] = *mention;
        } else if (!gap.ends_with('.') && !is_inert(word) && !may_name_label()) {
            throw Unknown{"operand " + std::string(word)};
        }
        field.is_constant |= word == "c" || word == "cx";
        in_descriptor = word == "desc" || word == "cx";
    }
}

}  // namespace lanefold::sass
