#include "sass/read/input.h"

#include <fmt/core.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <thread>

#include "sass/tools.h"
#include "support/files.h"
#include "support/os.h"

namespace lanefold::sass {
namespace {

namespace fs = std::filesystem;
using Outcomes = std::vector<Outcome>;

// Stands in for kernels that were not disassembled.
Outcomes not_checked(const Cubin& cubin, const std::string& member, const std::string& reason,
                     const Examiner& examiner) {
    Outcomes outcomes;
    for (const CodeSection& section : cubin.sections) {
        const Kernel kernel{.name = section.kernel,
                            .architecture = fmt::format("sm_{}", cubin.sm),
                            .sm = cubin.sm,
                            .not_checked = reason};
        outcomes.push_back(examiner(kernel, member));
    }
    return outcomes;
}

// `member` is empty for a cubin on its own.
Outcomes examine_cubin(const fs::path& file, const std::string& member, const Options& options,
                       const Examiner& examiner) {
    const std::string origin = member.empty() ? file.string() : member;
    const Cubin cubin = read_wanted(support::read_file(file), origin, options);
    if (cubin.sections.empty()) return {};
    if (!is_supported(cubin.sm)) {
        return not_checked(cubin, member, fmt::format("unsupported architecture sm_{}", cubin.sm),
                           examiner);
    }
    Outcomes outcomes;
    try {
        disassemble(file, cubin, origin,
                    [&](Kernel& kernel) { outcomes.push_back(examiner(kernel, member)); });
    } catch (const ToolFailed& failure) {
        // One bad cubin should not cost the results of a whole library.
        if (member.empty()) throw;
        return not_checked(cubin, member, failure.what(), examiner);
    }
    return outcomes;
}

Outcomes examine_container(const fs::path& file, const Options& options, const Examiner& examiner) {
    const support::TemporaryFolder folder;
    const std::vector<fs::path> cubins = extract_cubins(file, folder.path());
    std::vector<Outcomes> results(cubins.size());
    for_each_cubin(cubins.size(), options, [&](size_t index) {
        results[index] = examine_cubin(cubins[index], cubins[index].filename(), options, examiner);
    });
    Outcomes outcomes;
    for (Outcomes& some : results)
        std::move(some.begin(), some.end(), std::back_inserter(outcomes));
    return outcomes;
}

KernelSink collect(Outcomes& outcomes, const Options& options, const Examiner& examiner) {
    return [&](Kernel& kernel) {
        if (is_wanted(kernel.sm, kernel.name, options)) outcomes.push_back(examiner(kernel, ""));
    };
}

}  // namespace

bool is_wanted(int sm, const std::string& kernel, const Options& options) {
    return (options.architecture.empty() || sm_number(options.architecture) == sm) &&
           (options.kernel.empty() || os::fits_wildcards(options.kernel, kernel));
}

Cubin read_wanted(std::string_view bytes, const std::string& origin, const Options& options) {
    Cubin cubin = read_cubin(bytes, origin);
    cubin.is_whole = std::erase_if(cubin.sections, [&](const CodeSection& section) {
                         return !is_wanted(cubin.sm, section.kernel, options);
                     }) == 0;
    return cubin;
}

std::vector<fs::path> extract_cubins(const fs::path& file, const fs::path& folder) {
    try {
        run_tool("cuobjdump", {"--extract-elf", "all", fs::absolute(file)}, {}, folder);
    } catch (const ToolFailed& failure) {
        throw Error(fmt::format("{}: {}", file.string(), failure.what()));
    }
    // The names are numbered in the order of the file.
    std::vector<fs::path> cubins(fs::directory_iterator(folder), {});
    std::sort(cubins.begin(), cubins.end(), [](const fs::path& a, const fs::path& b) {
        return llvm::StringRef(a.string()).compare_numeric(b.string()) < 0;
    });
    return cubins;
}

void for_each_cubin(size_t count, const Options& options, const std::function<void(size_t)>& work) {
    std::vector<std::promise<void>> results(count);
    std::atomic<size_t> next = 0;
    std::vector<std::jthread> workers(std::min<size_t>(os::usable_cpus(), count));
    for (std::jthread& worker : workers) {
        worker = std::jthread([&] {
            for (size_t index = 0; (index = next++) < count;) {
                try {
                    work(index);
                    results[index].set_value();
                } catch (...) {
                    results[index].set_exception(std::current_exception());
                }
            }
        });
    }
    try {
        for (size_t done = 0; done <= count; ++done) {
            if (options.progress) options.progress(done, count);
            if (done < count) results[done].get_future().get();
        }
    } catch (...) {
        next = count;  // the workers stop after the cubins they have begun
        throw;
    }
}

ListingOptions listing_options(std::string origin, const Options& options) {
    if (!options.architecture.empty() && sm_number(options.architecture) == 0) {
        throw Error(fmt::format("'{}' is not an architecture such as sm_86", options.architecture));
    }
    return {std::move(origin), options.architecture};
}

void require_kernels(size_t count, const std::string& origin, const Options& options) {
    if (count != 0) return;
    if (!options.kernel.empty()) {
        throw Error(fmt::format(
            "{} has no kernel{} whose whole name fits '{}' (* stands for any text)", origin,
            options.architecture.empty() ? "" : " for " + options.architecture, options.kernel));
    }
    throw Error(fmt::format("{} holds no NVIDIA machine code{}", origin,
                            options.architecture.empty() ? "" : " for " + options.architecture));
}

Outcomes examine_file(const fs::path& file, const Options& options, const Examiner& examiner) {
    Outcomes outcomes;
    ListingReader reader(listing_options(file, options), collect(outcomes, options, examiner));
    std::optional<FileKind> kind;
    support::read_pieces(file, [&](std::string_view piece) {
        if (!kind) kind = identify(piece, file);
        if (kind == FileKind::Text) reader.feed(piece);
        return kind == FileKind::Text;
    });
    switch (*kind) {
    case FileKind::Text: reader.finish(); break;
    case FileKind::Cubin: outcomes = examine_cubin(file, "", options, examiner); break;
    case FileKind::Container: outcomes = examine_container(file, options, examiner); break;
    }
    require_kernels(outcomes.size(), file, options);
    return outcomes;
}

Outcomes examine_text(std::string_view text, const Options& options, const Examiner& examiner) {
    Outcomes outcomes;
    ListingReader reader(listing_options(text_origin, options),
                         collect(outcomes, options, examiner));
    reader.feed(text);
    reader.finish();
    require_kernels(outcomes.size(), text_origin, options);
    return outcomes;
}

}  // namespace lanefold::sass
