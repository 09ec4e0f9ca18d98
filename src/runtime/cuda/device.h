// NVIDIA cards, through the driver API.
//
// Work goes to the card's primary context, where PyTorch and CuPy put theirs, and to the legacy
// default stream unless a route names another.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "runtime/device.h"

namespace lanefold::runtime::cuda {

std::vector<Capabilities> list_devices();
std::unique_ptr<Device> open(int ordinal);

// The newest CUDA release whose code the driver loads, such as 13.
int driver_release();

// The ordinal of the card that holds an address, or nothing if none does. An empty array has no
// address, and counts as being on the card whose context is current.
std::optional<int> card_of(uint64_t address);

// As DLPack numbers them: a handle, or one of these.
using Stream = uint64_t;
inline constexpr Stream default_stream = 1;
inline constexpr Stream per_thread_stream = 2;

// Work goes to the first stream. It follows what the others hold, and they then follow it.
struct Route {
    std::array<Stream, 3> streams{default_stream};
    size_t count = 0;
    // Launches touch only other libraries' memory, so they need not follow Lanefold's earlier work.
    // An allocation or a copy ends this.
    bool is_apart = false;

    void add(Stream stream) {
        if (std::count(streams.begin(), streams.begin() + count, stream) == 0)
            streams.at(count++) = stream;
    }
    std::span<const Stream> others() const {
        return std::span(streams).subspan(1, count > 0 ? count - 1 : 0);
    }
};

// These need a CUDA device, and its mutex.

// Returns the route that it leaves. The streams must last until the next change.
Route reroute(Device& device, const Route& route);
// Whether a graph is capturing the route. Then all but launches apart throw DeviceError.
bool is_captured(Device& device);
// Later work follows the launches that were apart.
void join_queue(Device& device);
// The host waits for the queue, but not for other streams as `synchronize` does.
void wait_for_route(Device& device);
// The stream's later work follows the queue's, with no wait on the host.
void hand_over(Device& device, Stream stream);

// This needs no mutex, and reports no failure.
void wait_for_default_stream(Device& device) noexcept;

}  // namespace lanefold::runtime::cuda
