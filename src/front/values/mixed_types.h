// NumPy's functions choose dtypes by their arguments. These make cases of an argument whose parts
// have types that depend on the path, so that each case has one dtype.
#pragma once

#include "front/values/merge.h"

namespace lanefold::front {

// A complex number as such cases. Any other object stays as it is.
Object with_complex_cases(ir::Context& context, const Object& object);

// If the object is or holds a sequence of numbers of which some have several types, applies `use`
// to it once for each dtype that an array of them may have. Otherwise gives nothing.
Object for_each_dtype(Arrays& arrays, const Object& object,
                      const std::function<Object(const Object&)>& use);

}  // namespace lanefold::front
