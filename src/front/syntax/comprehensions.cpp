// Reads a comprehension or a generator expression as a function that folds its items.
#include <algorithm>
#include <set>

#include "front/syntax/expression_parser.h"

namespace lanefold::front {

static void add_names_in(const Node& root, std::set<std::string>& names) {
    walk(root, [&](const Node& node) {
        if (node.is(Syntax::Name) || node.is(Syntax::Parameter)) names.insert(node.text);
        return true;
    });
}

const Node* ExpressionParser::renamed(const Node* node, const std::string& from,
                                      const std::string& to) {
    if (node == nullptr) return nullptr;
    Node copy = *node;
    if (copy.is(Syntax::Name) && copy.text == from) copy.text = to;
    for (const Node*& child : copy.children) child = renamed(child, from, to);
    if (!copy.is(Syntax::Lambda) || std::ranges::count(copy.children, from, &Node::text) == 0) {
        for (const Node*& statement : copy.body) statement = renamed(statement, from, to);
    }
    return add(std::move(copy));
}

// The first iterable belongs to the enclosing scope, so `x for x in x` becomes `x' for x' in x`.
void ExpressionParser::rename_clashing_variables(std::vector<Node>& headers, const Node*& element) {
    const Node* first_iterable = headers[0].children[1];
    std::set<std::string> names;
    std::set<std::string> clashes;
    add_names_in(*first_iterable, names);
    for (const Node& header : headers) {
        if (!header.is(Syntax::For)) continue;
        for_each_target(header[0], [&](const std::string& name) {
            if (names.contains(name)) clashes.insert(name);
        });
    }
    if (clashes.empty()) return;
    add_names_in(*element, names);
    for (const Node& header : headers) add_names_in(header, names);
    for (const std::string& name : clashes) {
        std::string own = name;
        while (!names.insert(own).second) own += '\'';
        element = renamed(element, name, own);
        for (Node& header : headers) {
            for (const Node*& child : header.children) {
                if (child != first_iterable) child = renamed(child, name, own);
            }
        }
    }
}

// `(element for x in xs if test)` becomes this function, under names that no source can spell:
//
//     def fold(total, step, done):
//         for x in xs:
//             if test:
//                 total = step(total, element)
//                 if done(total): return total
//         return total
const Node* ExpressionParser::generator(Location at, std::string bracket, const Node* element) {
    std::vector<Node> headers;
    while (sees_clause()) {
        accept("async");
        headers.push_back({Syntax::For, take().at, "", {target_list()}});
        expect("in");
        headers.back().children.push_back(logical(true));
        while (accept("if")) headers.push_back({Syntax::If, peek().at, "", {logical(true)}});
    }
    rename_clashing_variables(headers, element);
    const auto node = [&](Syntax kind, Nodes children, Nodes body = {}) {
        return add({kind, at, "", std::move(children), std::move(body)});
    };
    Nodes parameters;
    const auto parameter = [&](const char* variable) {
        parameters.push_back(add({Syntax::Parameter, at, variable, {nullptr, nullptr}}));
        return add({Syntax::Name, at, variable});
    };
    const Node* total = parameter("<total>");
    const Node* step = parameter("<step>");
    const Node* done = parameter("<done>");
    Nodes body{
        node(Syntax::Assign, {node(Syntax::Call, {step, total, element}), total}),
        node(Syntax::If, {node(Syntax::Call, {done, total})}, {node(Syntax::Return, {total})})};
    for (; !headers.empty(); headers.pop_back()) {
        headers.back().body = std::move(body);
        body = {add(std::move(headers.back()))};
    }
    body.push_back(node(Syntax::Return, {total}));
    return add({Syntax::Generator, at, std::move(bracket), parameters, body});
}

}  // namespace lanefold::front
