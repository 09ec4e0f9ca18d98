// An entry is a file: the format's name, a digest of the key and the content, and the content. It
// is renamed into place whole, so there are no locks. Entries are spread over 16 folders, and a
// write trims only its own, which keeps it quick however many there are.
#include "driver/cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <llvm-c/blake3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <vector>

namespace lanefold::driver {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view format = "lanefold cache 1\n";
constexpr std::string_view extension = ".lanefold";
constexpr uint64_t default_megabytes = 256;
constexpr uint64_t shards = 16;
constexpr uint64_t disk_block = 4096;

std::string digest(std::initializer_list<std::string_view> parts) {
    llvm_blake3_hasher hasher;
    llvm_blake3_hasher_init(&hasher);
    for (const std::string_view part : parts) {
        const uint64_t size = part.size();
        llvm_blake3_hasher_update(&hasher, &size, sizeof size);
        llvm_blake3_hasher_update(&hasher, part.data(), part.size());
    }
    uint8_t bytes[20];
    llvm_blake3_hasher_finalize(&hasher, bytes, sizeof bytes);
    std::string hex;
    for (const uint8_t byte : bytes) hex += fmt::format("{:02x}", byte);
    return hex;
}

std::string build_id_in(const char* notes, size_t size) {
    const auto padded = [](size_t bytes) { return (bytes + 3) / 4 * 4; };
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
        at += sizeof note + padded(note.n_namesz);
        if (note.n_type == NT_GNU_BUILD_ID) return {notes + at, note.n_descsz};
        at += padded(note.n_descsz);
    }
    return {};
}

// The linker's digest of this library, LLVM included. It is empty if the linker made none.
const std::string& build_id() {
    static const std::string id = [] {
        std::string found;
        const auto search = [](dl_phdr_info* object, size_t, void* result) {
            const auto own = reinterpret_cast<uintptr_t>(&digest) - object->dlpi_addr;
            const auto* first = object->dlpi_phdr;
            const auto* last = first + object->dlpi_phnum;
            if (std::none_of(first, last, [&](auto& s) { return own - s.p_vaddr < s.p_memsz; }))
                return 0;
            for (const auto* segment = first; segment != last; ++segment) {
                if (segment->p_type != PT_NOTE) continue;
                *static_cast<std::string*>(result) +=
                    build_id_in(reinterpret_cast<const char*>(object->dlpi_addr + segment->p_vaddr),
                                segment->p_memsz);
            }
            return 1;
        };
        dl_iterate_phdr(search, &found);
        return found;
    }();
    return id;
}

std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

fs::path folder_from_environment() {
    if (const fs::path own = variable("LANEFOLD_CACHE_DIR"); !own.empty()) {
        std::error_code error;
        return fs::absolute(own, error);
    }
    if (const fs::path all = variable("XDG_CACHE_HOME"); all.is_absolute()) return all / "lanefold";
    const fs::path home = variable("HOME");
    return home.is_absolute() ? home / ".cache" / "lanefold" : fs::path();
}

struct File {
    int descriptor;
    ~File() {
        if (descriptor >= 0) close(descriptor);
    }
};

// Removes the entries that were used longest ago, and with them what killed writers left.
void trim(const fs::path& shard, uint64_t max_bytes) {
    struct Entry {
        std::pair<time_t, long> used;
        uint64_t bytes;
        fs::path path;
    };
    std::vector<Entry> entries;
    std::error_code error;
    for (fs::directory_iterator it(shard, error), end; !error && it != end; it.increment(error)) {
        struct stat status{};
        if (it->path().extension() != extension || lstat(it->path().c_str(), &status) != 0)
            continue;
        const uint64_t bytes = (status.st_size + disk_block - 1) / disk_block * disk_block;
        entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, bytes, it->path()});
    }
    std::sort(entries.begin(), entries.end(), [](auto& a, auto& b) { return a.used > b.used; });
    uint64_t total = 0;
    for (const Entry& entry : entries) {
        total += entry.bytes;
        if (total > max_bytes) unlink(entry.path.c_str());
    }
}

}  // namespace

std::optional<Cache> Cache::from_environment() {
    uint32_t megabytes = default_megabytes;
    if (const std::string_view text = variable("LANEFOLD_CACHE_MB"); !text.empty()) {
        const auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
        if (end != text.end() || error != std::errc()) {
            throw std::invalid_argument(
                fmt::format("LANEFOLD_CACHE_MB must be a number of megabytes, not '{}'", text));
        }
    }
    fs::path folder = folder_from_environment();
    if (folder.empty() || megabytes == 0 || build_id().empty()) return {};
    return Cache(std::move(folder), uint64_t{megabytes} << 20);
}

std::string Cache::key(std::initializer_list<std::string_view> parts) {
    return digest({build_id(), digest(parts)});
}

fs::path Cache::path_of(const std::string& key) const {
    return folder_ / key.substr(0, 1) / (key + std::string(extension));
}

std::optional<std::string> Cache::load(const std::string& key) const {
    const File file{open(path_of(key).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status{};
    if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0) return {};
    // It holds machine code, so no other user may have had a hand in it.
    const bool is_trusted = (status.st_uid == geteuid() || status.st_uid == 0) &&
                            (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
    if (!is_trusted || !S_ISREG(status.st_mode) || uint64_t(status.st_size) > max_bytes_) return {};

    std::string bytes(status.st_size, '\0');
    const size_t header = format.size() + key.size();
    if (bytes.size() < header ||
        read(file.descriptor, bytes.data(), bytes.size()) != status.st_size)
        return {};
    std::string content = bytes.substr(header);
    if (!bytes.starts_with(std::string(format) + digest({key, content}))) return {};
    futimens(file.descriptor, nullptr);
    return content;
}

void Cache::store(const std::string& key, std::string_view content) const {
    const std::string bytes = fmt::format("{}{}{}", format, digest({key, content}), content);
    if (bytes.size() > max_bytes_ / shards) return;
    const fs::path path = path_of(key);
    std::error_code error;
    fs::create_directories(path.parent_path(), error);

    std::string draft = path.parent_path() / fmt::format("draft-XXXXXX{}", extension);
    const File file{mkostemps(draft.data(), extension.size(), O_CLOEXEC)};
    if (file.descriptor < 0) return;
    if (write(file.descriptor, bytes.data(), bytes.size()) != std::ssize(bytes) ||
        rename(draft.c_str(), path.c_str()) != 0) {
        unlink(draft.c_str());
    }
    trim(path.parent_path(), max_bytes_ / shards);
}

}  // namespace lanefold::driver
