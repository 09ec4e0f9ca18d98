#include "front/syntax/unicode.h"

#include <llvm/Support/Unicode.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace lanefold::front {

std::string normalized_name(const std::string& written) {
    if (std::ranges::none_of(written, [](char byte) { return (byte & 0x80) != 0; })) return written;
    const std::unique_ptr<void, decltype(&std::free)> normal(
        utf8proc_NFKC(reinterpret_cast<const utf8proc_uint8_t*>(written.c_str())), &std::free);
    return normal ? static_cast<const char*>(normal.get()) : written;
}

std::optional<char32_t> character_named(std::string_view name) {
    const auto found = llvm::sys::unicode::nameToCodepointLooseMatching(name);
    return found ? std::optional(found->CodePoint) : std::nullopt;
}

}  // namespace lanefold::front
