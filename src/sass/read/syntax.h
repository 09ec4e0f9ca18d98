// The parts of one instruction's text: `@!P0 LDG.E.64 R4, [R2.64+0x10]`. Nothing here knows what
// an opcode means.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "sass/model/code.h"

namespace lanefold::sass {

// An instruction that the tables do not describe. Its kernel is not checked.
struct Unknown {
    std::string what;
};

// Is `word` among the dot-separated parts of `parts`?
bool has_part(std::string_view parts, std::string_view word);

// A register as written. RZ, PT, URZ and UPT have an index of -1.
struct Mention {
    File file = File::R;
    int index = -1;
    std::string_view suffixes;  // ".64", ".reuse.B1"
    std::string_view inside;    // the word before its bracket, such as "desc" or "tmem"

    bool has(std::string_view suffix) const {
        return !suffixes.empty() && has_part(suffixes, suffix);
    }
};

// One operand.
struct Field {
    std::string_view text;
    std::array<Mention, 3> storage;
    size_t count = 0;
    bool is_address = false;
    bool is_constant = false;  // c[bank][offset]

    std::span<const Mention> mentions() const { return {storage.data(), count}; }
    bool is_predicate() const {
        return count == 1 && (storage[0].file == File::P || storage[0].file == File::UP);
    }
    // `PR` or `UPR`: the predicates that a mask operand selects.
    bool is_predicate_file() const { return text == "PR" || text == "UPR"; }
};

class Statement {
public:
    // Throws Unknown. Reusing one Statement saves clearing its fields.
    void parse(std::string_view text, int sm);

    std::span<const Field> fields() const { return {fields_.data(), count_}; }
    bool has(std::string_view modifier) const { return has_part(modifiers, modifier); }

    Mention guard;
    bool guard_negated = false;
    std::string_view mnemonic;  // "LDG.E.64"
    std::string_view opcode;
    std::string_view modifiers;  // ".E.64"

private:
    bool take_plain_register(std::string_view& text);
    void add_field(std::string_view text);

    std::array<Field, 10> fields_;
    size_t count_ = 0;
    int sm_ = 0;
};

}  // namespace lanefold::sass
