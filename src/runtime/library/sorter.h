// Sorts and selects in one row. Long rows are divided here, and NumPy's vector sort does the rest.
// Private to this folder.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "runtime/library/counting.h"
#include "runtime/library/dividing.h"
#include "runtime/library/routines.h"
#include "runtime/library/tasks.h"

namespace lanefold::runtime {

template <class T>
class Sorter {
public:
    Sorter(const Borrowed& leaf, int threads)
        : leaf_(reinterpret_cast<Leaf>(leaf.function)), threads_(threads) {}

    void sort(std::span<T> items) const {
        if constexpr (std::is_integral_v<T>) {
            if (const Counts<T> counts(items); counts) return counts.write_sorted(items.data());
        }
        if (has_equals_that_differ(items)) return sort_apart(items);
        if (threads_ == 1 || items.size() < shortest_shared) return sort_alone(items);
        std::vector<std::span<T>> parts{items};
        for (size_t count = 1; count < size_t(threads_); count *= 2) {
            for (const std::span<T> part : std::exchange(parts, {})) {
                const size_t middle =
                    part.size() < shortest_shared
                        ? 0
                        : divide(part, sampled(part, part.size() / 2, 0), threads_);
                parts.insert(parts.end(), {part.first(middle), part.subspan(middle)});
            }
        }
        for_each_task(threads_, parts.size(), [&](size_t k) { sort_alone(parts[k]); });
    }

    // Puts the item of each rank, in rising order, where a sort would.
    void partition(std::span<T> items, std::span<const int64_t> ranks) const {
        if (has_equals_that_differ(items))
            items = {items.begin(), std::partition(items.begin(), items.end(), is_number)};
        size_t done = 0;
        for (const size_t rank : ranks) {
            if (rank < done || rank >= items.size()) continue;
            done += select(items.subspan(done), rank - done);
        }
    }

    // The number of the items that are not above one of them, which go to the front.
    size_t divide_after(std::span<T> items, T pivot) const {
        if (pivot == largest) return items.size();
        if constexpr (std::is_integral_v<T>) {
            return divide(items, T(pivot + 1), threads_);
        } else {
            return divide(items, std::nextafter(pivot, largest), threads_);
        }
    }

    // NaNs and negative zeros. Vector sorts do not keep their order, nor even their bits.
    static bool has_equals_that_differ(std::span<const T> items) {
        if constexpr (std::is_integral_v<T>) return false;
        constexpr Bits sign = Bits{1} << (8 * sizeof(T) - 1);
        Bits found = 0;
        for (const T item : items) {
            const Bits bits = std::bit_cast<Bits>(item);
            const Bits size = bits & ~sign;
            found |= (std::bit_cast<Bits>(largest) - size) | (bits & (size - 1));
        }
        return (found & sign) != 0;
    }

private:
    using Leaf = int (*)(void* items, intptr_t count, void* array);
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    using Limits = std::numeric_limits<T>;
    static constexpr T largest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    static constexpr size_t shortest_shared = 1 << 13;
    static constexpr size_t longest_sorted_to_select = 128;

    static bool is_number(T item) { return item == item; }  // NOLINT(misc-redundant-expression)

    void sort_apart(std::span<T> items) const {
        std::vector<T> zeros;
        std::vector<T> nans;
        auto end = items.begin();
        for (const T item : items) {
            if (item == 0 || !is_number(item)) {
                (item == 0 ? zeros : nans).push_back(item);
            } else {
                *end++ = item;
            }
        }
        sort({items.begin(), end});
        const auto positives = std::lower_bound(items.begin(), end, T{0});
        std::copy_backward(positives, end, end + std::ssize(zeros));
        std::ranges::copy(zeros, positives);
        std::ranges::copy(nans, end + std::ssize(zeros));
    }

    void sort_alone(std::span<T> items) const {
        if (items.size() > 1 && leaf_(items.data(), std::ssize(items), nullptr) < 0)
            throw std::bad_alloc();
    }

    // An item near that rank: so many standard errors beyond it, as a sample has it.
    T sampled(std::span<const T> items, size_t rank, double margin) const {
        constexpr size_t most = 1024;
        std::array<T, most> sample;
        const size_t count = std::min(most, size_t(std::sqrt(items.size())));
        const size_t gap = items.size() / count;
        for (size_t k = 0; k < count; ++k)
            sample[k] = items[k * gap + (uint32_t(k * 2654435769U) * gap >> 32)];
        sort_alone({sample.data(), count});
        const double place = (double(rank) + 0.5) / double(items.size()) * double(count) +
                             margin * std::sqrt(count) / 2;
        return sample[size_t(std::clamp(place, 0.0, double(count - 1)))];
    }

    // Each pivot is aimed a little nearer the middle than the rank, so that the shorter side is
    // left. Gives the end of the run from the rank on that is in its sorted place.
    size_t select(std::span<T> items, size_t rank) const {
        size_t low = 0;
        size_t high = items.size();
        for (int rounds = 2 * std::bit_width(high);
             rounds > 0 && high - low > longest_sorted_to_select; --rounds) {
            const std::span<T> part = items.subspan(low, high - low);
            const T pivot = sampled(part, rank - low, 2 * (rank - low) < part.size() ? 1 : -1);
            size_t border = low + divide(part, pivot, threads_);
            if (border == low) {
                border += divide_after(part, pivot);
                if (rank < border) return border;
            }
            (rank < border ? high : low) = border;
        }
        sort_alone(items.subspan(low, high - low));
        return high;
    }

    Leaf leaf_;
    int threads_;
};

}  // namespace lanefold::runtime
