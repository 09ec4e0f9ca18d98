// lanefold.DeviceArray: a strided view of memory on a GPU.
#pragma once

#include "bindings.h"
#include "runtime/device.h"
#include "runtime/layout.h"

namespace lanefold::python {

// Whose array was passed straight to a kernel. Only the streams of the first two are known.
enum class Lender : uint8_t { None, Torch, CuPy, Other };

struct DeviceArray {
    runtime::Device* device;
    std::shared_ptr<runtime::Buffer> buffer;
    // A NumPy array at the device's address, so that NumPy works out the views. Reading it would
    // crash, so no Python code ever holds it.
    nb::object view;
    Lender lender = Lender::None;  // an array that a user holds has none

    runtime::Layout layout() const;
    bool is_read_only() const;
    std::string place() const;  // "cuda device 0"
    nb::object to_numpy() const;
};

// Null for any other object.
const DeviceArray* as_device_array(nb::handle object);

// Refuses a forked child, in which the device would not answer.
runtime::Device& usable(const DeviceArray& array);

// A NumPy array over memory that it does not own, and does not read.
nb::object view_of(nb::handle dtype, const runtime::Layout& layout, bool read_only);
bool is_aligned(nb::handle view);

// Whether it has DLPack or __cuda_array_interface__. No code of the user's runs to tell.
bool is_tensor(nb::handle object);

// DLPack, in dlpack.cpp. A capsule of the host's memory gives a NumPy array.
nb::object import_capsule(nb::handle capsule, int lender, bool read_only);
bool is_versioned(nb::handle capsule);
nb::object export_capsule(const DeviceArray& array, nb::handle stream, nb::handle max_version,
                          nb::handle dl_device, nb::handle copy);
nb::tuple dlpack_device(const DeviceArray& array);

// Runs `work` with the device's mutex and without the GIL. Nobody waits for the one holding the
// other.
template <class Work>
auto with_device(runtime::Device& device, const Work& work) {
    const Unlocked unlocked;
    const std::lock_guard lock(device.mutex());
    return work();
}

}  // namespace lanefold::python
