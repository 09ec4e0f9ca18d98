// lanefold.DeviceArray: a strided view of memory on a GPU.
#pragma once

#include "bindings.h"
#include "runtime/device.h"
#include "runtime/layout.h"

namespace lanefold::python {

struct DeviceArray {
    runtime::Device* device;
    std::shared_ptr<runtime::Buffer> buffer;
    // A NumPy array at the device's address, so that NumPy works out the views. Reading it would
    // crash, so no Python code ever holds it.
    nb::object view;
    // Passed straight from another library, which expects the work to be done on return.
    bool is_on_loan = false;

    runtime::Layout layout() const;
    bool is_read_only() const;
    std::string place() const;  // "cuda device 0"
    nb::object to_numpy() const;
};

// Null for any other object.
const DeviceArray* as_device_array(nb::handle object);

// A NumPy array over memory that it does not own, and does not read.
nb::object view_of(nb::handle dtype, const runtime::Layout& layout, bool read_only);

// DLPack, in dlpack.cpp. The capsule given to `import_capsule` must describe CUDA memory.
DeviceArray import_capsule(nb::handle capsule, bool is_on_loan);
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
