// What is copied to and from a device rests on layouts and on the uses of parameters.
#include <gtest/gtest.h>

#include <cstring>
#include <numeric>
#include <random>
#include <set>

#include "driver/gpu/parameter_uses.h"
#include "ir/text.h"
#include "runtime/layout.h"

namespace lanefold {
namespace {

using runtime::Layout;

std::vector<uint64_t> addresses_of(const Layout& layout) {
    std::vector<uint64_t> addresses{layout.address};
    for (size_t axis = 0; axis < layout.extents.size(); ++axis) {
        std::vector<uint64_t> longer;
        for (const uint64_t address : addresses) {
            for (int64_t k = 0; k < layout.extents[axis]; ++k)
                longer.push_back(address + k * layout.strides[axis]);
        }
        addresses = std::move(longer);
    }
    return addresses;
}

TEST(Layout, AgreesWithEnumeration) {
    std::mt19937 random(1);
    std::vector<uint8_t> memory(2000);
    std::iota(memory.begin(), memory.end(), 0);
    int packed_ones = 0;
    for (int round = 0; round < 20000; ++round) {
        Layout layout{reinterpret_cast<uint64_t>(&memory[1000]), int64_t{1} << random() % 3};
        for (size_t rank = random() % 4; rank > 0; --rank) {
            layout.extents.push_back(random() % 5);
            layout.strides.push_back(int64_t(random() % 41) - 20);
        }
        const std::vector<uint64_t> addresses = addresses_of(layout);
        ASSERT_EQ(layout.is_empty(), addresses.empty());
        if (addresses.empty()) continue;
        std::set<uint64_t> bytes;
        for (const uint64_t address : addresses) {
            for (int k = 0; k < layout.item_bytes; ++k) bytes.insert(address + k);
        }
        ASSERT_EQ(layout.begin(), *bytes.begin());
        ASSERT_EQ(layout.end(), *bytes.rbegin() + 1);
        if (!layout.has_gaps()) ASSERT_EQ(bytes.size(), layout.span());
        if (!layout.is_disjoint()) continue;

        ++packed_ones;
        ASSERT_EQ(layout.packed().span(), bytes.size());
        std::vector<uint8_t> copy(bytes.size());
        const Layout packed = layout.packed().moved_by(reinterpret_cast<uint64_t>(copy.data()));
        copy_elements(packed, layout);
        const std::vector<uint64_t> places = addresses_of(packed);
        for (size_t k = 0; k < places.size(); ++k) {
            ASSERT_EQ(std::memcmp(reinterpret_cast<void*>(places[k]),
                                  reinterpret_cast<void*>(addresses[k]), layout.item_bytes),
                      0);
        }
    }
    EXPECT_GT(packed_ones, 5000);
}

// A letter for each parameter: unused, located, observed; a capital where a pointer is written.
std::string uses_in(const std::string& body) {
    const ir::Kernel kernel = ir::parse(
        "lanefold ir 1\nkernel k(%p: ptr, %q: ptr, %n: i64, %s: i64, %c: bool) {\n" + body + "\n}");
    std::string letters;
    for (const driver::ParameterUse& use : driver::parameter_uses(kernel)) {
        const char letter = use.is_observed ? 'o' : use.is_used ? 'l' : '-';
        letters += char(use.is_written ? std::toupper(letter) : letter);
    }
    return letters;
}

TEST(ParameterUses, FollowPointersThroughValuesAndControlFlow) {
    EXPECT_EQ(uses_in("%v: i8 = load array<i8>(%p, %n, %s)[0]\n"
                      "store array<i8>(offset(%q, mul(%s, 2)), %n, 1)[0] = %v"),
              "lLol-");
    EXPECT_EQ(uses_in("store array<i8>(select(%c, %p, %q), 1, 1)[0] = 1:i8"), "LL--o");
    EXPECT_EQ(uses_in("%r: ptr = if %c { yield %p } else { yield %q }\n"
                      "store array<i8>(%r, 1, 1)[0] = 1:i8"),
              "LL--o");
    EXPECT_EQ(uses_in("%a: ptr, %b: ptr = for %i: i64 in range(0, %n) "
                      "with (%x: ptr = %p, %y: ptr = %q) {\n"
                      "store array<i8>(%x, 1, 1)[0] = 1:i8\nyield %y, %x }"),
              "LLo--");
    EXPECT_EQ(uses_in("store array<i8>(cast<ptr>(add(cast<i64>(%p), 1)), 1, 1)[0] = 1:i8"),
              "O----");
}

TEST(ParameterUses, SeeLayoutsThatAreObserved) {
    EXPECT_EQ(uses_in("yield offset(%p, %s)"), "o--o-");
    EXPECT_EQ(uses_in("store array<i64>(%p, 1, %s)[0] = %s"), "L--o-");
    EXPECT_EQ(uses_in("store array<i8>(%p, 9, 1)[0] = 1:i8 when lt(cast<i64>(%q), %s)"), "Lo-o-");
}

}  // namespace
}  // namespace lanefold
