// A list of constants, given once for each width of float.
#pragma once

#include <initializer_list>

namespace lanefold::math {

struct Numbers {
    std::initializer_list<double> float32;
    std::initializer_list<double> float64;
};

}  // namespace lanefold::math
