// A report as text for people.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "lanefold/sass.h"
#include "sass/report/describe.h"

namespace lanefold::sass {
namespace {

std::string site_line(std::string_view role, const Site& site) {
    std::string line = fmt::format("    {:<9} 0x{:04x}  {}", role, site.address, site.instruction);
    if (site.listing_line != 0) line += fmt::format("  (line {})", site.listing_line);
    if (!site.source_file.empty()) {
        line += fmt::format("  ({}:{})", site.source_file, site.source_line);
    }
    return line + '\n';
}

std::string verdict(const KernelReport& kernel, bool strict) {
    if (!kernel.not_checked.empty()) return "not checked: " + kernel.not_checked;
    if (!strict) return count_of(kernel.hazards.size(), "hazard");
    return kernel.clean() ? "0"
                          : fmt::format("first hazard at instruction {}", *kernel.first_hazard());
}

}  // namespace

std::optional<size_t> KernelReport::first_hazard() const {
    if (!not_checked.empty()) return std::nullopt;
    return hazards.empty() ? 0 : hazards.front().consumer.ordinal;
}

bool Report::clean() const {
    return std::all_of(kernels.begin(), kernels.end(),
                       [](const KernelReport& kernel) { return kernel.clean(); });
}

std::string Report::text() const {
    std::string out;
    size_t instructions = 0, passed = 0, unchecked = 0;
    std::map<std::string, size_t> unsupported;  // a library has thousands of these
    for (const KernelReport& kernel : kernels) {
        instructions += kernel.instructions;
        passed += size_t{kernel.clean()};
        unchecked += size_t{!kernel.not_checked.empty()};
        if (kernel.clean() && !strict) continue;
        if (!is_supported(sm_number(kernel.architecture))) {
            ++unsupported[kernel.architecture];
            continue;
        }
        out += fmt::format("{} ({}): {}\n", kernel.name,
                           kernel.cubin.empty() ? kernel.architecture : kernel.cubin,
                           verdict(kernel, strict));
        for (const Hazard& hazard : kernel.hazards) {
            out += fmt::format("  0x{:04x}: {}: {}\n", hazard.consumer.address, hazard.kind,
                               hazard.problem);
            if (hazard.producer.ordinal != hazard.consumer.ordinal)
                out += site_line("producer", hazard.producer);
            out += site_line("consumer", hazard.consumer);
            out += fmt::format("    {:<9} {}\n", "fix", hazard.fix);
        }
    }
    for (const auto& [architecture, count] : unsupported) {
        out += fmt::format("{}: not checked: unsupported architecture {}\n",
                           count_of(count, "kernel"), architecture);
    }

    // Only the outcomes that occurred are named, so the word "clean" can be trusted.
    out += fmt::format("{}, {}", count_of(kernels.size(), "kernel"),
                       count_of(instructions, "instruction"));
    const char* separator = ":";
    const std::pair<size_t, const char*> outcomes[] = {
        {passed, "clean"},
        {kernels.size() - passed - unchecked, "with hazards"},
        {unchecked, "not checked"}};
    for (const auto& [count, outcome] : outcomes) {
        if (count != 0) {
            out += fmt::format("{} {} {}", std::exchange(separator, ","), count, outcome);
        }
    }
    return out + '\n';
}

}  // namespace lanefold::sass
