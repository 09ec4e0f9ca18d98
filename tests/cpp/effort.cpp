#include "effort.h"

#include <cmath>
#include <cstdlib>
#include <string>

namespace lanefold {

int effort(int usual) {
    const char* factor = std::getenv("LANEFOLD_SWEEP");
    return factor == nullptr ? usual : static_cast<int>(std::ceil(usual * std::stod(factor)));
}

}  // namespace lanefold
