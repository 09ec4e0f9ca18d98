// The types of IR values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lanefold::ir {

// Sized integers wrap. Index is the affine layer's integer: a program promises that it never
// overflows 64 bits, and `lower-index` turns it into I64.
enum class Scalar : uint8_t {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    // float16 and bfloat16 are the front end's own. It turns them into their bits, as U16.
    F16,
    BF16,
    Index,
    Pointer
};

struct Type {
    Scalar scalar = Scalar::Bool;
    // A scalable vector has `lanes` times the machine's vector scale, which Op::Scaled tells.
    bool is_scalable = false;
    uint16_t lanes = 1;

    constexpr Type() = default;
    constexpr Type(Scalar element, int count = 1) : scalar(element), lanes(count) {}
    bool operator==(const Type&) const = default;

    constexpr bool is_vector() const { return lanes > 1; }
    constexpr bool is_bool() const { return scalar == Scalar::Bool; }
    constexpr bool is_pointer() const { return scalar == Scalar::Pointer; }
    constexpr bool is_float() const { return scalar >= Scalar::F32 && scalar <= Scalar::BF16; }
    constexpr bool is_half() const { return scalar == Scalar::F16 || scalar == Scalar::BF16; }
    constexpr bool is_unsigned() const { return scalar >= Scalar::U8 && scalar <= Scalar::U64; }
    constexpr bool is_signed() const {
        return (scalar >= Scalar::I8 && scalar <= Scalar::I64) || scalar == Scalar::Index;
    }
    constexpr bool is_integer() const { return is_signed() || is_unsigned(); }

    // The size of one lane in memory. A Bool takes a byte, and any non-zero byte reads as true.
    constexpr int bytes() const {
        constexpr int sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2, 2, 8, 8};
        return sizes[static_cast<int>(scalar)];
    }
    constexpr int bits() const { return is_bool() ? 1 : 8 * bytes(); }

    constexpr Type with_lanes(int count) const { return {scalar, count}; }
    constexpr Type with_scalar(Scalar element) const {
        Type type = *this;
        type.scalar = element;
        return type;
    }
    constexpr bool is_as_wide_as(Type other) const { return with_scalar(other.scalar) == other; }
};

inline constexpr int max_lanes = 64;

Scalar integer_scalar(int bits, bool is_signed);

// "i32", "f64x4", "f32x4s" (scalable), "bool", "index", "ptr".
std::string to_string(Type type);
std::optional<Type> parse_type(std::string_view text);

}  // namespace lanefold::ir
