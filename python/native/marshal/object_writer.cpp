// Copies Python objects to a kernel's heap.
#include <cstring>

#include "dispatch/versions.h"
#include "ir/value.h"
#include "marshal/classes.h"
#include "marshal/dtypes.h"
#include "marshal/exchange.h"
#include "marshal/keeper.h"
#include "marshal/object_shapes.h"

namespace lanefold::python {
namespace {

using front::Symbol;
using front::Variant;
using ir::Scalar;
using Case = ValueLayout::Case;
using Filling = runtime::Heap::Filling;

template <class T>
bool put(char* base, int offset, T value) {
    std::memcpy(base + offset, static_cast<const void*>(&value), sizeof value);
    return true;
}

// Each method that gives a bool tells whether the value fits.
class ObjectWriter {
public:
    // The caller's own objects last for the whole call, so they can share blocks.
    ObjectWriter(Exchange& exchange, bool for_callers)
        : exchange_(exchange), for_callers_(for_callers) {}

    char* allocate(size_t bytes, bool is_traced) {
        constexpr size_t largest_shared_block = 1 << 20;
        bytes = bytes / 16 * 16 + 16;
        Room& room = rooms_[is_traced];
        if (room.left < bytes) {
            room.size = for_callers_ ? std::min(2 * room.size + 512, largest_shared_block) : 0;
            room.left = std::max(bytes, room.size);
            room.next = static_cast<char*>(exchange_.heap.allocate(
                static_cast<int64_t>(room.left), is_traced ? Filling::Traced : Filling::Zeros));
            if (room.next == nullptr) throw std::bad_alloc();
        }
        room.left -= bytes;
        return std::exchange(room.next, room.next + bytes);
    }

    const Exchange::Copy* copy(PyObject* object, const ObjectLayout& layout) {
        const PyTypeObject* type =
            layout.type ? reinterpret_cast<PyTypeObject*>(python_type(*layout.type).ptr())
            : layout.sort <= Sort::Deque ? class_of(layout.sort)
                                         : nullptr;
        if (Py_TYPE(object) != type || (for_callers_ && !layout.may_be_callers)) return nullptr;
        const Exchange::Copy* unshared = nullptr;
        const Exchange::Copy*& known = for_callers_ ? exchange_.copy_of[object] : unshared;
        if (known != nullptr) return known->layout == &layout ? known : nullptr;
        Keeper* keeper = for_callers_ && !layout.type ? Keeper::of(object) : nullptr;
        const Keeper::Fit fit = keeper ? keeper->fit(exchange_, layout) : Keeper::Fit::Copy;
        if (fit == Keeper::Fit::Never) return nullptr;
        if (fit == Keeper::Fit::Lent) {
            const auto [address, count] =
                keeper->lend(exchange_, layout, allocate(layout.bytes, layout.has_pointers));
            return known = &exchange_.copies.emplace_back(
                       Exchange::Copy{nb::borrow(object), &layout, address, count, true});
        }
        const int64_t count = layout.has_count ? PyList_GET_SIZE(object) : 0;
        const ObjectLayout& memory =
            layout.has_count ? *layout["items"].cases.at(0).target : layout;
        char* address =
            allocate(memory.bytes * (layout.has_count ? count : 1), memory.has_pointers);
        known = &(for_callers_ ? exchange_.copies : own_copies_)
                     .emplace_back(Exchange::Copy{nb::borrow(object), &layout, address, count});
        return known;
    }

    bool fill_all() {
        const std::deque<Exchange::Copy>& copies = for_callers_ ? exchange_.copies : own_copies_;
        // NOLINTNEXTLINE(modernize-loop-convert): filling one adds others.
        for (size_t k = 0; k < copies.size(); ++k) {
            if (!copies[k].is_lent && !fill(copies[k])) return false;
        }
        return true;
    }

