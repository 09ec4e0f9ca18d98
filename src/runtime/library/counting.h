// Sorts integers that have few possible values by counting them. Private to this folder.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace lanefold::runtime {

template <class T>
class Counts {
public:
    // It counts nothing unless the counts fit the caches and are fewer than the items.
    explicit Counts(std::span<const T> items) : items_(items) {
        if (items.size() < shortest || items.size() > UINT32_MAX) return;
        const size_t most = std::min(items.size(), most_values);
        // Most rows of many values show that at their start.
        if (spread_of(items.first(shortest / 8)) >= most) return;
        const uint64_t spread = spread_of(items);
        if (spread >= most) return;
        counts_.resize(spread + 1);
        for (const T item : items) ++counts_[item - least_];
    }

    explicit operator bool() const { return !counts_.empty(); }

    void write_sorted(T* sorted) const {
        for (size_t k = 0; k < counts_.size(); ++k)
            sorted = std::fill_n(sorted, counts_[k], least_ + T(k));
    }

    void write_order(uint64_t* places) && {
        std::exclusive_scan(counts_.begin(), counts_.end(), counts_.begin(), uint32_t{0});
        for (size_t k = 0; k < items_.size(); ++k) places[counts_[items_[k] - least_]++] = k;
    }

private:
    static constexpr size_t shortest = 256;
    static constexpr size_t most_values = 1 << 16;

    uint64_t spread_of(std::span<const T> items) {
        T least = items[0];
        T greatest = items[0];
        for (const T item : items) {
            least = std::min(least, item);
            greatest = std::max(greatest, item);
        }
        least_ = least;
        return uint64_t(greatest) - uint64_t(least);
    }

    std::span<const T> items_;
    T least_ = 0;
    std::vector<uint32_t> counts_;
};

}  // namespace lanefold::runtime
