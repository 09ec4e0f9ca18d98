// Shares memory with other libraries, through both versions of DLPack's capsule.
#include <dlpack/dlpack.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "device/sharing.h"
#include "dispatch/call.h"
#include "marshal/dtypes.h"
#include "runtime/devices.h"

namespace lanefold::python {
namespace {

using Legacy = DLManagedTensor;
using Versioned = DLManagedTensorVersioned;

// The names of a capsule, before and after a consumer has taken it.
template <class Managed>
constexpr const char* fresh_name =
    std::is_same_v<Managed, Legacy> ? "dltensor" : "dltensor_versioned";
template <class Managed>
constexpr const char* used_name =
    std::is_same_v<Managed, Legacy> ? "used_dltensor" : "used_dltensor_versioned";

constexpr std::pair<uint8_t, char> kinds[] = {{kDLInt, 'i'},     {kDLUInt, 'u'}, {kDLFloat, 'f'},
                                              {kDLComplex, 'c'}, {kDLBool, 'b'}, {kDLBfloat, 'V'}};

nb::object make_dtype(DLDataType type) {
    const auto* kind = std::ranges::find(kinds, type.code, &std::pair<uint8_t, char>::first);
    const bool is_bfloat = type.code == kDLBfloat;
    if (kind == std::end(kinds) || type.lanes != 1 || type.bits % 8 != 0 ||
        (is_bfloat && type.bits != 16)) {
        throw nb::type_error(fmt::format("NumPy has no dtype for DLPack's type code {} of {} bits",
                                         type.code, type.bits * type.lanes)
                                 .c_str());
    }
    if (is_bfloat) return support("bfloat16", "lanefold._tensors")();
    return nb::module_::import_("numpy").attr("dtype")(
        fmt::format("{}{}", kind->second, type.bits / 8).c_str());
}

nb::handle dtype_of(DLDataType type) {
    const Exclusive exclusive;
    static auto& known = *new std::map<std::tuple<int, int, int>, nb::handle>;
    nb::handle& dtype = known[{type.code, type.bits, type.lanes}];
    if (!dtype) dtype = make_dtype(type).release();
    return dtype;
}

runtime::Layout layout_of(const DLTensor& tensor) {
    runtime::Layout layout{reinterpret_cast<uint64_t>(tensor.data) + tensor.byte_offset,
                           tensor.dtype.bits / 8,
                           {tensor.shape, tensor.shape + tensor.ndim},
                           std::vector<int64_t>(tensor.ndim)};
    int64_t row_major = 1;
    for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
        layout.strides[axis] =
            layout.item_bytes * (tensor.strides ? tensor.strides[axis] : row_major);
        row_major *= tensor.shape[axis];
    }
    return layout;
}

template <class Managed>
void give_back(void* managed) noexcept {
    if (auto* it = static_cast<Managed*>(managed); it->deleter) it->deleter(it);
}

template <class Managed>
nb::object take(nb::handle capsule, Managed* managed, Lender lender, bool read_only) {
    const DLTensor& tensor = managed->dl_tensor;
    const int32_t place = tensor.device.device_type;
    const bool is_on_host = place == kDLCPU || place == kDLCUDAHost || place == kDLROCMHost;
    if (!is_on_host && place != kDLCUDA && place != kDLCUDAManaged) {
        throw nb::type_error(
            fmt::format("a kernel cannot reach the memory of DLPack's device type {}", place)
                .c_str());
    }
    load_numpy();
    const nb::handle dtype = dtype_of(tensor.dtype);
    const runtime::Layout layout = layout_of(tensor);
    if (tensor.data == nullptr && !layout.is_empty())
        throw nb::buffer_error("this tensor has no memory of its own");

    PyCapsule_SetName(capsule.ptr(), used_name<Managed>);
    if (is_on_host) {
        nb::capsule owner(managed, give_back<Managed>);
        nb::object view = view_of(dtype, layout, read_only);
        if (PyArray_SetBaseObject(as_array(view), owner.release().ptr()) < 0)
            throw nb::python_error();
        return view;
    }
    std::shared_ptr<void> owner(managed, give_back<Managed>);
    runtime::Device& device = runtime::open_device(runtime::Api::Cuda, tensor.device.device_id);
    return nb::cast(borrow(device, dtype, layout, read_only, std::move(owner), lender));
}

// It holds no Python object, so the consumer may delete it on any thread.
template <class Managed>
struct Export {
    Managed managed;
    std::shared_ptr<runtime::Buffer> buffer;
    runtime::Layout layout;  // with its strides in elements
};

template <class Managed>
nb::object give(const DeviceArray& array) {
    auto owned =
        // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the device is set below
        std::make_unique<Export<Managed>>(Export<Managed>{{}, array.buffer, array.layout()});
    runtime::Layout& layout = owned->layout;
    if (!layout.has_aligned_strides(layout.item_bytes))
        throw nb::buffer_error("DLPack cannot describe strides that are not whole elements");
    for (int64_t& stride : layout.strides) stride /= layout.item_bytes;
    const char kind = *nb::str(nb::object(array.view.attr("dtype").attr("kind"))).c_str();
    const uint8_t code = std::ranges::find(kinds, kind, &std::pair<uint8_t, char>::second)->first;

    Managed& managed = owned->managed;
    managed.dl_tensor = {.data = reinterpret_cast<void*>(layout.address),
                         .device = {kDLCUDA, array.device->capabilities().ordinal},
                         .ndim = int32_t(layout.extents.size()),
                         .dtype = {code, uint8_t(8 * layout.item_bytes), 1},
                         .shape = layout.extents.data(),
                         .strides = layout.strides.data()};
    managed.deleter = [](Managed* it) { delete static_cast<Export<Managed>*>(it->manager_ctx); };
    if constexpr (std::is_same_v<Managed, Versioned>) {
        managed.version = {1, 0};
        managed.flags = array.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
    }
    nb::object capsule = checked(PyCapsule_New(&managed, fresh_name<Managed>, [](PyObject* self) {
        if (!PyCapsule_IsValid(self, fresh_name<Managed>)) return;  // the consumer owns it now
        auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, fresh_name<Managed>));
        unused->deleter(unused);
    }));
    managed.manager_ctx = owned.release();
    return capsule;
}

