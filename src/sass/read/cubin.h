// Just enough of ELF to tell a file's kind, to notice that it is cut short, and to find its code.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "sass/read/listing.h"

namespace lanefold::sass {

inline constexpr std::string_view fat_binary_magic = "\x50\xED\x55\xBA";

enum class FileKind { Text, Cubin, Container };

// `head` is the start of the file, up to 1 MiB. Throws Error for a foreign or truncated one.
FileKind identify(std::string_view head, const std::filesystem::path& file);

struct CodeSection {
    std::string kernel;
    uint64_t offset = 0;
    uint64_t size = 0;
    uint32_t symbol = 0;
};

struct Cubin {
    int sm = 0;
    std::vector<CodeSection> sections;  // those that are not empty
    bool is_whole = true;               // or else some of them were left out
};

// Throws Error when anything lies outside `bytes`.
Cubin read_cubin(std::string_view bytes, const std::string& origin);

// Runs nvdisasm, and makes sure that it accounts for every instruction of the sections.
void disassemble(const std::filesystem::path& file, const Cubin& cubin, const std::string& origin,
                 const KernelSink& sink);

}  // namespace lanefold::sass
