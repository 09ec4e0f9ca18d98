#include "front/syntax/expression_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace lanefold::front {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::find(words.begin(), words.end(), word) != words.end();
}

bool is_constant(std::string_view word) { return is_among(word, {"None", "True", "False", "..."}); }

bool is_keyword(std::string_view word) {
    return is_constant(word) ||
           is_among(word, {"and",  "as",     "assert",   "async",   "await",  "break",   "class",
                           "def",  "del",    "elif",     "else",    "except", "finally", "for",
                           "from", "global", "if",       "import",  "in",     "is",      "lambda",
                           "not",  "or",     "pass",     "raise",   "return", "try",     "while",
                           "with", "yield",  "continue", "nonlocal"});
}

// 0 for a token that is no binary operator. `**` binds as part of a factor.
int precedence(const Token& token) {
    if (token.kind != Token::Symbol) return 0;
    if (is_among(token.text, {"*", "/", "//", "%", "@"})) return 6;
    if (is_among(token.text, {"+", "-"})) return 5;
    if (is_among(token.text, {"<<", ">>"})) return 4;
    return token.text == "&" ? 3 : token.text == "^" ? 2 : token.text == "|";
}

}  // namespace

ExpressionParser::Descent::Descent(ExpressionParser& parser) : depth_(parser.depth_) {
    if (++depth_ > 2 * max_syntax_nesting) {
        throw CompileError(parser.module_.source, parser.peek().at, "the code nests too deeply");
    }
}

const Token& ExpressionParser::peek(size_t ahead) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::take() {
    if (peek().kind == Token::End) fail("more code");
    return tokens_[next_++];
}

bool ExpressionParser::sees(std::string_view word, size_t ahead) const {
    const Token& token = peek(ahead);
    return (token.kind == Token::Name || token.kind == Token::Symbol) && token.text == word;
}

bool ExpressionParser::accept(std::string_view word) { return sees(word) && (take(), true); }
bool ExpressionParser::accept(Token::Kind kind) { return peek().kind == kind && (take(), true); }

void ExpressionParser::expect(std::string_view word) {
    if (!accept(word)) fail(fmt::format("'{}'", word));
}

void ExpressionParser::fail(std::string_view expected) const {
    throw CompileError(module_.source, peek().at, fmt::format("expected {}", expected), {},
                       "SyntaxError");
}

uint32_t ExpressionParser::previous_line() const {
    size_t last = next_ - 1;
    while (tokens_[last].kind == Token::Dedent) --last;
    return tokens_[last].at.line;
}

const Node* ExpressionParser::add(Node node) {
    for (const Nodes* part : {&node.children, &node.body, &node.otherwise}) {
        for (const Node* child : *part) {
            if (child) node.height = std::max(node.height, child->height + 1);
        }
    }
    return &module_.nodes.emplace_back(std::move(node));
}

const Node* ExpressionParser::foreign(Location at, std::string what, Nodes children) {
    return add({Syntax::Foreign, at, std::move(what), std::move(children)});
}

bool ExpressionParser::sees_expression() const {
    const Token& token = peek();
    switch (token.kind) {
    case Token::Name:
        return !is_keyword(token.text) || is_constant(token.text) ||
               is_among(token.text, {"not", "lambda", "await"});
    case Token::Symbol: return is_among(token.text, {"(", "[", "{", "+", "-", "~", "*", "..."});
    default: return token.kind <= Token::Bytes;
    }
}

const Node* ExpressionParser::name() {
    if (peek().kind != Token::Name || is_keyword(peek().text)) fail("a name");
    const Token& token = take();
    const size_t stem = class_name.find_first_not_of('_');
    const bool is_private =
        token.text.starts_with("__") && !token.text.ends_with("__") && stem != std::string::npos;
    return add({Syntax::Name, token.at,
                is_private ? "_" + class_name.substr(stem) + token.text : token.text});
}

void ExpressionParser::read_body(Node& function, const std::function<Nodes()>& read) {
    const bool outer = std::exchange(has_yield_, false);
    function.body = read();
    function.yields = std::exchange(has_yield_, outer);
}

const Node* ExpressionParser::sequence(Rule item) {
    const Location at = peek().at;
    Nodes items{(this->*item)()};
    if (!sees(",") && !items[0]->is(Syntax::Starred)) return items[0];
    while (accept(",") && (sees_expression() || (item == &ExpressionParser::slice && sees(":")))) {
        items.push_back((this->*item)());
    }
    return add({Syntax::Tuple, at, "", items});
}

const Node* ExpressionParser::expression_list() {
    const Location at = peek().at;
    if (!accept("yield")) return sequence(&ExpressionParser::named_expression);
    has_yield_ = true;
    const char* how = accept("from") ? "from" : "";
    return add({Syntax::Yield,
                at,
                how,
                {sees_expression() ? sequence(&ExpressionParser::named_expression) : nullptr}});
}

