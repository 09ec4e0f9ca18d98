#include "sass/tools.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "sass/scan.h"

namespace lanefold::sass {
namespace {

namespace fs = std::filesystem;

std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

// Newest first, going by the names.
std::vector<fs::path> children(const fs::path& folder, std::string_view prefix) {
    std::vector<fs::path> found;
    std::error_code missing;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
        if (entry.path().filename().string().starts_with(prefix)) found.push_back(entry.path());
    }
    std::sort(found.rbegin(), found.rend());
    return found;
}

std::vector<fs::path> tool_folders() {
    if (const std::string_view chosen = variable("LANEFOLD_CUDA_BIN"); !chosen.empty()) {
        return {chosen};
    }

    std::vector<fs::path> folders;
    auto add_packages = [&](const fs::path& site_packages) {
        for (const fs::path& package : children(site_packages / "nvidia", "cu")) {
            folders.push_back(package / "bin");
        }
    };
    auto add_environment = [&](const fs::path& root) {
        for (const fs::path& python : children(root / "lib", "python")) {
            add_packages(python / "site-packages");
        }
    };
    if (Dl_info self{}; dladdr(reinterpret_cast<void*>(&find_tool), &self) != 0) {
        std::error_code unresolved;
        const fs::path above =
            fs::canonical(self.dli_fname, unresolved).parent_path().parent_path();
        // The library is in site-packages/lanefold[/lib], or in a checkout's build/PRESET.
        for (const fs::path& folder : {above, above.parent_path()}) {
            if (folder.filename().string().ends_with("-packages")) add_packages(folder);
        }
        if (above.filename() == "build") add_environment(above.parent_path() / ".venv");
    }
    if (const std::string_view root = variable("VIRTUAL_ENV"); !root.empty()) add_environment(root);
    for (std::string_view rest = variable("PATH"); !rest.empty(); rest = after(rest, ":")) {
        if (!rest.starts_with(':')) folders.emplace_back(before(rest, ':'));
    }
    const std::string_view toolkit = variable("CUDA_HOME");
    folders.push_back(fs::path(toolkit.empty() ? "/usr/local/cuda" : toolkit) / "bin");
    return folders;
}

class Descriptor {
public:
    explicit Descriptor(int number) : number_(number) {
        if (number < 0) {
            throw Error(fmt::format("cannot start a program: {}", std::strerror(errno)));
        }
    }
    ~Descriptor() { close(number_); }
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;

    operator int() const { return number_; }

private:
    int number_;
};

pid_t spawn(std::vector<std::string>& arguments, int output, int errors, const fs::path& folder) {
    std::vector<char*> pointers(arguments.size() + 1);
    std::transform(arguments.begin(), arguments.end(), pointers.begin(),
                   [](std::string& argument) { return argument.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    pid_t child = 0;
    const int error = posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        throw Error(fmt::format("cannot run {}: {}", arguments[0], std::strerror(error)));
    }
    return child;
}

int wait_for(pid_t child) {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status;
}

}  // namespace

fs::path find_tool(std::string_view name) {
    for (const fs::path& folder : tool_folders()) {
        if (access((folder / name).c_str(), X_OK) == 0) return fs::absolute(folder / name);
    }
    throw Error(fmt::format(
        "cannot find {}. Run `pip install nvidia-cuda-{}`, or set LANEFOLD_CUDA_BIN to its folder",
        name, name == "ptxas" || name == "fatbinary" ? "nvcc" : name));
}

std::string run_tool(std::string_view name, std::vector<std::string> arguments,
                     const std::function<void(std::string_view)>& take, const fs::path& folder) {
    arguments.insert(arguments.begin(), find_tool(name));
    const Descriptor errors(memfd_create("errors", MFD_CLOEXEC));
    int ends[2] = {-1, -1};
    const Descriptor output(pipe2(ends, O_CLOEXEC) == 0 ? ends[0] : -1);
    const pid_t child = spawn(arguments, Descriptor(ends[1]), errors, folder);

    std::string buffer(1 << 16, '\0');
    try {
        for (ssize_t size = 0;
             (size = TEMP_FAILURE_RETRY(read(output, buffer.data(), buffer.size()))) > 0;) {
            if (take) take({buffer.data(), size_t(size)});
        }
    } catch (...) {
        kill(child, SIGKILL);
        wait_for(child);
        throw;
    }
    const int status = wait_for(child);
    buffer.resize(status == 0 ? 1 << 20 : 1000);
    buffer.resize(std::max<ssize_t>(pread(errors, buffer.data(), buffer.size(), 0), 0));
    if (status == 0) return buffer;
    if (WIFSIGNALED(status)) {
        throw ToolFailed(fmt::format("{} was stopped by signal {}", name, WTERMSIG(status)));
    }
    std::replace(buffer.begin(), buffer.end(), '\n', ' ');
    throw ToolFailed(buffer.empty()
                         ? fmt::format("{} failed with status {}", name, WEXITSTATUS(status))
                         : std::string(trim(buffer)));
}

}  // namespace lanefold::sass
