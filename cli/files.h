// Whole files. Each function throws std::runtime_error, which names the file and the cause.
#pragma once

#include <filesystem>
#include <string>

namespace lanefold::cli {

// It stops a little past `limit` bytes, so that the caller can refuse a file with no end.
std::string read_file(const std::filesystem::path& path, size_t limit);

void write_file(const std::filesystem::path& path, const std::string& contents);

}  // namespace lanefold::cli