const Node* ExpressionParser::assignable(const Node* target) const {
    if (target->is(Syntax::Tuple) || target->is(Syntax::List) || target->is(Syntax::Starred)) {
        for (const Node* part : target->children) assignable(part);
    } else if (!target->is(Syntax::Name) && !target->is(Syntax::Attribute) &&
               !target->is(Syntax::Subscript)) {
        throw CompileError(module_.source, target->at, "this cannot be assigned", {},
                           "SyntaxError");
    }
    return target;
}

const Node* ExpressionParser::target_list() {
    return assignable(sequence(&ExpressionParser::target));
}

const Node* ExpressionParser::target() {
    const Location at = peek().at;
    return accept("*") ? add({Syntax::Starred, at, "", {binary(1)}}) : binary(1);
}

const Node* ExpressionParser::named_expression() {
    const Location at = peek().at;
    if (accept("*")) return add({Syntax::Starred, at, "", {expression()}});
    if (!sees(":=", 1)) return expression();
    const Node* variable = name();
    take();
    return add({Syntax::Walrus, at, "", {variable, expression()}});
}

const Node* ExpressionParser::expression() {
    const Descent descent(*this);
    if (sees("lambda")) return lambda();
    const Node* value = logical(true);
    const Location at = peek().at;
    if (!accept("if")) return value;
    const Node* condition = logical(true);
    expect("else");
    return add({Syntax::Conditional, at, "", {condition, value, expression()}});
}

const Node* ExpressionParser::lambda() {
    Node node{Syntax::Lambda, take().at, "<lambda>", parameters(":", false)};
    const Location at = peek().at;
    read_body(node, [&] { return Nodes{add({Syntax::Return, at, "", {expression()}})}; });
    node.last_line = previous_line();
    return add(std::move(node));
}

Nodes ExpressionParser::parameters(std::string_view end, bool annotated) {
    std::vector<Node> found;
    std::set<std::string> names;
    Passing usual = Passing::Either;
    while (!sees(end)) {
        Passing passing = usual;
        if (accept("**")) passing = Passing::RestKeywords;
        if (accept("*")) passing = Passing::Rest, usual = Passing::Keyword;
        if (accept("/")) {
            for (Node& earlier : found) earlier.passing = Passing::Positional;
        } else if (passing != Passing::Rest || !sees(",")) {
            const Node* variable = name();
            if (!names.insert(variable->text).second) {
                throw CompileError(module_.source, variable->at,
                                   fmt::format("the parameter `{}` is named twice", variable->text),
                                   {}, "SyntaxError");
            }
            const Node* annotation = annotated && accept(":") ? named_expression() : nullptr;
            const Node* fallback = accept("=") ? expression() : nullptr;
            found.push_back(
                {Syntax::Parameter, variable->at, variable->text, {fallback, annotation}});
            found.back().passing = passing;
        }
        if (!accept(",")) break;
    }
    expect(end);
    Nodes nodes;
    for (Node& parameter : found) nodes.push_back(add(std::move(parameter)));
    return nodes;
}

const Node* ExpressionParser::logical(bool is_or) {
    const auto operand = [&] { return is_or ? logical(false) : inversion(); };
    const Node* left = operand();
    while (sees(is_or ? "or" : "and")) {
        const Token& word = take();
        left = add({Syntax::Logical, word.at, word.text, {left, operand()}});
    }
    return left;
}

const Node* ExpressionParser::inversion() {
    if (!sees("not")) return comparison();
    const Descent descent(*this);
    return add({Syntax::Unary, take().at, "not", {inversion()}});
}

const Node* ExpressionParser::comparison() {
    Nodes chain{binary(1)};
    for (;;) {
        const Location at = peek().at;
        std::string word = peek().text;
        if (sees("not") && sees("in", 1)) {
            word = "not in", take();
        } else if (sees("is") && sees("not", 1)) {
            word = "is not", take();
        } else if (!sees(word) || !is_among(word, {"<", ">", "<=", ">=", "==", "!=", "in", "is"})) {
            break;
        }
        take();
        chain.push_back(add({Syntax::Link, at, word, {binary(1)}}));
    }
    return chain.size() == 1 ? chain[0] : add({Syntax::Comparison, chain[1]->at, "", chain});
}

const Node* ExpressionParser::binary(int weakest) {
    const Node* left = factor();
    while (precedence(peek()) >= weakest) {
        const Token& symbol = take();
        const Node* right = binary(precedence(symbol) + 1);
        left = add({Syntax::Binary, symbol.at, symbol.text, {left, right}});
    }
    return left;
}

const Node* ExpressionParser::factor() {
    const Descent descent(*this);
    const Location at = peek().at;
    if (sees("+") || sees("-") || sees("~")) {
        return add({Syntax::Unary, at, take().text, {factor()}});
    }
    const Node* base = accept("await") ? foreign(at, "`await`", {primary()}) : primary();
    return sees("**") ? add({Syntax::Binary, take().at, "**", {base, factor()}}) : base;
}

