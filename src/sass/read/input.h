// Runs a function over every kernel of an input, whatever its kind. The cubins of a fat binary
// are handled side by side, and their results come in the order of the file.
#pragma once

#include "lanefold/sass.h"
#include "sass/read/cubin.h"

namespace lanefold::sass {

struct Outcome {
    KernelReport report;
    std::string listing;
};

// `cubin` names the kernel's place in a fat binary. It may be called from several threads at once.
using Examiner = std::function<Outcome(const Kernel& kernel, const std::string& cubin)>;

// An input with no kernel is an Error.
std::vector<Outcome> examine_file(const std::filesystem::path& file, const Options& options,
                                  const Examiner& examiner);
std::vector<Outcome> examine_text(std::string_view text, const Options& options,
                                  const Examiner& examiner);

bool is_wanted(int sm, const std::string& kernel, const Options& options);

// A cubin's file, without the sections that are not wanted.
Cubin read_wanted(std::string_view bytes, const std::string& origin, const Options& options);

// Extracts a container's cubins into `folder`. They come in the order of the file.
std::vector<std::filesystem::path> extract_cubins(const std::filesystem::path& file,
                                                  const std::filesystem::path& folder);

// Calls `work` for each number below `count`, from several threads, and reports the progress.
void for_each_cubin(size_t count, const Options& options, const std::function<void(size_t)>& work);

// Checks the options too.
ListingOptions listing_options(std::string origin, const Options& options);

void require_kernels(size_t count, const std::string& origin, const Options& options);

// What errors call text that came from no file.
inline constexpr const char* text_origin = "<text>";

}  // namespace lanefold::sass
