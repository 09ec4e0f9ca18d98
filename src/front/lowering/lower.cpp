// The edge of a kernel: parameters and free names come in, and the result goes out.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

using Kind = Datum::Kind;

size_t count_variables(const Node& function) {
    std::unordered_set<std::string> names;
    for_each_local(function, [&](const std::string& name) { names.insert(name); });
    return names.size();
}

}  // namespace

bool is_running(const Frame& frame) { return frame.is_running; }

Lowering::Lowering(const Invocation& invocation, Plan& plan)
    : emitter(lowered_.kernel),
      arrays(emitter, plan.fusion),
      heap(emitter, *invocation.shapes),
      invocation_(invocation),
      plan_(plan) {
    emitter.ints_are_promised_to_fit = !invocation.bounds;
    arrays.extents.is_stretched = [this](Value own, Value other) {
        return is_stretched(own, other);
    };
    arrays.orders.is_one_in_call = [this](Value extent) { return lies_in_call(extent, 1, 1); };
    arrays.repeats_widening = invocation.has_dot_products;
    if (!invocation.lanes) arrays.self_overlap = Arrays::SelfOverlap::Raise;
    if (!invocation.may_overlap) arrays.self_overlap = Arrays::SelfOverlap::Never;
}

Lowered Lowering::run() {
    const Datum& kernel = invocation_.function;
    lowered_.kernel.name = kernel.node->is(Syntax::Lambda) ? "lambda" : kernel.node->text;
    emitter.move_to({&kernel.module->source, kernel.node->at});
    // The types of fields may not have settled, so an error only abandons its path.
    emitter.unsettled_loops = invocation_.shapes->has_fields();
    Region body = emitter.open(Region::Arm);
    const bool returns = emitter.try_within(body, [&] {
        while (caches_.size() < plan_.cached.size()) {
            const Override site(emitter.site,
                                {plan_.number({-int(caches_.size()) - 1, kernel.node})});
            caches_.push_back(call(builtin("builtins.dict"), Objects{}));
        }
        Arguments arguments;
        const size_t positional = invocation_.arguments.size() - invocation_.keywords.size();
        const Nodes& parameters = kernel.node->children;
        for (size_t k = 0; k < invocation_.arguments.size(); ++k) {
            const std::string name = k >= positional         ? invocation_.keywords[k - positional]
                                     : k < parameters.size() ? parameters[k]->text
                                                             : "argument";
            const Object value = import(invocation_.arguments[k], name);
            k < positional ? void(arguments.positional.push_back(value))
                           : void(arguments.keywords.emplace_back(name, value));
        }
        lowered_.result = export_result(
            hand_out_generator([&] { return call(import(kernel, kernel.node->text), arguments); }));
    });
    if (emitter.pending_error) std::rethrow_exception(emitter.pending_error);
    // Were the check that ended it lost, the kernel would return None.
    if (!returns) {
        emitter.within(body, [&] {
            emitter.check(emitter.context.boolean(false), "SystemError",
                          "a path that always raises has ended");
        });
    }
    lowered_.shapes = invocation_.shapes;
    if (lowered_.resumption) {
        // Only now are all the other lanes known.
        lowered_.resumption->lane = invocation_.lanes->size();
        lowered_.kernel.body.arguments.resize(lowered_.resumption->lane);
        std::ranges::copy(resumption_lanes_, std::back_inserter(lowered_.kernel.body.arguments));
    }
    lowered_.kernel.body.statements = std::move(body.block.statements);
    for (Value& lane : lowered_.kernel.body.arguments) {
        if (!lane) lane = emitter.context.variable(Scalar::I64, "unused");
    }
    static_typing.decide(lowered_.kernel.body);
    for (auto& [number, function] : functions_) static_typing.decide(function.first.body);
    finish_functions();
    return std::move(lowered_);
}

Value Lowering::parameter(int lane, ir::Type type, const std::string& name, ir::Promise promise) {
    Values& lanes = lowered_.kernel.body.arguments;
    if (lanes.size() <= size_t(lane)) lanes.resize(lane + 1);
    if (!lanes[lane]) lanes[lane] = emitter.context.variable(type, name, promise);
    return lanes[lane];
}

constexpr std::string_view leaves_twice = "leaves twice";  // a note on the shape of a list

// The caller can tell whether two lists in a result are one.
static void give_lists_identity(const Type& type, std::set<Shape*>& seen) {
    for (const Variant& variant : type.variants) {
        for (const Type& item : variant.items) give_lists_identity(item, seen);
        if (variant.shape == nullptr || !seen.insert(&variant.shape->root()).second) continue;
        if (variant.shape->owner == "List") variant.shape->note(Shape::in_memory);
        for (const Shape::Field& field : variant.shape->fields())
            give_lists_identity(field.type, seen);
    }
}

