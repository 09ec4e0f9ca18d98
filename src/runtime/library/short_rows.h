// Sorts many short rows at once, each in one lane of a vector. Private to this folder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace lanefold::runtime {

// The rows lie one after another. They hold no NaN, and for `sort` no negative zero.
template <class T>
class ShortRows {
public:
    static constexpr size_t at_once = 64 / sizeof(T);
    static constexpr size_t longest_sorted = 128;
    static constexpr size_t longest_ranked = 32;

    explicit ShortRows(size_t length);

    void sort(T* rows) const;
    void rank(const T* rows, uint64_t* places) const;  // as a stable argsort does

private:
    size_t length_;
    std::vector<std::pair<uint8_t, uint8_t>> network_;  // the places to exchange, in turn
};

}  // namespace lanefold::runtime
