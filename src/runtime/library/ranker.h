// Finds the order of a row's items by sorting words that hold a key above a place. Where a word has
// no room for the whole key, the runs that tie are sorted again by what is left of theirs.
// Private to this folder.
#pragma once

#include <numeric>

#include "runtime/library/sorter.h"

namespace lanefold::runtime {

template <class T>
class Ranker {
public:
    Ranker(std::span<const T> items, const Borrowed& leaf, int threads)
        : items_(items.data()),
          sorter_(leaf, threads),
          place_bits_(std::bit_width(items.size() - 1)),
          threads_(threads) {}

    void sort(std::span<uint64_t> places) const {
        if constexpr (std::is_integral_v<T>) {
            if (Counts<T> counts({items_, places.size()}); counts)
                return std::move(counts).write_order(places.data());
        }
        std::iota(places.begin(), places.end(), 0);
        order(places);
    }

    void partition(std::span<uint64_t> places, size_t rank) const {
        std::iota(places.begin(), places.end(), 0);
        const bool is_exact = pack(places);
        sorter_.partition(places, std::array{static_cast<int64_t>(rank)});
        const uint64_t mask = place_mask();
        const uint64_t key = places[rank] & ~mask;
        const size_t first = is_exact ? rank : divide(places.first(rank), key, threads_);
        const size_t end =
            rank + (is_exact ? 0 : sorter_.divide_after(places.subspan(rank), key | mask));
        for (uint64_t& word : places) word &= mask;
        order(places.subspan(first, end - first));
    }

private:
    uint64_t place_mask() const { return (uint64_t{1} << place_bits_) - 1; }

    // Both zeros have one key, and so have all NaNs.
    uint64_t key_at(uint64_t place) const {
        const T item = items_[place];
        if constexpr (std::is_integral_v<T>) {
            return uint64_t(item) - uint64_t(std::numeric_limits<T>::min());
        } else {
            using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
            constexpr int top = 8 * sizeof(T) - 1;
            const Bits bits = std::bit_cast<Bits>(item + T{0});
            return std::isnan(item) ? ~Bits{0} : bits ^ (-(bits >> top) | Bits{1} << top);
        }
    }

    // Tells whether the words have all of the keys.
    bool pack(std::span<uint64_t> places) const {
        uint64_t least = UINT64_MAX;
        uint64_t most = 0;
        for (const uint64_t place : places) {
            least = std::min(least, key_at(place));
            most = std::max(most, key_at(place));
        }
        const int dropped = std::max<int>(std::bit_width(most - least) + place_bits_ - 64, 0);
        for_each_run(threads_, places.size(), 1, [&, self = *this](size_t first, size_t end) {
            for (uint64_t& word : places.subspan(first, end - first))
                word |= (self.key_at(word) - least) >> dropped << self.place_bits_;
        });
        return dropped == 0;
    }

    void order(std::span<uint64_t> places) const {
        if (places.size() < 2) return;
        const bool is_exact = pack(places);
        sorter_.sort(places);
        const uint64_t mask = place_mask();
        size_t first = 0;
        for (size_t k = 1; k <= places.size() && !is_exact; ++k) {
            if (k < places.size() && (places[k] ^ places[k - 1]) <= mask) continue;
            if (k - first > 1) {
                for (uint64_t& word : places.subspan(first, k - first)) word &= mask;
                order(places.subspan(first, k - first));
            }
            first = k;
        }
        for (uint64_t& word : places) word &= mask;
    }

    const T* items_;
    Sorter<uint64_t> sorter_;
    int place_bits_;
    int threads_;
};

}  // namespace lanefold::runtime
