// Turns the labels and addresses that jumps and calls name into instruction indices.
#pragma once

#include <string>

#include "sass/model/code.h"

namespace lanefold::sass {

struct BadTarget {
    int listing_line = 0;
    std::string message;
};

// Throws BadTarget. A jump whose targets the listing does not give leaves the kernel not checked.
void resolve_targets(Kernel& kernel);

}  // namespace lanefold::sass
