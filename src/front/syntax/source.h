// Source text, places in it, and the error that points at one.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace lanefold::front {

inline constexpr size_t max_source_bytes = size_t{64} << 20;

struct Location {
    uint32_t line = 0;    // from 1
    uint32_t offset = 0;  // bytes from the start of the line
    auto operator<=>(const Location&) const = default;
};

// UTF-8 text with no byte order mark, in which every line ends with '\n'.
class Source {
public:
    Source(std::string name, std::string_view text);

    const std::string& name() const { return name_; }
    const std::string& text() const { return text_; }
    std::string_view line(uint32_t number) const;  // empty when there is no such line
    uint32_t column(Location at) const;            // in characters, from 1

private:
    std::string name_;
    std::string text_;
    std::vector<uint32_t> line_starts_;
};

// The code is outside the language. what() is the whole report, with the line and a caret.
struct CompileError : std::runtime_error {
    CompileError(const Source& source, Location at, std::string_view problem,
                 std::string_view advice = {}, std::string python_error = {});

    void add_note(std::string_view note);  // a last line of its report

    std::string problem;
    std::string file;
    uint32_t line;
    uint32_t column;
    std::string python_error;  // what CPython raises for the same code, if it raises
};

}  // namespace lanefold::front