    // A null object is an attribute that is not there.
    bool write(const ValueLayout& value, char* base, PyObject* object) {
        const auto choose = [&](const Case& each) {
            return value.tag < 0 || put(base, value.tag, uint8_t(&each - value.cases.data()));
        };
        for (const Case& each : value.cases) {
            if (object ? write_case(each, base, object) : each.variant->is(Symbol::Unbound))
                return choose(each);
        }
        // A kernel that has compiled with such a case only passes it on, or asks if it is None.
        for (const Case& each : value.cases) {
            if (!each.is_opaque || !object || object == Py_None) continue;
            exchange_.opaque.push_back(nb::borrow(object));
            return put(base, each.items[0].cases[0].leaves[0], exchange_.opaque.size() - 1) &&
                   choose(each);
        }
        return false;
    }

    bool write_items(const ObjectLayout& run, char* address, int64_t count, PyObject* list) {
        const ValueLayout& item = run["item"];
        for (int64_t k = 0; k < count; ++k) {
            const auto object = list_item(list, k);
            if (!object || !write(item, address + k * run.bytes, object.ptr())) return false;
        }
        return true;
    }

private:
    static bool write_number(const Case& each, char* base, PyObject* object) {
        const Variant& number = *each.variant;
        const front::Class* type = number.subclass;
        if (type && !(live(*type).is_enum && nb::handle(object).type().is(python_type(*type))))
            return false;
        if (!number.weak) {
            if (!PyArray_CheckAnyScalarExact(object)) return false;
            const nb::object dtype =
                checked(reinterpret_cast<PyObject*>(PyArray_DescrFromScalar(object)));
            if (scalar_of(as_dtype(dtype)) != number.scalar) return false;
            copy_scalar(object, as_dtype(dtype), base + each.leaves[0]);
            return true;
        }
        if (number.scalar == Scalar::F64)
            return PyFloat_CheckExact(object) &&
                   put(base, each.leaves[0], PyFloat_AS_DOUBLE(object));
        if (number.scalar == Scalar::Bool)
            return PyBool_Check(object) && put(base, each.leaves[0], object == Py_True);
        const auto word = type || PyLong_CheckExact(object) ? as_word(object) : std::nullopt;
        return word && word->first == number.scalar && put(base, each.leaves[0], word->second);
    }

    char* copy_of_elements(PyArrayObject* array) {
        char* copy = allocate(PyArray_NBYTES(array), false);
        std::memcpy(copy, PyArray_DATA(array), PyArray_NBYTES(array));
        return copy;
    }

    // All of an array but its address.
    bool write_layout(const Case& each, char* base, PyObject* object) const {
        const Variant& type = *each.variant;
        PyArrayObject* array = as_array(object);
        const bool fits = PyArray_CheckExact(object) && !type.weak &&
                          (!for_callers_ || (type.origins.contains(front::callers_memory) &&
                                             type.order.trust == front::Order::Usual)) &&
                          std::cmp_equal(PyArray_NDIM(array), type.rank) &&
                          scalar_of(PyArray_DESCR(array)) == type.scalar &&
                          (!type.has_unit_stride || has_unit_stride(array)) &&
                          (PyArray_ISWRITEABLE(array) || !type.read_only.empty());
        if (!fits) return false;
        for (size_t axis = 0; axis < type.rank; ++axis) {
            if (PyArray_DIMS(array)[axis] > ir::max_extent) return false;
            put(base, each.leaves[1 + axis], PyArray_DIMS(array)[axis]);
            if (1 + type.rank + axis < each.leaves.size())
                put(base, each.leaves[1 + type.rank + axis], PyArray_STRIDES(array)[axis]);
        }
        return true;
    }

    bool write_array(const Case& each, char* base, PyObject* object) {
        if (!write_layout(each, base, object)) return false;
        PyArrayObject* array = as_array(object);
        if (!for_callers_)
            return PyArray_IS_C_CONTIGUOUS(array) &&
                   put(base, each.leaves[0], copy_of_elements(array));
        exchange_.arrays.push_back(nb::borrow(object));
        return put(base, each.leaves[0], PyArray_DATA(array));
    }

