#include "device_array.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <fmt/core.h>
#include <numpy/arrayobject.h>

#include "call.h"
#include "runtime/devices.h"

namespace lanefold::python {
namespace {

using runtime::Layout;

PyTypeObject* array_type = nullptr;

PyArrayObject* as_numpy(nb::handle object) {
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
    return reinterpret_cast<PyArrayObject*>(object.ptr());
}

Layout layout_of(nb::handle object) {
    PyArrayObject* array = as_numpy(object);
    const int rank = PyArray_NDIM(array);
    return {reinterpret_cast<uint64_t>(PyArray_DATA(array)),
            PyArray_ITEMSIZE(array),
            {PyArray_DIMS(array), PyArray_DIMS(array) + rank},
            {PyArray_STRIDES(array), PyArray_STRIDES(array) + rank}};
}

// Refuses a forked child, in which the device would not answer.
runtime::Device& usable(const DeviceArray& array) {
    const runtime::Capabilities& device = array.device->capabilities();
    return runtime::open_device(device.api, device.ordinal);
}

// `host` is a NumPy array with no gaps.
DeviceArray upload(nb::handle host, bool is_cuda, int ordinal) {
    runtime::Device& device =
        runtime::open_device(is_cuda ? runtime::Api::Cuda : runtime::Api::Vulkan, ordinal);
    const Layout from = layout_of(host);
    auto buffer = with_device(device, [&] {
        auto made = device.allocate(from.span());
        device.upload({made.get()}, reinterpret_cast<void*>(from.begin()), from.span());
        return made;
    });
    const Layout to = from.moved_by(buffer->address - from.begin());
    return {&device, std::move(buffer), view_of(host.attr("dtype"), to, false)};
}

DeviceArray with_view(const DeviceArray& array, nb::object view) {
    return {array.device, array.buffer, std::move(view)};
}

bool is_integer(nb::handle index) {
    return (PyLong_Check(index.ptr()) && !PyBool_Check(index.ptr())) ||
           PyArray_IsScalar(index.ptr(), Integer);
}

nb::object subscript(const DeviceArray& array, nb::handle index) {
    nb::list parts;
    bool has_ellipsis = false;
    for (const nb::handle part :
         PyTuple_Check(index.ptr()) ? nb::borrow<nb::tuple>(index) : nb::make_tuple(index)) {
        has_ellipsis |= part.ptr() == Py_Ellipsis;
        if (!is_integer(part) && !PySlice_Check(part.ptr()) && !part.is_none() &&
            part.ptr() != Py_Ellipsis) {
            throw nb::index_error(
                fmt::format("a device array takes integers, slices, None and ... as indices, not "
                            "{}; index it in a kernel, or call .numpy() first",
                            Py_TYPE(part.ptr())->tp_name)
                    .c_str());
        }
        // As a plain int, since NumPy would take a subclass with __len__ for a sequence.
        parts.append(is_integer(part) ? checked(PyNumber_Index(part.ptr())) : nb::borrow(part));
    }
    // With an ellipsis NumPy gives a view even of one element.
    if (!has_ellipsis) parts.append(nb::handle(Py_Ellipsis));
    const DeviceArray part = with_view(array, array.view[checked(PyList_AsTuple(parts.ptr()))]);
    if (has_ellipsis || PyArray_NDIM(as_numpy(part.view)) > 0) return nb::cast(part);
    return part.to_numpy()[nb::tuple()];
}

DeviceArray reshape(const DeviceArray& array, const nb::args& shape) {
    if (!PyArray_IS_C_CONTIGUOUS(as_numpy(array.view))) {
        throw nb::value_error(
            "only a C-contiguous device array can be reshaped; reshape this one in a kernel");
    }
    return with_view(array, array.view.attr("reshape")(*shape));
}

nb::object as_host_array(const DeviceArray& array, nb::handle dtype, nb::handle copy) {
    if (copy.ptr() == Py_False)
        throw nb::value_error("a device array cannot become a NumPy array without a copy");
    return nb::module_::import_("numpy").attr("asarray")(array.to_numpy(), dtype);
}

// One complex array over two parts, or None if they do not lie side by side.
nb::object joined(const DeviceArray& real, const DeviceArray& imaginary, nb::handle dtype) {
    Layout layout = real.layout();
    const Layout other = imaginary.layout();
    if (other.address != layout.address + layout.item_bytes || other.strides != layout.strides)
        return nb::none();
    return nb::cast(with_view(real, view_of(dtype, layout, real.is_read_only())));
}

std::string represent(const DeviceArray& array) {
    return fmt::format("<DeviceArray of shape {} and dtype {} on {}>",
                       nb::str(nb::object(array.view.attr("shape"))).c_str(),
                       nb::str(nb::object(array.view.attr("dtype"))).c_str(), array.place());
}

nb::str text(std::string_view view) { return nb::str(view.data(), view.size()); }

void add_device_arrays(nb::module_& module) {
    using namespace nb::literals;
    using Self = const DeviceArray&;
    nb::class_<DeviceArray> type(module, "DeviceArray", nb::is_final(), nb::is_weak_referenceable(),
                                 "An array in the memory of a GPU. `to_device` makes one.");
    for (const char* name : {"shape", "strides", "dtype", "ndim", "size"})
        type.def_prop_ro(name, [name](Self self) -> nb::object { return self.view.attr(name); });
    type.def_prop_ro("target",
                     [](Self self) { return text(name_of(self.device->capabilities().api)); })
        .def_prop_ro("device", [](Self self) { return self.device->capabilities().ordinal; })
        .def_prop_ro("T", [](Self self) { return with_view(self, self.view.attr("T")); })
        .def("transpose",
             [](Self self, const nb::args& axes) {
                 return with_view(self, self.view.attr("transpose")(*axes));
             })
        .def("reshape", reshape)
        .def("numpy", &DeviceArray::to_numpy, "A copy on the host, once queued work has ended.")
        .def(
            "synchronize",
            [](Self self) {
                runtime::Device& device = usable(self);
                with_device(device, [&] { device.synchronize(); });
            },
            "Wait for all the work that is queued on the array's device.")
        .def("__len__", [](Self self) { return nb::len(self.view); })
        .def("__bool__", [](Self self) { return nb::bool_(self.to_numpy()); })
        .def("__getitem__", subscript, "index"_a.none())
        .def("__repr__", [](Self self) { return text(represent(self)); })
        .def("__array__", as_host_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
        .def("__dlpack__", export_capsule, nb::kw_only(), "stream"_a = nb::none(),
             "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
        .def("__dlpack_device__", dlpack_device)
        .def("_joined", joined);
    // Or `x + host` would quietly download.
    type.attr("__array_ufunc__") = nb::none();
    type.attr("__module__") = "lanefold";
    array_type = reinterpret_cast<PyTypeObject*>(type.ptr());
    // An array that a daemon thread holds at exit is no fault to report.
    nb::set_leak_warnings(false);
    module.def("upload", upload);
    module.def("import_capsule", import_capsule);
}

const Registration registration(add_device_arrays);

}  // namespace

Layout DeviceArray::layout() const { return layout_of(view); }

bool DeviceArray::is_read_only() const { return !PyArray_ISWRITEABLE(as_numpy(view)); }

std::string DeviceArray::place() const {
    const runtime::Capabilities& facts = device->capabilities();
    return fmt::format("{} device {}", name_of(facts.api), facts.ordinal);
}

nb::object DeviceArray::to_numpy() const {
    const Layout from = layout();
    const nb::object numpy = nb::module_::import_("numpy");
    const nb::object bytes = numpy.attr("empty")(from.span(), "u1");
    void* host = PyArray_DATA(as_numpy(bytes));
    runtime::Device& source = usable(*this);
    if (!from.is_empty()) {
        with_device(source, [&] {
            source.download(host, {buffer.get(), from.begin() - buffer->address}, from.span());
        });
    }
    const nb::object array =
        numpy.attr("ndarray")(view.attr("shape"), view.attr("dtype"), bytes,
                              from.address - from.begin(), view.attr("strides"));
    const bool is_packed = PyArray_ISONESEGMENT(as_numpy(array));
    return is_packed ? array : array.attr("copy")("K");
}

const DeviceArray* as_device_array(nb::handle object) {
    const bool is_one = Py_IS_TYPE(object.ptr(), array_type) && nb::inst_ready(object);
    return is_one ? nb::inst_ptr<DeviceArray>(object) : nullptr;
}

nb::object view_of(nb::handle dtype, const Layout& layout, bool read_only) {
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
    return checked(PyArray_NewFromDescr(
        &PyArray_Type, reinterpret_cast<PyArray_Descr*>(Py_NewRef(dtype.ptr())),
        int(layout.extents.size()), layout.extents.data(), layout.strides.data(),
        reinterpret_cast<void*>(layout.address), read_only ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
}

}  // namespace lanefold::python
