// What can be iterated over, and unpacked.
#include <fmt/core.h>

#include "front/lowering/lowering.h"
#include "front/values/integers.h"

namespace lanefold::front {
namespace {

// Where nothing can wrap it is a plain quotient, of which later passes can prove much more.
Value trips_of(Emitter& emitter, Value begin, Value end, Value step) {
    const auto is_modest = [&](Value value) {
        return emitter.ranges.rough_interval(value).magnitude() < 1024 * ir::max_extent;
    };
    const int64_t stride = step.as_integer().value_or(0);
    if (!is_modest(begin) || !is_modest(end) || !is_modest(step) || std::abs(stride) < 2)
        return trip_count(begin, end, step);
    return maximum(ceildiv(stride > 0 ? end - begin : begin - end, std::abs(stride)), 0);
}

// Its bounds must fit I64, unless it is empty or only a constant end is too large to be reached.
Sequence range_sequence(Emitter& emitter, const Tuple& range) {
    const Number start = settle_int(emitter, range.items[0], std::identity());
    const Number stop = settle_int(emitter, range.items[1], std::identity());
    const Value step =
        convert(emitter, settle_int(emitter, range.items[2], std::identity()), Scalar::I64);
    const Value begin = low_of(start);
    Value end = low_of(stop);
    if (stop.big && surely_fits(start, Scalar::I32) && surely_fits({step}, Scalar::I16)) {
        end = to_index(emitter, stop);
    } else if (start.is_unsigned_int() || stop.is_unsigned_int()) {
        const Value is_empty = pick(0 < step, exact_comparison(emitter, ir::Op::Le, stop, start),
                                    exact_comparison(emitter, ir::Op::Le, start, stop));
        const Value fits = eq(excess_of(start), 0) & eq(excess_of(stop), 0);
        check_int_fits(emitter, fits | is_empty);
        end = select(fits, end, begin);
    } else {
        check_int_fits(emitter, eq(excess_of(start), 0) & eq(excess_of(stop), 0));
    }
    // With static types it may have a fourth part, which is the type of its items.
    const auto item = [type = dtype_of(range.items.back())](Value k) -> Object {
        return type ? Number{cast(*type, k), false, k} : python(k);
    };
    if (step.as_integer() == 1) return {begin, end, item};
    return {begin.context().i64(0), trips_of(emitter, begin, end, step),
            [=](Value k) { return item(begin + k * step); }};
}

// np.ndindex, as one loop that the simplifier takes apart again.
Sequence index_sequence(ir::Context& context, const Tuple& shape) {
    Values extents;
    for (const Object& extent : shape.items) extents.push_back(extent.as<Number>()->value);
    return {context.i64(0), product(context, extents), [extents](Value k) {
                Values subscripts(extents.size());
                for (size_t axis = extents.size(); axis-- > 0; k = floordiv(k, extents[axis])) {
                    subscripts[axis] = axis == 0 ? k : mod(k, extents[axis]);
                }
                return tuple_of(subscripts);
            }};
}

Sequence zipped(ir::Context& context, const std::vector<Sequence>& parts, Tuple::Kind kind) {
    Sequence all{context.i64(0), parts.empty() ? context.i64(0) : parts[0].count()};
    for (const Sequence& part : parts) {
        if (!all.end.is(part.count())) all.end = minimum(all.end, part.count());
        all.has_tuple |= part.has_tuple;
    }
    all.item = [parts, kind](Value k) {
        Tuple items{{}, kind};
        for (const Sequence& part : parts) items.items.push_back(part.item(part.begin + k));
        return Object(items);
    };
    return all;
}

// itertools.product, whose last part moves fastest.
Sequence multiplied(ir::Context& context, const std::vector<Sequence>& parts) {
    Values counts;
    for (const Sequence& part : parts) counts.push_back(part.count());
    Sequence all = index_sequence(context, *tuple_of(counts).as<Tuple>());
    for (const Sequence& part : parts) all.has_tuple |= part.has_tuple;
    all.item = [parts, places = all.item](Value k) {
        Tuple items = *places(k).as<Tuple>();
        for (size_t axis = 0; axis < parts.size(); ++axis) {
            Object& item = items.items[axis];
            item = parts[axis].item(parts[axis].begin + item.as<Number>()->value);
        }
        return Object(items);
    };
    return all;
}

}  // namespace

Value Sequence::count() const {
    const bool is_extent =
        begin.as_integer() == 0 && end.is(ir::Op::Variable) && end.promise().min >= 0;
    return is_extent ? end : maximum(end, begin) - begin;
}

Sequence Lowering::sequence(const Object& iterable) {
    if (std::optional<Sequence> items = as_sequence(iterable)) return *items;
    return sequence(call_library("gathered", {iterable}));
}

std::optional<Sequence> Lowering::as_sequence(const Object& maybe) {
    const Object iterable = rule_out_none(emitter, maybe);
    const Value zero = emitter.i64(0);
    if (const auto* array = iterable.as<Array>(); array && array->rank() > 0) {
        if (array->exporter == Exporter::MappedFile)
            emitter.fail("iterating over an mmap gives `bytes`",
                         "index it, or view it with np.frombuffer");
        return Sequence{zero, array->axes[0].extent, [this, all = *array](Value k) -> Object {
                            if (all.rank() > 1) return fix_axis(all, 0, k);
                            return item_of(all, arrays.load(all, {k}));
                        }};
    }
    if (const auto* choice = iterable.as<Either>()) {
        for (const Case& each : choice->cases) {
            const bool may_step =
                is_object(each.object) && !is_list(each.object) && !is_text(each.object);
            Region aside = emitter.open(Region::Arm);
            bool is_stepped = false;
            if (may_step)
                emitter.try_within(aside, [&] { is_stepped = !as_sequence(each.object); });
            if (is_stepped) return std::nullopt;
        }
        const auto count_of = [&](const Object& one) { return python(sequence(one).count()); };
        const Value count = index_of(distribute(arrays, iterable, count_of));
        return Sequence{zero, count, [this, iterable](Value k) {
                            return distribute(arrays, iterable, [&](const Object& one) {
                                const Sequence items = sequence(one);
                                return items.item(items.begin + k);
                            });
                        }};
    }
    if (const auto* type = iterable.as<Namespace>()) {
        if (const Object members = members_of_enum(*type)) return as_sequence(members);
    }
    const auto* tuple = iterable.as<Tuple>();
    if (iterable.as<Reference>() && (is_list(iterable) || library_class(iterable) == "Items")) {
        const Reference items = items_of_list(iterable);
        return Sequence{zero, items.count,
                        [this, items](Value k) { return heap.get_item(items, k); }};
    }
    if (is_generator(iterable) || library_class(iterable) == "Generator") return std::nullopt;
    if (!is_sequence(iterable)) {
        if (const Object items = call_special(iterable, "__sequence__"))
            return is_none(items) ? std::nullopt : as_sequence(items);
        if (method(iterable, "__iter__")) return std::nullopt;
    }
    if (!tuple || tuple->kind == Tuple::Slice || tuple->kind == Tuple::Record ||
        (is_complex(iterable) && !is_array(iterable))) {
        emitter.type_error(fmt::format("cannot iterate over {}", describe(iterable)),
                           "iterate over a range, an array or a tuple");
    }
    if (tuple->kind == Tuple::Range) return range_sequence(emitter, *tuple);
    if (tuple->is_sequence()) {
        return Sequence{zero, emitter.i64(static_cast<int64_t>(tuple->items.size())),
                        [this, all = *tuple](Value k) { return tuple_item(all, k); }, true};
    }
    if (tuple->kind == Tuple::Indices) return index_sequence(emitter.context, *tuple);
    if (tuple->kind == Tuple::Zip || tuple->kind == Tuple::Product || is_complex(iterable)) {
        std::vector<Sequence> parts;
        for (const Object& part : tuple->items) parts.push_back(sequence(part));
        if (tuple->kind == Tuple::Product) return multiplied(emitter.context, parts);
        return zipped(emitter.context, parts, is_complex(iterable) ? Tuple::Complex : Tuple::Plain);
    }
    const Sequence inner = sequence(tuple->items[0]);
    if (tuple->kind == Tuple::Reversed) {
        return Sequence{zero, inner.count(),
                        [inner](Value k) { return inner.item(inner.end - 1 - k); },
                        inner.has_tuple};
    }
    if (tuple->kind == Tuple::Map) {
        const auto mapped = [this, inner, function = tuple->items[1]](Value k) {
            return call(function, Objects{inner.item(k)});
        };
        return Sequence{inner.begin, inner.end, mapped, inner.has_tuple};
    }
    const Object first = call(builtin(".intrinsics.whole_number"), Objects{tuple->items[1]});
    const auto numbered = [this, inner, first](Value k) -> Object {
        return Tuple{{operate("+", first, python(k - inner.begin)), inner.item(k)}};
    };
    return Sequence{inner.begin, inner.end, numbered, inner.has_tuple};
}

Objects Lowering::items_of(const Object& iterable) {
    if (is_generator(iterable)) {
        const Object all = tuple_from(iterable);
        if (all.as<Tuple>()) return all.as<Tuple>()->items;
    } else {
        const Sequence items = sequence(iterable);
        if (const auto count = items.count().as_integer(); count && *count <= max_tuple_length) {
            Objects all;
            for (int64_t k = 0; k < *count; ++k) all.push_back(items.item(items.begin + k));
            return all;
        }
    }
    emitter.fail(
        fmt::format("the length of a tuple must be a constant, at most {}", max_tuple_length),
        "unpack it, as in `i, j = x`, or make a list");
}

Objects Lowering::unpack(const Object& iterable, size_t count) {
    const Object unpacked = distribute(arrays, iterable, [&](const Object& one) -> Object {
        const Sequence items = sequence(one);
        const Value matches = eq(items.count(), count);
        const std::string message = fmt::format("expected {} values to unpack, got {{0}}", count);
        emitter.check(matches, ir::Error::Value, message, {items.count()});
        if (matches.is_false()) throw Unreachable();
        Tuple all;
        for (size_t k = 0; k < count; ++k) all.items.push_back(items.item(items.begin + k));
        return all;
    });
    return unpacked.as<Tuple>()->items;
}

}  // namespace lanefold::front
