#include "driver/explanation.h"

#include <fmt/core.h>

#include <algorithm>

namespace lanefold::driver {

std::string explanation(const ir::Kernel& kernel, const std::string& signature,
                        const std::vector<front::Definition>& functions) {
    std::vector<ir::Remark> remarks;
    for (const ir::Remark& remark : kernel.remarks) {
        const auto repeats = [&](const ir::Remark& other) {
            return other.position == remark.position && other.text == remark.text;
        };
        if (std::none_of(remarks.begin(), remarks.end(), repeats)) remarks.push_back(remark);
    }

    std::string report = fmt::format("{}({})\n", kernel.name, signature);
    for (const auto& [module, function] : functions) {
        const front::Source& source = module->source;
        report += fmt::format("\n{}\n", source.name());
        for (uint32_t line = function->at.line; line <= function->last_line; ++line) {
            const std::string_view text = source.line(line);
            const std::string_view indent = text.substr(0, text.find_first_not_of(" \t"));
            report += fmt::format("{:5} |{}{}\n", line, text.empty() ? "" : " ", text);
            std::erase_if(remarks, [&](const ir::Remark& remark) {
                const bool is_here =
                    remark.position.line == line &&
                    kernel.context->file_name(remark.position.file) == source.name();
                if (is_here) report += fmt::format("      | {}^ {}\n", indent, remark.text);
                return is_here;
            });
        }
    }
    if (!remarks.empty()) report += "\n";
    for (const ir::Remark& remark : remarks) report += remark.text + "\n";
    return report;
}

}  // namespace lanefold::driver
