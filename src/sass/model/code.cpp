#include "sass/model/code.h"

#include "sass/scan.h"

namespace lanefold::sass {

std::string register_name(Register reg) {
    constexpr const char* prefixes[] = {"R", "P", "UR", "UP"};
    return prefixes[int(file_of(reg))] + std::to_string(reg % 256);
}

int sm_number(std::string_view architecture) {
    if (!consume(architecture, "sm_")) return 0;
    if (architecture.ends_with('a') || architecture.ends_with('f')) architecture.remove_suffix(1);
    return architecture.size() > 3 ? 0 : int(parse_number(architecture).value_or(0));
}

}  // namespace lanefold::sass
