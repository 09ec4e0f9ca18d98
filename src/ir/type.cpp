#include "ir/type.h"

#include <array>
#include <bit>
#include <charconv>

namespace lanefold::ir {
namespace {

constexpr std::array<std::string_view, 15> names = {"bool", "i8",  "i16",  "i32",   "i64",
                                                    "u8",   "u16", "u32",  "u64",   "f32",
                                                    "f64",  "f16", "bf16", "index", "ptr"};

}  // namespace

Scalar integer_scalar(int bits, bool is_signed) {
    const int first = static_cast<int>(is_signed ? Scalar::I8 : Scalar::U8);
    return static_cast<Scalar>(first + std::countr_zero(static_cast<unsigned>(bits / 8)));
}

std::string to_string(Type type) {
    std::string name(names[static_cast<int>(type.scalar)]);
    if (!type.is_vector()) return name;
    return name + "x" + std::to_string(type.lanes) + (type.is_scalable ? "s" : "");
}

std::optional<Type> parse_type(std::string_view text) {
    for (size_t k = 0; k < names.size(); ++k) {
        if (!text.starts_with(names[k]) || Type(static_cast<Scalar>(k)).is_half()) continue;
        std::string_view rest = text.substr(names[k].size());
        Type type = static_cast<Scalar>(k);
        if (rest.empty()) return type;
        if (rest[0] != 'x') continue;
        type.is_scalable = rest.ends_with('s');
        if (type.is_scalable) rest.remove_suffix(1);
        const char* end = rest.data() + rest.size();
        const auto [stop, error] = std::from_chars(rest.data() + 1, end, type.lanes);
        const bool is_count = stop == end && error == std::errc();
        if (is_count && type.lanes <= max_lanes && std::has_single_bit(type.lanes) &&
            (type.is_vector() || !type.is_scalable))
            return type;
    }
    return std::nullopt;
}

}  // namespace lanefold::ir
