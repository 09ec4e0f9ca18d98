#include "marshal/array_maker.h"

#include <algorithm>

#include "marshal/dtypes.h"
#include "marshal/keeper.h"

namespace lanefold::python {

bool is_same_view(nb::handle object, const front::Datum& datum, const uint64_t* lanes) {
    load_numpy();
    PyArrayObject* array = as_array(object);
    bool same =
        reinterpret_cast<uint64_t>(PyArray_DATA(array)) == lanes[0] &&
        PyArray_NDIM(array) == datum.rank &&
        (datum.is_complex ? complex_part_of : scalar_of)(PyArray_DESCR(array)) == datum.scalar &&
        static_cast<bool>(PyArray_ISWRITEABLE(array)) != datum.read_only;
    for (int axis = 0; same && axis < datum.rank; ++axis) {
        same = PyArray_DIM(array, axis) == npy_intp(lanes[1 + axis]) &&
               (PyArray_DIM(array, axis) == 1 || PyArray_SIZE(array) == 0 ||
                PyArray_STRIDE(array, axis) == npy_intp(lanes[1 + datum.rank + axis]));
    }
    return same;
}

nb::object owner_for(ir::Allocation& allocation) {
    const auto release = [](PyObject* capsule) {
        std::free(PyCapsule_GetPointer(capsule, nullptr));
    };
    nb::object owner = checked(PyCapsule_New(allocation.memory.get(), nullptr, release));
    std::ignore = allocation.memory.release();
    return owner;
}

nb::object view_into(nb::object owner, const front::Datum& datum, const uint64_t* lanes) {
    load_numpy();
    const auto* extents = reinterpret_cast<const npy_intp*>(lanes + 1);
    nb::object view = checked(
        PyArray_NewFromDescr(&PyArray_Type, new_dtype(datum.scalar, datum.is_complex), datum.rank,
                             extents, extents + datum.rank, reinterpret_cast<void*>(lanes[0]),
                             datum.read_only ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
    if (!owner) return checked(PyArray_NewCopy(as_array(view), NPY_KEEPORDER));
    if (PyArray_SetBaseObject(as_array(view), owner.release().ptr()) < 0) throw nb::python_error();
    return view;
}

void ArrayMaker::add(const nb::object& object) {
    PyArrayObject* array = as_array(object);
    if (PyArray_SIZE(array) == 0) return;
    const auto start = reinterpret_cast<uint64_t>(PyArray_DATA(array));
    Span& span = spans_.emplace_back(Span{start, start + PyArray_ITEMSIZE(array) - 1, object});
    for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
        const int64_t reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
        (reach < 0 ? span.first : span.last) += reach;
    }
}

void ArrayMaker::add_stored(const Exchange& exchange) {
    for (const nb::object& array : exchange.arrays) {
        stored_.emplace(reinterpret_cast<uint64_t>(PyArray_DATA(as_array(array))), array);
        add(array);
    }
}

void ArrayMaker::sort() {
    std::ranges::sort(spans_, {},
                      [](const Span& span) { return std::pair(span.first, ~span.last); });
    uint64_t reached = 0;
    std::erase_if(spans_, [&](const Span& span) {
        return std::exchange(reached, std::max(reached, span.last)) >= span.last;
    });
}

void ArrayMaker::gather() {
    has_gathered_ = true;
    spans_.reserve(call_.arrays.size() + outcome_.allocations.size());
    for (const Call::Array& given : call_.arrays) {
        if (!given.on_device) add(given.view);
    }
    if (exchange_ != nullptr) add_stored(*exchange_);
    // One past the end counts, since an empty view may point there.
    for (ir::Allocation& allocation : outcome_.allocations) {
        const auto start = reinterpret_cast<uint64_t>(allocation.memory.get());
        if (start != 0) spans_.push_back({start, start + allocation.bytes, {}, &allocation});
    }
    sort();
}

nb::object ArrayMaker::owner_of(uint64_t address) {
    const auto after = std::ranges::upper_bound(spans_, address, {}, &Span::first);
    if (after == spans_.begin() || std::prev(after)->last < address) return {};
    Span& span = *std::prev(after);
    if (!span.owner) span.owner = owner_for(*span.allocation);
    return span.owner;
}

nb::object ArrayMaker::make(const front::Datum& datum, const uint64_t* lanes) {
    if (datum.exporter == front::Exporter::NumPy) return make_array(datum, lanes);
    for (const Call::Array& given : call_.arrays) {
        if (given.buffer && is_same_view(given.view, datum, lanes)) return given.buffer;
    }
    return support("as_buffer")(
        nb::module_::import_("numpy").attr("asarray")(make_array(datum, lanes)),
        int(datum.exporter));
}

nb::object ArrayMaker::make_array(const front::Datum& datum, const uint64_t* lanes) {
    load_numpy();
    for (const Call::Array& given : call_.arrays) {
        if (!given.on_device && is_same_view(given.view, datum, lanes)) return given.view;
    }
    if (!has_gathered_) gather();
    if (exchange_ && !exchange_->loans.empty() && !has_loans_ && !owner_of(lanes[0])) {
        has_loans_ = true;
        for (const Exchange::Loan& loan : exchange_->loans) add_stored(*loan.kept->contents);
        sort();
    }
    // One array that is read-only makes a kernel take all that are stored with it to be.
    front::Datum writable{
        .scalar = datum.scalar, .rank = datum.rank, .is_complex = datum.is_complex};
    for (auto [entry, end] = stored_.equal_range(lanes[0]); entry != end; ++entry) {
        if (is_same_view(entry->second, datum, lanes) ||
            is_same_view(entry->second, writable, lanes))
            return entry->second;
    }
    const auto* extents = reinterpret_cast<const npy_intp*>(lanes + 1);
    nb::object base = owner_of(lanes[0]);
    if (!base && std::count(extents, extents + datum.rank, 0) > 0)
        return checked(
            PyArray_Zeros(datum.rank, extents, new_dtype(datum.scalar, datum.is_complex), 0));
    if (!base && exchange_ && exchange_->pin) base = exchange_->pin(lanes[0]);
    return view_into(std::move(base), datum, lanes);
}

}  // namespace lanefold::python
