// Evaluates expressions, in Python's order.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "front/lowering/lowering.h"

namespace lanefold::front {

Object Lowering::evaluate(const Node& node) {
    const Visit visit(emitter, place_of(node));
    const Override site(emitter.site, {frame_->site, &node});
    const Override deeper(depth_, depth_ + 1);
    if (depth_ > max_expression_depth) {
        emitter.fail(fmt::format("expressions nest more than {} deep", max_expression_depth),
                     "split this one over several statements");
    }
    user_expressions_ += !frame_->is_library;
    ++steps_;
    const bool is_too_slow = steps_so_far() > max_lowering_steps;
    if (is_too_slow || user_expressions_ > max_user_expressions) {
        emitter.unsettled_loops = 0;
        emitter.fail(
            is_too_slow
                ? fmt::format("the kernel takes more than {} steps to compile", max_lowering_steps)
                : fmt::format("with its calls inlined, the kernel has more than {} expressions",
                              max_user_expressions),
            "split it into several kernels, and keep long sequences in arrays");
    }
    const bool is_static = frame_->has_static_types;
    const bool is_folded = is_static && StaticTyping::is_folded_by_python(node);
    const Override rules(emitter.has_static_types, is_static);
    Object value = [&] {
        const Override own_rules(frame_->has_static_types, is_static && !is_folded);
        const Override pythons_rules(frame_->follows_python, frame_->follows_python || is_folded);
        return evaluate_node(node);
    }();
    if (is_static) value = static_typing.value_of(node, value);
    if (!node.is(Syntax::Name) && !node.is(Syntax::Attribute)) {
        int64_t items = 0;
        count_items(value, 0, items);
        steps_ += items / 8;  // making a long tuple is work too
        if (int parts = 0; !frame_->is_library) return own_lists(value, parts);
    }
    return value;
}

// Array code does much of its work without evaluating anything, but that makes values.
int64_t Lowering::steps_so_far() const { return steps_ + int64_t(emitter.context.node_count()); }

// Each branch and loop copies and compares all the variables of its function.
void Lowering::count_copy_of_variables() { steps_ += std::ssize(frame_->slots) / 16; }

// Tuples may share their items, so a few lines can make one that no later step could walk.
void Lowering::count_items(const Object& object, int depth, int64_t& count) {
    if (const auto* either = object.as<Either>()) {
        for (const Case& each : either->cases) count_items(each.object, depth, count);
    } else if (const auto* tuple = object.as<Tuple>()) {
        count += std::ssize(tuple->items);
        if (depth == max_tuple_depth || count > max_tuple_length) {
            emitter.fail(fmt::format("a tuple has at most {} items in all, nested at most {} deep",
                                     max_tuple_length, max_tuple_depth),
                         "use an array");
        }
        for (const Object& item : tuple->items) count_items(item, depth + 1, count);
    }
}

Object Lowering::evaluate_node(const Node& node) {
    switch (node.kind) {
    case Syntax::Name: return read(node.text, &node);
    case Syntax::Number: return number_literal(node.text);
    case Syntax::String: return text(node.text);
    case Syntax::Constant:
        if (node.text == "...") return Symbol{Symbol::Ellipsis};
        return node.text == "None" ? none() : python(emitter.context.boolean(node.text == "True"));
    case Syntax::Tuple: return Tuple{evaluate_items(node.children)};
    case Syntax::List: return evaluate_list(node.children);
    case Syntax::Set:
    case Syntax::Dict: return display(node);
    case Syntax::Builtin: return resolve_builtin(node.text);
    case Syntax::Slice: return Tuple{evaluate_items(node.children), Tuple::Slice};
    case Syntax::Unary:
        if (node.text == "b") return bytes_literal(node[0].text);
        if (node.text == "not") return python(negate(condition(node[0])));
        return operate_unary(node.text, evaluate(node[0]));
    case Syntax::Binary: {
        if (is_bit_field(node)) return bit_field(node);
        const Object left = evaluate(node[0]);
        return operate(node.text, left, evaluate(node[1]));
    }
    case Syntax::Logical: {
        const Object left = evaluate(node[0]);
        const Value is_decided = node.text == "or" ? test(left) : negate(test(left));
        return branch(is_decided, [&] { return Object(left); }, [&] { return evaluate(node[1]); });
    }
    case Syntax::Comparison: return comparison(node, 1, evaluate(node[0]), false);
    case Syntax::Conditional:
        return branch(
            condition(node[0]), [&] { return evaluate(node[1]); },
            [&] { return evaluate(node[2]); });
    case Syntax::Walrus: {
        const Object value = evaluate(node[1]);
        if (!frame_->locals || frame_->function.node->is(Syntax::Generator)) {
            emitter.fail("`:=` is supported only in a function's own body", "write a `for` loop");
        }
        assign(node[0], value);
        return value;
    }
    case Syntax::Call: return evaluate_call(node);
    case Syntax::Attribute: {
        const Object owner = evaluate(node[0]);
        const Object own = static_typing.extension("." + node.text, owner, {});
        return own ? own : attribute(owner, node.text);
    }
    case Syntax::Subscript: {
        const Object container = evaluate(node[0]);
        return get_item(container, evaluate(node[1]));
    }
    case Syntax::Lambda: return make_function(node);
    case Syntax::Generator:
        if (node.text == "(") return start_generator(*make_function(node).as<Function>(), {});
        if (node.text == "[") return list_from(make_function(node));
        return call(builtin(node.text == "{" ? "builtins.set" : "builtins.dict"),
                    Objects{make_function(node)});
    case Syntax::Joined: return formatted(node);
    case Syntax::Yield: emitter.fail("in a kernel, `yield` is a statement and has no value");
    case Syntax::Starred: emitter.fail("`*` cannot unpack here", {}, "SyntaxError");
    default:
        emitter.fail(fmt::format("{} is not supported in a kernel", node.text),
                     "do this outside the kernel");
    }
}

// Where only its truth matters, `a and b` needs no type for its value.
Value Lowering::condition(const Node& node) {
    const Visit visit(emitter, place_of(node));
    if (node.is(Syntax::Comparison))
        return static_typing.undecided(node, test(comparison(node, 1, evaluate(node[0]), true)));
    if (!node.is(Syntax::Logical)) return static_typing.undecided(node, test(evaluate(node)));
    const Override deeper(depth_, depth_ + 1);
    const Value left = condition(node[0]);
    const auto right = [&] { return python(condition(node[1])); };
    const auto decided = [&] { return python(emitter.context.boolean(node.text == "or")); };
    return test(node.text == "or" ? branch(left, decided, right) : branch(left, right, decided));
}

Object Lowering::comparison(const Node& node, size_t link, const Object& left, bool as_condition) {
    const Object right = evaluate(node[link][0]);
    const Visit visit(emitter, place_of(node[link]));
    const Override site(emitter.site, {frame_->site, &node[link]});
    Object holds = operate(node[link].text, left, right);
    if (as_condition) holds = python(test(holds));
    if (link + 1 == node.children.size()) return holds;
    return branch(
        test(holds), [&] { return comparison(node, link + 1, right, as_condition); },
        [&] { return holds; });
}

// Joins the variables too, which `:=` may have assigned.
Object Lowering::branch(Value condition, const std::function<Object()>& if_true,
                        const std::function<Object()>& if_false) {
    count_copy_of_variables();
    const Objects before = frame_->slots;
    const auto arm = [&](const std::function<Object()>& value) {
        frame_->slots = before;
        const Object result = value();
        Objects all = frame_->slots;
        all.push_back(result);
        return all;
    };
    Objects after =
        fork(arrays, condition, [&] { return arm(if_true); }, [&] { return arm(if_false); });
    Object result = after.back();
    after.pop_back();
    frame_->slots = std::move(after);
    return result;
}

Object Lowering::number_literal(const std::string& digits) {
    if (digits.back() == 'j') {
        const Object imaginary = number_literal(digits.substr(0, digits.size() - 1));
        return call(builtin("builtins.complex"), Objects{python(emitter.i64(0)), imaginary});
    }
    const char prefix = digits.size() > 2 ? digits[1] : '0';
    const int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
    if (base == 10 && digits.find_first_of(".e") != std::string::npos) {
        double value = 0;
        const auto status = std::from_chars(digits.data(), digits.data() + digits.size(), value).ec;
        if (status == std::errc::result_out_of_range) {
            value = digits.find("e-") == std::string::npos ? HUGE_VAL : 0;
        }
        return python(emitter.context.real(Scalar::F64, value));
    }
    Int128 value = 0;
    for (const char digit : std::string_view(digits).substr(base == 10 ? 0 : 2)) {
        if (value >> 122) {
            emitter.fail("this integer is too large", "write it as a float, such as 1e40");
        }
        value = value * base + (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return python_int(emitter.context, value);
}

// The lexer gives each byte as a character, in UTF-8.
Object Lowering::bytes_literal(std::string_view characters) {
    Values bytes;
    for (size_t k = 0; k < characters.size(); ++k) {
        auto byte = static_cast<uint8_t>(characters[k]);
        if (byte >= 0xC0 && k + 1 < characters.size())
            byte = static_cast<uint8_t>(byte << 6 | (characters[++k] & 63));
        bytes.push_back(emitter.context.integer(Scalar::U8, byte));
    }
    // Even an empty table has an address that can be read.
    const Value count = emitter.i64(std::ssize(bytes));
    bytes.push_back(emitter.context.integer(Scalar::U8, 0));
    Array array = slice_axis(table(Scalar::U8, bytes), 0, {emitter.i64(0), count, emitter.i64(1)});
    array.has_python_items = true;
    array.exporter = Exporter::Bytes;
    return array;
}

Object Lowering::evaluate_list(const Nodes& nodes) {
    Tuple items{{}, Tuple::List};
    Object list;  // from the first part whose length varies
    for (const Node* node : nodes) {
        const bool is_starred = node->is(Syntax::Starred);
        const Object part = !is_starred                        ? Tuple{{evaluate(*node)}}
                            : (*node)[0].is(Syntax::Generator) ? make_function((*node)[0])
                                                               : evaluate((*node)[0]);
        if (!list && (!is_starred || has_fixed_length(part))) {
            for (const Object& item : items_of(part)) items.items.push_back(item);
            continue;
        }
        const Override site(emitter.site, {frame_->site, node});
        if (!list) list = in_memory(shape_here("List"), items.items);
        call_method(list, "extend", {{part}});
    }
    return list ? list : items;
}

Objects Lowering::evaluate_items(const Nodes& nodes) {
    Objects items;
    for (const Node* node : nodes) {
        if (node && node->is(Syntax::Starred)) {
            const Object iterable =
                (*node)[0].is(Syntax::Generator) ? make_function((*node)[0]) : evaluate((*node)[0]);
            for (const Object& item : items_of(iterable)) items.push_back(item);
        } else {
            items.push_back(node ? evaluate(*node) : none());
        }
    }
    return items;
}

Object Lowering::formatted(const Node& joined) {
    if (!joined.is(Syntax::Joined)) return evaluate(joined);
    Tuple pieces;
    for (const Node* part : joined.children) {
        const Override site(emitter.site, {frame_->site, part});
        if (!part->is(Syntax::Field)) {
            if (!part->text.empty()) pieces.items.push_back(text(part->text));
            continue;
        }
        const Object value = evaluate((*part)[0]);
        pieces.items.push_back(call_library(
            "formatted_field",
            {value, text(part->text), part->has(1) ? formatted((*part)[1]) : text("")}));
    }
    return call_library("joined_pieces", {pieces});
}

Object Lowering::static_display(const Node& node) {
    Tuple parts[2];
    for (size_t k = 0; k < node.children.size(); ++k)
        parts[k % 2].items.push_back(evaluate(node[k]));
    const bool has_names = std::ranges::all_of(
        parts[0].items, [](const Object& key) { return is_symbol(key, Symbol::Text); });
    return call_library("dict_display",
                        {parts[0], parts[1], python(emitter.context.boolean(has_names))});
}

Object Lowering::display(const Node& node) {
    if (frame_->has_static_types && node.is(Syntax::Dict) &&
        std::ranges::count(node.children, nullptr) == 0)
        return static_display(node);
    const Object made =
        call(builtin(node.is(Syntax::Set) ? "builtins.set" : "builtins.dict"), Objects{});
    Tuple entries;
    // Entries of one type go in by one loop.
    const auto flush = [&] {
        const Override site(emitter.site, {plan_.number(emitter.site), nullptr});
        if (entries.items.empty()) return;
        call_special(made, "update",
                     {entries.items.size() == 1 ? Object(entries)
                                                : in_memory(shape_here("List"), entries.items)});
        entries.items.clear();
    };
    for (size_t k = 0; k < node.children.size(); k += node.is(Syntax::Dict) ? 2 : 1) {
        if (!node.has(k) || node[k].is(Syntax::Starred)) {
            flush();
            call_special(made, "update", {evaluate(node.has(k) ? node[k][0] : node[k + 1])});
        } else {
            const Object key = evaluate(node[k]);
            entries.items.push_back(node.is(Syntax::Set) ? key
                                                         : Tuple{{key, evaluate(node[k + 1])}});
        }
    }
    flush();
    return made;
}

Object Lowering::make_function(const Node& node) {
    Function function{frame_->function.module, &node, frame_->function.resolver, frame_};
    for (const Node* parameter : node.children) {
        function.defaults.push_back(parameter->has(0) ? evaluate((*parameter)[0]) : Object());
    }
    return function;
}

}  // namespace lanefold::front
