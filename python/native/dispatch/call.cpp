// NumPy's C API is loaded by the first call and not on import.
#include "dispatch/call.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "device/device_array.h"
#include "ir/evaluate.h"
#include "marshal/adapters.h"
#include "marshal/dtypes.h"
#include "marshal/object_shapes.h"

namespace lanefold::python {
namespace {

using abi::tag;
using front::Datum;
using front::Exporter;
using front::Int128;
using ir::Scalar;
using Kind = Datum::Kind;

constexpr int max_tuple_depth = 32;
PyObject* const type_mark = PyUnicode_InternFromString("__lanefold_type__");

KeptSupport as_plain_array("as_array");
KeptSupport view_of("view_of", "lanefold._tensors");
KeptSupport redefined_operator("redefined_operator", "lanefold._classes");

std::string text_of(nb::handle object) { return nb::str(object).c_str(); }

std::optional<Int128> wide_integer(PyObject* object) {
    int overflow = 0;
    const nb::object upper = nb::handle(object) >> nb::int_(64);
    const Int128 high = PyLong_AsLongLongAndOverflow(upper.ptr(), &overflow);
    if (overflow) return {};
    return high * (Int128{1} << 64) + PyLong_AsUnsignedLongLongMask(object);
}

nb::object view_of_tensor(PyObject* tensor) {
    return (PyArray_Check(tensor) ? *as_plain_array : *view_of)(nb::handle(tensor));
}

Exporter exporter_of(PyObject* buffer) {
    if (!buffer) return Exporter::NumPy;
    if (PyBytes_Check(buffer)) return Exporter::Bytes;
    if (PyMemoryView_Check(buffer)) return Exporter::MemoryView;
    if (PyByteArray_Check(buffer)) return Exporter::ByteArray;
    for (const PyTypeObject* type = Py_TYPE(buffer); type; type = type->tp_base) {
        if (std::string_view(type->tp_name) == "array.array") return Exporter::TypedArray;
        if (std::string_view(type->tp_name) == "_ctypes.Array") return Exporter::CArray;
        if (std::string_view(type->tp_name) == "mmap.mmap") return Exporter::MappedFile;
    }
    return Exporter::Other;
}

}  // namespace

nb::object support(const char* name, const char* module) {
    return nb::module_::import_(module).attr(name);
}

Datum Call::describe(PyObject* object, bool constant, Describer& describer) {
    Datum datum;
    add(object, constant, &datum, &describer, 0);
    return datum;
}

void Call::roll_back(Mark to) {
    key.resize(to.key);
    lanes.resize(to.lanes);
    arrays.resize(to.arrays);
    owners.resize(to.owners);
    shared.resize(to.shared);
    lists.resize(to.lists);
    if (to.texts < texts.size()) texts.resize(to.texts);
    exchange.reset();
}

void Call::add_text(PyObject* text, Datum* datum) {
    Py_ssize_t size = 0;
    const char* bytes = PyUnicode_AsUTF8AndSize(text, &size);
    if (!bytes) throw nb::python_error();
    pack_constant({bytes, size_t(size)}, datum);
}

void Call::add_string(PyObject* text, Datum* datum) {
    const Py_ssize_t length = PyUnicode_GET_LENGTH(text);
    if (reading != Reading::Argument || sharing->policy.is_constant_text(length))
        return add_text(text, datum);
    std::vector<Py_UCS4>& codes = texts.emplace_back(length + 1);
    if (!PyUnicode_AsUCS4(text, codes.data(), length, 0)) throw nb::python_error();
    pack_text(std::span(codes).first(length), datum);
}

// The exchange sets its lanes.
void Call::add_shared(PyObject* object, Datum* datum, Describer* describer) {
    key.insert(key.end(), {tag(Kind::Shared), reinterpret_cast<uint64_t>(Py_TYPE(object))});
    if (datum)
        *datum = {.kind = Kind::Shared,
                  .lane = int(lanes.size()),
                  .shape = &describer->share(object, lanes.size())};
    shared.emplace_back(nb::borrow(object), lanes.size());
    lanes.insert(lanes.end(), 2, 0);
}

void Call::add_unsupported(const std::string& what, Datum* datum) {
    key.push_back(tag(Kind::Unsupported));
    if (datum) *datum = Datum::named(Kind::Unsupported, what);
}

void Call::add_array(nb::object object, Datum* datum, nb::handle buffer) {
    const Exporter exporter = exporter_of(buffer.ptr());
    nb::object on_device;
    if (const DeviceArray* placed = as_device_array(object))
        on_device = std::exchange(object, placed->view);
    PyArrayObject* array = as_array(object);
    const auto part = complex_part_of(PyArray_DESCR(array));
    const auto scalar = part ? part : scalar_of(PyArray_DESCR(array));
    if (!scalar)
        return add_unsupported("an array of dtype " + text_of(object.attr("dtype")), datum);
    const size_t rank = PyArray_NDIM(array);
    const abi::ArrayView view{.data = PyArray_DATA(array),
                              .extents = {PyArray_DIMS(array), rank},
                              .strides = {PyArray_STRIDES(array), rank},
                              .scalar = *scalar,
                              .read_only = !PyArray_ISWRITEABLE(array),
                              .is_complex = part.has_value(),
                              .exporter = exporter};
    if (const char* excess = view.excess()) return add_unsupported(excess, datum);
    arrays.push_back({std::move(object),
                      std::move(on_device),
                      {lanes.size(), rank, view.item_bytes(), ir::Type(*scalar).bytes()},
                      nb::borrow(buffer)});
    pack_array(view, datum);
}

// Adds the object if it is a scalar, a string or None.
bool Call::add_plain(PyObject* object, bool constant, Datum* datum) {
    if (PyLong_Check(object)) {
        int overflow = 0;
        std::optional<Int128> value = PyLong_AsLongLongAndOverflow(object, &overflow);
        if (overflow) value = wide_integer(object);
        const bool is_unsigned = overflow && !constant;
        if (is_unsigned && (!value || *value >> 64 != 0)) {
            PyErr_Format(PyExc_OverflowError,
                         "%S does not fit the 64 bits that a Python int has in a kernel", object);
            throw nb::python_error();
        }
        if (!value) {
            add_unsupported("an int of more than 128 bits", datum);
            return true;
        }
        pack_number(PyBool_Check(object) ? Scalar::Bool
                    : is_unsigned        ? Scalar::U64
                                         : Scalar::I64,
                    true, *value, constant, datum);
    } else if (PyFloat_CheckExact(object)) {
        pack_number(Scalar::F64, true, std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(object)), constant,
                    datum);
    } else if (PyComplex_Check(object) || PyArray_IsScalar(object, CFloat)) {
        key.push_back(tag(Kind::Complex));
        if (datum) *datum = {.kind = Kind::Complex, .items = std::vector<Datum>(2)};
        for (int k = 0; k < 2; ++k) {
            // A subclass may have properties of these names, which its arithmetic ignores.
            const nb::handle base(reinterpret_cast<PyObject*>(
                PyArray_IsScalar(object, Generic) ? &PyGenericArrType_Type : &PyComplex_Type));
            const nb::object part =
                base.attr(k == 0 ? "real" : "imag").attr("__get__")(nb::handle(object));
            add_plain(part.ptr(), constant, datum ? &datum->items[k] : nullptr);
        }
    } else if (object == Py_None) {
        key.push_back(tag(Kind::None));
    } else if (PyUnicode_Check(object)) {
        add_string(object, datum);
    } else if (PyArray_IsScalar(object, Generic)) {
        const nb::object dtype =
            checked(reinterpret_cast<PyObject*>(PyArray_DescrFromScalar(object)));
        const auto scalar = scalar_of(as_dtype(dtype));
        if (!scalar) {
            add_unsupported("a scalar of dtype " + text_of(dtype), datum);
            return true;
        }
        uint64_t bits = 0;
        copy_scalar(object, as_dtype(dtype), &bits);
        pack_number(*scalar, false,
                    ir::Type(*scalar).is_signed() ? ir::normalize(*scalar, bits) : bits, constant,
                    datum);
    } else {
        return false;
    }
    return true;
}

