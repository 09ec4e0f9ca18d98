// The front end's entry: from a Python function and the types of its arguments to IR.
#pragma once

#include "front/datum.h"
#include "ir/kernel.h"

namespace lanefold::front {

struct Invocation {
    Datum function;
    std::vector<Datum> arguments;
    std::vector<std::string> keywords;  // the names of the last arguments
    bool bounds = true;
};

struct Definition {
    std::shared_ptr<const Module> module;
    const Node* node;
};

struct Lowered {
    ir::Kernel kernel;  // its parameters are the lanes, up to the last one that it uses
    Datum result;       // its lanes number the kernel's results
    std::vector<Definition> functions;  // the kernel, then the helpers that it reaches
};

// Throws CompileError.
Lowered lower(const Invocation& invocation);

// Whether the language knows the module or function of this full name.
bool is_builtin(const std::string& name);

// The full name of the builtin that an Expression stands for, or an empty string.
std::string builtin_name(const Datum& expression);

}  // namespace lanefold::front
