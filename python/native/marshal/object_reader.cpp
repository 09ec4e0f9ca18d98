#include "marshal/object_reader.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>

#include "dispatch/versions.h"
#include "ir/value.h"
#include "marshal/classes.h"
#include "marshal/dtypes.h"
#include "marshal/failures.h"

// This needs arrayobject.h before it.
#include <numpy/arrayscalars.h>

namespace lanefold::python {
namespace {

using front::Symbol;
using front::Tuple;
using front::Variant;
using ir::Scalar;
using Case = ValueLayout::Case;

int64_t count_in(const Exchange::Copy& copy, std::string_view field) {
    return field_at<int64_t>(copy.address,
                             (*copy.layout)[field].case_at(copy.address).leaves.at(0));
}

nb::object read_text(const Case& codes, const char* base) {
    const auto length = field_at<int64_t>(base, codes.leaves[1]);
    const auto stride = codes.leaves.size() > 2 ? field_at<int64_t>(base, codes.leaves[2]) : 4;
    const char* first = field_at<const char*>(base, codes.leaves[0]);
    if (stride == 4) return checked(PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, first, length));
    std::vector<Py_UCS4> gathered(length);
    for (int64_t k = 0; k < length; ++k) gathered[k] = field_at<Py_UCS4>(first + k * stride, 0);
    return checked(PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, gathered.data(), length));
}

[[noreturn]] void refuse(std::string_view what) {
    throw nb::type_error(fmt::format("{} cannot leave the kernel that made it", what).c_str());
}

void check(int status) {
    if (status < 0) throw nb::python_error();
}

}  // namespace

nb::object make_number(Scalar scalar, bool weak, uint64_t bits) {
    if (!weak) {
        load_numpy();
        if (scalar == Scalar::F64) {
            nb::object number = checked(PyArrayScalar_New(Double));
            PyArrayScalar_ASSIGN(number.ptr(), Double, std::bit_cast<double>(bits));
            return number;
        }
        const nb::object dtype = nb::steal(reinterpret_cast<PyObject*>(new_dtype(scalar)));
        return checked(PyArray_Scalar(&bits, as_dtype(dtype), nullptr));
    }
    if (scalar == Scalar::Bool) return nb::bool_(bits != 0);
    return checked(scalar == Scalar::F64   ? PyFloat_FromDouble(std::bit_cast<double>(bits))
                   : scalar == Scalar::U64 ? PyLong_FromUnsignedLongLong(bits)
                                           : PyLong_FromLongLong(static_cast<int64_t>(bits)));
}

nb::object with_class(nb::object value, const front::Class* type) {
    if (type == nullptr) return value;
    if (PyTuple_CheckExact(value.ptr()))
        return value.type().attr("__new__")(python_type(*type), value);
    return support("as_instance", "lanefold._classes")(python_type(*type), value);
}

nb::object ObjectReader::read_lanes(const front::Type& type, const uint64_t* lanes) {
    nb::object value =
        read(exchange_.version.layouts.in_lanes(type), reinterpret_cast<const char*>(lanes));
    finish();
    return value;
}

nb::object ObjectReader::read_parcel(const ObjectLayout& layout, uint64_t address) {
    nb::object value = read(layout["value"], reinterpret_cast<const char*>(address));
    finish();
    return value;
}

void ObjectReader::write_back() {
    if (std::ranges::any_of(exchange_.copies,
                            [](const Copy& copy) { return copy.layout->is_changed; }))
        meet_callers();
    finish();
}

void ObjectReader::meet_callers() {
    if (std::exchange(has_met_callers_, true)) return;
    for (const Copy& copy : exchange_.copies) {
        known_.emplace(copy.address, copy.original);
        if (copy.layout->is_changed && !copy.is_lent && copy.layout->sort != Sort::FrozenSet)
            unfilled_.emplace_back(copy, true);
    }
}

