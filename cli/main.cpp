#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <list>
#include <map>

#include "commands.h"
#include "driver/compiling.h"

namespace lanefold::cli {
namespace {

struct Entry {
    std::string help;
    void (*describe)(Command&);
};

std::map<std::string, Entry>& registry() {
    static std::map<std::string, Entry> entries;
    return entries;
}

class Parser final : public Command {
public:
    Parser(CLI::App& app, ExitStatus& status) : app_(app), status_(status) {}

    Command& subcommand(const std::string& name, const std::string& help) override {
        app_.require_subcommand(1);
        return children_.emplace_back(*app_.add_subcommand(name, help), status_);
    }
    void required(const std::string& name, std::string& value, const std::string& help) override {
        app_.add_option(name, value, help)->required();
    }
    void required(const std::string& name, std::vector<std::string>& values,
                  const std::string& help) override {
        app_.add_option(name, values, help)->required();
    }
    void optional(const std::string& name, std::string& value, const std::string& help) override {
        app_.add_option(name, value, help)->capture_default_str();
    }
    void flag(const std::string& name, bool& value, const std::string& help) override {
        app_.add_flag(name, value, help);
    }
    void on_run(std::function<ExitStatus()> action) override {
        app_.callback([this, action = std::move(action)] { status_ = driver::compiling(action); });
    }

private:
    CLI::App& app_;
    ExitStatus& status_;
    std::list<Parser> children_;
};

ExitStatus run(int argc, char** argv) {
    CLI::App app("Lanefold, a kernel compiler for plain Python loops", "lanefold");
    app.set_version_flag("--version", LANEFOLD_VERSION);
    ExitStatus status = ExitStatus::Success;
    Parser root(app, status);
    for (const auto& [name, entry] : registry()) entry.describe(root.subcommand(name, entry.help));
    try {
        app.parse(argc, argv);
        if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
            throw std::runtime_error("cannot write to the standard output");
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? ExitStatus::Success : ExitStatus::Usage;
    } catch (const std::bad_alloc&) {
        std::fputs("lanefold: out of memory\n", stderr);
        return ExitStatus::Usage;
    } catch (const std::exception& error) {
        fmt::print(stderr, "lanefold: {}\n", error.what());
        return ExitStatus::Usage;
    }
    return status;
}

}  // namespace

Registration::Registration(std::string name, std::string help, void (*describe)(Command&)) {
    registry()[std::move(name)] = {std::move(help), describe};
}

}  // namespace lanefold::cli

int main(int argc, char** argv) { return static_cast<int>(lanefold::cli::run(argc, argv)); }
