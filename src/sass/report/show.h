// A kernel's listing, for people and for tools.
#pragma once

#include <span>
#include <string>

#include "lanefold/sass.h"
#include "sass/model/code.h"

namespace lanefold::sass {

// Control codes in CuAssembler's notation. The barriers' lifetimes and the report's hazards are
// comments, so that the text reads back.
std::string listing_text(const Kernel& kernel, const KernelReport& report);

// One JSON object, and the document that holds several.
std::string listing_json(const Kernel& kernel, const KernelReport& report);
std::string listings_json(std::span<const std::string> kernels);

std::string fix_json(size_t changed, std::span<const Unrepaired> left);

}  // namespace lanefold::sass
