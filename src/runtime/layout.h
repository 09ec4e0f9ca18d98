// Where the elements of a strided array lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace lanefold::runtime {

struct Layout {
    uint64_t address = 0;  // of the element whose subscripts are all 0
    int64_t item_bytes = 1;
    std::vector<int64_t> extents;
    std::vector<int64_t> strides;  // in bytes

    // From the address, the extents and the strides, as a call passes them.
    static Layout in_lanes(const uint64_t* lanes, size_t rank, int item_bytes);

    bool operator==(const Layout&) const = default;

    bool is_empty() const;
    // The lowest byte of any element, and the one past the highest.
    uint64_t begin() const;
    uint64_t end() const;
    uint64_t span() const { return end() - begin(); }

    bool has_aligned_strides(int64_t alignment) const;
    // True only if no two elements share a byte, apart from those along an axis of stride 0.
    bool is_disjoint() const;
    bool has_gaps() const { return !is_disjoint() || packed().span() != span(); }

    // The same elements with no gaps, beginning at 0. Axes keep their order in memory and their
    // direction.
    Layout packed() const;
    Layout moved_by(uint64_t bytes) const;
};

// Between two layouts of one shape, both in the host's memory.
void copy_elements(const Layout& to, const Layout& from);

}  // namespace lanefold::runtime
