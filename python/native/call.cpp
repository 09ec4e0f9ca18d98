// NumPy's C API is loaded by the first call and not on import.
#include "call.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <fmt/core.h>
#include <numpy/arrayobject.h>

#include <bit>
#include <cstring>

#include "device_array.h"
#include "ir/evaluate.h"

namespace lanefold::python {
namespace {

using front::Datum;
using front::Int128;
using ir::Scalar;
using Kind = Datum::Kind;

constexpr int max_tuple_depth = 32;

// In the order of ir::Scalar.
constexpr int type_numbers[] = {NPY_BOOL,   NPY_INT8,    NPY_INT16,  NPY_INT32,
                                NPY_INT64,  NPY_UINT8,   NPY_UINT16, NPY_UINT32,
                                NPY_UINT64, NPY_FLOAT32, NPY_FLOAT64};

void load_numpy() {
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

PyArrayObject* as_array(nb::handle object) {
    return reinterpret_cast<PyArrayObject*>(object.ptr());
}
PyArray_Descr* as_dtype(nb::handle object) {
    return reinterpret_cast<PyArray_Descr*>(object.ptr());
}
PyArray_Descr* new_dtype(Scalar scalar) { return PyArray_DescrFromType(type_numbers[int(scalar)]); }

std::optional<Scalar> scalar_of(const PyArray_Descr* dtype) {
    if (!PyArray_ISNBO(dtype->byteorder)) return {};
    const int number = dtype->type_num;
    if (number == NPY_FLOAT32) return Scalar::F32;
    if (number == NPY_FLOAT64) return Scalar::F64;
    if (number == NPY_BOOL) return Scalar::Bool;
    if (!PyTypeNum_ISINTEGER(number)) return {};
    return ir::integer_scalar(8 * static_cast<int>(PyDataType_ELSIZE(dtype)),
                              PyTypeNum_ISSIGNED(number));
}

std::string text_of(nb::handle object) { return nb::str(object).c_str(); }

uint64_t tag(Kind kind, uint64_t details = 0) { return static_cast<uint64_t>(kind) | details << 8; }

// Contiguous arrays of every shape agree, though NumPy gives short axes any stride. In other
// arrays the axis is longer than 1, on which reshape relies.
int unit_axis_of(PyArrayObject* array) {
    int axis = PyArray_NDIM(array) - 1;
    if (PyArray_IS_C_CONTIGUOUS(array)) return axis;
    while (axis >= 0 && (PyArray_STRIDE(array, axis) != PyArray_ITEMSIZE(array) ||
                         PyArray_DIM(array, axis) == 1))
        --axis;
    return axis;
}

std::optional<Int128> wide_integer(PyObject* object) {
    int overflow = 0;
    const nb::object upper = nb::handle(object) >> nb::int_(64);
    const Int128 high = PyLong_AsLongLongAndOverflow(upper.ptr(), &overflow);
    if (overflow) return {};
    return high * (Int128{1} << 64) + PyLong_AsUnsignedLongLongMask(object);
}

class ResultMaker {
public:
    ResultMaker(ir::Outcome& outcome, const Call& call, const TupleTypes& tuple_types,
                const driver::ResidentResults& resident)
        : outcome_(outcome), call_(call), tuple_types_(tuple_types), resident_(resident) {}

    nb::object make(const Datum& datum) {
        if (datum.is_list) return list_of(datum);
        switch (datum.kind) {
        case Kind::Either: return make(driver::chosen_case(datum, outcome_.results));
        case Kind::Number: return number(datum, outcome_.results[datum.lane]);
        case Kind::Array: return array(datum, &outcome_.results[datum.lane]);
        case Kind::Text: return nb::str(datum.text.data(), datum.text.size());
        case Kind::Complex:
            return support("join_parts")(make(datum.items[0]), make(datum.items[1]));
        case Kind::Tuple:
        case Kind::List: return sequence(datum);
        default: return nb::none();
        }
    }

private:
    static nb::object number(const Datum& datum, uint64_t bits) {
        if (!datum.weak) {
            const nb::object dtype =
                nb::steal(reinterpret_cast<PyObject*>(new_dtype(datum.scalar)));
            return checked(PyArray_Scalar(&bits, as_dtype(dtype), nullptr));
        }
        if (datum.scalar == Scalar::Bool) return nb::bool_(bits != 0);
        return checked(datum.scalar == Scalar::F64 ? PyFloat_FromDouble(std::bit_cast<double>(bits))
                       : datum.scalar == Scalar::U64
                           ? PyLong_FromUnsignedLongLong(bits)
                           : PyLong_FromLongLong(static_cast<int64_t>(bits)));
    }

    nb::object list_of(const Datum& columns) {
        if (columns.kind == Kind::Either)
            return list_of(driver::chosen_case(columns, outcome_.results));
        if (columns.kind == Kind::Array)
            return support("list_of")(array(columns, &outcome_.results[columns.lane]),
                                      columns.weak);
        nb::list fields;
        for (const Datum& field : columns.items) fields.append(list_of(field));
        return support("list_of_tuples")(fields);
    }

    nb::object sequence(const Datum& datum) {
        nb::list items;
        for (const Datum& item : datum.items) items.append(make(item));
        if (datum.kind == Kind::List) return items;
        for (const auto& [fields, type] : tuple_types_) {
            if (fields == datum.fields) return type.attr("_make")(items);
        }
        return checked(PyList_AsTuple(items.ptr()));
    }

    // The owner of an allocation, shared by all the results that point into it.
    nb::object capsule_for(uint64_t address) {
        for (const auto& [first, bytes, capsule] : capsules_) {
            if (address - first <= bytes) return capsule;
        }
        for (ir::Allocation& allocation : outcome_.allocations) {
            if (!allocation.memory || !allocation.holds(address)) continue;
            nb::object capsule = nb::capsule(allocation.memory.get(),
                                             [](void* memory) noexcept { std::free(memory); });
            capsules_.emplace_back(reinterpret_cast<uint64_t>(allocation.memory.release()),
                                   allocation.bytes, capsule);
            return capsule;
        }
        return {};
    }

    static bool holds(PyArrayObject* array, uint64_t address) {
        int64_t low = 0;
        int64_t high = PyArray_ITEMSIZE(array) - 1;
        for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
            const int64_t reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
            (reach < 0 ? low : high) += reach;
        }
        const auto offset =
            static_cast<int64_t>(address - reinterpret_cast<uint64_t>(PyArray_DATA(array)));
        return PyArray_SIZE(array) > 0 && low <= offset && offset <= high;
    }

    static bool is_same_view(PyArrayObject* array, const Datum& datum, const uint64_t* lanes) {
        bool same = reinterpret_cast<uint64_t>(PyArray_DATA(array)) == lanes[0] &&
                    PyArray_NDIM(array) == datum.rank &&
                    scalar_of(PyArray_DESCR(array)) == datum.scalar &&
                    static_cast<bool>(PyArray_ISWRITEABLE(array)) != datum.read_only;
        for (int axis = 0; same && axis < datum.rank; ++axis) {
            same = PyArray_DIM(array, axis) == npy_intp(lanes[1 + axis]) &&
                   (PyArray_DIM(array, axis) == 1 || PyArray_SIZE(array) == 0 ||
                    PyArray_STRIDE(array, axis) == npy_intp(lanes[1 + datum.rank + axis]));
        }
        return same;
    }

    nb::object device_array(const Datum& datum, const uint64_t* lanes) {
        runtime::Device* device = nullptr;
        for (const auto& [given, on_device, argument] : call_.arrays) {
            if (!on_device) continue;
            if (is_same_view(as_array(given), datum, lanes)) return on_device;
            device = as_device_array(on_device)->device;
        }
        const nb::object dtype = nb::steal(reinterpret_cast<PyObject*>(new_dtype(datum.scalar)));
        const auto layout =
            runtime::Layout::in_lanes(lanes, datum.rank, ir::Type(datum.scalar).bytes());
        return nb::cast(
            DeviceArray{device, resident_.at(datum.lane), view_of(dtype, layout, datum.read_only)});
    }

    nb::object array(const Datum& datum, const uint64_t* lanes) {
        if (resident_.contains(datum.lane)) return device_array(datum, lanes);
        nb::object base;
        for (const auto& [given, on_device, argument] : call_.arrays) {
            if (on_device) continue;
            if (is_same_view(as_array(given), datum, lanes)) return given;
            if (!base && holds(as_array(given), lanes[0])) base = given;
        }
        if (!base) base = capsule_for(lanes[0]);
        const auto* extents = reinterpret_cast<const npy_intp*>(lanes + 1);
        // Only an empty view can point outside all memory.
        if (!base) return checked(PyArray_Zeros(datum.rank, extents, new_dtype(datum.scalar), 0));
        nb::object view = checked(PyArray_NewFromDescr(
            &PyArray_Type, new_dtype(datum.scalar), datum.rank, extents, extents + datum.rank,
            reinterpret_cast<void*>(lanes[0]), datum.read_only ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
        if (PyArray_SetBaseObject(as_array(view), base.release().ptr()) < 0)
            throw nb::python_error();
        return view;
    }

    ir::Outcome& outcome_;
    const Call& call_;
    const TupleTypes& tuple_types_;
    const driver::ResidentResults& resident_;
    std::vector<std::tuple<uint64_t, size_t, nb::object>> capsules_;
};

}  // namespace

nb::object support(const char* name) {
    return nb::module_::import_("lanefold._support").attr(name);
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
}

void Call::add_text(PyObject* text) {
    Py_ssize_t size = 0;
    const char* bytes = PyUnicode_AsUTF8AndSize(text, &size);
    if (!bytes) throw nb::python_error();
    key.push_back(tag(Kind::Text, size));
    const size_t first = key.size();
    key.resize(first + (size + 7) / 8);
    std::memcpy(key.data() + first, bytes, size);
}

void Call::add_unsupported(const std::string& what, Datum* datum) {
    key.push_back(tag(Kind::Unsupported));
    if (datum) *datum = Datum::named(Kind::Unsupported, what);
}

void Call::add_number(Scalar scalar, bool weak, Int128 bits, bool constant, Datum* datum) {
    key.push_back(tag(Kind::Number, int(scalar) << 1 | weak));
    if (datum) {
        *datum = {.kind = Kind::Number,
                  .lane = constant ? -1 : int(lanes.size()),
                  .scalar = scalar,
                  .weak = weak,
                  .constant = bits};
    }
    (constant ? key : lanes).push_back(static_cast<uint64_t>(bits));
    if (constant) key.push_back(static_cast<uint64_t>(bits >> 64));
}

void Call::add_array(nb::object object, Datum* datum, Exporter exporter) {
    nb::object on_device;
    if (const DeviceArray* placed = as_device_array(object))
        on_device = std::exchange(object, placed->view);
    PyArrayObject* array = as_array(object);
    const int number = PyArray_ISNOTSWAPPED(array) ? PyArray_TYPE(array) : NPY_NOTYPE;
    const bool is_complex = number == NPY_COMPLEX64 || number == NPY_COMPLEX128;
    const auto scalar = !is_complex               ? scalar_of(PyArray_DESCR(array))
                        : number == NPY_COMPLEX64 ? Scalar::F32
                                                  : Scalar::F64;
    const int rank = PyArray_NDIM(array);
    if (!scalar)
        return add_unsupported("an array of dtype " + text_of(object.attr("dtype")), datum);
    if (rank + is_complex > int{ir::max_rank})
        return add_unsupported(fmt::format("an array of more than {} axes", ir::max_rank), datum);
    for (int axis = 0; axis < rank; ++axis) {
        if (PyArray_DIM(array, axis) > ir::max_extent)
            return add_unsupported("an array with an axis longer than 2**48", datum);
    }
    const int unit_axis = unit_axis_of(array);
    const bool read_only = !PyArray_ISWRITEABLE(array);
    key.push_back(tag(Kind::Array, int(*scalar) | rank << 8 | (unit_axis + 1) << 16 |
                                       read_only << 24 | is_complex << 25 | int(exporter) << 26));
    if (datum) {
        *datum = {.kind = Kind::Array,
                  .lane = int(lanes.size()),
                  .scalar = *scalar,
                  .weak = exporter != Exporter::Array,
                  .rank = rank,
                  .unit_axis = unit_axis,
                  .read_only = read_only,
                  .slices_are_copies = exporter == Exporter::OtherBuffer && !read_only,
                  .is_complex = is_complex};
    }
    arrays.push_back(
        {std::move(object),
         std::move(on_device),
         {lanes.size(), size_t(rank), int(PyArray_ITEMSIZE(array)), ir::Type(*scalar).bytes()}});
    lanes.push_back(reinterpret_cast<uint64_t>(PyArray_DATA(array)));
    for (int axis = 0; axis < rank; ++axis) lanes.push_back(PyArray_DIM(array, axis));
    for (int axis = 0; axis < rank; ++axis) lanes.push_back(PyArray_STRIDE(array, axis));
}

// Adds the object if it is a scalar, a string or None.
bool Call::add_plain(PyObject* object, bool constant, Datum* datum) {
    if (PyLong_Check(object)) {
        int overflow = 0;
        std::optional<Int128> value = PyLong_AsLongLongAndOverflow(object, &overflow);
        if (overflow && !constant) {
            PyErr_Format(PyExc_OverflowError,
                         "%S does not fit the 64 bits that a Python int has in a kernel", object);
            throw nb::python_error();
        }
        if (overflow) value = wide_integer(object);
        if (!value) return add_unsupported("an int of more than 128 bits", datum), true;
        add_number(PyBool_Check(object) ? Scalar::Bool : Scalar::I64, true, *value, constant,
                   datum);
    } else if (PyFloat_CheckExact(object)) {
        add_number(Scalar::F64, true, std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(object)), constant,
                   datum);
    } else if (PyComplex_Check(object) || PyArray_IsScalar(object, CFloat)) {
        key.push_back(tag(Kind::Complex));
        if (datum) *datum = {.kind = Kind::Complex, .items = std::vector<Datum>(2)};
        for (int k = 0; k < 2; ++k) {
            const nb::object part = nb::handle(object).attr(k == 0 ? "real" : "imag");
            add_plain(part.ptr(), constant, datum ? &datum->items[k] : nullptr);
        }
    } else if (object == Py_None) {
        key.push_back(tag(Kind::None));
    } else if (PyUnicode_Check(object)) {
        add_text(object);
        if (datum) *datum = Datum::named(Kind::Text, PyUnicode_AsUTF8(object));
    } else if (PyArray_IsScalar(object, Generic)) {
        const nb::object dtype =
            checked(reinterpret_cast<PyObject*>(PyArray_DescrFromScalar(object)));
        const auto scalar = scalar_of(as_dtype(dtype));
        if (!scalar) return add_unsupported("a scalar of dtype " + text_of(dtype), datum), true;
        uint64_t bits = 0;
        PyArray_ScalarAsCtype(object, &bits);
        add_number(*scalar, false,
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
           (PyLong_Check(object) || PyComplex_Check(object) || PyUnicode_Check(object) ||
            PyTuple_Check(object) || PyList_Check(object) || PyBytes_Check(object) ||
            PyByteArray_Check(object) || PyArray_Check(object) ||
            PyArray_IsScalar(object, Generic));
}

void Call::add(PyObject* object, bool constant, Datum* datum, Describer* describer, int depth) {
    load_numpy();
    if (PyArray_CheckExact(object) || as_device_array(object))
        return add_array(nb::borrow(object), datum);
    if (PyObject* function = function_of_kernel(object)) object = function;
    const auto add_owner = [&](const void* identity) {
        key.push_back(tag(Kind::Namespace));
        key.push_back(reinterpret_cast<uint64_t>(identity));
        owners.push_back(nb::borrow(object));
        if (datum) *datum = describer->describe(object, owners.size() - 1);
    };
    // Closures over one piece of code share their compiled code, as do instances of one class.
    if (PyFunction_Check(object)) return add_owner(PyFunction_GET_CODE(object));
    if (PyType_Check(object) || PyCFunction_CheckExact(object) || PyModule_CheckExact(object))
        return add_owner(object);
    if (is_of_a_subclass(object)) {
        const nb::str method(support("redefined_operator")(nb::handle(object).type()));
        if (nb::len(method) > 0) {
            return add_unsupported(fmt::format("a {}, whose class redefines `{}`",
                                               Py_TYPE(object)->tp_name, method.c_str()),
                                   datum);
        }
    }
    if (add_plain(object, constant, datum)) return;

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
        if (!datum) return;
        for (const nb::handle field : nb::getattr(object, "_fields", nb::tuple()))
            datum->fields.push_back(text_of(field));
        return describer->note_named_tuple(nb::handle(object).type(), datum->fields);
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
    if (const bool is_tensor = nb::hasattr(nb::handle(object).type(), "__dlpack__");
        is_tensor || PyObject_CheckBuffer(object)) {
        return add_array(support("as_array")(nb::handle(object)), datum,
                         is_tensor                    ? Exporter::Array
                         : PyMemoryView_Check(object) ? Exporter::MemoryView
                                                      : Exporter::OtherBuffer);
    }
    add_owner(Py_TYPE(object));
}

nb::object make_result(const Datum& result, ir::Outcome& outcome, const Call& call,
                       const TupleTypes& tuple_types, const driver::ResidentResults& resident) {
    return ResultMaker(outcome, call, tuple_types, resident).make(result);
}

}  // namespace lanefold::python
