#include "device/device_array.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <fmt/core.h>
#include <numpy/arrayobject.h>

#include "device/sharing.h"
#include "dispatch/call.h"
#include "runtime/devices.h"

namespace lanefold::python {
namespace {

using runtime::Layout;

PyTypeObject* array_type = nullptr;
PyObject* const dlpack_name = PyUnicode_InternFromString("__dlpack__");
PyObject* const interface_name = PyUnicode_InternFromString("__cuda_array_interface__");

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

// `host` is a NumPy array with no gaps.
DeviceArray upload(nb::handle host, bool is_cuda, int ordinal) {
    runtime::Device& device =
        runtime::open_device(is_cuda ? runtime::Api::Cuda : runtime::Api::Vulkan, ordinal);
    const Layout from = layout_of(host);
    std::shared_ptr<runtime::Buffer> buffer;
    Itinerary(device, {}).run([&] {
        buffer = device.allocate(from.span());
        device.upload({buffer.get()}, reinterpret_cast<void*>(from.begin()), from.span());
    });
    const Layout to = from.moved_by(buffer->address - from.begin());
    return {&device, std::move(buffer), view_of(host.attr("dtype"), to, false)};
}

DeviceArray with_view(const DeviceArray& array, nb::object view) {
    return {array.device, array.buffer, std::move(view)};
}

// An array on loan, for a user to hold. The queue follows the work that its lender has queued.
DeviceArray keep(const DeviceArray& array) {
    Itinerary(*array.device, std::array{&array}).join();
    return with_view(array, array.view);
}

bool is_integer(nb::handle index) {
    return (PyLong_Check(index.ptr()) && !PyBool_Check(index.ptr())) ||
           PyArray_IsScalar(index.ptr(), Integer);
}

// The view that an index picks, and whether NumPy would give its one element instead.
std::pair<DeviceArray, bool> pick(const DeviceArray& array, nb::handle index) {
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
    return {part, !has_ellipsis && PyArray_NDIM(as_numpy(part.view)) == 0};
}

nb::object subscript(const DeviceArray& array, nb::handle index) {
    const auto [part, is_element] = pick(array, index);
    return is_element ? part.to_numpy()[nb::tuple()] : nb::cast(part);
}

void assign(const DeviceArray& array, nb::handle index, nb::handle value) {
    const DeviceArray part = pick(array, index).first;
    // `a[1:] += b` ends by assigning the view to itself.
    if (const DeviceArray* same = as_device_array(value);
        same != nullptr && same->buffer == part.buffer && same->layout() == part.layout() &&
        same->view.attr("dtype").equal(part.view.attr("dtype")) && !part.is_read_only())
        return;
    support("assign", "lanefold._operators")(nb::cast(part), value);
}

void add_operators(nb::class_<DeviceArray>& type) {
    using namespace nb::literals;
    const auto forward = [&](const char* prefix, const char* name, const char* function) {
        type.def(
            fmt::format("__{}{}__", prefix, name).c_str(),
            [=](nb::handle_t<DeviceArray> self, nb::handle other) {
                return support(function, "lanefold._operators")(name, self, other);
            },
            "other"_a.none());
    };
    for (const char* name : {"add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul",
                             "and", "or", "xor", "lshift", "rshift"}) {
        forward("", name, "binary");
        forward("r", name, "reflected");
        forward("i", name, "in_place");
    }
    for (const char* name : {"lt", "le", "gt", "ge", "eq", "ne"}) forward("", name, "binary");
    for (const char* name : {"neg", "pos", "abs", "invert"}) {
        type.def(fmt::format("__{}__", name).c_str(), [=](nb::handle_t<DeviceArray> self) {
            return support("unary", "lanefold._operators")(name, self);
        });
    }
}

uint64_t release_memory() {
    uint64_t bytes = 0;
    for (runtime::Device* device : runtime::open_devices())
        bytes += with_device(*device, [&] { return device->release_idle_memory(); });
    return bytes;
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
    for (const char* name : {"shape", "strides", "dtype", "ndim", "size", "itemsize", "nbytes"})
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
        .def("__setitem__", assign, "index"_a.none(), "value"_a.none())
        .def("__repr__", [](Self self) { return text(represent(self)); })
        .def("__array__", as_host_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
        .def("__dlpack__", export_capsule, nb::kw_only(), "stream"_a = nb::none(),
             "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
        .def("__dlpack_device__", dlpack_device)
        .def_prop_ro("__cuda_array_interface__", export_interface)
        .def("_keep", keep)
        .def("_joined", joined);
    add_operators(type);
    // Or `x + host` would quietly download.
    type.attr("__array_ufunc__") = nb::none();
    type.attr("__module__") = "lanefold";
    array_type = reinterpret_cast<PyTypeObject*>(type.ptr());
    // An array that a daemon thread holds at exit is no fault to report.
    nb::set_leak_warnings(false);
    module.def("upload", upload);
    module.def("import_capsule", import_capsule);
    module.def("is_tensor", is_tensor, "value"_a.none());
    module.def("is_versioned", is_versioned);
    module.def("import_interface", import_interface);
    module.def("release_memory", release_memory,
               "Give the idle memory of Lanefold's pools back to the GPUs' drivers, for other "
               "libraries to use, and return how many bytes that was.");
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
        Itinerary(source, std::array{this}).run([&] {
            source.download(host, {buffer.get(), from.begin() - buffer->address}, from.span());
        });
    }
    const nb::object array =
        numpy.attr("ndarray")(view.attr("shape"), view.attr("dtype"), bytes,
                              from.address - from.begin(), view.attr("strides"));
    const bool is_packed = PyArray_ISONESEGMENT(as_numpy(array));
    return is_packed ? array : array.attr("copy")("K");
}

runtime::Device& usable(const DeviceArray& array) {
    const runtime::Capabilities& device = array.device->capabilities();
    return runtime::open_device(device.api, device.ordinal);
}

bool is_tensor(nb::handle object) {
    PyTypeObject* type = Py_TYPE(object.ptr());
    if (class_item(type, dlpack_name) || class_item(type, interface_name)) return true;
    // The second may be an instance's own attribute.
    const int quietly = 1;
    return nb::steal(
               _PyObject_GenericGetAttrWithDict(object.ptr(), interface_name, nullptr, quietly))
        .is_valid();
}

bool is_aligned(nb::handle view) { return PyArray_ISALIGNED(as_numpy(view)); }

const DeviceArray* as_device_array(nb::handle object) {
    const bool is_one = Py_IS_TYPE(object.ptr(), array_type) && nb::inst_ready(object);
    return is_one ? nb::inst_ptr<DeviceArray>(object) : nullptr;
}

nb::object view_of(nb::handle dtype, const Layout& layout, bool read_only) {
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
    // An empty array may have no address, for which NumPy would allocate.
    const uint64_t address = layout.address != 0 ? layout.address : runtime::Buffer::alignment;
    return checked(PyArray_NewFromDescr(
        &PyArray_Type, reinterpret_cast<PyArray_Descr*>(Py_NewRef(dtype.ptr())),
        int(layout.extents.size()), layout.extents.data(), layout.strides.data(),
        reinterpret_cast<void*>(address), read_only ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
}

}  // namespace lanefold::python
