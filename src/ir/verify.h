// Checks types, scopes and structure.
#pragma once

#include <stdexcept>

#include "ir/kernel.h"

namespace lanefold::ir {

struct MalformedKernel : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// What is wrong with the types of such a node, or an empty string.
std::string type_error(Op op, Type type, std::span<const Value> operands, uint64_t payload);

void verify(const Kernel& kernel);

}  // namespace lanefold::ir
