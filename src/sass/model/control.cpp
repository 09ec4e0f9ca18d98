#include "sass/model/control.h"

#include <fmt/core.h>

namespace lanefold::sass {
namespace {

constexpr int first_bit = 105 - 64;
constexpr uint64_t field_bits = (uint64_t{1} << 21) - 1;

char barrier_letter(int barrier) { return barrier == no_barrier ? '-' : '0' + barrier; }

// In a pattern, '?' stands for any character.
bool matches(std::string_view text, std::string_view pattern) {
    if (text.size() != pattern.size()) return false;
    for (size_t i = 0; i < text.size(); ++i) {
        if (pattern[i] != '?' && pattern[i] != text[i]) return false;
    }
    return true;
}

}  // namespace

void Control::set_stall(int cycles) {
    stall = cycles;
    if (cycles == 0 || cycles > 11) {
        yield = true;
        reuse = 0;
    }
}

Control decode_control(uint64_t high) {
    auto field = [&](int at, int bits) -> uint8_t {
        return (high >> (first_bit + at)) & ((1 << bits) - 1);
    };
    return {.stall = field(0, 4),
            .yield = field(4, 1) == 0,
            .write_barrier = field(5, 3),
            .read_barrier = field(8, 3),
            .waits = field(11, 6),
            .reuse = field(17, 4)};
}

uint64_t with_control(uint64_t high, Control control) {
    const uint64_t word = control.stall | int{!control.yield} << 4 | control.write_barrier << 5 |
                          control.read_barrier << 8 | control.waits << 11 | control.reuse << 17;
    return (high & ~(field_bits << first_bit)) | word << first_bit;
}

std::string to_string(Control control) {
    std::string waits;
    for (int barrier = 0; barrier < barrier_count; ++barrier) {
        waits += barrier_letter(control.waits & only(barrier) ? barrier : no_barrier);
    }
    return fmt::format("[B{}:R{}:W{}:{}:S{:02}]", waits, barrier_letter(control.read_barrier),
                       barrier_letter(control.write_barrier), control.yield ? 'Y' : '-',
                       control.stall);
}

std::optional<Control> parse_control(std::string_view text) {
    Control control;
    if (matches(text, "[????:B??????:R?:W?:?:S??]")) {
        for (int slot = 0; slot < 4; ++slot) control.reuse |= int{text[1 + slot] != '-'} << slot;
        text.remove_prefix(5);
    }
    if (!matches(text, "?B??????:R?:W?:?:S??]")) return std::nullopt;

    bool valid = true;
    auto digit = [&](char letter, int limit) {
        valid = valid && letter >= '0' && letter <= '0' + limit;
        return valid ? letter - '0' : 0;
    };
    for (int barrier = 0; barrier < barrier_count; ++barrier) {
        const char letter = text[2 + barrier];
        if (letter == '-') continue;
        valid = valid && letter == '0' + barrier;
        control.waits |= only(barrier);
    }
    if (text[10] != '-') control.read_barrier = digit(text[10], no_barrier);
    if (text[13] != '-') control.write_barrier = digit(text[13], no_barrier);
    control.yield = text[15] == 'Y';
    control.stall = 10 * digit(text[18], 1) + digit(text[19], 9);
    valid = valid && (control.yield || text[15] == '-') && control.stall <= max_stall;
    return valid ? std::optional(control) : std::nullopt;
}

}  // namespace lanefold::sass
