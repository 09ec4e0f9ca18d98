// The methods and operators of objects: those of the library's classes, and of the user's.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

struct Operator {
    std::string_view symbol;
    std::string_view name;
    std::string_view reflected;
};

constexpr Operator operators[] = {
    {"+", "add", "radd"},
    {"-", "sub", "rsub"},
    {"*", "mul", "rmul"},
    {"/", "truediv", "rtruediv"},
    {"//", "floordiv", "rfloordiv"},
    {"%", "mod", "rmod"},
    {"**", "pow", "rpow"},
    {"@", "matmul", "rmatmul"},
    {"&", "and", "rand"},
    {"|", "or", "ror"},
    {"^", "xor", "rxor"},
    {"<<", "lshift", "rlshift"},
    {">>", "rshift", "rrshift"},
    {"==", "eq", "eq"},
    {"!=", "ne", "ne"},
    {"<", "lt", "gt"},
    {">", "gt", "lt"},
    {"<=", "le", "ge"},
    {">=", "ge", "le"},
};

const Operator& operator_of(std::string_view symbol) {
    return *std::ranges::find(operators, symbol, &Operator::symbol);
}

bool is_declined(const Object& result) {
    return !result || (is_symbol(result, Symbol::Builtin) &&
                       result.as<Symbol>()->text == "builtins.NotImplemented");
}

bool has_own_operators(const Object& object) {
    return is_object(object) || (object.as<Namespace>() && is_instance(*object.as<Namespace>()));
}

bool is_of_several_kinds(const Object& object) {
    return object.as<Either>() &&
           std::ranges::any_of(object.as<Either>()->cases,
                               [](const Case& each) { return !each.object.as<Number>(); });
}

}  // namespace

Object Lowering::method(const Object& self, const std::string& name) {
    const auto* outside = self.as<Namespace>();
    Class* type = self.as<Reference>()               ? self.as<Reference>()->shape->type
                  : outside && is_instance(*outside) ? outside->type
                                                     : nullptr;
    if (type) return class_member(self, *type, name);
    const std::string_view owner = library_class(self);
    const bool is_static = frame_->has_static_types && !frame_->is_library;
    const Datum* own = is_static ? find_method(fmt::format("Static{}", owner), name) : nullptr;
    if (own == nullptr && !owner.empty()) own = find_method(owner, name);
    if (own == nullptr || !own->node->otherwise.empty()) return {};
    return Function{own->module, own->node, own->resolver, nullptr, {}, {self}};
}

Object Lowering::call_special(const Object& self, const std::string& name, Objects others) {
    const Object bound = method(self, name);
    return bound && !is_none(bound) ? call(bound, std::move(others)) : Object();
}

// Gives nothing unless it is an object, or a value whose class in the library has the name.
Object Lowering::attribute_of_object(const Object& self, const std::string& name) {
    const auto* reference = self.as<Reference>();
    if (reference && reference->shape->type) return attribute_of_instance(*reference, name);
    if (is_record_of(self, "Super")) {
        const Objects& parts = self.as<Tuple>()->items;
        const Object& own = parts[1];
        Class& type =
            *(own.as<Reference>() ? own.as<Reference>()->shape->type : own.as<Namespace>()->type);
        if (Object found = class_member(own, type, name, parts[0].as<Namespace>()->type))
            return found;
        emitter.fail(fmt::format("no base class has the attribute `{}`", name), {},
                     "AttributeError");
    }
    const std::string_view owner = library_class(self);
    if (owner.empty()) return {};
    const bool is_field =
        is_sequence(self) && std::ranges::count(self.as<Tuple>()->fields.names, name) > 0;
    if (const Datum* own = is_field ? nullptr : find_method(owner, name))
        return own->node->otherwise.empty() ? method(self, name)
                                            : call(import(*own, name), Objects{self});
    if (reference && (frame_->is_library || name[0] == '<')) {
        Object field = rule_out(emitter, heap.get(*reference, name), Symbol::Unbound, [](Value) {});
        // Such as the item of a generator that never yields.
        return is_symbol(field, Symbol::Unbound) ? from_leaves(emitter, {}, {}) : field;
    }
    return frame_->is_library ? Object() : call_special(self, "__getattr__", {text(name)});
}

// Gives nothing unless an operand is an object, or a string that the operator has to look into.
Object Lowering::operate_on_objects(std::string_view symbol, const Object& left,
                                    const Object& right) {
    const bool are_constant = is_symbol(left, Symbol::Text) && is_symbol(right, Symbol::Text);
    if (symbol == "in") {
        if (is_of_several_kinds(right))
            return distribute(arrays, right,
                              [&](const Object& one) { return operate("in", left, one); });
        const Object found = are_constant || is_sequence(right)
                                 ? Object()
                                 : call_special(right, "__contains__", {left});
        return found ? python(test(found)) : found;
    }
    if (are_constant && symbol == "+" && frame_->is_library)
        return text(left.as<Symbol>()->text + right.as<Symbol>()->text);
    const bool is_equality = symbol == "==" || symbol == "!=";
    const bool takes_text = !is_equality && (is_text(left) || is_text(right));
    if (!has_own_operators(left) && !has_own_operators(right) && !takes_text) return {};
    if (is_of_several_kinds(left) ||
        (is_of_several_kinds(right) && !(symbol == "%" && is_text(left)))) {
        const bool splits_left = is_of_several_kinds(left);
        const auto with_one = [&](const Object& one) {
            return splits_left ? operate(symbol, one, right) : operate(symbol, left, one);
        };
        return distribute(arrays, splits_left ? left : right, with_one, false);
    }
    // NumPy takes a list for an array.
    const auto is_numpys = [&](const Object& x) {
        return is_array(x) || (symbol != "*" && x.as<Number>() && !x.as<Number>()->weak);
    };
    if ((is_list(left) && is_numpys(right)) || (is_list(right) && is_numpys(left)))
        return operate(symbol, lists_as_arrays(left), lists_as_arrays(right));

    const Operator& named = operator_of(symbol);
    Object result = call_special(left, fmt::format("__{}__", named.name), {right});
    if (is_declined(result))
        result = call_special(right, fmt::format("__{}__", named.reflected), {left});
    if (!is_declined(result)) return result;
    if (symbol == "!=") return python(negate(test(operate("==", left, right))));
    if (symbol == "==" && !is_array(left) && !is_array(right)) {
        const bool are_comparable = (left.as<Reference>() && right.as<Reference>()) ||
                                    left.as<Namespace>() || right.as<Namespace>();
        return are_comparable && !left.as<Number>() && !right.as<Number>()
                   ? operate("is", left, right)
                   : python(emitter.context.boolean(false));
    }
    emitter.type_error(fmt::format("`{}` is not supported between {} and {}", symbol,
                                   describe(left), describe(right)));
}

// Gives nothing unless the left side has a method for `+=` or its like.
Object Lowering::update_in_place(std::string_view symbol, const Object& left, const Object& right) {
    if (!is_list(left) && !has_own_operators(left)) return {};
    if (frame_->is_library && left.as<Tuple>()) return {};
    const Object result =
        call_special(left, fmt::format("__i{}__", operator_of(symbol).name), {right});
    return is_declined(result) ? Object() : result;
}

}  // namespace lanefold::front
