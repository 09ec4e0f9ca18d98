// Resolves names in a parsed module, without running it.
//
// A name stands for the last import, `def` or plain assignment that binds it at the top level.
// One that other top-level code may rebind or modify is unsupported, since its value is unknown.
#pragma once

#include "front/datum.h"

namespace lanefold::front {

// The resolver sees the module as it is after its last statement.
std::shared_ptr<Resolver> module_resolver(std::shared_ptr<const Module> module);

}  // namespace lanefold::front
