// Makes Python objects of what a kernel returns.
#include <bit>

#include "call.h"
#include "classes.h"
#include "device_array.h"
#include "dtypes.h"

namespace lanefold::python {
namespace {

using front::Datum;
using front::Exporter;
using ir::Scalar;
using Kind = Datum::Kind;

class ResultMaker {
public:
    ResultMaker(ir::Outcome& outcome, const Call& call, const driver::ResidentResults& resident)
        : outcome_(outcome), call_(call), resident_(resident) {}

    nb::object make(const Datum& datum) {
        if (datum.is_list) return list_of(datum);
        nb::object value = make_base(datum);
        if (!datum.type) return value;
        const nb::handle type = python_type(*datum.type);
        if (datum.kind == Kind::Tuple) return nb::handle(value).type().attr("__new__")(type, value);
        return support("as_instance", "lanefold._classes")(type, value);
    }

private:
    nb::object make_base(const Datum& datum) {
        switch (datum.kind) {
        case Kind::Either: return make(driver::chosen_case(datum, outcome_.results));
        case Kind::Number: return number(datum, outcome_.results[datum.lane]);
        case Kind::Array:
            if (datum.exporter != Exporter::NumPy) return buffer(datum);
            return array(datum, &outcome_.results[datum.lane]);
        case Kind::Format:
            return nb::object(support("STEPS", "lanefold._messages")[datum.text.c_str()])(
                *sequence(datum));
        case Kind::Text: return nb::str(datum.text.data(), datum.text.size());
        case Kind::Complex:
            return support("join_parts")(make(datum.items[0]), make(datum.items[1]));
        case Kind::Tuple:
        case Kind::List: return sequence(datum);
        default: return nb::none();
        }
    }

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
        if (columns.kind == Kind::List) {
            for (const Datum& part : columns.items) fields.append(make(part));
            return support("mixed_list")(*fields);
        }
        for (const Datum& field : columns.items) fields.append(list_of(field));
        return support("list_of_tuples")(
            fields, columns.type ? python_type(*columns.type) : nb::handle(Py_None));
    }

    nb::object sequence(const Datum& datum) {
        nb::list items;
        for (const Datum& item : datum.items) items.append(make(item));
        if (datum.kind == Kind::List) return items;
        if (!datum.type && datum.fields == std::vector<std::string>{"sign", "logabsdet"})
            return support("slogdet_result")(items);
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

    nb::object buffer(const Datum& datum) {
        const uint64_t* lanes = &outcome_.results[datum.lane];
        for (const Call::Array& given : call_.arrays) {
            if (given.buffer && is_same_view(as_array(given.view), datum, lanes))
                return given.buffer;
        }
        return support("as_buffer")(
            nb::module_::import_("numpy").attr("asarray")(array(datum, lanes)),
            int(datum.exporter));
    }

    nb::object device_array(const Datum& datum, const uint64_t* lanes) {
        runtime::Device* device = nullptr;
        for (const auto& [given, on_device, argument, buffer] : call_.arrays) {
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
        for (const auto& [given, on_device, argument, buffer] : call_.arrays) {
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
    const driver::ResidentResults& resident_;
    std::vector<std::tuple<uint64_t, size_t, nb::object>> capsules_;
};

}  // namespace

nb::object make_result(const Datum& result, ir::Outcome& outcome, const Call& call,
                       const driver::ResidentResults& resident) {
    load_numpy();
    return ResultMaker(outcome, call, resident).make(result);
}

}  // namespace lanefold::python
