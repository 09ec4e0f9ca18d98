// Compiles a live function ahead of time, with the values that its names have now.
#pragma once

#include "bindings.h"

namespace lanefold::python {

// The bytes of each file, by its name. `request` is a Request of lanefold/_export.py.
nb::dict exported_files(nb::handle function, nb::handle request);

}  // namespace lanefold::python
