#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "support/error.h"
#include "support/linux/descriptor.h"
#include "support/os.h"

namespace lanefold::os {
namespace {

struct Start {
    char* const* arguments;
    const char* folder;
    int output;
    int errors;
    sigset_t mask;
    volatile int error;  // set by the child, which shares this memory
};

[[noreturn]] void fail(const std::string& program, int error) {
    throw support::Error(fmt::format("cannot run {}: {}", program, std::strerror(error)));
}

int wait_for(pid_t child) {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status;
}

// The parent's signal handlers must not run in the child, since they would change its memory.
[[noreturn]] void become_program(Start& start) {
    for (int signal = 1; signal < NSIG; ++signal) {
        struct sigaction action{};
        if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
            std::signal(signal, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, &start.mask, nullptr);
    // Either has the number of a standard stream, if the parent has closed that.
    const int output = fcntl(start.output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int errors = fcntl(start.errors, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0 &&
        (*start.folder == '\0' || chdir(start.folder) == 0))
        execv(start.arguments[0], start.arguments);
    start.error = errno;
    _exit(127);
}

// posix_spawn cannot change the child's folder before glibc 2.29.
pid_t spawn(std::vector<std::string>& arguments, int output, int errors, const char* folder) {
    std::vector<char*> pointers(arguments.size() + 1);
    std::ranges::transform(arguments, pointers.begin(), [](auto& text) { return text.data(); });
    Start start{pointers.data(), folder, output, errors};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &start.mask);
    const pid_t child = vfork();            // NOLINT(*-unsafe-functions,*.vfork)
    if (child == 0) become_program(start);  // NOLINT(*.Vfork)
    const int error = child < 0 ? errno : start.error;
    pthread_sigmask(SIG_SETMASK, &start.mask, nullptr);
    if (error == 0) return child;
    if (child > 0) wait_for(child);
    fail(arguments[0], error);
}

}  // namespace

int process_id() { return getpid(); }

Ending run_program(std::vector<std::string> arguments,
                   const std::function<void(std::string_view)>& take,
                   const std::filesystem::path& folder) {
    std::string buffer(1 << 16, '\0');
    const Descriptor errors(memfd_create("errors", MFD_CLOEXEC));
    int ends[2] = {-1, -1};
    if (errors < 0 || pipe2(ends, O_CLOEXEC) != 0) fail(arguments[0], errno);
    const Descriptor output(ends[0]);
    const pid_t child = spawn(arguments, Descriptor(ends[1]), errors, folder.c_str());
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
    buffer.resize(1 << 20);
    buffer.resize(std::max<ssize_t>(pread(errors, buffer.data(), buffer.size(), 0), 0));
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0,
            std::move(buffer)};
}

}  // namespace lanefold::os
