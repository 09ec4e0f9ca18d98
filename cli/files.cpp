#include "files.h"

#include <cerrno>
#include <fstream>
#include <system_error>

namespace lanefold::cli {

std::string read_file(const std::filesystem::path& path, size_t limit) {
    std::ifstream file(path, std::ios::binary);
    std::string text;
    for (char block[1 << 16]; file && text.size() <= limit;)
        text.append(block, file.read(block, sizeof block).gcount());
    if (!file.is_open() || file.bad())
        throw std::system_error(errno, std::generic_category(), "cannot read " + path.string());
    return text;
}

void write_file(const std::filesystem::path& path, const std::string& contents) {
    std::ofstream file(path, std::ios::binary);
    if (!(file << contents << std::flush))
        throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

}  // namespace lanefold::cli