    bool write_text(const Case& codes, char* base, PyObject* text) {
        const Py_ssize_t length = PyUnicode_GET_LENGTH(text);
        auto* memory = reinterpret_cast<Py_UCS4*>(allocate(sizeof(Py_UCS4) * length, false));
        if (PyUnicode_AsUCS4(text, memory, length, 0) == nullptr) throw nb::python_error();
        if (codes.leaves.size() > 2) put(base, codes.leaves[2], sizeof(Py_UCS4));
        return put(base, codes.leaves[0], memory) && put(base, codes.leaves[1], length);
    }

    bool write_tuple(const Case& each, char* base, PyObject* object) {
        const Variant& tuple = *each.variant;
        if (each.is_text)
            return PyUnicode_CheckExact(object) && write_text(each.items[0].cases[0], base, object);
        if (tuple.fields.owner == "TextArray") {
            const nb::object codes = codes_of(object);
            return codes && write(each.items[0], base, codes.ptr());
        }
        if (tuple.fields.owner == "HeldGenerator") {
            if (!is_random_generator(object)) return false;
            const nb::object parts =
                support("parts_of_held", "lanefold._random")(nb::handle(object));
            return write_parts(each, base, parts.ptr());
        }
        if (tuple.tuple == front::Tuple::Complex) {
            if (!for_callers_ && PyArray_CheckExact(object))
                return PyArray_ISCOMPLEX(as_array(object)) &&
                       write_complex_copy(each, base, object);
            const bool is_complex =
                PyComplex_CheckExact(object) ||
                (PyArray_CheckAnyScalarExact(object) &&
                 PyArray_IsScalar(object, ComplexFloating)) ||
                (PyArray_CheckExact(object) && PyArray_ISCOMPLEX(as_array(object)));
            return is_complex && write(each.items[0], base, nb::getattr(object, "real").ptr()) &&
                   write(each.items[1], base, nb::getattr(object, "imag").ptr());
        }
        const bool has_its_class =
            tuple.fields.type ? python_type(*tuple.fields.type).is(nb::handle(object).type())
                              : PyTuple_CheckExact(object) && tuple.fields.names.empty();
        if (tuple.tuple != front::Tuple::Plain || !has_its_class ||
            PyTuple_GET_SIZE(object) != std::ssize(each.items))
            return false;
        return write_parts(each, base, object);
    }

    bool write_parts(const Case& each, char* base, PyObject* tuple) {
        for (size_t k = 0; k < each.items.size(); ++k) {
            if (!write(each.items[k], base, PyTuple_GET_ITEM(tuple, k))) return false;
        }
        return true;
    }

    // Its parts stay side by side.
    bool write_complex_copy(const Case& each, char* base, PyObject* object) {
        PyArrayObject* array = as_array(object);
        if (!PyArray_IS_C_CONTIGUOUS(array)) return false;
        char* copy = copy_of_elements(array);
        for (const int k : {0, 1}) {
            const Case& part = each.items[k].cases.at(0);
            const nb::object view = nb::getattr(object, k == 0 ? "real" : "imag");
            if (part.variant->kind != Variant::Array || !write_layout(part, base, view.ptr()))
                return false;
            put(base, part.leaves[0], copy + k * PyArray_ITEMSIZE(array) / 2);
        }
        return true;
    }

    bool write_case(const Case& each, char* base, PyObject* object) {
        switch (each.variant->kind) {
        case Variant::Number: return write_number(each, base, object);
        case Variant::Array: return write_array(each, base, object);
        case Variant::Tuple: return write_tuple(each, base, object);
        case Variant::Symbol:
            if (each.variant->is(Symbol::None)) return object == Py_None;
            return each.variant->is(Symbol::Builtin) &&
                   builtin_name_of(object) == each.variant->constant.as<Symbol>()->text;
        case Variant::Reference: {
            const Exchange::Copy* made = copy(object, *each.target);
            return made && put(base, each.leaves[0], made->address) &&
                   (each.leaves.size() == 1 || put(base, each.leaves[1], made->count));
        }
        default: return false;
        }
    }

