// Translates IR to LLVM IR.
#pragma once

#include <string>

#include "target/llvm/routines.h"
#include "target/settings.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace lanefold::target {

// Needs IR with no Call left. The function has the type of runtime::Routine, and calls the
// runtime's services by name. The bodies of its threaded loops join it in the module.
llvm::Function* emit(const Routine& routine, const std::string& name, const Sites& sites,
                     const Machine& machine, llvm::Module& module);

}  // namespace lanefold::target
