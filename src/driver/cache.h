// Compiled code on disk, shared by all of a user's processes.
//
// No fault of the disk is an error here: an entry that cannot be read whole and unchanged is
// missing, and one that cannot be written is dropped.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace lanefold::driver {

class Cache {
public:
    // In LANEFOLD_CACHE_DIR, or else the user's cache folder; nothing if there is none, or if
    // LANEFOLD_CACHE_MB is 0. Throws std::invalid_argument if that is not a number.
    static std::optional<Cache> from_environment();

    // Names all of these parts, and the build of this library.
    static std::string key(std::initializer_list<std::string_view> parts);

    std::optional<std::string> load(const std::string& key) const;
    void store(const std::string& key, std::string_view content) const;

private:
    Cache(std::filesystem::path folder, uint64_t max_bytes)
        : folder_(std::move(folder)), max_bytes_(max_bytes) {}

    std::filesystem::path path_of(const std::string& key) const;

    std::filesystem::path folder_;
    uint64_t max_bytes_;
};

}  // namespace lanefold::driver
