// Runs the simplifier for tests, noting which rules fire. A rule that none fires fails the suite.
#pragma once

#include <string>

#include "ir/kernel.h"
#include "simplify/trace.h"
#include "target/settings.h"

namespace lanefold::simplify {

Trace counting_trace();
void simplify_counted(ir::Kernel& kernel, const target::Settings& settings = {});

// The body is IR text. It may use %A and %B (f32, %n long), %C (i32, 16 long), %D (i8, %n long),
// the integers %n, %m and %k, the float %f and the condition %g.
ir::Kernel kernel_with(const std::string& body);
// The statements and yields as text, without the lines that only name an array.
std::string body_of(const ir::Kernel& kernel);

}  // namespace lanefold::simplify
