// Shares memory with other libraries, through both versions of DLPack's capsule.
#include <fmt/core.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <map>

#include "device/sharing.h"
#include "dispatch/call.h"
#include "marshal/dtypes.h"
#include "runtime/devices.h"

namespace lanefold::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr int32_t on_cpu = nb::device::cpu::value;
constexpr int32_t on_cuda = nb::device::cuda::value;

struct Legacy {
    static constexpr const char* name = "dltensor";
    static constexpr const char* used_name = "used_dltensor";

    nb::dlpack::dltensor tensor;
    void* manager;
    void (*deleter)(Legacy*);
};

struct Versioned {
    static constexpr const char* name = "dltensor_versioned";
    static constexpr const char* used_name = "used_dltensor_versioned";
    static constexpr uint64_t read_only = 1;
    static constexpr uint64_t is_copied = 2;

    uint32_t major = 1;
    uint32_t minor = 0;
    void* manager;
    void (*deleter)(Versioned*);
    uint64_t flags;
    nb::dlpack::dltensor tensor;
};

constexpr std::pair<Code, char> kinds[] = {{Code::Int, 'i'},   {Code::UInt, 'u'},
                                           {Code::Float, 'f'}, {Code::Complex, 'c'},
                                           {Code::Bool, 'b'},  {Code::Bfloat, 'V'}};

nb::object make_dtype(nb::dlpack::dtype type) {
    const auto* kind = std::ranges::find(kinds, Code(type.code), &std::pair<Code, char>::first);
    const bool is_bfloat = Code(type.code) == Code::Bfloat;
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

nb::handle dtype_of(nb::dlpack::dtype type) {
    static auto& known = *new std::map<std::tuple<int, int, int>, nb::handle>;
    nb::handle& dtype = known[{type.code, type.bits, type.lanes}];
    if (!dtype) dtype = make_dtype(type).release();
    return dtype;
}

runtime::Layout layout_of(const nb::dlpack::dltensor& tensor) {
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
    const nb::dlpack::dltensor& tensor = managed->tensor;
    const int32_t place = tensor.device.device_type;
    const bool is_on_host = place == on_cpu || place == nb::device::cuda_host::value ||
                            place == nb::device::rocm_host::value;
    if (!is_on_host && place != on_cuda && place != nb::device::cuda_managed::value) {
        throw nb::type_error(
            fmt::format("a kernel cannot reach the memory of DLPack's device type {}", place)
                .c_str());
    }
    load_numpy();
    const nb::handle dtype = dtype_of(tensor.dtype);
    const runtime::Layout layout = layout_of(tensor);
    if (tensor.data == nullptr && !layout.is_empty())
        throw nb::buffer_error("this tensor has no memory of its own");

    PyCapsule_SetName(capsule.ptr(), Managed::used_name);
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
        std::make_unique<Export<Managed>>(Export<Managed>{{}, array.buffer, array.layout()});
    runtime::Layout& layout = owned->layout;
    if (!layout.has_aligned_strides(layout.item_bytes))
        throw nb::buffer_error("DLPack cannot describe strides that are not whole elements");
    for (int64_t& stride : layout.strides) stride /= layout.item_bytes;
    const char kind = *nb::str(nb::object(array.view.attr("dtype").attr("kind"))).c_str();
    const Code code = std::ranges::find(kinds, kind, &std::pair<Code, char>::second)->first;

    Managed& managed = owned->managed;
    managed.tensor = {.data = reinterpret_cast<void*>(layout.address),
                      .device = {on_cuda, array.device->capabilities().ordinal},
                      .ndim = int32_t(layout.extents.size()),
                      .dtype = {uint8_t(code), uint8_t(8 * layout.item_bytes), 1},
                      .shape = layout.extents.data(),
                      .strides = layout.strides.data()};
    managed.deleter = [](Managed* it) { delete static_cast<Export<Managed>*>(it->manager); };
    if constexpr (std::is_same_v<Managed, Versioned>)
        managed.flags = array.is_read_only() ? Versioned::read_only : 0;
    nb::object capsule = checked(PyCapsule_New(&managed, Managed::name, [](PyObject* self) {
        if (!PyCapsule_IsValid(self, Managed::name)) return;  // the consumer owns it now
        auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::name));
        unused->deleter(unused);
    }));
    managed.manager = owned.release();
    return capsule;
}

template <class Managed>
Managed* contents(nb::handle capsule) {
    if (!PyCapsule_IsValid(capsule.ptr(), Managed::name)) return nullptr;
    return static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::name));
}

}  // namespace

bool is_versioned(nb::handle capsule) { return contents<Versioned>(capsule) != nullptr; }

nb::object import_capsule(nb::handle capsule, int lender, bool read_only) {
    auto* legacy = contents<Legacy>(capsule);
    auto* versioned = contents<Versioned>(capsule);
    if (!legacy && (!versioned || versioned->major != 1))
        throw nb::type_error("__dlpack__ did not give an unused capsule of DLPack 0 or 1");
    if (legacy) return take(capsule, legacy, Lender(lender), read_only);
    // What a kernel wrote to a copy would be lost.
    read_only |= (versioned->flags & (Versioned::read_only | Versioned::is_copied)) != 0;
    return take(capsule, versioned, Lender(lender), read_only);
}

nb::tuple dlpack_device(const DeviceArray& array) {
    const runtime::Capabilities& device = array.device->capabilities();
    return nb::make_tuple(device.api == runtime::Api::Cuda ? on_cuda : nb::device::vulkan::value,
                          device.ordinal);
}

nb::object export_capsule(const DeviceArray& array, nb::handle stream, nb::handle max_version,
                          nb::handle dl_device, nb::handle copy) {
    using namespace nb::literals;
    if (dl_device.equal(nb::make_tuple(on_cpu, 0)) && copy.ptr() != Py_False) {
        nb::object capsule = array.to_numpy().attr("__dlpack__")("max_version"_a = max_version);
        if (auto* versioned = contents<Versioned>(capsule))
            versioned->flags |= Versioned::is_copied;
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