// Of a type that a kernel takes for its built-in base.
static bool is_of_a_subclass(PyObject* object) {
    return PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE) &&
           Py_TYPE(object)->tp_base != &PyGenericArrType_Type &&  // as bfloat16 has
           (PyLong_Check(object) || PyComplex_Check(object) || PyUnicode_Check(object) ||
            PyTuple_Check(object) || PyList_Check(object) || PyBytes_Check(object) ||
            PyByteArray_Check(object) || PyArray_Check(object) ||
            PyArray_IsScalar(object, Generic) ||
            (PyObject_CheckBuffer(object) && exporter_of(object) == Exporter::TypedArray));
}

// Its class has types for its fields, so nothing is gained by compiling their values in.
static bool is_always_shared(PyObject* object) {
    return class_item(Py_TYPE(object), type_mark).is_valid();
}

void Call::add_class(PyObject* object, Datum* datum, Describer* describer) {
    key.push_back(reinterpret_cast<uint64_t>(Py_TYPE(object)));
    if (datum) datum->type = describer->class_for(nb::handle(object).type());
}

void Call::add_record(nb::handle record, Datum* datum, Describer* describer, int depth) {
    const auto part = [&](int k) { return nb::handle(PyTuple_GET_ITEM(record.ptr(), k)); };
    add_text(part(0).ptr());
    if (datum) {
        *datum = Datum::named(Kind::Tuple, text_of(part(0)));
        for (const nb::handle name : part(1)) datum->fields.push_back(text_of(name));
    }
    const Reading outer = std::exchange(reading, Reading::Name);
    for (const bool constant : {true, false}) {
        for (const nb::handle field : part(constant ? 2 : 3))
            add(field.ptr(), constant, datum ? &datum->items.emplace_back() : nullptr, describer,
                depth + 1);
    }
    reading = outer;
}

