// A plan is a list of steps, each a line of text that names a primitive and the loops to apply it
// to:
//
//     split k by 64          # blocked, so that most of its work is a product
//     cut i from k
//
// A loop's label is the name of its index, with a number if that is taken: k, k.2, k_strip.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::schedule {

struct Step {
    std::string text;
    std::string reason;  // what `explain` says of it
};
using Plan = std::vector<Step>;

// A step that is malformed, or that would change what the kernel does.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

std::string print(const Plan& plan);
Plan parse_plan(std::string_view text);

// The summary of each nest, in the labels that a plan would use.
std::string print_summaries(ir::Kernel& kernel, const target::Settings& settings);

// Throws a Refusal that names the step.
void replay(const Plan& plan, ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::schedule
