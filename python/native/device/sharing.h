// CUDA memory and streams that Lanefold shares with other libraries.
#pragma once

#include "device/device_array.h"
#include "runtime/cuda/device.h"

namespace lanefold::python {

// An array over another library's memory, which `owner` keeps alive.
DeviceArray borrow(runtime::Device& device, nb::handle dtype, const runtime::Layout& layout,
                   bool read_only, std::shared_ptr<void> owner, Lender lender);

// Where work on some arrays must go, so that their other users see it in order.
class Itinerary {
public:
    // A null stands for an array on the host.
    Itinerary(runtime::Device& device, std::span<const DeviceArray* const> arrays);

    // Runs `work` on those streams, as with_device does.
    template <class Work>
    void run(const Work& work) const {
        with_device(device_, [&] {
            const runtime::cuda::Route before = enter();
            try {
                work();
            } catch (...) {
                leave(before);
                throw;
            }
            leave(before);
        });
    }
    // The queue follows what those streams hold.
    void join();

private:
    runtime::cuda::Route enter() const;
    void leave(const runtime::cuda::Route& before) const;

    runtime::Device& device_;
    bool is_cuda_;
    runtime::cuda::Route route_;
    bool must_wait_ = false;
};

// Another library is about to use the array on this stream.
void hand_over(const DeviceArray& array, runtime::cuda::Stream stream);

// `__cuda_array_interface__`, out and in.
nb::dict export_interface(const DeviceArray& array);
DeviceArray import_interface(nb::handle owner, nb::handle dtype, uint64_t address,
                             const nb::tuple& shape, const nb::tuple& strides, bool read_only,
                             runtime::cuda::Stream stream);

}  // namespace lanefold::python
