// Attributes, and reading and writing through subscripts.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"
#include "front/lowering/type_tests.h"
#include "front/values/static_rules.h"

namespace lanefold::front {
namespace {

constexpr size_t max_items_to_select_from = 4;

bool is_slice(const Object& object) {
    return object.as<Tuple>() && object.as<Tuple>()->kind == Tuple::Slice;
}

Objects parts_of(const Object& index) {
    const auto* tuple = index.as<Tuple>();
    return tuple && tuple->kind == Tuple::Plain ? tuple->items : Objects{index};
}

// NumPy takes an array without axes for an integer, but then copies, as for any index array.
bool has_array_subscript(const Object& index) {
    return std::ranges::any_of(parts_of(index), is_array);
}

bool may_be_number(const Object& index) {
    const std::vector<Case>& cases = index.as<Either>()->cases;
    return std::any_of(cases.begin(), cases.end(),
                       [](const Case& each) { return each.object.as<Number>() != nullptr; });
}

bool is_binary_ufunc(std::string_view name) {
    constexpr std::string_view prefix = "numpy.";
    const Ufunc* ufunc =
        name.starts_with(prefix) ? find_ufunc(name.substr(prefix.size())) : nullptr;
    return ufunc && ufunc->arity == 2;
}

bool is_c_function(std::string_view name) {
    constexpr std::string_view others[] = {"builtins.abs", "builtins.len", "builtins.max",
                                           "builtins.min", "builtins.pow", "builtins.round",
                                           "builtins.sum"};
    return name.starts_with("math.") || name.starts_with("cmath.") ||
           name.starts_with("operator.") || std::ranges::count(others, name) > 0;
}

// The values of a tuple of constants of one type; otherwise nothing.
Values constants_of(const Tuple& tuple) {
    Values literals;
    for (const Object& item : tuple.items) {
        const auto* number = item.as<Number>();
        if (!number || !number->value.is(ir::Op::Literal) || number->big || number->excess ||
            type_of(*number) != type_of(*tuple.items[0].as<Number>()) ||
            number->subclass != class_of(tuple.items[0])) {
            return {};
        }
        literals.push_back(number->value);
    }
    return literals;
}

}  // namespace

bool is_advanced(const Object& index) {
    return std::ranges::any_of(parts_of(index), [](const Object& part) {
        if (const auto* array = part.as<Array>()) return array->rank() > 0;
        return (part.as<Tuple>() && !is_slice(part)) || is_list(part);
    });
}

std::string out_of_bounds_message(size_t axis) {
    return fmt::format("index {{0}} is out of bounds for axis {} with size {{1}}", axis);
}

Object Lowering::attribute(const Object& maybe, const std::string& name) {
    return distribute(arrays, maybe, [&](const Object& object) -> Object {
        if (Object own = own_attribute(object, name)) return own;
        if (Object type = name == "__class__" ? builtin_type_of(*this, object) : Object())
            return type;
        if (Object own = attribute_of_object(object, name)) return own;
        refuse_departure(object, name, false);
        const auto integer = [&](int64_t value) { return python(emitter.i64(value)); };
        if (is_complex(object)) {
            const Objects& parts = object.as<Tuple>()->items;
            for (const Object& part : parts) {
                if (part.as<Array>()) part.as<Array>()->buffer->order.is_part = true;
            }
            if (name == "real" || name == "imag") return parts[name == "imag"];
            return call_library("complex_attribute", {object, text(name)});
        }
        if (is_complex_dtype(object) && name == "type") return builtin(symbol_text(object));
        if (is_complex_dtype(object) && name == "itemsize")
            return integer(object.as<Symbol>()->text.ends_with("64") ? 8 : 16);
        if (is_complex_dtype(object) && name == "kind") return text("c");
        const auto* array = object.as<Array>();
        if (const auto* number = object.as<Number>(); array || (number && !number->weak)) {
            const Values shape = array ? array->shape() : Values{};
            const Scalar dtype = array ? array->dtype() : number->scalar();
            if (name == "shape") return tuple_of(shape);
            if (name == "ndim") return integer(static_cast<int64_t>(shape.size()));
            if (name == "size") return python(product(emitter.context, shape));
            if (name == "dtype") return dtype_object(dtype);
            if (name == "itemsize") return integer(ir::Type(dtype).bytes());
        }
        if (array && name == "strides") {
            arrays.materialize(*array, "it is reshaped, or its strides are read");
            arrays.orders.observe(*array);
            const auto strides = strides_of(memory_of(*array));
            return tuple_of({strides.begin(), strides.end()});
        }
        if (Object own = attribute_of_int_enum(object, name)) return own;
        if ((array || object.as<Number>()) && find_in_library("property." + name)) {
            if (!frame_->is_library && !frame_->has_static_types)
                require_attribute(*this, object, name);
            return call_library("property." + name, {as_base(object, false)});
        }
        if (const auto* number = object.as<Number>();
            number && number->weak &&
            (name == "shape" || name == "ndim" || name == "size" || name == "dtype")) {
            emitter.fail(fmt::format("{} has no attribute `{}`", describe(object), name),
                         "only NumPy's scalars have it", "AttributeError");
        }
        if (const auto* tuple = object.as<Tuple>();
            tuple && (tuple->kind != Tuple::Record || frame_->is_library)) {
            const bool has_bounds = tuple->kind == Tuple::Slice || tuple->kind == Tuple::Range;
            const auto fields = has_bounds ? std::vector<std::string>{"start", "stop", "step"}
                                           : tuple->fields.names;
            const auto field = std::find(fields.begin(), fields.end(), name);
            if (field != fields.end()) return tuple->items[field - fields.begin()];
        }
        if (is_symbol(object, Symbol::Builtin)) {
            const std::string& full_name = object.as<Symbol>()->text;
            if (const Datum* method = find_in_library("ufunc." + name);
                method && is_binary_ufunc(full_name)) {
                return Function{method->module, method->node, method->resolver,
                                nullptr,        {},           {object}};
            }
            if (const Datum* method =
                    full_name == "builtins.str" ? find_method("Text", name) : nullptr)
                return import(*method, name);
            if (is_known_module(full_name) &&
                frame_->function.resolver->is_replaced(full_name, name)) {
                emitter.fail(fmt::format("the program has replaced `{}.{}`", full_name, name),
                             "use the replacement under a name of its own");
            }
            if (is_c_function(full_name) && !name.starts_with("__")) {
                emitter.fail(fmt::format("`{}` has no attribute `{}`", full_name, name), {},
                             "AttributeError");
            }
            const auto dtype = dtype_of(object);
            if (!dtype || find_in_library(full_name + "." + name))
                return resolve_builtin(full_name + "." + name);
            const ir::Type type = *dtype;
            if (name == "type") return builtin(symbol_text(object));
            if (name == "itemsize") return integer(type.bytes());
            if (name == "kind" && type == Scalar::BF16 && !frame_->is_library) return text("V");
            if (name == "kind") {
                return text(type.is_bool()     ? "b"
                            : type.is_float()  ? "f"
                            : type.is_signed() ? "i"
                                               : "u");
            }
        }
        if (const auto* space = object.as<Namespace>()) return object_attribute(*space, name);
        refuse_attribute(*this, object, name, "attribute",
                         "use it outside the kernel, and pass the result in");
    });
}

Value Lowering::position_in(Value extent, const Object& index, const std::string& message) {
    const Value i = index_of(index);
    return frame_->is_library && frame_ != checks_subscripts_in && !i.is(ir::Op::Literal)
               ? i
               : checked_position(extent, i, message);
}

Value Lowering::checked_position(Value extent, Value i, const std::string& message) {
    if (invocation_.bounds || (i.is(ir::Op::Literal) && extent.is(ir::Op::Literal))) {
        emitter.check((-extent <= i) & (i < extent), ir::Error::Index, message, {i, extent});
    }
    return select(i < 0, i + extent, i);
}

Span Lowering::span_of(const Tuple& slice, Value extent) {
    const auto bound = [&](size_t k) {
        return is_none(slice.items[k]) ? Value() : index_of(slice.items[k]);
    };
    const Value start = bound(0);
    const Value stop = bound(1);
    const Value step = is_none(slice.items[2]) ? emitter.i64(1) : bound(2);
    emitter.check(ne(step, 0), ir::Error::Value, "slice step cannot be zero");
    const Span span = clamp_slice(extent, start, stop, step);
    const Value first = start ? start : emitter.i64(0);
    const bool is_single = stop ? stop.is(first + 1) : first.as_integer() == -1;
    if (is_single && step.as_integer() == 1) arrays.extents.expect_one(span.count);
    return span;
}

Array Lowering::table(Scalar dtype, const Values& literals) {
    std::string bytes;
    for (Value literal : literals) {
        for (int k = 0; k < ir::Type(dtype).bytes(); ++k) {
            bytes += static_cast<char>(literal.payload() >> (8 * k));
        }
    }
    const Values shape{emitter.i64(static_cast<int64_t>(literals.size()))};
    return view_of_memory(row_major_array(dtype, emitter.context.table(std::move(bytes)), shape),
                          {}, "a constant table", c_order(1));
}

Object Lowering::tuple_item(const Tuple& tuple, Value position) {
    const Objects& items = tuple.items;
    if (items.empty()) throw Unreachable();
    if (const auto constant = position.as_integer()) {
        if (static_cast<uint64_t>(*constant) >= items.size()) throw Unreachable();
        return items[*constant];
    }
    if (const Values literals = constants_of(tuple); literals.size() > max_items_to_select_from) {
        const Number& first = *items[0].as<Number>();
        Number item{arrays.load(table(first.scalar(), literals), {position}), first.weak};
        item.subclass = first.subclass;
        return item;
    }
    const std::function<Object(size_t, size_t)> among = [&](size_t begin, size_t end) {
        const size_t middle = (begin + end) / 2;
        if (middle == begin) return items[begin];
        return choose(
            arrays, position < middle, [&] { return among(begin, middle); },
            [&] { return among(middle, end); });
    };
    return among(0, items.size());
}

Object Lowering::tuple_slice(const Tuple& tuple, const Tuple& slice) {
    const Span span = span_of(slice, emitter.i64(static_cast<int64_t>(tuple.items.size())));
    if (!span.start.as_integer() || !span.count.as_integer() || !span.step.as_integer()) {
        if (tuple.kind == Tuple::List) return call_special(tuple, "__getitem__", {slice});
        emitter.fail("a slice of a tuple must have constant bounds", "use a list");
    }
    Tuple part{{}, tuple.kind};
    for (int64_t k = 0; k < span.count.as_integer(); ++k) {
        part.items.push_back(tuple.items[*(span.start + span.step * k).as_integer()]);
    }
    return part;
}

// Gives nothing for an advanced index.
std::optional<Array> Lowering::view(const Array& array, const Object& index, bool& is_element) {
    const Objects parts = parts_of(index);
    if (is_advanced(index)) {
        if (array.exporter == Exporter::NumPy || frame_->is_library) return {};
        emitter.type_error("the index of a buffer must be an integer or a slice",
                           "view it with np.frombuffer");
    }
    const auto is_ellipsis = [](const Object& part) { return is_symbol(part, Symbol::Ellipsis); };
    const size_t ellipses = std::count_if(parts.begin(), parts.end(), is_ellipsis);
    const size_t used =
        parts.size() - ellipses - std::count_if(parts.begin(), parts.end(), is_none);
    if (used > array.rank() || ellipses > 1) {
        emitter.fail(fmt::format("too many indices for {}", describe(array)), {}, "IndexError");
    }

    Array result = array;
    size_t axis = 0;
    size_t original = 0;
    for (const Object& part : parts) {
        if (is_none(part)) {
            result = insert_axis(std::move(result), axis++, emitter.i64(1));
        } else if (is_ellipsis(part)) {
            axis += array.rank() - used;
            original += array.rank() - used;
        } else if (is_slice(part)) {
            result = slice_axis(result, axis++,
                                span_of(*part.as<Tuple>(), array.axes[original++].extent));
        } else {
            const std::vector<Case> cases = cases_of(emitter.context, part);
            const auto is_integer = [](const Case& each) {
                return each.object.as<Number>() && each.object.as<Number>()->type().is_integer();
            };
            for (const Case& each : cases) {
                const auto* number = each.object.as<Number>();
                if (!number || is_integer(each)) continue;
                // As 2 ** k is, which is a float only if k is negative.
                if (number->type().is_float() && std::ranges::any_of(cases, is_integer)) {
                    emitter.check(negate(each.when), "IndexError",
                                  "an index must be an integer, not a float");
                    continue;
                }
                emitter.fail(fmt::format("an index must be an integer, not {}", describe(part)),
                             "convert it with int(), or divide with // in place of /",
                             number->type().is_float() ? "IndexError" : "");
            }
            const std::string message = out_of_bounds_message(original);
            result =
                fix_axis(result, axis, position_in(array.axes[original++].extent, part, message));
        }
    }
    if (result.rank() > ir::max_rank) {
        emitter.fail(fmt::format("an array has at most {} axes", ir::max_rank));
    }
    is_element = result.rank() == 0 && ellipses == 0;
    return result;
}

Object Lowering::get_item(const Object& maybe, const Object& index) {
    if (index.as<Either>() && !may_be_number(index) && !is_object(maybe)) {
        const auto with_one = [&](const Object& one) { return get_item(maybe, one); };
        return distribute(arrays, index, with_one);
    }
    return distribute(arrays, maybe, [&](const Object& container) -> Object {
        if (const auto* array = container.as<Array>()) {
            bool is_element = false;
            const auto part = view(*array, index, is_element);
            if (!part)
                return call_library("advanced_get", {container, lists_as_arrays(index, true)});
            if (is_element) return item_of(*part, arrays.load(*part, {}));
            if (has_array_subscript(index)) return call_library("numpy.copy", {*part});
            if (array->exporter == Exporter::MemoryView && part->rank() < array->rank()) {
                emitter.fail("a memoryview takes an index for each of its axes",
                             "view it with np.asarray", "NotImplementedError");
            }
            if (array->exporter < Exporter::ByteArray || frame_->is_library) return *part;
            Array copy = *call(builtin("numpy.copy"), Objects{*part}).as<Array>();
            copy.has_python_items = true;
            copy.exporter = array->exporter;
            return copy;
        }
        const auto* tuple = container.as<Tuple>();
        if (is_complex(container)) {
            return Tuple{{get_item(tuple->items[0], index), get_item(tuple->items[1], index)},
                         Tuple::Complex};
        }
        if (tuple && tuple->is_sequence() && is_slice(index)) {
            return tuple_slice(*tuple, *index.as<Tuple>());
        }
        if (library_class(container) == "Items")
            return heap.get_item(*container.as<Reference>(), index_of(index));
        if (container.as<Reference>() && is_list(container) && !is_slice(index)) {
            const Reference items = items_of_list(container);
            return heap.get_item(
                items, checked_position(items.count, index_of(index), "list index out of range"));
        }
        if (!is_sequence(container)) {
            if (Object item = call_special(container, "__getitem__", {index})) return item;
        }
        if (tuple && (tuple->is_sequence() || tuple->kind == Tuple::Range)) {
            const Sequence items = sequence(container);
            return items.item(
                items.begin +
                position_in(items.count(), index, "index {0} is out of range for length {1}"));
        }
        if (is_symbol(container, Symbol::Builtin)) {
            const std::string name = container.as<Symbol>()->text + ".getitem";
            if (find_in_library(name)) return call_library(name, {index});
        }
        emitter.fail(
            fmt::format("{} cannot be indexed", describe(container)), {},
            container.as<Number>() && !container.as<Number>()->weak ? "IndexError" : "TypeError");
    });
}

void Lowering::set_view(const Array& view, bool is_element, const Object& value) {
    if (view.exporter != Exporter::NumPy) return set_in_buffer(view, is_element, value);
    const auto cases = cases_of(emitter.context, value);
    const auto is_scalar = [](const Case& each) {
        return each.object.as<Number>() || is_none(each.object);
    };
    if (std::all_of(cases.begin(), cases.end(), is_scalar)) {
        const Value element = settle(emitter, value, [&](const Number& number) {
            return frame_->has_static_types ? static_cast_to(emitter, number, view.dtype())
                                            : convert_for_store(emitter, number, view.dtype());
        });
        return is_element ? arrays.store(view, {}, element) : arrays.assign(view, Number{element});
    }
    distribute(arrays, value, [&](const Object& one) {
        const auto* array = one.as<Array>();
        if (is_complex(one))
            emitter.type_error("a real array cannot hold a complex number", "store its `.real`");
        if (one.as<Number>()) {
            set_view(view, is_element, one);
        } else if (is_element && (!array || array->rank() > 0)) {
            emitter.fail(fmt::format("one element cannot be set to {}", describe(one)), {},
                         "ValueError");
        } else {
            arrays.assign(view, array ? one
                                      : call(builtin("numpy.array"),
                                             Objects{one, dtype_object(view.dtype())}));
        }
        return none();
    });
}

void Lowering::set_item(const Object& maybe, const Object& index, const Object& value) {
    if (index.as<Either>() && !may_be_number(index) && !is_object(maybe)) {
        const auto with_one = [&](const Object& one) {
            set_item(maybe, one, value);
            return none();
        };
        return void(distribute(arrays, index, with_one));
    }
    distribute(arrays, maybe, [&](const Object& container) {
        if (is_complex(container) && is_array(container)) {
            return distribute(arrays, value, [&](const Object& one) {
                const Objects& targets = container.as<Tuple>()->items;
                const Objects parts = items_of(call_library("parts_to_store", {one, targets[0]}));
                if (is_advanced(index))
                    return call_library("set_parts", {Tuple{targets}, index, Tuple{parts}});
                if (parts[0].as<Array>() && parts[1].as<Array>()) {
                    bool is_element = false;
                    const auto real = view(*targets[0].as<Array>(), index, is_element);
                    if (real && !is_element && real->exporter == Exporter::NumPy) {
                        arrays.assign_parts(
                            {*real,
                             view(*targets[1].as<Array>(), index, is_element).value_or(*real)},
                            {*parts[0].as<Array>(), *parts[1].as<Array>()});
                        return none();
                    }
                }
                set_item(targets[0], index, parts[0]);
                set_item(targets[1], index, parts[1]);
                return none();
            });
        }
        if (library_class(container) == "Items") {
            heap.set_item(*container.as<Reference>(), index_of(index),
                          storable(value, Texts::AtRunTime));
            return none();
        }
        if (is_list(container) && !is_slice(index)) {
            const Object list = changing(container, false);
            const bool is_cast = frame_->has_static_types && !frame_->is_library;
            const Object item = storable(
                is_cast ? call_library("as_item_of", {list, value}) : value, Texts::AtRunTime);
            const Reference items = items_of_list(list);
            heap.set_item(items,
                          checked_position(items.count, index_of(index),
                                           "list assignment index out of range"),
                          item);
            return none();
        }
        if (is_record_of(container, "Keywords")) return call_method(container, "update", {});
        if (Object result = call_special(container, "__setitem__", {index, value})) return result;
        const auto* array = container.as<Array>();
        if (!array) {
            emitter.fail(
                fmt::format("the items of {} cannot be assigned in a kernel", describe(container)),
                "use a list or an array", "TypeError");
        }
        bool is_element = false;
        const auto part = view(*array, index, is_element);
        if (!part)
            return call_library("advanced_set",
                                {container, lists_as_arrays(index, true), lists_as_arrays(value)});
        set_view(*part, is_element, value);
        return none();
    });
}

}  // namespace lanefold::front
