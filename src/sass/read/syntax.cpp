#include "sass/read/syntax.h"

#include <algorithm>

#include "sass/scan.h"

namespace lanefold::sass {
namespace {

std::optional<Mention> parse_register(std::string_view word, int sm) {
    const std::string_view whole = word;
    const bool uniform = consume(word, "U");
    const bool predicate = consume(word, "P");
    if (!predicate && !consume(word, "R")) return std::nullopt;
    const File file = predicate ? (uniform ? File::UP : File::P) : (uniform ? File::UR : File::R);
    if (word == (predicate ? "T" : "Z")) return Mention{file};

    const std::optional<uint64_t> index = parse_number(word);
    if (!index) return std::nullopt;
    const uint64_t constant = file_size(file, sm);
    if (*index > constant) throw Unknown{"register " + std::string(whole)};
    return Mention{file, *index == constant ? -1 : int(*index)};
}

// A word that names no register. Any other may be a misspelt one, and must not be passed over.
bool is_inert(std::string_view word) {
    constexpr std::string_view words[] = {"c",     "cx",   "desc", "PR",   "UPR",    "SRZ",
                                          "INF",   "NAN",  "QNAN", "SNAN", "CUBE",   "gdesc",
                                          "idesc", "tmem", "gsb0", "Rpc",  "MACTIVE"};
    if (is_digit(word[0]) || word.starts_with("SR_") || word.starts_with("ARRAY_") ||
        word.starts_with("TEX_HEADER_"))
        return true;
    if (std::find(std::begin(words), std::end(words), word) != std::end(words)) return true;
    if (word.size() == 8 && word.find_first_not_of("PNZ") == word.npos)
        return true;  // FSWZADD's signs
    return (consume(word, "B") || consume(word, "SB")) && parse_number(word);
}

// Any other suffix might change the operand's width.
void check_suffixes(std::string_view suffixes) {
    constexpr std::string_view known[] = {
        "reuse", "64",    "U32", "X4",    "X8",    "X16",   "B0",     "B1",  "B2",
        "B3",    "H0",    "H1",  "H0_H0", "H0_H1", "H1_H1", "H0_NH1", "F32", "F32x2",
        "HI_LO", "LO_HI", "NP",  "ROW",   "COL",   "SIGN",  "8",      "16",  "24"};
    while (consume(suffixes, ".")) {
        const std::string_view suffix = take_while(suffixes, is_word);
        if (std::find(std::begin(known), std::end(known), suffix) == std::end(known)) {
            throw Unknown{"operand suffix ." + std::string(suffix)};
        }
    }
}

bool opens(char c) { return c == '[' || c == '(' || c == '{'; }
bool closes(char c) { return c == ']' || c == ')' || c == '}'; }

constexpr std::array<bool, 256> is_punctuation = [] {
    std::array<bool, 256> table{};
    for (const char c : std::string_view("[](){},")) table[c] = true;
    return table;
}();

}  // namespace

bool has_part(std::string_view parts, std::string_view word) {
    while (consume(parts, ".")) {
        if (take_while(parts, [](char c) { return c != '.'; }) == word) return true;
    }
    return false;
}

void Statement::parse(std::string_view text, int sm) {
    sm_ = sm;
    guard = {File::P};
    guard_negated = false;
    count_ = 0;
    if (consume(text, "@")) {
        guard_negated = consume(text, "!");
        const std::string_view word = take_token(text);
        const std::optional<Mention> named = parse_register(word, sm);
        if (!named || named->file == File::R || named->file == File::UR) {
            throw Unknown{"guard " + std::string(word)};
        }
        guard = *named;
    }
    mnemonic = modifiers = take_token(text);
    opcode = take_while(modifiers, [](char c) { return c != '.'; });

    for (text = trim(text); !text.empty(); take_while(text, is_space)) {
        if (take_plain_register(text)) continue;
        size_t end = 0;
        for (int depth = 0; end < text.size(); ++end) {
            if (!is_punctuation[uint8_t(text[end])]) continue;
            depth += int{opens(text[end])} - int{closes(text[end])};
            if (text[end] == ',' && depth == 0) break;
        }
        add_field(trim(text.substr(0, end)));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
}

// Most operands are a general register and no more.
bool Statement::take_plain_register(std::string_view& text) {
    if (text[0] != 'R' || count_ == fields_.size()) return false;
    size_t end = 1;
    int index = 0;
    if (text.starts_with("RZ")) {
        end = 2;
        index = -1;
    }
    for (; index >= 0 && end < std::min<size_t>(text.size(), 4) && is_digit(text[end]); ++end)
        index = 10 * index + text[end] - '0';
    if (end == 1 || index >= 255 || (end < text.size() && text[end] != ',')) return false;
    Field& field = fields_[count_++];
    field.text = text.substr(0, end);
    field.storage[0] = {File::R, index};
    field.count = 1;
    field.is_address = field.is_constant = false;
    text.remove_prefix(std::min(end + 1, text.size()));
    return true;
}

void Statement::add_field(std::string_view text) {
    if (text.empty() || count_ == fields_.size()) throw Unknown{"operand list"};
    Field& field = fields_[count_++];
    field.text = text;
    field.count = 0;
    field.is_address = text[0] == '[' || text.starts_with("desc[");
    field.is_constant = false;

    auto may_name_label = [&] { return opcode == "BRA" || opcode == "CALL" || opcode == "BSSY"; };
    std::string_view inside;
    while (!text.empty()) {
        const std::string_view gap = take_while(
            text, [](char c) { return !is_word(c) && c != '`' && c != '(' && c != '@'; });
        // What is left may be a symbol or a relocation, which can be spelt like a register.
        const std::string_view word = take_while(text, is_word);
        if (word.empty()) return;
        if (text.starts_with("|.")) text.remove_prefix(1);
        const std::string_view suffixes =
            take_while(text, [](char c) { return is_word(c) || c == '.'; });
        if (std::optional<Mention> mention = parse_register(word, sm_)) {
            if (field.count == field.storage.size()) throw Unknown{"operand list"};
            mention->suffixes = suffixes;
            mention->inside = inside;
            if (!suffixes.empty()) check_suffixes(suffixes);
            field.storage[field.count++] = *mention;
        } else if (!gap.ends_with('.') && !is_inert(word) && !may_name_label()) {
            throw Unknown{"operand " + std::string(word)};
        }
        field.is_constant |= word == "c" || word == "cx";
        inside = text.starts_with('[') ? word : std::string_view();
    }
}

}  // namespace lanefold::sass