Object Lowering::import_array(const Datum& datum, const std::string& name) {
    Object constant;
    Object& array = datum.contents ? constant : parameter_arrays_[datum.lane];
    if (array) return array;
    const Value address = datum.contents ? emitter.context.table(*datum.contents)
                                         : parameter(datum.lane, Scalar::Pointer, name);
    Values extents;
    for (int axis = 0; axis < datum.rank; ++axis) {
        const int64_t fixed = datum.fixed_extents.empty() ? -1 : datum.fixed_extents[axis];
        extents.push_back(fixed >= 0 ? emitter.i64(fixed)
                                     : parameter(datum.lane + 1 + axis, Scalar::I64,
                                                 fmt::format("{}_extent{}", name, axis),
                                                 {0, ir::max_extent}));
    }
    // A complex array is a real one with a last axis of 2.
    const int64_t item = ir::Type(datum.scalar).bytes();
    if (datum.is_complex) extents.push_back(emitter.i64(2));
    Values strides;
    for (int axis = 0; axis < datum.rank && !datum.is_dense; ++axis) {
        strides.push_back(axis == datum.unit_axis
                              ? emitter.i64(datum.is_complex ? 2 * item : item)
                              : parameter(datum.lane + 1 + datum.rank + axis, Scalar::I64,
                                          fmt::format("{}_stride{}", name, axis)));
    }
    if (datum.is_complex) strides.push_back(emitter.i64(item));
    if (!invocation_.may_overlap) arrays.promised_apart.insert(address);
    Array all = view_of_memory(datum.is_dense ? row_major_array(datum.scalar, address, extents)
                                              : ir::array(datum.scalar, address, extents, strides),
                               datum.contents ? Origins{} : Origins{callers_memory},
                               datum.contents    ? fmt::format("the exported constant `{}`", name)
                               : datum.read_only ? fmt::format("`{}`", name)
                                                 : "",
                               order_of_parameter(datum));
    all.has_python_items = datum.weak;
    all.exporter = datum.exporter;
    all.is_plain = !datum.type;
    if (datum.type) array_classes_.push_back(datum.type);
    if (!datum.is_complex) return array = all;
    const auto part = [&](int which) { return fix_axis(all, datum.rank, emitter.i64(which)); };
    return array = Tuple{{part(0), part(1)}, Tuple::Complex};
}

bool Lowering::is_parameter(const Array& array) const {
    const auto is_it = [&](const auto& entry) {
        const Array* given = entry.second.template as<Array>();
        return given && given->buffer == array.buffer;
    };
    return is_whole(array) &&
           std::any_of(parameter_arrays_.begin(), parameter_arrays_.end(), is_it);
}

Object Lowering::import(const Datum& datum, const std::string& name) {
    switch (datum.kind) {
    case Kind::None: return none();
    case Kind::Text: {
        if (datum.lane < 0) return text(datum.text);
        const Value count =
            parameter(datum.lane + 1, Scalar::I64, name + "_length", {0, ir::max_extent});
        return text_over(parameter(datum.lane, Scalar::Pointer, name), count);
    }
    case Kind::Builtin: {
        const Object named = resolve_builtin(datum.text);
        return datum.is_dtype ? dtype_named(datum.text) : named;
    }
    case Kind::Exception: return Symbol{Symbol::Exception, datum.text};
    case Kind::Function: {
        Function function{datum.module, datum.node, datum.resolver};
        for (const Datum& self : datum.items) function.self.push_back(import(self, name));
        return function;
    }
    case Kind::Namespace: return Namespace{datum.resolver, datum.text, datum.type};
    case Kind::Shared: return import_shared(datum, name);
    case Kind::Array: return import_array(datum, name);
    case Kind::Number:
        if (datum.type) {
            Datum base = datum;
            base.type = nullptr;
            Number number = *import(base, name).as<Number>();
            number.subclass = datum.type;
            return number;
        }
        if (datum.lane >= 0) return Number{parameter(datum.lane, datum.scalar, name), datum.weak};
        if (datum.weak && datum.scalar == Scalar::I64) {
            return python_int(emitter.context, datum.constant);
        }
        return Number{emitter.context.literal(datum.scalar, uint64_t(datum.constant)), datum.weak};
    case Kind::Tuple:
    case Kind::List:
    case Kind::Slice:
    case Kind::Complex: {
        Tuple tuple{
            {}, Tuple::Kind(int(datum.kind) - int(Kind::Tuple)), {datum.fields, datum.type}};
        for (const Datum& item : datum.items) tuple.items.push_back(import(item, name));
        if (!datum.text.empty()) return record_of(datum.text, datum.fields, std::move(tuple.items));
        if (datum.kind == Kind::List && datum.resolver) {
            Shape*& shape = plan_.shapes[{0, "List", datum.resolver.get(), 0}];
            tuple.shape = shape = shape ? shape : &invocation_.shapes->make("List");
            if (shape->is_noted(Shape::in_memory)) datum.resolver->share();
        }
        return tuple;
    }
    case Kind::Expression: {
        const Override inside(frame_, &push_frame({datum.module, nullptr, datum.resolver}));
        Object value = evaluate(*datum.node);
        for (const Object& part : value.as<Tuple>() ? value.as<Tuple>()->items : Objects{value}) {
            if (const auto* array = part.as<Array>()) {
                // In memory, `precompute` makes a table of it.
                if (invocation_.caller == Caller::C) arrays.materialize(*array);
                array->buffer->read_only = fmt::format("the module's constant `{}`", name);
            }
        }
        if (const auto* reference = value.as<Reference>()) {
            if (reference->shape->is_noted("changes"))
                emitter.fail(
                    fmt::format(
                        "a kernel that is compiled from its file cannot change the module's `{}`",
                        name),
                    "make it inside the kernel");
        }
        return value;
    }
    default:
        emitter.fail(fmt::format("`{}` is {}, which a kernel cannot use", name, datum.text),
                     "a kernel can use numbers, arrays, tuples and functions written in Python");
    }
}

