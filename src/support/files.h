// Reading and writing whole files. Every failure is an Error that names the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "support/error.h"

namespace lanefold::support {

// Passes the file on in pieces of at most 1 MiB, for as long as `take` returns true.
void read_pieces(const std::filesystem::path& file,
                 const std::function<bool(std::string_view)>& take);
// It stops a little past `limit` bytes, so that the caller can refuse a file with no end.
std::string read_file(const std::filesystem::path& file, size_t limit = SIZE_MAX);

// Either all of `contents` arrives, or `file` stays as it was.
void write_file(const std::filesystem::path& file, std::string_view contents);

// A copy of a program must run too.
void copy_execute_permission(const std::filesystem::path& from, const std::filesystem::path& to);

// Refuses an output that is the input under any name.
void require_different(const std::filesystem::path& input, const std::filesystem::path& output);

class TemporaryFolder {
public:
    TemporaryFolder();
    ~TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;

    const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

}  // namespace lanefold::support