// Gives null for an attribute that is not there.
nb::object ObjectReader::read(const ValueLayout& value, const char* base) {
    if (value.cases.empty()) return {};
    const Case& each = value.case_at(base);
    const Variant& variant = *each.variant;
    switch (variant.kind) {
    case Variant::Number: {
        uint64_t bits = 0;
        std::memcpy(&bits, base + each.leaves[0], ir::Type(variant.scalar).bytes());
        return with_class(make_number(variant.scalar, variant.weak, bits), variant.subclass);
    }
    case Variant::Array: return read_array(each, base);
    case Variant::Tuple: return read_tuple(each, base);
    case Variant::Reference:
        return object_at(*each.target, field_at<char*>(base, each.leaves[0]),
                         each.leaves.size() > 1 ? field_at<int64_t>(base, each.leaves[1]) : 0);
    default: return read_constant(variant);
    }
}

nb::object ObjectReader::read_array(const Case& each, const char* base) {
    const Variant& array = *each.variant;
    std::array<uint64_t, 1 + 2 * ir::max_rank> lanes{};
    lanes[2 * array.rank] = ir::Type(array.scalar).bytes();
    for (size_t k = 0; k < each.leaves.size(); ++k)
        lanes[k] = field_at<uint64_t>(base, each.leaves[k]);
    const front::Datum datum{.scalar = array.scalar,
                             .rank = static_cast<int>(array.rank),
                             .read_only = !array.read_only.empty(),
                             .exporter = array.exporter};
    return arrays_.make(datum, lanes.data());
}

nb::object ObjectReader::read_tuple(const Case& each, const char* base) {
    if (each.is_text) return read_text(each.items[0].cases[0], base);
    if (each.is_opaque)
        return exchange_.opaque.at(field_at<size_t>(base, each.items[0].cases[0].leaves[0]));
    const Variant& variant = *each.variant;
    if (variant.tuple > Tuple::Record) refuse("an iterator");
    if (variant.fields.owner == "Closure") refuse("a function");
    nb::object items = checked(PyTuple_New(std::ssize(each.items)));
    for (size_t k = 0; k < each.items.size(); ++k)
        PyTuple_SET_ITEM(items.ptr(), k, read(each.items[k], base).release().ptr());
    switch (variant.tuple) {
    case Tuple::Plain: return with_class(std::move(items), variant.fields.type);
    case Tuple::List: return checked(PySequence_List(items.ptr()));
    case Tuple::Slice: return support("slice", "builtins")(*items);
    case Tuple::Complex: return support("join_parts")(*items);
    case Tuple::Range: return support("range", "builtins")(*items);
    default: {
        finish();  // a long tuple needs the items of its list
        nb::object value =
            support("restored", "lanefold._records")(variant.fields.owner.c_str(), *items);
        if (value.is_none()) refuse("a view or a generator");
        return value;
    }
    }
}

nb::object ObjectReader::read_constant(const Variant& variant) const {
    const auto* symbol = variant.constant.as<Symbol>();
    if (symbol == nullptr) {
        const auto* function = variant.constant.as<front::Function>();
        const int owner =
            (function ? function->resolver : variant.constant.as<front::Namespace>()->resolver)
                ->owner();
        if (owner < 0) refuse("a function");
        return exchange_.call.owners.at(owner);
    }
    switch (symbol->kind) {
    case Symbol::None: return nb::none();
    case Symbol::Ellipsis: return nb::borrow(Py_Ellipsis);
    case Symbol::Text: return nb::str(symbol->text.data(), symbol->text.size());
    case Symbol::Builtin: {
        const nb::object named = support("resolve_name", "pkgutil")(symbol->text.c_str());
        return symbol->is_dtype ? support("dtype", "numpy")(named) : named;
    }
    case Symbol::Exception: return exception_class(exchange_.version, symbol->text);
    default: return {};
    }
}

