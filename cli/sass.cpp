// `lanefold sass check|show|fix`.
#include "lanefold/sass.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "commands.h"
#include "sass/files.h"
#include "sass/report/describe.h"
#include "sass/report/show.h"

namespace lanefold::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

// Draws on a terminal while a fat binary is read. Its cubins lie in a temporary folder meanwhile,
// so an interrupt unwinds the stack before it ends the program.
class ProgressBar {
public:
    ProgressBar() = default;
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar() {
        if (drawn_) std::fputs("\r\x1b[K", stderr);
        if (!catching_) return;
        for (const int signal : signals) std::signal(signal, SIG_DFL);
        if (interrupted != 0) std::raise(interrupted);
    }

    void update(size_t done, size_t total) {
        if (interrupted != 0) throw sass::Error("interrupted");
        if (!catching_) {
            for (const int signal : signals) {
                std::signal(signal, [](int number) { interrupted = number; });
            }
            catching_ = true;
        }
        if (total < 2 || !isatty(STDERR_FILENO)) return;
        constexpr size_t width = 40;
        fmt::print(stderr, "\r[{:<{}}] {}/{} cubins", std::string(width * done / total, '#'), width,
                   done, total);
        drawn_ = true;
    }

private:
    static constexpr int signals[] = {SIGINT, SIGTERM};
    bool drawn_ = false;
    bool catching_ = false;
};

struct Arguments {
    std::string file;
    std::string output;
    bool json = false;
    sass::Options options;

    void declare(Command& command) {
        command.required("file", file,
                         "A cubin, fat binary, library, listing or text with control codes");
        command.flag("--strict", options.strict, "Use the conservative straight-line rules");
        command.flag("--json", json, "Write JSON");
        command.optional(
            "--arch", options.architecture,
            "Read only this architecture's code, and assume it for text that names none");
        command.optional("--kernel", options.kernel,
                         "Only the kernels whose name fits this pattern, such as '*gemm*'");
    }

    template <class Read>
    auto with_progress(Read read) const {
        if (!output.empty()) sass::require_different(file, output);
        ProgressBar bar;
        sass::Options watched = options;
        watched.progress = [&](size_t done, size_t total) { bar.update(done, total); };
        return read(watched);
    }

    void emit(const std::string& text) const {
        if (!output.empty()) return sass::write_file(output, text);
        fmt::print("{}", text);
    }
};

ExitStatus check(const Arguments& arguments) {
    const sass::Report report = arguments.with_progress(
        [&](const sass::Options& options) { return sass::check(arguments.file, options); });
    arguments.emit(arguments.json ? report.json() : report.text());
    return report.clean() ? ExitStatus::Success : ExitStatus::InputHasErrors;
}

ExitStatus show(const Arguments& arguments) {
    const sass::Format format = arguments.json ? sass::Format::Json : sass::Format::Text;
    arguments.emit(arguments.with_progress(
        [&](const sass::Options& options) { return sass::show(arguments.file, options, format); }));
    return ExitStatus::Success;
}

ExitStatus fix(const Arguments& arguments) {
    size_t changed = 0;
    std::vector<sass::Unrepaired> left;
    bool written = true;
    try {
        changed = arguments.with_progress([&](const sass::Options& options) {
            return sass::fix(arguments.file, arguments.output, options);
        });
    } catch (const sass::CannotFix& error) {
        fmt::print(stderr, "lanefold: cannot fix {} of {}:\n{}\n",
                   sass::count_of(error.left.size(), "kernel"), arguments.file, error.what());
        changed = error.changed;
        left = error.left;
        written = error.written;
    }
    if (!written) {
        fmt::print(stderr, "Nothing was written.\n");
    } else if (!arguments.json) {
        fmt::print(stderr, "{}: {} changed\n", arguments.output,
                   sass::count_of(changed, "control word"));
    }
    if (arguments.json) fmt::print("{}", sass::fix_json(changed, left));
    if (written && arguments.options.tighten)
        fmt::print(stderr, "No GPU has confirmed that tightened code is safe. Test it on one.\n");
    return left.empty() ? ExitStatus::Success : ExitStatus::InputHasErrors;
}

void describe_sass(Command& command) {
    static Arguments arguments;
    auto add = [&](const char* name, const char* help,
                   ExitStatus (*action)(const Arguments&)) -> Command& {
        Command& subcommand = command.subcommand(name, help);
        arguments.declare(subcommand);
        subcommand.on_run([action] { return action(arguments); });
        return subcommand;
    };
    add("check", "Report missing waits and short stalls", check)
        .optional("-o,--output", arguments.output, "Write the report to a file");
    add("show", "List the code with its control words, barrier lifetimes and loops", show)
        .optional("-o,--output", arguments.output, "Write the listing to a file");
    Command& fixing = add("fix", "Write a copy whose control words are safe", fix);
    fixing.required("-o,--output", arguments.output, "The new file");
    fixing.flag("--tighten", arguments.options.tighten,
                "Also remove needless waits and stalls (not confirmed on a GPU)");
}

const Registration sass_command("sass", "Find and repair scheduling hazards in NVIDIA machine code",
                                describe_sass);

}  // namespace
}  // namespace lanefold::cli
