// The subcommands of `lanefold`. Each lives in a file of its own.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace lanefold::cli {

enum class ExitStatus { Success = 0, InputHasErrors = 1, Usage = 2 };

// A subcommand's options. It keeps CLI11, which is slow to compile, in main.cpp alone.
class Command {
public:
    virtual ~Command() = default;

    virtual Command& subcommand(const std::string& name, const std::string& help) = 0;
    // A name with no leading dash is positional. "-o,--output" gives two spellings.
    virtual void required(const std::string& name, std::string& value, const std::string& help) = 0;
    virtual void required(const std::string& name, std::vector<std::string>& values,
                          const std::string& help) = 0;
    virtual void optional(const std::string& name, std::string& value, const std::string& help) = 0;
    virtual void flag(const std::string& name, bool& value, const std::string& help) = 0;
    // An exception that escapes `action` is printed, and gives ExitStatus::Usage.
    virtual void on_run(std::function<ExitStatus()> action) = 0;
};

// A subcommand's file defines one of these at namespace scope.
struct Registration {
    Registration(std::string name, std::string help, void (*describe)(Command&));
};

}  // namespace lanefold::cli
