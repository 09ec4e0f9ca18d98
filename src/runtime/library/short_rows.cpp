#include "runtime/library/short_rows.h"

#include <bit>

namespace lanefold::runtime {
namespace {

template <class T>
struct Column {
    using Lanes [[gnu::vector_size(64)]] = T;
    Lanes lanes;
};

template <class T>
[[gnu::always_inline]] inline void gather_columns(const T* rows, size_t length,
                                                  Column<T>* columns) {
    for (size_t k = 0; k < length; ++k) {
        for (size_t row = 0; row < ShortRows<T>::at_once; ++row)
            columns[k].lanes[row] = rows[row * length + k];
    }
}

// Each wrapper compiles the work, which must be inlined, for one width of vector.
#ifdef __x86_64__
template <class Work>
[[gnu::target("avx512f")]] void with_avx512(const Work& work) {
    work();
}

template <class Work>
[[gnu::target("avx2")]] void with_avx2(const Work& work) {
    work();
}
#endif

template <class Work>
void with_widest_vectors(const Work& work) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return with_avx512(work);
    if (__builtin_cpu_supports("avx2")) return with_avx2(work);
#endif
    work();
}

}  // namespace

// Batcher's merge exchange, which suits any length.
template <class T>
ShortRows<T>::ShortRows(size_t length) : length_(length) {
    const size_t top = std::bit_ceil(length) / 2;
    for (size_t bit = top; bit > 0; bit /= 2) {
        for (size_t span = top, gap = bit, side = 0; gap > 0;
             gap = span - bit, span /= 2, side = bit) {
            for (size_t k = 0; k + gap < length; ++k) {
                if ((k & bit) == side) network_.emplace_back(k, k + gap);
            }
        }
    }
}

template <class T>
void ShortRows<T>::sort(T* rows) const {
    with_widest_vectors([&, length = length_]() __attribute__((always_inline)) {
        alignas(64) Column<T> columns[longest_sorted];
        gather_columns(rows, length, columns);
        for (const auto [first, second] : network_) {
            const auto a = columns[first].lanes;
            const auto b = columns[second].lanes;
            // From a plain select, the compiler makes masked stores, which are slow with AVX2.
            using Bits = decltype(a < b);
            const auto greater = a > b ? a : b;
            columns[first].lanes = decltype(greater)(Bits(a) ^ Bits(b) ^ Bits(greater));
            columns[second].lanes = greater;
        }
        for (size_t row = 0; row < at_once; ++row) {
            for (size_t k = 0; k < length; ++k) rows[row * length + k] = columns[k].lanes[row];
        }
    });
}

// An item's rank is the count of those that are less, and of earlier ones that are equal.
template <class T>
void ShortRows<T>::rank(const T* rows, uint64_t* places) const {
    with_widest_vectors([&, length = length_]() __attribute__((always_inline)) {
        alignas(64) Column<T> columns[longest_ranked];
        gather_columns(rows, length, columns);
        for (size_t k = 0; k < length; ++k) {
            const auto own = columns[k].lanes;
            decltype(own < own) ranks{};  // a true lane is -1
            for (size_t other = 0; other < k; ++other) ranks -= columns[other].lanes <= own;
            for (size_t other = k + 1; other < length; ++other) ranks -= columns[other].lanes < own;
            for (size_t row = 0; row < at_once; ++row) places[row * length + ranks[row]] = k;
        }
    });
}

template class ShortRows<int32_t>;
template class ShortRows<uint32_t>;
template class ShortRows<int64_t>;
template class ShortRows<uint64_t>;
template class ShortRows<float>;
template class ShortRows<double>;

}  // namespace lanefold::runtime
