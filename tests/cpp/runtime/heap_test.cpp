#include "runtime/heap.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>
#include <set>

namespace lanefold::runtime {
namespace {

// A block's first word numbers it, and its second may point into another.
struct Node {
    uint64_t number;
    Node* link;
};

TEST(Heap, ACollectionKeepsAllThatCanBeReachedAndNoMore) {
    std::mt19937 random(1);
    Heap heap;
    std::array<uint64_t, 6> roots{};
    std::map<const Node*, uint64_t> numbers;
    const auto node_at = [](uint64_t address) {
        return reinterpret_cast<Node*>(address / Heap::alignment * Heap::alignment);
    };
    for (uint64_t number = 1; number <= 20'000; ++number) {
        heap.release(0, roots);
        std::set<const Node*> live;
        for (const uint64_t root : roots) {
            for (const Node* it = node_at(root); it && live.insert(it).second; it = it->link)
                ASSERT_EQ(it->number, numbers.at(it));
        }
        ASSERT_EQ(heap.mark(), live.size());

        auto* node = static_cast<Node*>(heap.allocate(16 + random() % 3000, Heap::Filling::Traced));
        ASSERT_EQ(node->number, 0);
        *node = {numbers[node] = number, node_at(roots[random() % roots.size()])};
        if (Node* old = node_at(roots[random() % roots.size()]))
            old->link = random() % 2 == 0 ? node : nullptr;
        roots[random() % roots.size()] = reinterpret_cast<uint64_t>(node) + random() % 16;
    }
}

}  // namespace
}  // namespace lanefold::runtime
