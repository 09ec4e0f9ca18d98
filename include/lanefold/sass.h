// Finds and repairs scheduling hazards in NVIDIA machine code. See docs/sass.md.
//
// A file may be a cubin, a fat binary, a host library or program, a listing with encodings, or
// text with control codes. Binaries need NVIDIA's nvdisasm and cuobjdump; text needs nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace lanefold::sass {

// The input cannot be read, a tool is missing, or the output cannot be written.
struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Unrepaired {
    std::string name;
    std::string cubin;  // its place in a fat binary, or empty
    std::string reason;
};

// Control bits alone cannot make some kernels safe. The others were repaired all the same.
struct CannotFix : Error {
    using Error::Error;

    std::vector<Unrepaired> left;
    std::size_t changed = 0;  // instructions
    bool written = false;     // false when there was no other kernel, and nothing changed
    std::string text;         // what fix_text would have returned
};

struct Options {
    // The conservative straight-line rules, in place of those that NVIDIA's compiler relies on.
    bool strict = false;
    // Such as "sm_86". Picks the code to read from a fat binary, and is the architecture of text
    // that names none (sm_86 when empty).
    std::string architecture;
    // Called on the calling thread as a binary's cubins are finished. It may throw, to stop.
    std::function<void(std::size_t done, std::size_t total)> progress;
    // Only the kernels whose whole name fits this shell pattern, such as "*gemm*". Empty for all.
    std::string kernel;
    // For `fix`: also remove the waits and shorten the stalls that the rules do not need. No GPU
    // has confirmed that the result is safe.
    bool tighten = false;
};

// An instruction, and where it is.
struct Site {
    std::size_t ordinal = 0;  // from 1, within its kernel
    std::uint64_t address = 0;
    std::string instruction;
    std::string source_file;  // empty without line information
    int source_line = 0;
    int listing_line = 0;  // 0 unless the input is text
};

struct Hazard {
    // Such as "read-after-write" or "short-stall". docs/sass.md lists them.
    std::string kind;
    std::string register_name;  // such as "R4", or a barrier such as "SB0"; may be empty
    Site producer;
    Site consumer;
    std::string problem;
    std::string fix;
};

struct KernelReport {
    std::string name;
    std::string architecture;
    std::string cubin;  // its place in a fat binary, or empty
    std::size_t instructions = 0;
    std::string not_checked;  // the reason, or empty
    std::vector<Hazard> hazards;

    bool clean() const { return not_checked.empty() && hazards.empty(); }
    // 0, or the ordinal of the first hazardous instruction. Nothing when not checked.
    std::optional<std::size_t> first_hazard() const;
};

struct Report {
    bool strict = false;
    std::vector<KernelReport> kernels;

    // Every kernel was checked, and none has a hazard.
    bool clean() const;
    std::string text() const;
    std::string json() const;
};

Report check(const std::filesystem::path& file, const Options& options = {});
Report check_text(std::string_view text, const Options& options = {});

// As Text, the listing with control codes, barrier lifetimes, loops and hazards; it reads back
// as input.
// As Json, each instruction's control fields and the registers that it reads and writes.
enum class Format { Text, Json };
std::string show(const std::filesystem::path& file, const Options& options = {},
                 Format format = Format::Text);
std::string show_text(std::string_view text, const Options& options = {},
                      Format format = Format::Text);

// Writes a copy of `file` whose code differs only in control bits, and passes `check`. Returns the
// number of instructions changed. Throws CannotFix, after writing, if any kernel is left.
std::size_t fix(const std::filesystem::path& file, const std::filesystem::path& output,
                const Options& options = {});
std::string fix_text(std::string_view text, const Options& options = {});

}  // namespace lanefold::sass
