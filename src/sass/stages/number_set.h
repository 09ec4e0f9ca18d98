// A set of small numbers, as bits.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace lanefold::sass {

class NumberSet {
public:
    bool contains(size_t number) const {
        return number / 64 < words_.size() && words_[number / 64] >> number % 64 & 1;
    }
    bool empty() const { return words_.empty(); }
    void clear() { words_.clear(); }
    void insert(size_t number) {
        if (number / 64 >= words_.size()) words_.resize(number / 64 + 1);
        words_[number / 64] |= uint64_t{1} << number % 64;
    }
    void insert(const NumberSet& more) {
        words_.resize(std::max(words_.size(), more.words_.size()));
        for (size_t at = 0; at < more.words_.size(); ++at) words_[at] |= more.words_[at];
    }
    template <class Visit>
    void for_each(Visit visit) const {
        for (size_t at = 0; at < words_.size(); ++at) {
            for (uint64_t word = words_[at]; word != 0; word &= word - 1)
                visit(64 * at + std::countr_zero(word));
        }
    }

private:
    std::vector<uint64_t> words_;
};

}  // namespace lanefold::sass
