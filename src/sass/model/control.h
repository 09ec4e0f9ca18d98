// The control word: the bits of an instruction that tell the warp scheduler when it may go on.
// The layout is the same from sm_70 to sm_120.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lanefold::sass {

inline constexpr int barrier_count = 6;
inline constexpr uint8_t no_barrier = 7;
inline constexpr int max_stall = 15;

// Bit n stands for SBn.
using BarrierSet = uint8_t;
inline constexpr BarrierSet all_barriers = 0x3f;

// Empty for no_barrier, and for the value 6, which no wait mask can name.
constexpr BarrierSet only(int barrier) { return (1 << barrier) & all_barriers; }

struct Control {
    uint8_t stall = 1;  // cycles until the next instruction issues
    bool yield = false;
    uint8_t write_barrier = no_barrier;  // held until the results have landed
    uint8_t read_barrier = no_barrier;   // held until the sources have been read
    BarrierSet waits = 0;                // must be released before this instruction issues
    uint8_t reuse = 0;

    bool operator==(const Control&) const = default;

    BarrierSet sets() const { return only(write_barrier) | only(read_barrier); }
    // A yielding stall of 0 drains the pipeline, which outlasts every fixed latency.
    bool drains() const { return stall == 0 && yield; }
    int cycles() const { return drains() ? 32 : stall == 0 ? 1 : stall; }
    // Keeps the word encodable: stalls above 11, and 0, exist only with yield and without reuse.
    void set_stall(int cycles);
};

// `high` is the upper half of the 128-bit instruction.
Control decode_control(uint64_t high);
uint64_t with_control(uint64_t high, Control control);

// CuAssembler's notation, "[B0-2---:R-:W1:Y:S04]". Parsing also takes the older form that starts
// with reuse flags, "[R---:B0-2---:R-:W1:-:S04]".
std::string to_string(Control control);
std::optional<Control> parse_control(std::string_view text);

}  // namespace lanefold::sass
