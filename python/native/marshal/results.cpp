// Makes Python objects of what a kernel returns.
#include <algorithm>
#include <bit>

#include "device/device_array.h"
#include "dispatch/call.h"
#include "marshal/classes.h"
#include "marshal/dtypes.h"
#include "marshal/object_reader.h"

namespace lanefold::python {
namespace {

using front::Datum;
using Kind = Datum::Kind;

class ResultMaker {
public:
    ResultMaker(ir::Outcome& outcome, const Call& call, const Exchange* exchange,
                const driver::ResidentResults& resident)
        : outcome_(outcome), call_(call), resident_(resident), arrays_(call, exchange, outcome) {
        if (exchange != nullptr) objects_.emplace(*exchange, arrays_);
    }

    void write_back() {
        if (objects_) objects_->write_back();
    }

    nb::object make(const Datum& datum) {
        if (datum.is_list) return list_of(datum);
        return with_class(make_base(datum), datum.type);
    }

private:
    nb::object make_base(const Datum& datum) {
        switch (datum.kind) {
        case Kind::Either: return make(driver::chosen_case(datum, outcome_.results));
        case Kind::Number:
            return make_number(datum.scalar, datum.weak, outcome_.results[datum.lane]);
        case Kind::Stored:
            return objects_->read_lanes(*datum.stored, outcome_.results.data() + datum.lane);
        case Kind::Array: return array(datum, &outcome_.results[datum.lane]);
        case Kind::Format:
            return nb::object(support("STEPS", "lanefold._messages")[datum.text.c_str()])(
                *sequence(datum));
        case Kind::Text: return nb::str(datum.text.data(), datum.text.size());
        case Kind::Complex: return complex(datum.items[0], datum.items[1]);
        case Kind::Tuple:
        case Kind::List: return sequence(datum);
        default: return nb::none();
        }
    }

    nb::object complex(const Datum& real, const Datum& imag) {
        if (real.kind == Kind::Array && imag.kind == Kind::Array && resident_.empty()) {
            const std::span first(&outcome_.results[real.lane], 1 + 2 * real.rank);
            const std::span second(&outcome_.results[imag.lane], first.size());
            if (second[0] == first[0] + ir::Type(real.scalar).bytes() &&
                std::ranges::equal(first.subspan(1), second.subspan(1))) {
                Datum both = real;
                both.is_complex = true;
                return arrays_.make(both, first.data());
            }
        }
        return support("join_parts")(make(real), make(imag));
    }

    nb::object list_of(const Datum& columns) {
        if (columns.kind == Kind::Either)
            return list_of(driver::chosen_case(columns, outcome_.results));
        if (columns.kind == Kind::Array)
            return support("list_of")(array(columns, &outcome_.results[columns.lane]),
                                      columns.weak);
        nb::list fields;
        for (const Datum& field : columns.items) fields.append(list_of(field));
        if (columns.kind == Kind::List) return support("mixed_list")(*fields);
        return support("list_of_tuples")(
            fields, columns.type ? python_type(*columns.type) : nb::handle(Py_None));
    }

    nb::object sequence(const Datum& datum) {
        nb::list items;
        for (const Datum& item : datum.items) items.append(make(item));
        if (datum.kind == Kind::List) return items;
        if (!datum.type && !datum.fields.empty())
            return support("numpys_result")(datum.fields.back().c_str(), items);
        return checked(PyList_AsTuple(items.ptr()));
    }

    nb::object device_array(const Datum& datum, const uint64_t* lanes) {
        runtime::Device* device = nullptr;
        for (const auto& [given, on_device, argument, buffer] : call_.arrays) {
            if (!on_device) continue;
            const DeviceArray& placed = *as_device_array(on_device);
            if (placed.lender == Lender::None && is_same_view(given, datum, lanes))
                return on_device;
            device = placed.device;
        }
        const nb::object dtype = nb::steal(reinterpret_cast<PyObject*>(new_dtype(datum.scalar)));
        const auto layout =
            runtime::Layout::in_lanes(lanes, datum.rank, ir::Type(datum.scalar).bytes());
        return nb::cast(
            DeviceArray{device, resident_.at(datum.lane), view_of(dtype, layout, datum.read_only)});
    }

    nb::object array(const Datum& datum, const uint64_t* lanes) {
        return resident_.contains(datum.lane) ? device_array(datum, lanes)
                                              : arrays_.make(datum, lanes);
    }

    ir::Outcome& outcome_;
    const Call& call_;
    const driver::ResidentResults& resident_;
    ArrayMaker arrays_;
    std::optional<ObjectReader> objects_;
};

}  // namespace

nb::object make_result(const Datum& result, ir::Outcome& outcome, const Call& call,
                       const Exchange* exchange, const driver::ResidentResults& resident) {
    load_numpy();
    ResultMaker maker(outcome, call, exchange, resident);
    maker.write_back();
    return maker.make(result);
}

}  // namespace lanefold::python
