#include "sass/read/cubin.h"

#include <fmt/core.h>
#include <llvm/BinaryFormat/ELF.h>

#include <cstring>
#include <unordered_set>

#include "sass/scan.h"
#include "sass/tools.h"

namespace lanefold::sass {
namespace {

using namespace llvm::ELF;

constexpr size_t max_argument_bytes = 100'000;
constexpr int first_abi_with_shifted_sm = 8;

void require_within(uint64_t offset, uint64_t size, uint64_t file_size, const std::string& origin) {
    if (offset <= file_size && size <= file_size - offset) return;
    throw Error(fmt::format(
        "{} is truncated or damaged: it has {} bytes, and refers to {} more at offset {}", origin,
        file_size, size, offset));
}

template <class Record>
Record load(std::string_view bytes, uint64_t offset, const std::string& origin) {
    require_within(offset, sizeof(Record), bytes.size(), origin);
    Record record;
    std::memcpy(&record, bytes.data() + offset, sizeof record);
    return record;
}

}  // namespace

FileKind identify(std::string_view head, const std::filesystem::path& file) {
    const std::string origin = file.string();
    if (head.empty()) throw Error(origin + " is empty");
    if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
        throw Error(origin + " is UTF-16 text; save it as UTF-8");
    }
    const bool is_elf = head.starts_with(ElfMagic);
    const bool is_fat = head.starts_with(fat_binary_magic);
    if (!is_elf && !is_fat && !head.starts_with("!<arch>\n")) {
        if (head.find('\0') == std::string_view::npos) return FileKind::Text;
        throw Error(origin +
                    " is not a cubin, a fat binary, a Linux library or program, or a listing");
    }
    if (!std::filesystem::is_regular_file(file)) {
        throw Error(origin + " is a pipe; NVIDIA's tools need a binary in a file");
    }

    const uint64_t size = std::filesystem::file_size(file);
    if (is_fat) {
        require_within(load<uint16_t>(head, 6, origin), load<uint64_t>(head, 8, origin), size,
                       origin);
    }
    if (!is_elf) return FileKind::Container;
    const auto header = load<Elf64_Ehdr>(head, 0, origin);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
        throw Error(origin + " is not a 64-bit little-endian ELF file");
    }
    require_within(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), size, origin);
    return header.e_machine == EM_CUDA ? FileKind::Cubin : FileKind::Container;
}

Cubin read_cubin(std::string_view bytes, const std::string& origin) {
    const auto header = load<Elf64_Ehdr>(bytes, 0, origin);
    require_within(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), bytes.size(), origin);
    auto section = [&](uint64_t index) {
        return load<Elf64_Shdr>(bytes, header.e_shoff + index * sizeof(Elf64_Shdr), origin);
    };
    // Counts that overflow the header's fields are kept in section 0.
    const uint64_t count = header.e_shnum != 0 ? header.e_shnum : section(0).sh_size;
    const Elf64_Shdr names =
        section(header.e_shstrndx == SHN_XINDEX ? section(0).sh_link : header.e_shstrndx);
    require_within(names.sh_offset, names.sh_size, bytes.size(), origin);

    const int shift = header.e_ident[EI_ABIVERSION] >= first_abi_with_shifted_sm ? 8 : 0;
    Cubin cubin{.sm = int(header.e_flags >> shift & 0xff)};
    for (uint64_t index = 0; index < count; ++index) {
        const Elf64_Shdr code = section(index);
        if (code.sh_type != SHT_PROGBITS || !(code.sh_flags & SHF_EXECINSTR) || code.sh_size == 0) {
            continue;
        }
        require_within(code.sh_offset, code.sh_size, bytes.size(), origin);
        require_within(code.sh_name, 1, names.sh_size, origin);
        std::string_view name = before(bytes.substr(names.sh_offset + code.sh_name), '\0');
        consume(name, ".text.");
        cubin.sections.push_back(
            {std::string(name), code.sh_offset, code.sh_size, code.sh_info & 0xffffff});
    }
    return cubin;
}

void disassemble(const std::filesystem::path& file, const Cubin& cubin, const std::string& origin,
                 const KernelSink& sink) {
    uint64_t unlisted = 0;
    std::unordered_set<std::string_view> names;
    std::string symbols;
    for (const CodeSection& section : cubin.sections) {
        unlisted += section.size / instruction_bytes;
        names.insert(section.kernel);
        symbols += fmt::format("{}{}", symbols.empty() ? "" : ",", section.symbol);
    }
    std::vector<std::string> arguments = {"--print-code", "--print-instruction-encoding",
                                          "--print-line-info", std::filesystem::absolute(file)};
    if (!cubin.is_whole && symbols.size() < max_argument_bytes)
        arguments.insert(arguments.begin(), {"--cuda-function-index", symbols});
    ListingReader reader(
        {.origin = origin, .architecture = fmt::format("sm_{}", cubin.sm), .is_generated = true},
        [&](Kernel& kernel) {
            if (!cubin.is_whole && !names.contains(kernel.name)) return;
            unlisted -= kernel.code.size();
            sink(kernel);
        });
    try {
        run_tool("nvdisasm", std::move(arguments),
                 [&](std::string_view piece) { reader.feed(piece); });
    } catch (const ToolFailed& failure) {
        throw ToolFailed(fmt::format("{}: {}", origin, failure.what()));
    }
    reader.finish();
    if (unlisted != 0) {
        throw ToolFailed(origin + ": nvdisasm's listing does not match the code sections");
    }
}

}  // namespace lanefold::sass
