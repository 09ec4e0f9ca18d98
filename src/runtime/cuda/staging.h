// Copies between the host and a card. They pass through pinned memory, which the card reaches at
// the speed of the bus. Every function here needs the context to be current.
#pragma once

#include <array>

#include "runtime/cuda/order.h"

namespace lanefold::runtime::cuda {

class Staging {
public:
    explicit Staging(Order& order) : order_(order) {}

    void upload(uint64_t to, const char* from, size_t bytes);
    void download(char* to, Place from, size_t bytes);
    void gather(std::span<const Download> parts);

private:
    static constexpr size_t small_bytes = 256 << 10;
    static constexpr size_t large_bytes = 8 << 20;
    static constexpr size_t slots = 4;

    struct Slot {
        char* bytes = nullptr;  // pinned when it is first needed
        Event last_copy;
    };
    struct Ring {
        size_t slot_bytes;
        std::array<Slot, slots> all{};
        size_t current = 0;
        size_t used = slot_bytes;
    };
    struct Room {
        char* bytes;
        Handle event;  // to record after a copy that nothing waits for
    };

    static Room take(Ring& ring, size_t bytes);
    static size_t chunk_of(size_t bytes);

    Order& order_;
    Ring small_{small_bytes};
    Ring large_{large_bytes};
};

}  // namespace lanefold::runtime::cuda
