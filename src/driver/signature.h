// Argument types as text: "f32, f32[::1], f32[:, :]", where ::1 marks an axis of unit stride.
// `int`, `float` and `bool` are Python's scalars, and brackets make a tuple.
#pragma once

#include "front/lower.h"

namespace lanefold::driver {

std::string signature_text(const std::vector<front::Datum>& arguments);

// Types the function's parameters by the signature or, if that is empty, by their annotations.
// Lanes are numbered from 0. Throws front::CompileError.
front::Invocation invocation_of(const front::Datum& function, const std::string& signature);

}  // namespace lanefold::driver
