// The host's reads of single numbers from a device.
//
// Each wait for a device costs microseconds, and a launch is mostly followed by the same reads each
// time: its error record, and then its results. So the first read fetches all that the last one was
// followed by.
#pragma once

#include <array>
#include <unordered_map>

#include "runtime/device_heap.h"

namespace lanefold::runtime {

class ReadAhead {
public:
    // The device's memory may have changed. `cause` tells such occasions apart.
    void forget(const void* cause);
    void read(const DeviceHeap& heap, void* to, uint64_t address, size_t bytes);

private:
    static constexpr size_t longest_stretch = 256;
    static constexpr size_t most_stretches = 8;

    // Addresses differ from call to call, so a buffer goes by its place in the heap.
    struct Stretch {
        size_t buffer, begin, end;

        bool holds(const Stretch& part) const {
            return buffer == part.buffer && begin <= part.begin && part.end <= end;
        }
    };
    struct Fetched {
        Stretch stretch;
        std::array<char, longest_stretch> bytes;
    };

    static void include(std::vector<Stretch>& stretches, const Stretch& more);
    void fetch(const DeviceHeap& heap, std::span<const Stretch> stretches);

    std::unordered_map<const void*, std::vector<Stretch>> read_after_;
    const void* cause_ = nullptr;
    std::vector<Fetched> fetched_;
    std::vector<Download> downloads_;
};

}  // namespace lanefold::runtime
