// Ranges of mathematical integers, wide enough to show that a machine integer would wrap.
#pragma once

#include <algorithm>

#include "ir/type.h"

namespace lanefold::analysis {

__extension__ using Wide = __int128;

// Arithmetic saturates here, and a bound that has reached it stays there.
inline constexpr Wide unbounded = Wide{1} << 120;

constexpr Wide floor_quotient(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }
constexpr Wide ceil_quotient(Wide a, Wide b) { return -floor_quotient(-a, b); }

constexpr Wide saturating_product(Wide a, Wide b) {
    Wide product = 0;
    if (a == static_cast<int64_t>(a) && b == static_cast<int32_t>(b)) return a * b;
    if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? unbounded : -unbounded;
    return std::clamp(product, -unbounded, unbounded);
}

// Both ends are included.
struct Interval {
    Wide min = -unbounded;
    Wide max = unbounded;

    static constexpr Interval point(Wide value) { return {value, value}; }
    static constexpr Interval of(ir::Type type) {
        if (type.is_float()) return {};
        const Wide count = Wide{1} << type.bits();
        return type.is_signed() ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
    }

    constexpr bool operator==(const Interval&) const = default;
    constexpr bool is_point() const { return min == max; }
    constexpr bool contains(Wide value) const { return min <= value && value <= max; }
    constexpr bool within(const Interval& other) const {
        return other.min <= min && max <= other.max;
    }
    constexpr bool fits(ir::Type type) const { return within(of(type)); }
    constexpr Wide magnitude() const { return std::max(-min, max); }
};

constexpr Interval hull(const Interval& a, const Interval& b) {
    return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

// Disjoint ranges only describe code that never runs, where any answer is right.
constexpr Interval intersection(const Interval& a, const Interval& b) {
    const Interval both{std::max(a.min, b.min), std::min(a.max, b.max)};
    return both.min <= both.max ? both : a;
}

constexpr Wide sum_of_lower_bounds(Wide a, Wide b) {
    if (a == -unbounded || b == -unbounded) return -unbounded;
    return std::clamp(a + b, -unbounded, unbounded);
}

constexpr Interval operator-(const Interval& a) { return {-a.max, -a.min}; }
constexpr Interval operator+(const Interval& a, const Interval& b) {
    return {sum_of_lower_bounds(a.min, b.min), -sum_of_lower_bounds(-a.max, -b.max)};
}
constexpr Interval operator-(const Interval& a, const Interval& b) { return a + -b; }
constexpr Interval operator*(const Interval& a, int64_t scale) {
    if (scale == 1 || scale == -1) return scale == 1 ? a : -a;
    const Wide low = saturating_product(a.min, scale);
    const Wide high = saturating_product(a.max, scale);
    return scale > 0 ? Interval{low, high} : Interval{high, low};
}
constexpr Interval operator*(const Interval& a, const Interval& b) {
    const auto [min, max] =
        std::minmax({saturating_product(a.min, b.min), saturating_product(a.min, b.max),
                     saturating_product(a.max, b.min), saturating_product(a.max, b.max)});
    return {min, max};
}

}  // namespace lanefold::analysis
