// How a file adds its part to the extension module, lanefold._native.
#pragma once

#include "threads.h"

namespace lanefold::python {

// A file with bindings defines one of these at namespace scope.
struct Registration {
    explicit Registration(void (*bind)(nb::module_&));
};

}  // namespace lanefold::python
