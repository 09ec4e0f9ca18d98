#include "support/files.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstring>
#include <memory>

#include "support/os.h"

namespace lanefold::support {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view action, const fs::path& file, int error) {
    throw Error(fmt::format("cannot {} {}: {}", action, file.string(), std::strerror(error)));
}

// Returns 0 or an errno.
int write_all(const fs::path& file, const char* mode, std::string_view contents) {
    std::FILE* stream = std::fopen(file.c_str(), mode);
    if (!stream) return errno;
    const bool written =
        std::fwrite(contents.data(), 1, contents.size(), stream) == contents.size();
    return std::fclose(stream) == 0 && written ? 0 : errno;
}

}  // namespace

void read_pieces(const fs::path& file, const std::function<bool(std::string_view)>& take) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "rbe"),
                                                                 std::fclose);
    if (!stream) fail("read", file, errno);
    std::string buffer(1 << 20, '\0');
    for (bool more = true; more;) {
        const size_t size = std::fread(buffer.data(), 1, buffer.size(), stream.get());
        if (std::ferror(stream.get())) fail("read", file, errno);
        more = take({buffer.data(), size}) && size == buffer.size();
    }
}

std::string read_file(const fs::path& file, size_t limit) {
    std::string contents;
    read_pieces(file, [&](std::string_view piece) {
        contents += piece;
        return contents.size() <= limit;
    });
    return contents;
}

void write_file(const fs::path& file, std::string_view contents) {
    std::error_code ignored;
    // Renaming would replace a pipe or a device.
    if (fs::exists(file, ignored) && !fs::is_regular_file(file, ignored)) {
        if (const int error = write_all(file, "wbe", contents)) fail("write", file, error);
        return;
    }
    const fs::path target = fs::exists(file, ignored) ? fs::canonical(file) : file;
    const fs::path partial =
        target.parent_path() /
        fmt::format(".lanefold-{}-{:x}.partial", os::process_id(), os::this_thread());
    int error = write_all(partial, "wbxe", contents);
    if (error == 0 && std::rename(partial.c_str(), target.c_str()) != 0) error = errno;
    if (error == 0) return;
    fs::remove(partial, ignored);
    fail("write", file, error);
}

void copy_execute_permission(const fs::path& from, const fs::path& to) {
    using enum fs::perms;
    std::error_code error;
    const fs::perms execute =
        fs::status(from, error).permissions() & (owner_exec | group_exec | others_exec);
    if (execute != none && fs::is_regular_file(to, error))
        fs::permissions(to, execute, fs::perm_options::add, error);
    if (error) fail("write", to, error.value());
}

void require_different(const fs::path& input, const fs::path& output) {
    std::error_code missing;
    if (fs::equivalent(input, output, missing)) {
        throw Error(
            fmt::format("the output {} is the input, which is never changed", output.string()));
    }
}

TemporaryFolder::TemporaryFolder() {
    std::error_code error;
    const fs::path parent = fs::temp_directory_path(error);
    if (error) throw Error("there is no folder for temporary files; check TMPDIR");
    std::optional<fs::path> made = os::make_private_folder(fs::absolute(parent) / "lanefold-");
    if (!made) fail("create a folder in", parent, errno);
    path_ = std::move(*made);
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

}  // namespace lanefold::support
