// An entry is a file: the format's name, a digest of the key and the content, and the content. It
// is renamed into place whole, so there are no locks. Entries are spread over 16 folders, and a
// write trims only its own, which keeps it quick however many there are.
#include "driver/cache.h"

#include <fmt/core.h>
#include <llvm-c/blake3.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "support/environment.h"
#include "support/os.h"

namespace lanefold::driver {
namespace {

namespace fs = std::filesystem;
using support::variable;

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

fs::path folder_from_environment() {
    if (const fs::path own = variable("LANEFOLD_CACHE_DIR"); !own.empty()) {
        std::error_code error;
        return fs::absolute(own, error);
    }
    if (const fs::path all = variable("XDG_CACHE_HOME"); all.is_absolute()) return all / "lanefold";
    const fs::path home = variable("HOME");
    return home.is_absolute() ? home / ".cache" / "lanefold" : fs::path();
}

// Removes the entries that were used longest ago, and with them what killed writers left.
void trim(const fs::path& shard, uint64_t max_bytes) {
    std::vector<std::pair<os::FileUse, fs::path>> entries;
    std::error_code error;
    for (fs::directory_iterator it(shard, error), end; !error && it != end; it.increment(error)) {
        if (it->path().extension() != extension) continue;
        if (const auto use = os::use_of(it->path())) entries.emplace_back(*use, it->path());
    }
    std::ranges::sort(entries, std::greater(), [](const auto& entry) { return entry.first.last; });
    uint64_t total = 0;
    for (const auto& [use, path] : entries) {
        total += (use.bytes + disk_block - 1) / disk_block * disk_block;
        if (total > max_bytes) fs::remove(path, error);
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
    if (folder.empty() || megabytes == 0 || os::own_build_id().empty()) return {};
    return Cache(std::move(folder), uint64_t{megabytes} << 20);
}

std::string Cache::key(std::initializer_list<std::string_view> parts) {
    return digest({os::own_build_id(), digest(parts)});
}

fs::path Cache::path_of(const std::string& key) const {
    return folder_ / key.substr(0, 1) / (key + std::string(extension));
}

std::optional<std::string> Cache::load(const std::string& key) const {
    // It holds machine code, so it must be the user's own.
    const std::optional<std::string> bytes = os::read_private_file(path_of(key), max_bytes_);
    const size_t header = format.size() + key.size();
    if (!bytes || bytes->size() < header) return {};
    std::string content = bytes->substr(header);
    if (!bytes->starts_with(std::string(format) + digest({key, content}))) return {};
    return content;
}

void Cache::store(const std::string& key, std::string_view content) const {
    const std::string bytes = fmt::format("{}{}{}", format, digest({key, content}), content);
    if (bytes.size() > max_bytes_ / shards) return;
    const fs::path path = path_of(key);
    std::error_code error;
    fs::create_directories(path.parent_path(), error);
    os::write_private_file(path, bytes);
    trim(path.parent_path(), max_bytes_ / shards);
}

}  // namespace lanefold::driver