Object Lowering::import_shared(const Datum& datum, const std::string& name) {
    require_python(fmt::format("`{}`, which is {},", name, describe(Reference{datum.shape})));
    const Value count =
        parameter(datum.lane + 1, Scalar::I64, name + "_count", {0, ir::max_extent});
    return Reference{datum.shape, parameter(datum.lane, Scalar::Pointer, name),
                     datum.shape->has_count() ? count : Value()};
}

Object Lowering::resolve_builtin(const std::string& name) {
    if (name == "builtins.NotImplemented") return builtin(name);
    if (name == "builtins.Ellipsis") return Symbol{Symbol::Ellipsis};
    if (name == "numpy.linalg.LinAlgError") return Symbol{Symbol::Exception, "LinAlgError"};
    if (name == "numpy.random" || name == "scipy.special.cython_special") {
        require_python(fmt::format("`{}`", name));
        return import(invocation_.function.resolver->inner_module(name).value(), name);
    }
    if (!is_builtin(name)) {
        const std::string shown = name.starts_with("builtins.") ? name.substr(9) : name;
        emitter.fail(fmt::format("`{}` is not supported in a kernel", shown),
                     "use it outside the kernel and pass its result in, or write it as a loop");
    }
    const Datum* definition = find_in_library(name);
    if (definition && definition->kind == Kind::Expression) return import(*definition, name);
    return builtin(name);
}

static bool is_lazy_complex_line(const Object& object) {
    return is_complex(object) &&
           std::ranges::all_of(object.as<Tuple>()->items, [](const Object& part) {
               const auto* array = part.as<Array>();
               return array != nullptr && array->rank() == 1 && !array->buffer->memory;
           });
}

