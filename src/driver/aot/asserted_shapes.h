// A C object is compiled for no call, so its first checks are all that tell the front end a shape.
#pragma once

#include "driver/specialization.h"

namespace lanefold::driver {

// As `lower_with`, but an extent is a constant if the kernel begins by checking that it is one.
front::Lowered lower_with_asserted_shapes(front::Invocation& invocation,
                                          const target::Settings& settings);

}  // namespace lanefold::driver
