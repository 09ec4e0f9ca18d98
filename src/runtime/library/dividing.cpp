#include "runtime/library/dividing.h"

#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <numeric>
#include <vector>

#include "runtime/library/tasks.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace lanefold::runtime {
namespace {

constexpr size_t bytes_in_a_block = 1 << 16;
constexpr size_t widest_vector = 64;

// Each step writes to both ends, and moves on only one of them for each item.
template <class T>
struct Ends {
    const T* next;
    const T* last;
    T* low;
    T* high;
};

#ifdef __x86_64__
// These count in lanes of 32 bits, two of which may hold one item.
template <class T>
__attribute__((target("avx512f,avx512dq,popcnt"))) Ends<T> by_avx512(Ends<T> at, T pivot) {
    using Vector [[gnu::vector_size(64)]] = T;
    constexpr ptrdiff_t width = 64 / sizeof(T);
    for (; at.last - at.next >= width; at.next += width) {
        const __m512i items = _mm512_loadu_si512(at.next);
        const __mmask16 is_low = _mm512_movepi32_mask(__m512i(Vector(items) < pivot));
        _mm512_storeu_si512(at.low, _mm512_maskz_compress_epi32(is_low, items));
        _mm512_storeu_si512(at.high, _mm512_maskz_compress_epi32(~is_low, items));
        const ptrdiff_t count = std::popcount(unsigned{is_low}) / (sizeof(T) / 4);
        at.low += count;
        at.high += width - count;
    }
    return at;
}

// For each mask, the lanes that are set.
constexpr auto lanes_of_masks = [] {
    std::array<std::array<uint8_t, 8>, 256> table{};
    for (unsigned mask = 0; mask < table.size(); ++mask) {
        for (unsigned rest = mask, k = 0; rest != 0; rest &= rest - 1)
            table[mask][k++] = std::countr_zero(rest);
    }
    return table;
}();

__attribute__((target("avx2"))) void store_lanes(void* to, __m256i items, unsigned mask) {
    const __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadu_si64(lanes_of_masks[mask].data()));
    _mm256_storeu_si256(static_cast<__m256i*>(to), _mm256_permutevar8x32_epi32(items, lanes));
}

template <class T>
__attribute__((target("avx2,popcnt"))) Ends<T> by_avx2(Ends<T> at, T pivot) {
    using Vector [[gnu::vector_size(32)]] = T;
    constexpr ptrdiff_t width = 32 / sizeof(T);
    for (; at.last - at.next >= width; at.next += width) {
        const __m256i items = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at.next));
        const unsigned is_low = _mm256_movemask_ps(__m256(Vector(items) < pivot));
        store_lanes(at.low, items, is_low);
        store_lanes(at.high, items, is_low ^ 255);
        const ptrdiff_t count = std::popcount(is_low) / (sizeof(T) / 4);
        at.low += count;
        at.high += width - count;
    }
    return at;
}
#endif

// Both sides keep their order, with any width of vector.
template <class T>
size_t divide_block(std::span<T> items, T pivot) {
    thread_local const auto spare =
        std::make_unique_for_overwrite<T[]>((bytes_in_a_block + widest_vector) / sizeof(T));
    Ends<T> at{items.data(), items.data() + items.size(), items.data(), spare.get()};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512dq")) {
        at = by_avx512(at, pivot);
    } else if (__builtin_cpu_supports("avx2")) {
        at = by_avx2(at, pivot);
    }
#endif
    for (; at.next != at.last; ++at.next) {
        const T item = *at.next;
        *at.low = *at.high = item;
        at.low += item < pivot;
        at.high += !(item < pivot);
    }
    std::copy(spare.get(), at.high, at.low);
    return at.low - items.data();
}

}  // namespace

template <class T>
size_t divide(std::span<T> items, T pivot, int threads) {
    constexpr size_t block = bytes_in_a_block / sizeof(T);
    if (items.size() <= block) return divide_block(items, pivot);
    const auto end_of = [&](size_t k) { return std::min((k + 1) * block, items.size()); };
    std::vector<size_t> lows((items.size() + block - 1) / block);
    for_each_task(threads, lows.size(), [&](size_t k) {
        lows[k] = divide_block(items.subspan(k * block, end_of(k) - k * block), pivot);
    });

    // The high items before the border trade places with the low ones after it.
    struct Trade {
        T* high;
        T* low;
        size_t count;
    };
    std::vector<Trade> trades;
    const size_t border = std::reduce(lows.begin(), lows.end());
    size_t from = border / block;
    size_t low = border;
    for (size_t k = 0; k * block < border; ++k) {
        for (size_t high = k * block + lows[k]; high < std::min(end_of(k), border);) {
            while (low >= from * block + lows[from]) low = ++from * block;
            const size_t count =
                std::min(std::min(end_of(k), border) - high, from * block + lows[from] - low);
            trades.push_back({&items[high], &items[low], count});
            high += count;
            low += count;
        }
    }
    for_each_task(threads, trades.size(), [&](size_t k) {
        std::swap_ranges(trades[k].high, trades[k].high + trades[k].count, trades[k].low);
    });
    return border;
}

template size_t divide(std::span<int32_t>, int32_t, int);
template size_t divide(std::span<uint32_t>, uint32_t, int);
template size_t divide(std::span<int64_t>, int64_t, int);
template size_t divide(std::span<uint64_t>, uint64_t, int);
template size_t divide(std::span<float>, float, int);
template size_t divide(std::span<double>, double, int);

}  // namespace lanefold::runtime