Datum Lowering::export_result(const Object& result) {
    const Object object = exportable(result);
    Values& yields = lowered_.kernel.body.yields;
    Datum datum{.lane = static_cast<int>(yields.size())};
    // Two results may be one list.
    Shape* list = !is_list(object)     ? nullptr
                  : object.as<Tuple>() ? object.as<Tuple>()->shape
                                       : object.as<Reference>()->shape;
    if (list && invocation_.caller == Caller::Python && invocation_.is_in_process &&
        !returned_lists_.insert(&list->root()).second) {
        list->note(leaves_twice);
        list->note(Shape::in_memory);
    }
    if (const auto* number = object.as<Number>()) {
        datum = export_number(*number);
        datum.type = number->subclass;
    } else if (const auto* array = object.as<Array>()) {
        datum.kind = Kind::Array;
        datum.scalar = array->dtype();
        datum.weak = array->has_python_items;
        datum.exporter = array->exporter;
        datum.rank = static_cast<int>(array->rank());
        datum.read_only = !array->buffer->read_only.empty();
        arrays.materialize(*array);
        if (invocation_.lanes) arrays.orders.observe(*array);
        const auto parts = memory_of(*array).operands();
        yields.insert(yields.end(), parts.begin(), parts.end());
    } else if (is_lazy_complex_line(object) && invocation_.caller == Caller::Python &&
               invocation_.is_in_process && !emitter.gate) {
        datum = export_result(call_library("side_by_side", {object}));
    } else if (const auto* tuple = object.as<Tuple>();
               tuple && (tuple->is_sequence() || is_complex(object))) {
        datum.kind = is_complex(object)           ? Kind::Complex
                     : tuple->kind == Tuple::List ? Kind::List
                                                  : Kind::Tuple;
        datum.fields = tuple->fields.names;
        datum.type = tuple->fields.type;
        for (const Object& item : tuple->items) datum.items.push_back(export_result(item));
    } else if (object.as<Reference>() && is_list(object) &&
               !(invocation_.caller == Caller::Python && invocation_.is_in_process)) {
        datum = export_result(call_library(
            "list_as_columns",
            {object, python(emitter.context.boolean(invocation_.caller == Caller::Python))}));
        datum.is_list = true;
    } else if (is_object(object) ||
               (object.as<Namespace>() && invocation_.caller == Caller::Python)) {
        datum = export_stored(object);
    } else if (const auto* either = object.as<Either>()) {
        datum.kind = Kind::Either;
        for (const Case& each : either->cases) yields.push_back(each.when);
        for (const Case& each : either->cases) {
            const Override gated(emitter.gate, emitter.gate ? emitter.gate & each.when : each.when);
            datum.items.push_back(export_result(each.object));
        }
    } else if (is_symbol(object, Symbol::Text)) {
        datum = Datum::named(Kind::Text, object.as<Symbol>()->text);
    } else if (!is_none(object)) {
        emitter.fail(fmt::format("a kernel cannot return {}", describe(object)),
                     "return numbers, arrays, or a tuple of them");
    }
    return datum;
}

Datum Lowering::export_stored(const Object& object) {
    require_python(fmt::format("a result that is {}", describe(object)));
    Object value = storable(
        is_record_of(object, "Keywords") ? call(builtin("builtins.dict"), Objects{object}) : object,
        Texts::AtRunTime);
    if (is_record_of(value, "Closure") || is_record_of(value, "View") ||
        library_class(value) == "Generator")
        emitter.fail(fmt::format("a kernel cannot return {}", describe(value)),
                     "return a list of its items");
    // A list that only its items leave can have its length in a register.
    if (is_list(value)) {
        Shape& shape = *value.as<Reference>()->shape;
        if (invocation_.shapes->is_held(shape)) shape.note(leaves_twice);
        // Behind a gate it may be null.
        if (!emitter.gate && !shape.is_noted(Shape::callers) && !shape.is_noted(leaves_twice))
            value = items_of_list(value);
    }
    Values& yields = lowered_.kernel.body.yields;
    const auto type = std::make_shared<Type>(stored_type(value));
    std::set<Shape*> seen;
    give_lists_identity(*type, seen);
    Datum datum{.kind = Kind::Stored, .lane = static_cast<int>(yields.size()), .stored = type};
    for (const Value leaf : to_leaves(emitter, *type, value))
        yields.push_back(leaf ? leaf : emitter.i64(0));
    return datum;
}

Frame& Lowering::push_frame(const Function& function) {
    Frame& frame = frames_.emplace_back(Frame{function});
    frame.site = plan_.number(emitter.site);
    frame.is_library = is_library(*function.module);
    if (const Frame* around = function.parent ? function.parent : frame_; frame.is_library)
        frame.follows_python = around && around->follows_python && is_pythons(*function.module);
    static_typing.enter(frame, function.parent ? function.parent : frame_);
    frame.serves_static_types =
        frame.is_library && frame_ ? frame_->serves_static_types : frame.has_static_types;
    if (!function.node) return frame;
    if (function.node->height > max_expression_depth) {
        emitter.fail(
            fmt::format("`{}` nests more than {} deep", function.node->text, max_expression_depth),
            "split its longest expression over several statements");
    }
    if (!liveness_.contains(function.node) && count_variables(*function.node) > max_variables) {
        emitter.fail(
            fmt::format("`{}` has more than {} variables", function.node->text, max_variables),
            "split it into several functions, and keep long sequences in arrays");
    }
    const auto [entry, is_new] = liveness_.try_emplace(function.node, *function.node);
    if (is_new && !frame.is_library && !function.parent) {
        lowered_.functions.push_back({function.module, function.node});
    }
    frame.locals = &entry->second;
    frame.slots.assign(frame.locals->size(), Symbol{Symbol::Unbound});
    frame.slots.resize(frame.locals->size() + control_slots,
                       python(emitter.context.boolean(false)));
    frame[Control::Result] = {};
    return frame;
}

Emitter::Place Lowering::place_of(const Node& node) const {
    if (frame_->is_library) return emitter.place();
    return {&frame_->function.module->source, node.at};
}

}  // namespace lanefold::front
