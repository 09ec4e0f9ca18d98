// The `explain` report: the source of a kernel and its helpers, with each remark beside its line.
#pragma once

#include "front/lower.h"

namespace lanefold::driver {

std::string explanation(const ir::Kernel& kernel, const std::string& signature,
                        const std::vector<front::Definition>& functions);

}  // namespace lanefold::driver