const Node* ExpressionParser::primary() {
    const Location at = peek().at;
    for (const Node* value = atom();;) {
        if (accept(".")) {
            const Node* attribute = name();
            value = add({Syntax::Attribute, attribute->at, attribute->text, {value}});
        } else if (accept("(")) {
            Nodes parts = arguments();
            parts.insert(parts.begin(), value);
            value = add({Syntax::Call, at, "", parts});
        } else if (accept("[")) {
            value = add({Syntax::Subscript, at, "", {value, sequence(&ExpressionParser::slice)}});
            expect("]");
        } else {
            return value;
        }
    }
}

Nodes ExpressionParser::arguments() {
    Nodes found;
    while (!sees(")")) {
        const Location at = peek().at;
        if (accept("**")) {
            found.push_back(add({Syntax::Keyword, at, "", {expression()}}));
        } else if (sees("=", 1)) {
            const std::string& keyword = peek().text;  // even a private name stays as it is
            name();
            take();
            found.push_back(add({Syntax::Keyword, at, keyword, {expression()}}));
        } else {
            const Node* value = named_expression();
            found.push_back(sees_clause() ? generator(at, "(", value) : value);
        }
        if (!accept(",")) break;
    }
    expect(")");
    return found;
}

const Node* ExpressionParser::slice() {
    const Location at = peek().at;
    const Node* start = sees(":") ? nullptr : named_expression();
    if (!accept(":")) return start;
    const Node* stop = sees_expression() ? expression() : nullptr;
    const Node* step = accept(":") && sees_expression() ? expression() : nullptr;
    return add({Syntax::Slice, at, "", {start, stop, step}});
}

const Node* ExpressionParser::atom() {
    const Token& token = peek();
    if (token.kind == Token::String || token.kind == Token::Bytes) return strings();
    if (token.kind == Token::Template) {
        Node whole{Syntax::Foreign, token.at, "a template string"};
        while (accept(Token::Template)) whole.children.push_back(strings());
        return add(std::move(whole));
    }
    if (token.kind == Token::Number) return add({Syntax::Number, token.at, take().text});
    if (is_constant(token.text)) return add({Syntax::Constant, token.at, take().text});
    if (accept("(")) return bracketed(token.at, Syntax::Tuple, ")");
    if (accept("[")) return bracketed(token.at, Syntax::List, "]");
    if (accept("{")) return braces(token.at);
    if (token.kind != Token::Name || is_keyword(token.text)) fail("an expression");
    return name();
}

const Node* ExpressionParser::strings() {
    const Location at = peek().at;
    if (peek().kind == Token::Bytes) {
        Node characters{Syntax::String, at};
        while (peek().kind == Token::Bytes) characters.text += take().text;
        return add(
            {Syntax::Unary, at, "b", {add(std::move(characters))}});  // the prefix as an operator
    }
    Nodes parts;
    std::string text;
    for (;;) {
        while (peek().kind == Token::String) text += take().text;
        parts.push_back(add({Syntax::String, at, std::exchange(text, "")}));
        if (!accept(Token::FieldStart)) break;
        const Node* value = expression_list();
        const Descent descent(*this);
        const Node* format = accept(":") ? strings() : nullptr;
        if (peek().kind != Token::FieldEnd) fail("'}'");
        parts.push_back(add({Syntax::Field, value->at, take().text, {value, format}}));
    }
    return parts.size() == 1 ? parts[0] : add({Syntax::Joined, at, "", parts});
}

const Node* ExpressionParser::bracketed(Location at, Syntax kind, std::string_view end) {
    const bool round = kind == Syntax::Tuple;
    Nodes items;
    while (!accept(end)) {
        const Node* item = round && sees("yield") ? expression_list() : named_expression();
        if (items.empty() && (sees_clause() || (round && sees(end)))) {
            if (sees_clause()) item = generator(at, round ? "(" : "[", item);
            expect(end);
            return item;
        }
        items.push_back(item);
        if (!sees(end)) expect(",");
    }
    return add({kind, at, "", items});
}

const Node* ExpressionParser::braces(Location at) {
    Node display{sees("}") ? Syntax::Dict : Syntax::Set, at};
    while (!accept("}")) {
        const Node* key = accept("**") ? nullptr : named_expression();
        const bool is_pair = key == nullptr || accept(":");
        const Node* value = is_pair ? expression() : key;
        if (key != nullptr && sees_clause()) {
            const Node* element = is_pair ? add({Syntax::Tuple, at, "", {key, value}}) : value;
            const Node* comprehension = generator(at, is_pair ? "{:" : "{", element);
            expect("}");
            return comprehension;
        }
        if (!display.children.empty() && is_pair != display.is(Syntax::Dict))
            fail(is_pair ? "','" : "':'");
        if (is_pair) {
            display.kind = Syntax::Dict;
            display.children.push_back(key);
        }
        display.children.push_back(value);
        if (!sees("}")) expect(",");
    }
    return add(std::move(display));
}

}  // namespace lanefold::front