template <class Managed>
Managed* contents(nb::handle capsule) {
    if (!PyCapsule_IsValid(capsule.ptr(), fresh_name<Managed>)) return nullptr;
    return static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), fresh_name<Managed>));
}

}  // namespace

bool is_versioned(nb::handle capsule) { return contents<Versioned>(capsule) != nullptr; }

nb::object import_capsule(nb::handle capsule, int lender, bool read_only) {
    auto* legacy = contents<Legacy>(capsule);
    auto* versioned = contents<Versioned>(capsule);
    if (!legacy && (!versioned || versioned->version.major != 1))
        throw nb::type_error("__dlpack__ did not give an unused capsule of DLPack 0 or 1");
    if (legacy) return take(capsule, legacy, Lender(lender), read_only);
    // What a kernel wrote to a copy would be lost.
    read_only |=
        (versioned->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) != 0;
    return take(capsule, versioned, Lender(lender), read_only);
}

nb::tuple dlpack_device(const DeviceArray& array) {
    const runtime::Capabilities& device = array.device->capabilities();
    return nb::make_tuple(int{device.api == runtime::Api::Cuda ? kDLCUDA : kDLVulkan},
                          device.ordinal);
}

nb::object export_capsule(const DeviceArray& array, nb::handle stream, nb::handle max_version,
                          nb::handle dl_device, nb::handle copy) {
    using namespace nb::literals;
    if (dl_device.equal(nb::make_tuple(int{kDLCPU}, 0)) && copy.ptr() != Py_False) {
        nb::object capsule = array.to_numpy().attr("__dlpack__")("max_version"_a = max_version);
        if (auto* versioned = contents<Versioned>(capsule))
            versioned->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
        return capsule;
    }
    if (array.device->capabilities().api != runtime::Api::Cuda)
        throw nb::buffer_error("a Vulkan array cannot be shared through DLPack; call .numpy()");
    if (copy.ptr() == Py_True || !(dl_device.is_none() || dl_device.equal(dlpack_device(array))))
        throw nb::buffer_error("a device array is shared where it is, or else copied to the CPU");

    if (!stream.is_none() && !PyLong_Check(stream.ptr()))
        throw nb::type_error("the stream must be an int or None");
    const int64_t number = stream.is_none() ? 0 : nb::cast<int64_t>(stream);
    if (number < -1) throw nb::value_error("DLPack has no stream below -1");
    if (number == -1) {  // the consumer sees to the order
        array.buffer->share_with(runtime::Buffer::any_stream);
    } else {
        hand_over(array, std::max<uint64_t>(number, runtime::cuda::default_stream));
    }
    if (!max_version.is_none() && nb::object(max_version[0]) >= nb::int_(1))
        return give<Versioned>(array);
    if (array.is_read_only())
        throw nb::buffer_error("only DLPack 1 can say that an array is read-only");
    return give<Legacy>(array);
}

}  // namespace lanefold::python
