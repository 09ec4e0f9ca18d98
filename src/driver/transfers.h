// The copies around one call on a GPU: host arrays go to the device, and results come back.
//
// Arrays that share memory on the host share it in the same way on the device. Only the elements of
// arrays that the kernel may write are copied back, and never the gaps between them.
#pragma once

#include <map>

#include "driver/parameter_uses.h"
#include "front/datum.h"
#include "ir/interpreter.h"
#include "runtime/device_heap.h"
#include "runtime/layout.h"

namespace lanefold::driver {

struct ArrayArgument {
    size_t lane;  // of its address, which its extents and strides follow
    size_t rank;
    int item_bytes;
    int alignment;                            // the size of an item, or of a complex one's parts
    std::shared_ptr<runtime::Buffer> buffer;  // null for an array on the host
};

// The arrays among a call's results that stay on the device, by the lane of their address.
using ResidentResults = std::map<size_t, std::shared_ptr<runtime::Buffer>>;

// Hold the device's mutex while it lives.
class Transfers {
public:
    // Uploads. Throws std::invalid_argument for an array whose elements cannot be aligned.
    Transfers(runtime::Device& device, std::span<const uint64_t> lanes,
              std::span<const ArrayArgument> arrays, std::span<const ParameterUse> uses);

    // What the kernel runs on.
    runtime::DeviceHeap& heap() { return heap_; }
    std::span<const uint64_t> lanes() const { return lanes_; }

    // Downloads, and gives the host's address to each result that points into a host argument. New
    // arrays stay on the device if any argument is there, and else join the outcome's allocations.
    ResidentResults finish(ir::Outcome& outcome, const front::Datum& result);

private:
    struct HostArray {
        const ArrayArgument* argument;
        runtime::Layout layout;
        ParameterUse use;
    };

    // A buffer that stands for one packed array, or else for a stretch of the host's memory.
    struct Mirror {
        std::vector<HostArray> arrays;
        uint64_t begin = 0;
        uint64_t end = 0;
        bool is_packed = false;
        runtime::Place place;  // of the first byte
    };

    void upload(Mirror& mirror);
    void upload_packed(Mirror& mirror);
    void download(const Mirror& mirror, const HostArray& array);

    runtime::DeviceHeap heap_;
    std::vector<uint64_t> lanes_;
    std::vector<Mirror> mirrors_;
    bool keeps_results_ = false;
};

}  // namespace lanefold::driver
