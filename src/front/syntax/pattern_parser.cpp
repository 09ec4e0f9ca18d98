#include "front/syntax/pattern_parser.h"

#include <algorithm>
#include <utility>

namespace lanefold::front {

const Node* PatternParser::temporary(Location at) {
    return add({Syntax::Name, at, "<subject" + std::to_string(++temporaries_) + ">"});
}

const Node* PatternParser::all(const Nodes& tests, Location at) {
    const Node* joined = add({Syntax::Constant, at, "True"});
    for (const Node* test : tests) joined = add({Syntax::Logical, at, "and", {joined, test}});
    return joined;
}

const Node* PatternParser::call(std::string function, Nodes arguments, Location at) {
    arguments.insert(arguments.begin(), add({Syntax::Builtin, at, std::move(function)}));
    return add({Syntax::Call, at, "", std::move(arguments)});
}

const Node* PatternParser::compare(const Node* left, std::string symbol, const Node* right) {
    return add({Syntax::Comparison,
                right->at,
                "",
                {left, add({Syntax::Link, right->at, std::move(symbol), {right}})}});
}

const Node* PatternParser::number(size_t value, Location at) {
    return add({Syntax::Number, at, std::to_string(value)});
}

const Node* PatternParser::case_test(const Node* subject) {
    const Location at = peek().at;
    std::vector<Item> items{item()};
    const bool is_sequence = sees(",");
    while (accept(",") && !sees(":") && !sees("if")) items.push_back(item());
    const Pattern whole = is_sequence ? sequence_of(items, at) : items[0].pattern;
    Nodes tests{whole(subject)};
    std::ranges::copy(std::exchange(bindings_, {}), std::back_inserter(tests));
    if (accept("if")) tests.push_back(named_expression());
    return all(tests, at);
}

PatternParser::Item PatternParser::item() {
    const bool is_starred = accept("*");
    return {is_starred ? capture() : pattern(), is_starred};
}

PatternParser::Pattern PatternParser::capture() {
    const Node* variable = name();
    return [=, this](const Node* subject) {
        const Location at = variable->at;
        if (variable->text != "_")
            bindings_.push_back(call(".matching.matches",
                                     {add({Syntax::Walrus, at, "", {variable, subject}})}, at));
        return all({}, at);
    };
}

PatternParser::Pattern PatternParser::pattern() {
    const Descent descent(*this);
    const Location at = peek().at;
    std::vector<Pattern> choices{closed_pattern()};
    while (accept("|")) choices.push_back(closed_pattern());
    const Pattern named = accept("as") ? capture() : Pattern();
    return [=, this](const Node* subject) {
        const Node* test = nullptr;
        for (const Pattern& choice : choices) {
            const Nodes earlier = std::exchange(bindings_, {});
            Nodes parts{choice(subject)};
            if (choices.size() > 1)
                std::ranges::copy(std::exchange(bindings_, {}), std::back_inserter(parts));
            bindings_.insert(bindings_.begin(), earlier.begin(), earlier.end());
            const Node* own = all(parts, at);
            test = test ? add({Syntax::Logical, at, "or", {test, own}}) : own;
        }
        return named ? all({test, named(subject)}, at) : test;
    };
}

PatternParser::Pattern PatternParser::closed_pattern() {
    const Location at = peek().at;
    if (accept("(")) return bracketed_pattern(at, ")");
    if (accept("[")) return bracketed_pattern(at, "]");
    if (accept("{")) return mapping_pattern(at);
    const bool is_constant = sees("None") || sees("True") || sees("False");
    const Node* value = nullptr;
    if (peek().kind == Token::Name && !is_constant) {
        if (!sees(".", 1) && !sees("(", 1)) return capture();
        for (value = name(); accept(".");)
            value = add({Syntax::Attribute, at, name()->text, {value}});
        if (accept("(")) return class_pattern(value);
    } else {
        value = binary(2);  // all but `|`
    }
    return [=, this](const Node* subject) {
        return compare(subject, is_constant ? "is" : "==", value);
    };
}

PatternParser::Pattern PatternParser::bracketed_pattern(Location at, std::string_view end) {
    std::vector<Item> items;
    while (!accept(end)) {
        items.push_back(item());
        if (end == ")" && items.size() == 1 && !items[0].is_starred && accept(end))
            return items[0].pattern;
        if (!sees(end)) expect(",");
    }
    return sequence_of(items, at);
}

PatternParser::Pattern PatternParser::sequence_of(const std::vector<Item>& items, Location at) {
    return [=, this](const Node* subject) {
        const size_t star = std::ranges::find(items, true, &Item::is_starred) - items.begin();
        const bool has_star = star < items.size();
        const Node* length = call("builtins.len", {subject}, at);
        const auto from_end = [&](size_t count) {
            return add({Syntax::Binary, at, "-", {length, number(count, at)}});
        };
        Nodes tests{call(".matching.is_sequence", {subject}, at),
                    compare(length, has_star ? ">=" : "==", number(items.size() - has_star, at))};
        for (size_t k = 0; k < items.size(); ++k) {
            const Node* part =
                k == star ? call(".matching.items_between",
                                 {subject, number(k, at), from_end(items.size() - k - 1)}, at)
                          : add({Syntax::Subscript,
                                 at,
                                 "",
                                 {subject, k < star ? number(k, at) : from_end(items.size() - k)}});
            tests.push_back(items[k].pattern(part));
        }
        return all(tests, at);
    };
}

PatternParser::Pattern PatternParser::mapping_pattern(Location at) {
    Nodes keys;
    std::vector<Pattern> values;
    Pattern rest;
    while (!accept("}")) {
        if (accept("**")) {
            rest = capture();
        } else {
            keys.push_back(binary(2));
            expect(":");
            values.push_back(pattern());
        }
        if (!sees("}")) expect(",");
    }
    return [=, this](const Node* subject) {
        Nodes tests{call("builtins.isinstance",
                         {subject, add({Syntax::Builtin, at, "builtins.dict"})}, at)};
        for (size_t k = 0; k < keys.size(); ++k) {
            tests.push_back(compare(keys[k], "in", subject));
            tests.push_back(values[k](add({Syntax::Subscript, at, "", {subject, keys[k]}})));
        }
        if (rest)
            tests.push_back(rest(
                call(".matching.without_keys", {subject, add({Syntax::Tuple, at, "", keys})}, at)));
        return all(tests, at);
    };
}

PatternParser::Pattern PatternParser::class_pattern(const Node* type) {
    const Location at = type->at;
    std::vector<std::pair<std::string, Pattern>> parts;
    while (!accept(")")) {
        std::string attribute = sees("=", 1) ? name()->text : "";
        accept("=");
        parts.emplace_back(std::move(attribute), pattern());
        if (!sees(")")) expect(",");
    }
    return [=, this](const Node* subject) {
        Nodes tests{call("builtins.isinstance", {subject, type}, at)};
        for (size_t k = 0; k < parts.size(); ++k) {
            const auto& [attribute, part] = parts[k];
            tests.push_back(
                part(attribute.empty()
                         ? call(".matching.positional_part", {subject, type, number(k, at)}, at)
                         : add({Syntax::Attribute, at, attribute, {subject}})));
        }
        return all(tests, at);
    };
}

}  // namespace lanefold::front
