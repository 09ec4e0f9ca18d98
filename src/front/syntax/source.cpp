#include "front/syntax/source.h"

#include <fmt/core.h>

#include <algorithm>

namespace lanefold::front {
namespace {

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

std::string report(const Source& source, Location at, std::string_view problem,
                   std::string_view advice) {
    const std::string_view line = source.line(at.line);
    std::string indent;
    for (const char byte : line.substr(0, at.offset)) {
        if (starts_character(byte)) indent += byte == '\t' ? '\t' : ' ';
    }
    std::string text = fmt::format("{}:{}:{}: {}\n    {}\n    {}^", source.name(), at.line,
                                   source.column(at), problem, line, indent);
    if (!advice.empty()) text += fmt::format("\nhint: {}", advice);
    return text;
}

}  // namespace

Source::Source(std::string name, std::string_view text) : name_(std::move(name)) {
    if (text.size() > max_source_bytes) {
        throw CompileError(*this, {1, 0},
                           fmt::format("the file is larger than {} MiB", max_source_bytes >> 20));
    }
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    while (!text.empty()) {
        line_starts_.push_back(text_.size());
        const size_t length = std::min(text.find_first_of("\r\n"), text.size());
        text_.append(text.substr(0, length)).push_back('\n');
        text.remove_prefix(length);
        text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
    }
}

std::string_view Source::line(uint32_t number) const {
    if (number == 0 || number > line_starts_.size()) return {};
    const std::string_view rest = std::string_view(text_).substr(line_starts_[number - 1]);
    return rest.substr(0, rest.find('\n'));
}

uint32_t Source::column(Location at) const {
    const std::string_view before = line(at.line).substr(0, at.offset);
    return 1 + std::count_if(before.begin(), before.end(), starts_character);
}

CompileError::CompileError(const Source& source, Location at, std::string_view problem,
                           std::string_view advice, std::string python_error)
    : std::runtime_error(report(source, at, problem, advice)),
      problem(problem),
      file(source.name()),
      line(at.line),
      column(source.column(at)),
      python_error(std::move(python_error)) {}

void CompileError::add_note(std::string_view note) {
    runtime_error::operator=(runtime_error(fmt::format("{}\nnote: {}", what(), note)));
}

}  // namespace lanefold::front
