#include "ir/type.h"

#include <array>
#include <bit>
#include <charconv>

namespace lanefold::ir {
namespace {

constexpr std::array<std::string_view, 13> names = {
    "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64", "index", "ptr"};

}  // namespace

Scalar integer_scalar(int bits, bool is_signed) {
    const int first = static_cast<int>(is_signed ? Scalar::I8 : Scalar::U8);
    return static_cast<Scalar>(first + std::countr_zero(static_cast<unsigned>(bits / 8)));
}

std::string to_string(Type type) {
    const std::string name(names[static_cast<int>(type.scalar)]);
    return type.is_vector() ? name + "x" + std::to_string(type.lanes) : name;
}

std::optional<Type> parse_type(std::string_view text) {
    for (size_t k = 0; k < names.size(); ++k) {
        if (!text.starts_with(names[k])) continue;
        const std::string_view rest = text.substr(names[k].size());
        const auto scalar = static_cast<Scalar>(k);
        if (rest.empty()) return Type(scalar);
        unsigned lanes = 0;
        const char* end = rest.data() + rest.size();
        const bool is_count = rest[0] == 'x' && std::from_chars(rest.data() + 1, end, lanes).ptr == end;
        if (is_count && lanes <= max_lanes && std::has_single_bit(lanes)) {
            return Type(scalar, static_cast<int>(lanes));
        }
    }
    return std::nullopt;
}

}  // namespace lanefold::ir