    // With no list, the items are zeros.
    bool write_run(const Exchange::Copy& holder, std::string_view field, int64_t count,
                   nb::handle list = {}) {
        const Case& each = (*holder.layout)[field].cases.at(0);
        char* address = allocate(each.target->bytes * count, each.target->has_pointers);
        return put(holder.address, each.leaves[0], address) &&
               put(holder.address, each.leaves[1], count) &&
               (!list || write_items(*each.target, address, count, list.ptr()));
    }

    bool write_field(const Exchange::Copy& holder, std::string_view field,
                     const nb::object& value) {
        return write((*holder.layout)[field], holder.address, value.ptr());
    }

    bool fill_instance(const Exchange::Copy& copy) {
        const nb::dict attributes = live(*copy.layout->type).attributes_of(copy.original);
        size_t found = 0;
        for (const ObjectLayout::Field& field : copy.layout->fields) {
            PyObject* value = PyDict_GetItemWithError(attributes.ptr(), field.key());
            found += value != nullptr;
            if (field.is_used && !write(field.value, copy.address, value)) return false;
        }
        return found == attributes.size();
    }

    bool fill(const Exchange::Copy& copy) {
        const ObjectLayout& layout = *copy.layout;
        const nb::handle object = copy.original;
        if (layout.sort == Sort::Instance) return fill_instance(copy);
        if (layout.has_count)
            return write_items(*layout["items"].cases[0].target, copy.address, copy.count,
                               object.ptr());
        const nb::object whole = layout.sort == Sort::List || has_values(layout.sort)
                                     ? snapshot(object)
                                     : nb::borrow(object);
        const nb::object items =
            layout.sort == Sort::List ? whole : checked(PySequence_List(whole.ptr()));
        const int64_t count = PyList_GET_SIZE(items.ptr());
        const nb::int_ length(count);
        if (!write_field(copy, "length", length)) return false;
        if (layout.sort == Sort::List) return write_run(copy, "items", count, items);
        if (layout.sort == Sort::Deque)
            return write_run(copy, "ring", count, items) &&
                   write_field(copy, "first", nb::int_(0)) &&
                   write_field(copy, "limit", object.attr("maxlen"));
        return write_run(copy, "stored_keys", count, items) &&
               (!has_values(layout.sort) ||
                write_run(copy, "stored_values", count, values_of(whole))) &&
               write_run(copy, "gone", count) && write_run(copy, "slots", 0) &&
               write_field(copy, "used", length) && write_field(copy, "filled", length) &&
               (layout.sort != Sort::OrderedDict || (write_field(copy, "oldest", nb::int_(0)) &&
                                                     write_field(copy, "moves", nb::int_(0)))) &&
               (layout.sort != Sort::DefaultDict ||
                write_field(copy, "factory", object.attr("default_factory")));
    }

    struct Room {
        char* next = nullptr;
        size_t left = 0;
        size_t size = 0;
    };

    Exchange& exchange_;
    bool for_callers_;
    Room rooms_[2];  // without and with pointers
    std::deque<Exchange::Copy> own_copies_;
};

}  // namespace

bool Exchange::copy_in(std::span<uint64_t> lanes) {
    load_numpy();
    ObjectWriter writer(*this, true);
    for (const auto& [object, lane] : call.shared) {
        const Copy* made = writer.copy(object.ptr(), version.layouts.of(*version.shared.at(lane)));
        if (made == nullptr) return false;
        lanes[lane] = reinterpret_cast<uint64_t>(made->address);
        lanes[lane + 1] = made->count;
    }
    return writer.fill_all();
}

bool write_items(Exchange& exchange, const ObjectLayout& run, char* address, nb::handle list) {
    return ObjectWriter(exchange, true)
        .write_items(run, address, PyList_GET_SIZE(list.ptr()), list.ptr());
}

char* make_parcel(Exchange& exchange, const ObjectLayout& layout, PyObject* value) {
    load_numpy();
    ObjectWriter writer(exchange, false);
    char* parcel = writer.allocate(layout.bytes, layout.has_pointers);
    return writer.write(layout["value"], parcel, value) && writer.fill_all() ? parcel : nullptr;
}

}  // namespace lanefold::python
