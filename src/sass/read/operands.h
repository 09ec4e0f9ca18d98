// Gives an instruction its meaning: unit, queues, and the registers it reads and writes.
#pragma once

#include <deque>
#include <optional>
#include <unordered_map>

#include "sass/read/forms.h"
#include "sass/read/syntax.h"

namespace lanefold::sass {

struct Encoding {
    uint64_t low = 0;
    uint64_t high = 0;
};

class Decoder {
public:
    // Fills in all but the targets, the position and the control word, which is already there.
    // Throws Unknown.
    void decode(std::string_view text, const std::optional<Encoding>& encoding, int sm,
                Instruction& instruction);

private:
    const Form& form(int sm);

    Statement statement_;
    // Code has few distinct mnemonics, and each is worked out once.
    int sm_ = 0;
    std::deque<std::string> mnemonics_;
    std::unordered_map<std::string_view, Form> forms_;
    std::array<std::pair<std::string_view, const Form*>, 256> recent_{};
};

}  // namespace lanefold::sass