void Call::add(PyObject* object, bool constant, Datum* datum, Describer* describer, int depth) {
    load_numpy();
    const bool is_usual =
        PyArray_CheckExact(object)
            ? PyTypeNum_ISNUMBER(PyArray_TYPE(as_array(object)))
            : PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyFunction_Check(object);
    if (const nb::object record = is_usual ? nb::object() : record_of(object, *this))
        return add_record(record, datum, describer, depth);
    if (PyArray_CheckExact(object) || as_device_array(object))
        return add_array(nb::borrow(object), datum);
    if (PyObject* function = function_of_kernel(object)) object = function;
    if (PyObject* function = function_of_ufunc(object)) object = function;
    const auto add_owner = [&](const void* identity) {
        key.push_back(tag(Kind::Namespace));
        key.push_back(reinterpret_cast<uint64_t>(identity));
        owners.push_back(nb::borrow(object));
        if (datum) *datum = describer->describe(object, owners.size() - 1);
    };
    // Closures over one piece of code share their compiled code, as do instances of one class.
    if (PyFunction_Check(object)) {
        // A function that is met again has the names that were read from it before.
        key.push_back(std::ranges::find(owners, object, &nb::object::ptr) - owners.begin());
        return add_owner(PyFunction_GET_CODE(object));
    }
    if (PyType_Check(object) || PyCFunction_CheckExact(object) || PyModule_CheckExact(object))
        return add_owner(object);
    const bool is_derived = is_of_a_subclass(object);
    if (is_derived) {
        const nb::str method((*redefined_operator)(nb::handle(object).type()));
        if (nb::len(method) > 0) {
            return add_unsupported(fmt::format("a {}, whose class redefines `{}`",
                                               Py_TYPE(object)->tp_name, method.c_str()),
                                   datum);
        }
    }
    if (add_plain(object, constant, datum)) {
        if (is_derived && !PyUnicode_Check(object)) add_class(object, datum, describer);
        return;
    }

    if (PyList_CheckExact(object)
            ? reading != Reading::Name
            : !PyTuple_Check(object) &&
                  (sort_of(object) != Sort::Other || sharing->classes.contains(Py_TYPE(object)) ||
                   is_always_shared(object)))
        return add_shared(object, datum, describer);
    if (PyList_Check(object) && reading == Reading::Argument)
        return add_unsupported(fmt::format("a {}", Py_TYPE(object)->tp_name), datum);
    if (PyTuple_Check(object) || PyList_Check(object) || PySlice_Check(object)) {
        if (depth == max_tuple_depth)
            return add_unsupported("a tuple or list that nests too deeply", datum);
        const Kind kind = PyTuple_Check(object)  ? Kind::Tuple
                          : PyList_Check(object) ? Kind::List
                                                 : Kind::Slice;
        const nb::handle slice = object;
        const nb::tuple items =
            kind == Kind::Slice
                ? nb::make_tuple(slice.attr("start"), slice.attr("stop"), slice.attr("step"))
                : nb::steal<nb::tuple>(checked(PySequence_Tuple(object)).release());
        key.insert(key.end(),
                   {tag(kind, items.size()), reinterpret_cast<uint64_t>(Py_TYPE(object))});
        if (datum) *datum = {.kind = kind, .items = std::vector<Datum>(items.size())};
        for (size_t k = 0; k < items.size(); ++k) {
            add(items[k].ptr(), constant, datum ? &datum->items[k] : nullptr, describer, depth + 1);
        }
        if (kind == Kind::List) lists.push_back(nb::borrow(object));
        if (!datum) return;
        if (PyList_CheckExact(object)) datum->resolver = describer->resolver_for_list(object);
        const bool is_struct = nb::hasattr(object, "n_fields");
        for (const nb::handle field :
             nb::getattr(object, is_struct ? "__match_args__" : "_fields", nb::tuple()))
            datum->fields.push_back(text_of(field));
        if (datum->fields.size() != items.size()) datum->fields.clear();
        // A struct sequence, such as time.struct_time, cannot be made from its items alone.
        front::Class* type = describer->class_for(nb::handle(object).type());
        if (is_derived && kind == Kind::Tuple && !is_struct) datum->type = type;
        return;
    }
    if (PyMethod_Check(object)) {
        key.push_back(tag(Kind::Function));
        Datum self;
        add(PyMethod_GET_FUNCTION(object), constant, datum, describer, depth);
        add(PyMethod_GET_SELF(object), constant, datum ? &self : nullptr, describer, depth);
        if (datum && datum->kind == Kind::Function) datum->items.push_back(std::move(self));
        if (datum && datum->kind == Kind::Builtin)
            *datum = Datum::named(Kind::Unsupported, "a bound builtin");
        return;
    }
    if (PyArray_DescrCheck(object) || PyCallable_Check(object)) return add_owner(object);
    if (PyDict_Check(object) || PyAnySet_Check(object)) {
        return add_unsupported(fmt::format("a {}", Py_TYPE(object)->tp_name), datum);
    }
    if (is_tensor(object)) {
        add_array(view_of_tensor(object), datum);
        return add_class(object, datum, describer);
    }
    if (PyObject_CheckBuffer(object))
        return add_array((*as_plain_array)(nb::handle(object)), datum, object);
    key.push_back(tag(Kind::Shared));  // which tells an instance from its class
    add_owner(Py_TYPE(object));
}

}  // namespace lanefold::python
