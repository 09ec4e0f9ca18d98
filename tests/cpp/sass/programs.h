// Short ways to write SASS and to sum up its report, for the tests.
#pragma once

#include <fmt/core.h>

#include "lanefold/sass.h"

namespace lanefold::sass {

using Lines = std::vector<std::string>;

// Expands "b01 r2 w3 s4 | LDG ..." to a full control code. The stall is 15 unless it is given, and
// it yields unless there is a "k".
inline std::string program(const Lines& lines) {
    std::string text;
    for (const std::string& line : lines) {
        if (line.ends_with(':')) {
            text += line + '\n';
            continue;
        }
        const size_t bar = line.find('|');
        const std::string fields = bar == std::string::npos ? "" : line.substr(0, bar);
        auto digits = [&](char key, const char* otherwise) {
            const size_t at = fields.find(key);
            return at == std::string::npos ? otherwise
                                           : fields.substr(at + 1, fields.find(' ', at) - at - 1);
        };
        std::string waits = "------";
        for (const char barrier : digits('b', "")) waits[barrier - '0'] = barrier;
        text += fmt::format("[B{}:R{}:W{}:{}:S{:0>2}] {} ;\n", waits, digits('r', "-"),
                            digits('w', "-"), fields.find('k') == std::string::npos ? 'Y' : '-',
                            digits('s', "15"), line.substr(bar == std::string::npos ? 0 : bar + 2));
    }
    return text;
}

// Such as "read-after-write R0 1>2", with the ordinals of producer and consumer.
inline std::string hazards(const Lines& lines, const Options& options = {}) {
    const KernelReport kernel = check_text(program(lines), options).kernels.at(0);
    std::string summary = kernel.not_checked;
    for (const Hazard& hazard : kernel.hazards) {
        summary +=
            fmt::format("{}{} {} {}>{}", summary.empty() ? "" : ", ", hazard.kind,
                        hazard.register_name, hazard.producer.ordinal, hazard.consumer.ordinal);
    }
    return summary;
}

inline Lines operator+(Lines lines, const Lines& more) {
    lines.insert(lines.end(), more.begin(), more.end());
    return lines;
}

}  // namespace lanefold::sass
