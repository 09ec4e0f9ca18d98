#include "front/syntax/unicode.h"

#include <llvm/Support/Unicode.h>
#include <utf8proc.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>

namespace lanefold::front {

std::string normalized_name(const std::string& written) {
    if (std::ranges::none_of(written, [](char byte) { return (byte & 0x80) != 0; })) return written;
    const std::unique_ptr<void, decltype(&std::free)> normal(
        utf8proc_NFKC(reinterpret_cast<const utf8proc_uint8_t*>(written.c_str())), &std::free);
    return normal ? static_cast<const char*>(normal.get()) : written;
}

std::u32string code_points(std::string_view text) {
    std::u32string codes;
    // It has no need to refuse a lone surrogate, which an escape can give.
    for (const char byte : text) {
        const int ones = std::countl_one(static_cast<uint8_t>(byte));
        if (ones != 1 || codes.empty()) codes.push_back(0);
        codes.back() = codes.back() << 6 | (byte & (0x7F >> ones));
    }
    return codes;
}

std::optional<char32_t> character_named(std::string_view name) {
    const auto found = llvm::sys::unicode::nameToCodepointLooseMatching(name);
    return found ? std::optional(found->CodePoint) : std::nullopt;
}

}  // namespace lanefold::front
