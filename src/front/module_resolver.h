// Resolves names in a parsed module, without running it.
//
// A name stands for the last import, `def` or plain assignment that binds it at the top level.
// One that other top-level code may rebind or modify is unsupported, since its value is unknown.
#pragma once

#include "front/datum.h"

namespace lanefold::front {

// Gives the module that an import names, or null. It is read only to learn what `import *` binds.
using ModuleFinder = std::function<std::shared_ptr<const Module>(const std::string& name)>;

// The resolver sees the module as it is after its last statement.
std::shared_ptr<Resolver> module_resolver(const std::shared_ptr<const Module>& module,
                                          ModuleFinder find_module);

// For a file of the library, whose statements only bind names.
std::shared_ptr<Resolver> library_resolver(const std::shared_ptr<const Module>& module);

}  // namespace lanefold::front
