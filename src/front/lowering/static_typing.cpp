#include "front/lowering/static_typing.h"

#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"
#include "front/values/static_rules.h"

namespace lanefold::front {
namespace {

bool is_plain_number(const Object& object) {
    return object.as<Number>() != nullptr && class_of(object) == nullptr;
}

bool is_scalar(const Object& object) {
    return is_plain_number(object) || (is_complex(object) && !is_array(object));
}

// The one type that some numbers take.
class Unifier {
public:
    explicit Unifier(Emitter& emitter) : emitter_(emitter) {}

    void include(const Object& scalar) {
        is_complex_ |= is_complex(scalar);
        const Object& part = is_complex(scalar) ? scalar.as<Tuple>()->items[0] : scalar;
        for (const Case& each : cases_of(emitter_.context, part))
            type_ = unified(type_, each.object.as<Number>()->scalar());
    }

    Object convert(const Object& scalar) const {
        const auto part = [&](const Object& real) -> Object {
            return static_number(settle(emitter_, real, [&](const Number& number) {
                return static_cast_to(emitter_, number, type_);
            }));
        };
        if (!is_complex_) return part(scalar);
        const Objects parts = is_complex(scalar) ? scalar.as<Tuple>()->items
                                                 : Objects{scalar, python(emitter_.i64(0))};
        return Tuple{{part(parts[0]), part(parts[1])}, Tuple::Complex};
    }

private:
    Emitter& emitter_;
    Scalar type_ = Scalar::Bool;
    bool is_complex_ = false;
};

// The expression that is all that the function ever gives to the variable, or null.
const Node* only_value_of(const Node& function, const std::string& name) {
    int bindings = 0;
    const Node* value = nullptr;
    for (const Node* parameter : function.children) bindings += parameter->text == name ? 2 : 0;
    for (const Node* statement : function.body) {
        for_each_binding(*statement, [&](const std::string& bound) { bindings += bound == name; });
        walk(*statement, [&](const Node& node) {
            if (node.is(Syntax::Assign) && node[1].is(Syntax::Name) && node[1].text == name)
                value = node.children[0];
            return true;
        });
    }
    return bindings == 1 ? value : nullptr;
}

bool asks_for_a_type(const Node& node) {
    if (node.is(Syntax::Attribute)) return node.text == "ndim" || node.text == "dtype";
    if (node.is(Syntax::Comparison)) return node[1].text.starts_with("is");
    return node.is(Syntax::Call) && node[0].is(Syntax::Name) &&
           (node[0].text == "len" || node[0].text == "isinstance" || node[0].text == "hasattr");
}

// Whether only inlining can have made it a constant.
bool depends_on_values(const Frame& frame, const Node& expression, int depth = 0) {
    constexpr int longest_chain = 8;
    bool depends = depth > longest_chain;
    walk(expression, [&](const Node& node) {
        if (depends || asks_for_a_type(node)) return false;
        const int slot = node.is(Syntax::Name) ? frame.locals->slot(node.text) : -1;
        if (slot < 0 || is_none(frame.slots[slot])) return true;
        const Node* value = only_value_of(*frame.function.node, node.text);
        depends = value == nullptr || depends_on_values(frame, *value, depth + 1);
        return false;
    });
    return depends;
}

Object make_range(Lowering& in, const Objects& x) {
    std::vector<Scalar> types;
    for (const Object& bound : x) {
        const auto* number = bound.as<Number>();
        types.push_back(number ? number->scalar() : Scalar::I64);
    }
    const Scalar type = range_type(types);
    Objects bounds;
    for (const Object& bound : x) {
        bounds.push_back(python(settle(in.emitter, bound, [&](const Number& number) {
            return static_cast_to(in.emitter, number, Scalar::I64);
        })));
    }
    Tuple range = *find_native("builtins.range")->call(in, bounds).as<Tuple>();
    if (type != Scalar::I64) range.items.push_back(dtype_object(type));
    return range;
}

Object cast_scalar(Lowering& in, const Objects& x) {
    const auto dtype = dtype_of(x[1]);
    if (!dtype) in.emitter.type_error(fmt::format("{} is no type of number", describe(x[1])));
    return static_number(settle(in.emitter, x[0], [&](const Number& number) {
        return static_cast_to(in.emitter, number, *dtype);
    }));
}

Object sized(Lowering& /*in*/, const Objects& x) {
    return is_plain_number(x[0]) ? Number{x[0].as<Number>()->value} : x[0];
}

// The call's code is thrown away.
Object sample_of_result(Lowering& in, const Objects& x) {
    Region aside = in.emitter.open(Region::Arm);
    Objects arguments;
    for (const Object& dtype : std::span(x).subspan(1)) {
        const auto unknown = [&](Scalar type) -> Object {
            return static_number(in.emitter.context.variable(type));
        };
        const Scalar part = dtype.as<Symbol>()->text.ends_with("64") ? Scalar::F32 : Scalar::F64;
        arguments.push_back(is_complex_dtype(dtype)
                                ? Tuple{{unknown(part), unknown(part)}, Tuple::Complex}
                                : unknown(dtype_of(dtype).value()));
    }
    Object result;
    in.emitter.within(aside,
                      [&] { result = in.static_typing.with_one_type(in.call(x[0], arguments)); });
    if (!is_scalar(result))
        in.emitter.type_error(fmt::format("an element cannot be {}", describe(result)));
    Unifier type(in.emitter);
    type.include(result);
    return type.convert(python(in.emitter.context.boolean(false)));
}

// A kind is made of constants, so its field has no bytes.
Object first_kind(Lowering& in, const Objects& x) {
    const auto* owner = x[0].as<Reference>();
    if (owner == nullptr) return none();
    const std::string& part = x[1].as<Symbol>()->text;
    if (x.size() > 2 && !x[2].as<Either>() && owner->shape->find(part) == nullptr) {
        owner->shape->include(part, stored_type(x[2]));
        owner->shape->note(part);
    }
    if (!owner->shape->is_noted(part)) return none();
    const Type& kind = owner->shape->field(part).type;
    Leaves tags;
    kind.add_leaves(tags);
    return tags.empty() ? from_leaves(in.emitter, kind, {}) : none();
}

constexpr Native static_table[] = {
    {".intrinsics.first_kind", 2, 3, first_kind, true},
    {".intrinsics.serves_static_types", 0, 0,
     [](Lowering& in, const Objects&) {
         return python(in.emitter.context.boolean(in.frame().serves_static_types));
     }},
    {".intrinsics.thread_number", 0, 0,
     [](Lowering& in, const Objects&) { return python(in.thread_number()); }},
    {".intrinsics.static_cast", 2, 2, cast_scalar, true},
    {".intrinsics.sized", 1, 1, sized},
    {".intrinsics.sample_of_result", 1, 64, sample_of_result},
    {".intrinsics.as_pythons", 1, 1,
     [](Lowering& in, const Objects& x) { return as_pythons(in, x[0]); }, true},
    {".intrinsics.with_one_type", 1, 1,
     [](Lowering& in, const Objects& x) { return in.static_typing.with_one_type(x[0]); }, true},
};

}  // namespace

std::span<const Native> static_intrinsics() { return static_table; }

// Python's own functions in the library, such as `sum`, follow their caller.
void StaticTyping::enter(Frame& frame, const Frame* around) const {
    const Function& function = frame.function;
    if (frame.is_library || function.parent != nullptr) {
        if (around == nullptr || (frame.is_library && !is_pythons(*function.module))) return;
        frame.has_static_types = around->has_static_types;
        frame.raises_on_zero = around->raises_on_zero;
    } else if (const auto division = function.resolver->find("<division>");
               division && division->kind == Datum::Kind::Text) {
        frame.has_static_types = true;
        frame.raises_on_zero = division->text == "raises";
    }
    frame.follows_python &= !frame.has_static_types;
}

// Python's compiler works out such as `2**64 - 1` and `10**-3` before any other sees them.
bool StaticTyping::is_folded_by_python(const Node& expression) {
    if (!expression.is(Syntax::Unary) && !expression.is(Syntax::Binary)) return false;
    return std::ranges::all_of(expression.children, [](const Node* operand) {
        return operand->is(Syntax::Number) || is_folded_by_python(*operand);
    });
}

Object StaticTyping::value_of(const Node& expression, const Object& value) {
    if (!expression.is(Syntax::Binary) && !expression.is(Syntax::Unary) &&
        !expression.is(Syntax::Call))
        end_expression(value);
    const auto* list = value.as<Tuple>();
    if (list == nullptr || list->kind != Tuple::List || list->shape != nullptr ||
        !std::ranges::all_of(list->items, is_scalar))
        return with_one_type(value);
    Unifier type(in_.emitter);
    for (const Object& item : list->items) type.include(item);
    Tuple alike = *list;
    for (Object& item : alike.items) item = type.convert(item);
    return alike;
}

Object StaticTyping::with_one_type(const Object& value) const {
    Emitter& emitter = in_.emitter;
    if (const auto* number = value.as<Number>()) {
        const Number own = as_static(emitter, *number);
        const bool is_same = own.weak == number->weak && !number->excess && !number->converted;
        return is_same ? value : own;
    }
    if (!is_scalar(value) && value.as<Either>() == nullptr) return value;
    Unifier type(emitter);
    const std::vector<Case> cases = cases_of(emitter.context, value);
    int scalars = 0;
    for (const Case& each : cases) {
        if (is_scalar(each.object)) type.include(each.object), ++scalars;
    }
    if (cases.size() == 1) return type.convert(value);
    if (scalars < 2) return value;
    const auto convert = [&](const Object& one) {
        return is_scalar(one) ? type.convert(one) : one;
    };
    return distribute(in_.arrays, value, convert, false);
}

Object StaticTyping::declared(const Frame& frame, const std::string& key,
                              const Object& value) const {
    if (!frame.has_static_types || frame.is_library || frame.function.parent != nullptr)
        return value;
    const std::optional<Datum> type = frame.function.resolver->find(key);
    if (!type || type->kind != Datum::Kind::Tuple) return value;
    return in_.call_library("as_declared", {value, in_.import(type->items[0], key)});
}

// Both arms of a branch have a say in the types of its variables, even if an argument that is a
// constant here decides it. So it stays open until the whole kernel has been lowered.
Value StaticTyping::undecided(const Node& test, Value holds) {
    const Frame& frame = in_.frame();
    if (!frame.has_static_types || frame.is_library || frame.unrolls || frame.locals == nullptr ||
        !holds.is(ir::Op::Literal) || !depends_on_values(frame, test))
        return holds;
    const Value always = undecided_.emplace_back(in_.emitter.context.variable(Scalar::Bool));
    return holds.is_true() ? always : negate(always);
}

void StaticTyping::decide(ir::Block& block) const {
    if (undecided_.empty()) return;
    ir::Substitution decided;
    for (const Value always : undecided_) decided.set(always, in_.emitter.context.boolean(true));
    decided.apply(block);
}

// The library has a `static_NAME` for each function whose types differ from NumPy's or Python's.
Object StaticTyping::call_builtin(const std::string& name, Arguments& arguments) const {
    if (!in_.emitter.has_static_types || in_.frame().is_library) return {};
    Objects& given = arguments.positional;
    if ((name == "builtins.range" || name == "numba.prange") && !given.empty() && given.size() <= 3)
        return make_range(in_, given);
    const bool is_numpys = name.starts_with("numpy.") || name.starts_with("ndarray.");
    if (is_numpys && dtype_of(builtin(name)) && given.size() == 1 && is_scalar(given[0]))
        return in_.call_library("as_declared", {given[0], builtin(name)});

    const auto prepare = [&](Object& argument) {
        // Only a list in memory has a type for its items while it has none.
        if (is_numpys && is_generator(argument)) argument = in_.list_from(argument);
        // An instance may wrap a list, and stand for it.
        const bool is_instance = argument.as<Reference>() && argument.as<Reference>()->shape->type;
        if (is_instance && (is_numpys || name.starts_with("heapq."))) {
            if (Object items = in_.call_special(argument, "__sequence__")) argument = items;
        }
        if (is_numpys && is_plain_number(argument) && !argument.as<Number>()->type().is_bool())
            argument =
                Number{argument.as<Number>()->value, false, argument.as<Number>()->converted};
    };
    for (Object& argument : given) prepare(argument);
    for (auto& [keyword, argument] : arguments.keywords) prepare(argument);
    const Datum* own = find_in_library("static." + name);
    return own ? in_.call(in_.import(*own, name), arguments) : Object();
}

bool StaticTyping::may_extend(const std::string& key) const {
    const Frame& frame = in_.frame();
    return frame.has_static_types && !frame.is_library &&
           frame.function.resolver->find(key).value_or(Datum()).kind == Datum::Kind::Namespace;
}

Object StaticTyping::extension(const std::string& key, const Object& self,
                               Arguments arguments) const {
    if (!may_extend(key)) return {};
    const Object generic = in_.import(in_.frame().function.resolver->find(key).value(), key);
    arguments.positional.insert(arguments.positional.begin(), self);
    return call_generic(in_, *generic.as<Namespace>(), std::move(arguments), true);
}

}  // namespace lanefold::front
