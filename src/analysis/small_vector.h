// A vector of plain items that holds the first few inside itself. Proofs make and drop thousands
// of short polynomials, and the heap would take most of their time.
#pragma once

#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

namespace lanefold::analysis {

template <class Item, size_t capacity>
class SmallVector {
    static_assert(std::is_trivially_copyable_v<Item>);

public:
    SmallVector() = default;
    SmallVector(const SmallVector& other) { *this = other; }
    SmallVector& operator=(const SmallVector& other) {
        if (this == &other) return *this;
        size_ = other.size_;
        if (size_ > capacity) {
            spilled_ = other.spilled_;
        } else {
            std::memcpy(local_, other.local_, sizeof local_);
        }
        return *this;
    }

    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    Item* begin() { return size_ > capacity ? spilled_.data() : reinterpret_cast<Item*>(local_); }
    const Item* begin() const { return const_cast<SmallVector*>(this)->begin(); }
    Item* end() { return begin() + size_; }
    const Item* end() const { return begin() + size_; }
    const Item& operator[](size_t k) const { return begin()[k]; }
    const Item& back() const { return end()[-1]; }

    void insert(Item* place, const Item& item) {
        const auto at = place - begin();
        if (size_ == capacity) spilled_.assign(begin(), end());
        if (size_ >= capacity) {
            spilled_.insert(spilled_.begin() + at, item);
        } else {
            if (place != end()) std::memmove(place + 1, place, (size_ - at) * sizeof(Item));
            std::memcpy(place, &item, sizeof(Item));
        }
        ++size_;
    }

    void erase(Item* place) {
        std::memmove(place, place + 1, (end() - place - 1) * sizeof(Item));
        if (size_ > capacity) spilled_.pop_back();
        if (--size_ == capacity) std::memcpy(local_, spilled_.data(), sizeof local_);
    }

private:
    size_t size_ = 0;
    std::vector<Item> spilled_;  // all of them, while there are more than `capacity`
    alignas(Item) unsigned char local_[capacity * sizeof(Item)];
};

}  // namespace lanefold::analysis
