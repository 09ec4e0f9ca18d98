#include "driver/gpu/ptxas.h"

#include <fmt/core.h>

#include <charconv>

#include "sass/scan.h"
#include "sass/tools.h"
#include "support/environment.h"
#include "support/files.h"

namespace lanefold::driver {
namespace {

int leading_number(std::string_view text) {
    int number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
}

// The 22 of "Used 22 registers", or 0 if there is no such unit.
int count_of(std::string_view unit, std::string_view text) {
    const size_t end = text.find(unit);
    if (end == std::string_view::npos) return 0;
    return leading_number(text.substr(text.find_last_not_of("0123456789", end - 1) + 1));
}

std::map<std::string, Resources> read_statistics(std::string_view log) {
    constexpr std::string_view heading = "Compiling entry function '";
    std::map<std::string, Resources> entries;
    for (log = sass::after(log, heading); !log.empty(); log = sass::after(log, heading)) {
        const std::string_view own = log.substr(0, log.find(heading));
        entries[std::string(sass::before(own, '\''))] = {count_of(" registers", own),
                                                         count_of(" bytes spill stores", own),
                                                         count_of(" bytes smem", own)};
    }
    return entries;
}

std::string version_of(const char* tool) {
    std::string text;
    sass::run_tool(tool, {"--version"}, [&](std::string_view piece) { text += piece; });
    return text;
}

bool has_wgmma(std::string_view ptx) { return ptx.find("\n.target sm_90a") != std::string::npos; }

// Leaves the cubin at `output`.
Cubin run_ptxas(std::string ptx, int sm, const std::filesystem::path& output) {
    support::write_file(output.parent_path() / "kernel.ptx", ptx);
    const std::string log =
        sass::run_tool("ptxas",
                       {fmt::format("--gpu-name=sm_{}{}", sm, has_wgmma(ptx) ? "a" : ""),
                        "--fmad=false", "--verbose", "kernel.ptx", "-o", output.filename()},
                       {}, output.parent_path());
    return {std::move(ptx), support::read_file(output), read_statistics(log)};
}

constexpr std::string_view size_directive = ".reqntid ";

size_t find_size_directive(std::string_view ptx, const std::string& entry) {
    return ptx.find(size_directive, ptx.find(".entry " + entry + "("));
}

// ptxas trades registers against the groups that a multiprocessor holds at once. It may spill a few
// bytes to hold one more, or just miss holding two, so that nothing runs during a barrier. This
// gives a number of groups to ask for instead, or 0.
int better_residency(const Resources& used, int threads) {
    constexpr int register_file = 64 << 10;
    const int per_group = std::max(used.registers, 1) * threads;
    const int resident = register_file / per_group;
    if (used.spilled_bytes > 0) return resident - 1;
    return resident == 1 && 2 * per_group <= register_file * 5 / 4 ? 2 : 0;
}

std::string with_residencies(std::string ptx, const std::map<std::string, int>& residencies) {
    for (const auto& [entry, groups] : residencies)
        ptx.insert(find_size_directive(ptx, entry), fmt::format(".minnctapersm {}\n", groups));
    return ptx;
}

}  // namespace

Cubin assemble(const std::string& ptx, int sm) {
    const support::TemporaryFolder folder;
    const auto output = folder.path() / "kernel.cubin";
    Cubin cubin = run_ptxas(ptx, sm, output);

    std::map<std::string, int> residencies;
    for (const auto& [entry, used] : cubin.entries) {
        const int threads = leading_number(
            std::string_view(ptx).substr(find_size_directive(ptx, entry) + size_directive.size()));
        // ptxas cannot spill the sums of a wgmma, and fails where they do not fit.
        if (const int groups = better_residency(used, threads); groups > 0 && !has_wgmma(ptx))
            residencies[entry] = groups;
    }
    // A request that leads to spills is withdrawn.
    for (bool has_changed = !residencies.empty(); has_changed;) {
        cubin = run_ptxas(with_residencies(ptx, residencies), sm, output);
        has_changed = std::erase_if(residencies, [&](const auto& request) {
                          return cubin.entries.at(request.first).spilled_bytes > 0;
                      }) > 0;
    }

    if (const sass::Report report = sass::check(output); !report.clean())
        throw sass::Error("the code from ptxas does not pass the SASS check:\n" + report.text());
    return cubin;
}

std::string assemble_once(const std::string& ptx, int sm, const std::optional<Cache>& cache) {
    if (!cache) return assemble(ptx, sm).bytes;
    static const std::string version = version_of("ptxas");
    const std::string key = Cache::key({version, std::to_string(sm), ptx});
    if (std::optional<std::string> known = cache->load(key)) return std::move(*known);
    std::string cubin = assemble(ptx, sm).bytes;
    cache->store(key, cubin);
    return cubin;
}

void keep_stages(const std::string& name, const target::Ptx& ptx, const std::string& cubin) {
    const std::string_view folder = support::variable("LANEFOLD_CUDA_KEEP");
    if (folder.empty()) return;
    const std::string stem = fmt::format("{}/{}-{:016x}", folder, name.substr(0, 200),
                                         std::hash<std::string>{}(ptx.text));
    support::write_file(stem + ".ll", ptx.llvm_text);
    support::write_file(stem + ".ptx", ptx.text);
    if (!cubin.empty()) support::write_file(stem + ".cubin", cubin);
}

Release release_of(const char* tool) {
    const std::string version = version_of(tool);
    const std::string_view number = sass::after(version, "release ");
    return {leading_number(number), leading_number(sass::after(number, "."))};
}

}  // namespace lanefold::driver
