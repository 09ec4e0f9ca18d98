// Lends the runtime NumPy's own sorts, and the loops of its gufuncs for LAPACK and the FFT.
#pragma once

#include <string>

namespace lanefold::python {

// See front::Invocation::borrow. A loop has the same number in every process, as the cache needs.
int borrow_from_numpy(const std::string& name, const std::string& dtype);

}  // namespace lanefold::python
