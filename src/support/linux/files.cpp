#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "support/linux/descriptor.h"
#include "support/os.h"

namespace lanefold::os {

namespace fs = std::filesystem;

bool is_executable(const fs::path& file) { return access(file.c_str(), X_OK) == 0; }

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

bool fits_wildcards(const std::string& pattern, const std::string& text) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::optional<fs::path> make_private_folder(const fs::path& name) {
    std::string whole = name.string() + "XXXXXX";
    if (mkdtemp(whole.data()) == nullptr) return {};
    return whole;
}

std::optional<std::string> read_private_file(const fs::path& file, uint64_t max_bytes) {
    const Descriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (opened < 0 || fstat(opened, &status) != 0) return {};
    const bool is_trusted = (status.st_uid == geteuid() || status.st_uid == 0) &&
                            (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
    if (!is_trusted || !S_ISREG(status.st_mode) || uint64_t(status.st_size) > max_bytes) return {};
    std::string contents(status.st_size, '\0');
    if (read(opened, contents.data(), contents.size()) != status.st_size) return {};
    futimens(opened, nullptr);
    return contents;
}

void write_private_file(const fs::path& file, std::string_view contents) {
    const std::string extension = file.extension();
    std::string draft = file.parent_path() / ("draft-XXXXXX" + extension);
    const Descriptor opened(mkostemps(draft.data(), static_cast<int>(extension.size()), O_CLOEXEC));
    if (opened < 0) return;
    if (write(opened, contents.data(), contents.size()) != std::ssize(contents) ||
        rename(draft.c_str(), file.c_str()) != 0) {
        unlink(draft.c_str());
    }
}

std::optional<FileUse> use_of(const fs::path& file) {
    struct stat status{};
    if (lstat(file.c_str(), &status) != 0) return {};
    return FileUse{std::chrono::seconds(status.st_mtim.tv_sec) +
                       std::chrono::nanoseconds(status.st_mtim.tv_nsec),
                   uint64_t(status.st_size)};
}

}  // namespace lanefold::os
