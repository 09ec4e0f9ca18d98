// Calls: what is called, and the builtins. functions.cpp has those that are written in Python.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"
#include "front/lowering/type_tests.h"
#include "front/values/mixed_types.h"

namespace lanefold::front {
namespace {

bool holds_complex(const Object& object) {
    if (const auto* tuple = object.as<Tuple>(); tuple && tuple->is_sequence()) {
        return std::any_of(tuple->items.begin(), tuple->items.end(), holds_complex);
    }
    return is_complex(object) || is_complex_dtype(object);
}

// NumPy's functions that move or add the elements of their first argument, and so treat the real
// and imaginary parts alike.
bool is_linear(std::string_view name) {
    constexpr std::string_view names[] = {"atleast_1d",
                                          "atleast_2d",
                                          "broadcast_to",
                                          "diag",
                                          "diagonal",
                                          "expand_dims",
                                          "flip",
                                          "fliplr",
                                          "flipud",
                                          "moveaxis",
                                          "repeat",
                                          "roll",
                                          "squeeze",
                                          "swapaxes",
                                          "rot90",
                                          "take_along_axis",
                                          "take",
                                          "tile",
                                          "trace",
                                          "transpose",
                                          "tril",
                                          "triu",
                                          "lib.stride_tricks.sliding_window_view"};
    return std::find(std::begin(names), std::end(names), name) != std::end(names);
}

// The library keeps the methods of Python's numbers among those of arrays.
void refuse_numpys_method(Emitter& emitter, const Object& self, std::string_view name) {
    constexpr std::string_view pythons[] = {"bit_count", "bit_length", "conjugate", "is_integer",
                                            "to_bytes"};
    const auto* number = self.as<Number>();
    if (!number || !number->weak || std::ranges::count(pythons, name) > 0) return;
    emitter.fail(fmt::format("{} has no method `{}`", describe(self), name),
                 "only NumPy's scalars have it", "AttributeError");
}

bool is_named_tuple(const Object& object) {
    return is_sequence(object) && !object.as<Tuple>()->fields.names.empty();
}

// They take a list of arrays as such, and not as one array.
bool joins_arrays(std::string_view name) {
    constexpr std::string_view names[] = {"numpy.column_stack", "numpy.concatenate",
                                          "numpy.dstack",       "numpy.hstack",
                                          "numpy.stack",        "numpy.vstack"};
    return std::ranges::count(names, name) > 0;
}

bool takes_any_number(std::string_view name) {
    constexpr std::string_view names[] = {
        "builtins.max",    "builtins.min",           "builtins.print", "builtins.zip",
        "itertools.chain", "itertools.product",      "math.gcd",       "math.hypot",
        "math.lcm",        ".caches.call_of_callers"};
    return std::ranges::count(names, name) > 0;
}

// These cannot fold a generator, since they come back to its items by number.
bool needs_sequences(const Object& callee) {
    constexpr std::string_view names[] = {"builtins.enumerate", "builtins.len",
                                          "builtins.map",       "builtins.reversed",
                                          "builtins.zip",       "itertools.product",
                                          "builtins.iter",      "builtins.next",
                                          "builtins.filter",    "builtins.print",
                                          "builtins.str",       "builtins.repr",
                                          "builtins.format",    "builtins.isinstance",
                                          "itertools.chain",    "itertools.chain.from_iterable",
                                          "itertools.islice",   "itertools.accumulate",
                                          "itertools.pairwise"};
    return is_symbol(callee, Symbol::Builtin) &&
           std::find(std::begin(names), std::end(names), callee.as<Symbol>()->text) !=
               std::end(names);
}

bool is_of_numpy(std::string_view name) {
    return name.starts_with("numpy.") || name.starts_with("ndarray.");
}

}  // namespace

bool is_generator(const Object& object) {
    return object.as<Function>() && object.as<Function>()->node->is(Syntax::Generator);
}

bool ends_in_a_spread(const Arguments& arguments) {
    return !arguments.positional.empty() && is_record_of(arguments.positional.back(), "Spread");
}

void Lowering::add_starred(const Node& starred, Objects& positional) {
    const Object items =
        starred[0].is(Syntax::Generator) ? make_function(starred[0]) : evaluate(starred[0]);
    const auto has_known_length = [&] {
        if (is_generator(items)) return has_fixed_length(items);
        std::optional<Sequence> known;
        Region aside = emitter.open(Region::Arm);
        emitter.within(aside, [&] { known = as_sequence(items); });
        return known && known->count().as_integer();
    };
    if (is_sequence(items) || frame_->is_library || has_known_length()) {
        for (const Object& item : items_of(items)) positional.push_back(item);
        return;
    }
    const Override site(emitter.site, {frame_->site, &starred});
    positional.push_back(call_library("spread_of", {items}));
}

Arguments Lowering::evaluate_arguments(const Node& call) {
    Arguments arguments;
    for (const Node* node : std::span(call.children).subspan(1)) {
        if (node->is(Syntax::Keyword)) {
            const Visit visit(emitter, place_of(*node));
            const Object value = evaluate((*node)[0]);
            if (node->text.empty()) {
                spread_keywords(value, arguments);
            } else {
                arguments.keywords.emplace_back(node->text, value);
            }
        } else if (ends_in_a_spread(arguments)) {
            const Override site(emitter.site, {plan_.number(emitter.site), node});
            const Object more =
                node->is(Syntax::Starred) ? evaluate((*node)[0]) : Tuple{{evaluate(*node)}};
            Object& spread = arguments.positional.back();
            spread = call_library("spread_with", {spread, more});
        } else if (node->is(Syntax::Starred)) {
            add_starred(*node, arguments.positional);
        } else {
            const bool is_folded = node->is(Syntax::Generator) && node->text[0] != '{';
            arguments.positional.push_back(is_folded ? make_function(*node) : evaluate(*node));
        }
    }
    return arguments;
}

// A comprehension as a list, and a generator expression as an iterator. One of a constant length
// is a list too in a kernel that has no calls, so that a helper can make a tuple of it.
Object Lowering::outside_a_fold(const Object& argument, bool may_run_now) {
    if (!is_generator(argument)) return argument;
    const Function& generator = *argument.as<Function>();
    const Override site(emitter.site, {frame_->site, generator.node});
    const bool could_run_now =
        may_run_now && generator.node->text == "(" && has_fixed_length(argument);
    plan_.has_lazy_arguments |= could_run_now && plan_.may_outline;
    if (generator.node->text == "(" && (!could_run_now || plan_.may_outline))
        return start_generator(generator, {});
    int lists = 0;
    return own_lists(list_from(argument), lists);
}

Object Lowering::evaluate_call(const Node& node) {
    const bool is_dotted = node[0].is(Syntax::Attribute);
    Object callee = evaluate(is_dotted ? node[0][0] : node[0]);
    if (is_dotted && static_typing.may_extend("." + node[0].text + "()")) {
        const Arguments arguments = evaluate_arguments(node);
        if (Object own = static_typing.extension("." + node[0].text + "()", callee, arguments))
            return own;
        return callee.as<Namespace>() || callee.as<Symbol>()
                   ? call(attribute(callee, node[0].text), arguments)
                   : call_method(callee, node[0].text, arguments);
    }
    const auto has_methods = [&](const Case& each) {
        if (is_named_tuple(each.object) &&
            (node[0].text == "_replace" || node[0].text == "_asdict"))
            return true;
        if (Class* type = class_of(each.object); type && type->find(node[0].text)) return true;
        if (each.object.as<Reference>() || find_method(library_class(each.object), node[0].text))
            return true;
        return each.object.as<Array>() || each.object.as<Number>() || is_complex(each.object);
    };
    const auto cases = cases_of(emitter.context, callee);
    if (is_dotted && std::any_of(cases.begin(), cases.end(), has_methods)) {
        const Arguments arguments = evaluate_arguments(node);
        return distribute(arrays, callee, [&](const Object& self) {
            return call_method(self, node[0].text, arguments);
        });
    }
    if (is_dotted) {
        const Visit visit(emitter, place_of(node[0]));
        callee = attribute(callee, node[0].text);
    }
    Arguments arguments = evaluate_arguments(node);
    // Only the library runs a generator at once, while the variables that it reads are live.
    const auto* function = callee.as<Function>();
    const bool is_users =
        function ? !is_library(*function->module) : callee.as<Namespace>() != nullptr;
    for (Object& argument : arguments.positional) {
        if (frame_->is_library || !is_generator(argument)) continue;
        if (is_users || needs_sequences(callee)) argument = outside_a_fold(argument, is_users);
    }
    return call_checking_classes(callee, std::move(arguments));
}

Object Lowering::call(const Object& callee, Arguments arguments) {
    return distribute(arrays, callee, [&](const Object& one) {
        if (is_record_of(one, "Closure")) return call(opened(*one.as<Tuple>()), arguments);
        if (const Object own = is_object(one) ? method(one, "__call__") : Object())
            return call(own, arguments);
        if (const auto* function = one.as<Function>()) {
            Arguments all = arguments;
            all.positional.insert(all.positional.begin(), function->self.begin(),
                                  function->self.end());
            return call_function(*function, all);
        }
        if (is_symbol(one, Symbol::Builtin)) return call_builtin(one.as<Symbol>()->text, arguments);
        if (const auto* object = one.as<Namespace>()) return call_object(*object, arguments);
        emitter.type_error(fmt::format("a kernel cannot call {}", describe(one)));
    });
}

Object Lowering::call_method(const Object& self, const std::string& name, Arguments arguments) {
    const bool is_instance = self.as<Reference>() && self.as<Reference>()->shape->type;
    if (const Object own = is_instance ? attribute(self, name) : own_attribute(self, name)) {
        for (Object& argument : arguments.positional) argument = outside_a_fold(argument);
        return call(own, std::move(arguments));
    }
    if (const Object own = method(self, name)) {
        // These keep their arguments, where the rest only run over them.
        constexpr std::string_view folds[] = {"extend", "extendleft", "join", "update"};
        for (Object& argument : arguments.positional) {
            // A comprehension must be whole before the method changes what it may read.
            const bool is_whole_first = name != "join" && is_generator(argument) &&
                                        argument.as<Function>()->node->text == "[";
            if (!frame_->is_library && (is_whole_first || std::ranges::count(folds, name) == 0))
                argument = outside_a_fold(argument);
        }
        return call(own, std::move(arguments));
    }
    if (frame_->is_library && self.as<Reference>() && self.as<Reference>()->shape->find(name))
        return call(attribute(self, name), std::move(arguments));
    if (is_record_of(self, "Keywords")) {
        self.as<Tuple>()->shape->note(Shape::in_memory);
        throw Unreachable();
    }
    if (is_named_tuple(self) && name == "_replace")
        return replace_fields(*self.as<Tuple>(), arguments);
    if (self.as<Array>() && self.as<Array>()->exporter == Exporter::ByteArray && name == "copy")
        return call(builtin("builtins.bytearray"), Objects{self});
    if (is_named_tuple(self) && name == "_asdict") {
        const Tuple& record = *self.as<Tuple>();
        for (size_t k = 0; k < record.items.size(); ++k)
            arguments.keywords.emplace_back(record.fields.names[k], record.items[k]);
        return call_builtin("builtins.dict", std::move(arguments));
    }
    refuse_departure(self, name, !arguments.positional.empty() || !arguments.keywords.empty());
    if (is_sequence(self) || is_object(self) || !find_in_library("ndarray." + name)) {
        refuse_attribute(
            *this, self, name, "method",
            "call it outside the kernel and pass its result in, or write it as a loop");
    }
    if (!frame_->is_library && !frame_->has_static_types) require_attribute(*this, self, name);
    arguments.positional.insert(arguments.positional.begin(), self);
    return call_builtin("ndarray." + name, std::move(arguments));
}

Object Lowering::call_library(const std::string& name, Objects positional) {
    return call(import(*find_in_library(name), name), std::move(positional));
}

// A record may stand for an array of a kind that NumPy's functions here do not know.
Object Lowering::call_for_record(const std::string& name, const Arguments& arguments) {
    if (!name.starts_with("numpy.")) return {};
    Objects all = arguments.positional;
    for (const auto& [keyword, value] : arguments.keywords) all.push_back(value);
    for (const Object& argument : all) {
        if (!is_object(argument)) continue;
        if (const Datum* own = find_method(library_class(argument), "numpy_" + name.substr(6)))
            return call(import(*own, name), arguments);
    }
    return {};
}

Object Lowering::call_builtin(const std::string& name, Arguments arguments) {
    if (ends_in_a_spread(arguments) && !takes_any_number(name))
        emitter.fail(
            fmt::format("the length of a tuple must be a constant where `*` gives it to `{}`",
                        name.substr(name.rfind('.') + 1)),
            "unpack it, as in `i, j = x`");
    if (Object result = call_by_class(name, arguments)) return result;
    if (Object result = static_typing.call_builtin(name, arguments)) return result;
    if (arguments.spread)
        emitter.fail("`**` of a dict needs a function that is written in Python",
                     "name each argument");
    if (joins_arrays(name) && !arguments.positional.empty() && is_object(arguments.positional[0]))
        return call(resolve_builtin(".joining.joined_by_" + name.substr(name.find('.') + 1)),
                    std::move(arguments));
    if (Object result = call_for_record(name, arguments)) return result;
    const Datum* definition = find_in_library(name);
    const Native* native = find_native(name);
    // NumPy's functions choose dtypes and ranks by their arguments, so they see one case at a time.
    const bool is_numpys = definition && is_of_numpy(name);
    // The array that a list is turned into is a new one, and needs no second copy.
    if (name == "numpy.array" && arguments.keywords.empty() && !arguments.positional.empty() &&
        arguments.positional[0].as<Reference>() && is_list(arguments.positional[0]))
        return call_builtin("numpy.asarray", std::move(arguments));
    Object* split = nullptr;
    std::vector<Object*> sequences;
    bool meets_complex = false;
    const auto consider = [&](Object& argument) {
        if (is_numpys) argument = lists_as_arrays(argument);
        if (const auto* array = argument.as<Array>();
            is_numpys && array && array->has_python_items) {
            argument = Array{array->buffer, array->origin, array->axes};
        }
        meets_complex |= holds_complex(argument);
        if (is_numpys) argument = with_complex_cases(emitter.context, argument);
        if (is_numpys && is_sequence(argument)) sequences.push_back(&argument);
        const auto* either = argument.as<Either>();
        if (!either) return;
        const bool is_dtype = dtype_of(either->cases[0].object).has_value();
        if (is_numpys || (native && (!native->takes_either || is_dtype))) split = &argument;
    };
    for (Object& argument : arguments.positional) consider(argument);
    for (auto& [keyword, argument] : arguments.keywords) consider(argument);
    if (split) {
        const auto call_with = [&](const Object& one) {
            *split = one;
            return call_builtin(name, arguments);
        };
        return distribute(arrays, Object(*split), call_with, !is_numpys);
    }
    if (name.starts_with("ndarray.") && !frame_->is_library)
        refuse_numpys_method(emitter, arguments.positional[0], name.substr(name.find('.') + 1));
    for (Object* items : sequences) {
        const auto call_with = [&](const Object& one) {
            *items = one;
            return call_builtin(name, arguments);
        };
        if (Object result = for_each_dtype(arrays, Object(*items), call_with)) return result;
    }
    return call_definition(name, definition, meets_complex, std::move(arguments));
}

// The library may have another definition for complex numbers, or for a derivative.
Object Lowering::call_definition(const std::string& name, const Datum* definition,
                                 bool meets_complex, Arguments arguments) {
    const bool is_numpys = definition && is_of_numpy(name);
    if (meets_complex && (is_numpys || name == "numpy.result_type" || name == "numpy.dtype")) {
        // The library has a `complex_NAME` for each function that takes complex numbers.
        const std::string last = name.substr(name.find('.') + 1);
        definition = find_in_library(
            fmt::format("complex_{}{}", name.starts_with("ndarray.") ? "method_" : "", last));
        if (!definition) definition = find_in_library("complex_" + last);
        if (!definition && is_linear(last) && !arguments.positional.empty() &&
            is_complex(arguments.positional[0]))
            return call_on_parts(name, std::move(arguments));
        if (!definition) {
            emitter.fail(fmt::format("`{}` does not take complex numbers in a kernel", last),
                         "apply it to `.real` and `.imag`");
        }
    }
    if (is_numpys && open_derivatives > 0) {
        // Those that would call a routine have a `differentiable_NAME`.
        const Datum* own =
            find_in_library("differentiable_" + name.substr(name.starts_with("numpy.") ? 6 : 0));
        if (own != nullptr) definition = own;
    }
    if (name.starts_with("cmath.") && open_derivatives > 0 && arguments.keywords.empty()) {
        const Tuple given{arguments.positional};
        return call_library("smooth_cmath", {text(name.substr(6)), builtin(name), given});
    }
    if (definition) return call(import(*definition, name), std::move(arguments));
    return call_primitive(name, std::move(arguments));
}

// A function that is written in C++, a ufunc, or a scalar type.
Object Lowering::call_primitive(const std::string& name, Arguments arguments) {
    const Native* native = find_native(name);
    const std::string last = name.substr(name.rfind('.') + 1);
    const Ufunc* ufunc = name.starts_with("math.") ? find_math_function(last) : find_ufunc(last);
    if (!native && ufunc && !name.starts_with("math.")) return call_ufunc(*ufunc, arguments);

    const auto dtype = dtype_of(builtin(name));
    if (!native && !ufunc && !dtype) emitter.type_error(fmt::format("`{}` is a module", name));
    Objects& given = arguments.positional;
    const size_t most = native ? native->max_arguments : ufunc ? ufunc->arity : 1;
    const size_t least = native ? native->min_arguments : most;
    if (!arguments.keywords.empty() || given.size() < least || given.size() > most) {
        emitter.type_error(
            fmt::format("in a kernel, {}() takes {}{} by position", last,
                        least == most ? "" : fmt::format("{} to ", least),
                        most == 1 ? "1 argument" : fmt::format("{} arguments", most)));
    }
    if (!native && dtype) return call_library("make_scalar", {given[0], builtin(name)});
    if (!native) return call_math(*ufunc, given);
    return native->call(*this, given);
}

Object Lowering::call_on_parts(const std::string& name, Arguments arguments) {
    Tuple result = *arguments.positional[0].as<Tuple>();
    const Override site(emitter.site, emitter.site);
    for (Object& part : result.items) {
        // Each part has a site of its own, which tells their allocations apart.
        emitter.site = {plan_.number(emitter.site), nullptr};
        arguments.positional[0] = part;
        part = call_builtin(name, arguments);
    }
    return result;
}

Object Lowering::call_ufunc(const Ufunc& ufunc, Arguments arguments) {
    Objects& operands = arguments.positional;
    Object out = none();
    Object dtype = none();
    Object where;
    if (operands.size() == size_t(ufunc.arity) + 1) out = operands.back(), operands.pop_back();
    for (const auto& [keyword, value] : arguments.keywords) {
        if (keyword != "out" && keyword != "dtype" && keyword != "where") {
            emitter.fail(
                fmt::format("the keyword `{}` of np.{} is not supported", keyword, ufunc.name),
                "a ufunc takes `out`, `dtype` and `where`");
        }
        (keyword == "out" ? out : keyword == "dtype" ? dtype : where) = value;
    }
    if (operands.size() != size_t(ufunc.arity)) {
        emitter.type_error(fmt::format("np.{} takes {} operands", ufunc.name, ufunc.arity));
    }
    if (!is_none(dtype)) {
        for (Object& operand : operands) operand = call_library("operand_as", {operand, dtype});
    }
    Object result = apply(ufunc, operands, false);
    if (const auto* tuple = out.as<Tuple>(); tuple && tuple->items.size() == 1)
        out = tuple->items[0];
    if (!is_none(out) && !is_array(out)) emitter.type_error("`out` must be an array");
    if (where) return call_library("write_where", {result, out, where});
    if (is_none(out)) return result;
    write_result(out, result);
    return out;
}

Object Lowering::tuple_from(const Object& iterable) {
    if (!is_generator(iterable)) return Tuple{items_of(iterable)};
    const Objects arguments{Tuple(), resolve_builtin(".iteration.append"),
                            resolve_builtin(".iteration.never")};
    return call_function(*iterable.as<Function>(), {arguments}, true);
}

Function Lowering::snapshot(const Function& function) {
    Function frozen = function;
    if (function.parent) frozen.parent = &frames_.emplace_back(*function.parent);
    return frozen;
}

}  // namespace lanefold::front
