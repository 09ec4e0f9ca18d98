#include "target/host.h"

#include <fstream>
#include <string>

namespace lanefold::target {
namespace {

std::string first_word_of(const std::filesystem::path& file) {
    std::string word;
    std::ifstream(file) >> word;
    return word;
}

}  // namespace

std::optional<int64_t> data_cache_bytes(int level, const std::filesystem::path& cpus) {
    for (int index = 0;; ++index) {
        const auto cache = cpus / "cpu0/cache" / ("index" + std::to_string(index));
        const std::string its_level = first_word_of(cache / "level");
        if (its_level.empty()) return {};
        if (its_level != std::to_string(level) || first_word_of(cache / "type") == "Instruction")
            continue;
        int32_t kibibytes = 0;
        std::ifstream(cache / "size") >> kibibytes;
        return kibibytes > 0 ? std::optional(int64_t{kibibytes} << 10) : std::nullopt;
    }
}

// The others are "Mitigation: Microcode", and in a guest "Unknown: Dependent on hypervisor status".
std::optional<bool> has_slowed_gathers(const std::filesystem::path& cpus) {
    const std::string state = first_word_of(cpus / "vulnerabilities/gather_data_sampling");
    if (state.empty()) return {};
    return state != "Not" && !state.starts_with("Vulnerable");
}

}  // namespace lanefold::target