// A container is empty until `finish`, so that no depth of links can use up the stack.
nb::object ObjectReader::object_at(const ObjectLayout& layout, char* address, int64_t count) {
    if (layout.sort == Sort::Parcel) return read(layout["value"], address);
    if (layout.sort == Sort::Other) refuse("an iterator");
    if (layout.may_be_callers || layout.is_yielded) meet_callers();
    // Items without bytes have no place of their own.
    const bool has_identity = address != nullptr && layout.sort != Sort::Items;
    if (const auto found = known_.find(address); has_identity && found != known_.end())
        return found->second;
    Copy copy{{}, &layout, address, count};
    switch (layout.sort) {
    case Sort::Instance:
        copy.original = nb::handle(reinterpret_cast<PyObject*>(&PyBaseObject_Type))
                            .attr("__new__")(python_type(*layout.type));
        break;
    case Sort::Items:
    case Sort::List: copy.original = nb::list(); break;
    case Sort::FrozenSet: {
        const nb::list keys = items_of(copy, "stored_keys");
        finish();
        return known_[address] = checked(PyFrozenSet_New(keys.ptr()));
    }
    case Sort::Deque:
        copy.original =
            support("deque", "collections")(nb::tuple(), read(layout["limit"], address));
        break;
    default:
        copy.original =
            checked(PyObject_CallNoArgs(reinterpret_cast<PyObject*>(class_of(layout.sort))));
    }
    if (has_identity) known_[address] = copy.original;
    if (has_identity && layout.is_yielded) exchange_.yielded.push_back(copy);
    unfilled_.emplace_back(copy, false);
    return copy.original;
}

nb::list ObjectReader::items_of(const Copy& copy, std::string_view field) {
    const ObjectLayout& layout = *copy.layout;
    nb::list items;
    int64_t count =
        layout.has_count ? copy.count : count_in(copy, is_table(layout.sort) ? "used" : "length");
    if (count == 0) return items;
    const Case* own = layout.sort == Sort::Items ? nullptr : &layout[field].cases.at(0);
    const ObjectLayout& run = own ? *own->target : layout;
    const char* first =
        layout.has_count ? copy.address : field_at<const char*>(copy.address, own->leaves[0]);
    const int64_t room = layout.has_count ? count : field_at<int64_t>(copy.address, own->leaves[1]);
    const bool has_gaps = is_table(layout.sort) && count != count_in(copy, "length");
    const char* gone =
        has_gaps ? field_at<const char*>(copy.address, layout["gone"].cases[0].leaves[0]) : nullptr;
    const ValueLayout& item = run["item"];
    for (int64_t k = 0, place = layout.sort == Sort::Deque ? count_in(copy, "first") : 0; k < count;
         ++k, ++place) {
        if (place == room) place = 0;
        if (gone == nullptr || gone[k] == 0) items.append(read(item, first + place * run.bytes));
    }
    return items;
}

void ObjectReader::fill(const Copy& copy, bool is_callers) {
    const ObjectLayout& layout = *copy.layout;
    const nb::object& object = copy.original;
    if (layout.sort == Sort::Instance) {
        for (const ObjectLayout::Field& field : layout.fields) {
            const nb::object value =
                !is_callers || field.is_written ? read(field.value, copy.address) : nb::object();
            if (value) check(PyObject_GenericSetAttr(object.ptr(), field.key(), value.ptr()));
        }
    } else if (layout.sort == Sort::Deque) {
        const nb::list items = items_of(copy, "ring");
        object.attr("clear")();
        object.attr("extend")(items);
    } else if (is_table(layout.sort)) {
        if (layout.sort == Sort::DefaultDict && !is_callers)
            object.attr("default_factory") = read(layout["factory"], copy.address);
        Table table{object, items_of(copy, "stored_keys")};
        if (has_values(layout.sort)) table.values = items_of(copy, "stored_values");
        tables_.push_back(std::move(table));
    } else {
        check(PyList_SetSlice(object.ptr(), 0, PY_SSIZE_T_MAX, items_of(copy, "items").ptr()));
    }
}

void ObjectReader::finish() {
    while (!unfilled_.empty()) {
        const auto [copy, is_callers] = std::move(unfilled_.back());
        unfilled_.pop_back();
        fill(copy, is_callers);
    }
    for (const auto& [object, keys, values] : std::exchange(tables_, {})) {
        object.attr("clear")();
        for (Py_ssize_t k = 0; k < PyList_GET_SIZE(keys.ptr()); ++k) {
            PyObject* key = PyList_GET_ITEM(keys.ptr(), k);
            check(values ? PyObject_SetItem(object.ptr(), key, PyList_GET_ITEM(values.ptr(), k))
                         : PySet_Add(object.ptr(), key));
        }
    }
}

}  // namespace lanefold::python
