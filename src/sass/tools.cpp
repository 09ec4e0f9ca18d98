#include "sass/tools.h"

#include <fmt/core.h>

#include <algorithm>

#include "sass/scan.h"
#include "support/environment.h"
#include "support/os.h"

namespace lanefold::sass {
namespace {

namespace fs = std::filesystem;
using support::variable;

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
    if (const fs::path library = os::own_library(); !library.empty()) {
        const fs::path above = library.parent_path().parent_path();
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

}  // namespace

fs::path find_tool(std::string_view name) {
    for (const fs::path& folder : tool_folders()) {
        if (os::is_executable(folder / name)) return fs::absolute(folder / name);
    }
    throw Error(fmt::format(
        "cannot find {}. Run `pip install nvidia-cuda-{}`, or set LANEFOLD_CUDA_BIN to its folder",
        name, name == "ptxas" || name == "fatbinary" ? "nvcc" : name));
}

std::string run_tool(std::string_view name, std::vector<std::string> arguments,
                     const std::function<void(std::string_view)>& take, const fs::path& folder) {
    arguments.insert(arguments.begin(), find_tool(name));
    auto [status, signal, errors] =
        with_own_errors([&] { return os::run_program(std::move(arguments), take, folder); });
    if (signal != 0) throw ToolFailed(fmt::format("{} was stopped by signal {}", name, signal));
    if (status == 0) return errors;
    if (errors.empty()) throw ToolFailed(fmt::format("{} failed with status {}", name, status));
    std::ranges::replace(errors, '\n', ' ');
    throw ToolFailed(std::string(trim(errors.substr(0, 1000))));
}

}  // namespace lanefold::sass
