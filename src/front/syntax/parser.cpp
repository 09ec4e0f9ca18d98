// Reads statements. It accepts all valid Python, and leaves some invalid Python to later stages.
#include <set>

#include "front/syntax/pattern_parser.h"

namespace lanefold::front {
namespace {

class Parser : PatternParser {
public:
    explicit Parser(Module& module) : PatternParser(module) {}

    Nodes module() {
        Nodes body;
        while (peek().kind != Token::End) statement(body);
        return body;
    }

private:
    void statement(Nodes& into) {
        const Descent descent(*this);
        if (const Node* node = compound()) return into.push_back(node);
        simple_statements(into);
    }

    void simple_statements(Nodes& into) {
        do {
            into.push_back(simple());
        } while (accept(";") && peek().kind != Token::Newline);
        if (!accept(Token::Newline)) fail("the end of the line");
    }

    Nodes suite() {
        expect(":");
        Nodes body;
        if (!accept(Token::Newline)) {
            simple_statements(body);
            return body;
        }
        if (!accept(Token::Indent)) fail("an indented block");
        while (!accept(Token::Dedent)) statement(body);
        return body;
    }

    Nodes else_suite() { return accept("else") ? suite() : Nodes{}; }

    const Node* compound() {
        const Location at = peek().at;
        if (sees("if")) return conditional();
        if (sees("@") || sees("def") || sees("class") || sees("async")) return definition();
        if (sees("with")) return with();
        if (sees("try")) return attempt();
        if (sees("match") && line_ends_with_colon()) return match();
        if (accept("while")) {
            return add({Syntax::While, at, "", {named_expression()}, suite(), else_suite()});
        }
        if (!accept("for")) return nullptr;
        const Node* target = target_list();
        expect("in");
        return add({Syntax::For, at, "", {target, expression_list()}, suite(), else_suite()});
    }

    const Node* conditional() {
        std::vector<Node> chain;
        do {
            chain.push_back({Syntax::If, take().at, "", {named_expression()}, suite()});
        } while (sees("elif"));
        return chained(std::move(chain), else_suite())[0];
    }

    Nodes chained(std::vector<Node> chain, Nodes rest) {
        for (; !chain.empty(); chain.pop_back()) {
            chain.back().otherwise = std::move(rest);
            rest = {add(std::move(chain.back()))};
        }
        return rest;
    }

    const Node* definition() {
        Nodes decorators;
        while (sees("@")) {
            const Location at = take().at;
            decorators.push_back(add({Syntax::Expression, at, "", {named_expression()}}));
            if (!accept(Token::Newline)) fail("the end of the line");
        }
        const Location at = peek().at;
        const bool is_async = accept("async");
        if (is_async && (sees("for") || sees("with"))) {
            return add({Syntax::Foreign, at, "`async`", {}, {compound()}});
        }
        const bool is_class = accept("class");
        if (!is_class) expect("def");
        const std::string& written = peek().text;
        Node node{is_class ? Syntax::Class : Syntax::Function, at, name()->text};
        const std::set<std::string> types = type_parameters();
        if (!is_class) {
            expect("(");
            node.children = parameters(")", true);
            if (accept("->")) expression();
        } else if (accept("(")) {
            node.children = arguments();
        }
        const std::string outer = class_name;
        if (is_class) class_name = written;
        read_body(node, [&] { return suite(); });
        class_name = outer;
        if (!is_class) refuse_uses(types, node.body);
        if (is_async) node.body.insert(node.body.begin(), foreign(at, "`async`"));
        node.otherwise = std::move(decorators);
        node.last_line = previous_line();
        return add(std::move(node));
    }

    std::set<std::string> type_parameters() {
        std::set<std::string> names;
        if (!accept("[")) return names;
        while (!accept("]")) {
            if (!accept("*")) accept("**");
            names.insert(name()->text);
            while (!accept(",") && !sees("]")) skip_group();
        }
        return names;
    }

    // They have no scope here, so such a name would be taken for one outside the function.
    void refuse_uses(const std::set<std::string>& types, Nodes& body) {
        const Node* use = nullptr;
        const auto note_use = [&](const Node& node) {
            if (node.is(Syntax::Name) && types.contains(node.text)) use = &node;
            return use == nullptr && !types.empty();
        };
        for (const Node* statement : body) walk(*statement, note_use);
        if (use != nullptr) body.insert(body.begin(), foreign(use->at, "a type parameter"));
    }

    const Node* with() {
        Node node{Syntax::Foreign, take().at, "`with`"};
        const size_t colon = distance_to(":");
        const bool bracketed = sees("(") && distance_to(")", 1) + 1 == colon && has_as(colon);
        if (bracketed) take();
        do {
            node.children.push_back(expression());
            if (accept("as")) node.otherwise.push_back(assignable(expression()));
        } while (accept(",") && sees_expression());
        if (bracketed) expect(")");
        node.body = suite();
        // Float errors are always ignored, so np.errstate only has to be checked, and is true.
        if (node.children.size() == 1 && node.otherwise.empty() && node[0].is(Syntax::Call) &&
            node[0][0].text == "errstate") {
            node.kind = Syntax::If;
            node.text = "with";
        }
        return add(std::move(node));
    }

    bool has_as(size_t length) const {
        for (size_t k = 0; k < length; ++k) {
            if (sees("as", k)) return true;
        }
        return false;
    }

    const Node* attempt() {
        const Location at = take().at;
        Node node{Syntax::Try, at, "", {}, suite()};
        while (sees("except")) {
            Node handler{Syntax::Handler, take().at};
            const bool is_for_groups = accept("*");
            const Node* type = sees_expression() ? expression_list() : nullptr;
            handler.children = {is_for_groups ? foreign(handler.at, "`except*`") : type,
                                accept("as") ? name() : nullptr};
            handler.body = suite();
            node.children.push_back(add(std::move(handler)));
        }
        if (node.children.empty() && !sees("finally")) fail("'except' or 'finally'");
        node.otherwise = else_suite();
        if (!accept("finally")) return add(std::move(node));
        Nodes body = node.children.empty() ? std::move(node.body) : Nodes{add(std::move(node))};
        return add({Syntax::Finally, at, "", {}, std::move(body), suite()});
    }

    // It becomes a chain of `if`, after an assignment of the subject to a variable.
    const Node* match() {
        const Location at = take().at;
        const Node* subject = temporary(at);
        const Node* assignment = add({Syntax::Assign, at, "", {expression_list(), subject}});
        expect(":");
        if (!accept(Token::Newline) || !accept(Token::Indent)) fail("an indented block");
        std::vector<Node> chain;
        while (!accept(Token::Dedent)) {
            const Location place = peek().at;
            expect("case");
            const Node* test = case_test(subject);
            chain.push_back({Syntax::If, place, "", {test}, suite()});
        }
        Nodes body = chained(std::move(chain), {});
        body.insert(body.begin(), assignment);
        return add({Syntax::If, at, "", {add({Syntax::Constant, at, "True"})}, std::move(body)});
    }

    bool line_ends_with_colon() const {
        size_t ahead = 1;
        while (peek(ahead).kind != Token::Newline) ++ahead;
        return sees(":", ahead - 1);
    }

    int bracket_change(size_t ahead) const {
        return (sees("(", ahead) || sees("[", ahead) || sees("{", ahead)) -
               (sees(")", ahead) || sees("]", ahead) || sees("}", ahead));
    }

    // How far ahead `symbol` next stands outside brackets, or else the end of the line.
    size_t distance_to(std::string_view symbol, size_t ahead = 0) const {
        for (int depth = 0; peek(ahead).kind != Token::Newline; depth += bracket_change(ahead++)) {
            if (depth == 0 && sees(symbol, ahead)) break;
        }
        return ahead;
    }

    void skip_to(std::string_view symbol) {
        while (!sees(symbol)) skip_group();
    }

    // Passes one token, or a pair of brackets with all that is between them.
    void skip_group() {
        int depth = 0;
        do {
            if (peek().kind == Token::Newline) fail("':'");
            depth += bracket_change(0);
            take();
        } while (depth > 0);
    }

    const Node* optional_list() { return sees_expression() ? expression_list() : nullptr; }

    const Node* simple() {
        const Location at = peek().at;
        if (accept("pass")) return add({Syntax::Pass, at});
        if (accept("break")) return add({Syntax::Break, at});
        if (accept("continue")) return add({Syntax::Continue, at});
        if (accept("return")) return add({Syntax::Return, at, "", {optional_list()}});
        if (accept("del")) return add({Syntax::Delete, at, "", {target_list()}});
        if (accept("global")) return add({Syntax::Global, at, "", {target_list()}});
        if (accept("nonlocal")) return add({Syntax::Nonlocal, at, "", {target_list()}});
        if (sees("import") || sees("from")) return imports();
        if (accept("raise")) {
            const Node* exception = optional_list();
            if (accept("from")) expression();
            return add({Syntax::Raise, at, "", {exception}});
        }
        if (accept("assert")) {
            const Node* condition = expression();
            return add({Syntax::Assert, at, "", {condition, accept(",") ? expression() : nullptr}});
        }
        if (sees("type") && peek(1).kind == Token::Name && (sees("=", 2) || sees("[", 2)) &&
            !sees("in", 1) && !sees("is", 1) && !sees("or", 1) && !sees("and", 1)) {
            take();
            const Node* alias = name();
            skip_to("="), take();
            return add({Syntax::Foreign, at, "a type alias", {expression()}, {}, {alias}});
        }
        return assignment();
    }

    const Node* assignment() {
        const Location at = peek().at;
        const Node* value = expression_list();
        if (accept(":")) {
            expression();
            const Nodes declared(value->is(Syntax::Name) ? 1 : 0, value);
            if (!sees("=")) return add({Syntax::Pass, at, "", {}, {}, declared});
        }
        const Token& symbol = peek();
        if (symbol.kind == Token::Symbol && symbol.text.size() > 1 && symbol.text.back() == '=') {
            const std::string operation = take().text.substr(0, symbol.text.size() - 1);
            return add(
                {Syntax::Update, symbol.at, operation, {assignable(value), expression_list()}});
        }
        Nodes parts;
        for (; accept("="); value = expression_list()) parts.push_back(assignable(value));
        const Syntax kind = parts.empty() ? Syntax::Expression : Syntax::Assign;
        parts.insert(parts.begin(), value);
        return add({kind, at, "", parts});
    }

    std::string dotted_name() {
        std::string path = name()->text;
        while (accept(".")) path += "." + name()->text;
        return path;
    }

    const Node* imports() {
        Node node{Syntax::Import, peek().at};
        std::string package;
        if (accept("from")) {
            while (sees(".") || sees("...")) package += take().text;
            if (!sees("import")) package += dotted_name() + ".";
        }
        expect("import");
        const bool bracketed = accept("(");
        do {
            const Location at = peek().at;
            if (accept("*")) {
                node.children.push_back(add({Syntax::Alias, at, package, {nullptr}}));
                continue;
            }
            std::string path = dotted_name();
            const Node* variable = accept("as") ? name() : nullptr;
            if (!variable) {
                path = path.substr(0, path.find('.'));
                variable = add({Syntax::Name, at, path});
            }
            node.children.push_back(add({Syntax::Alias, at, package + path, {variable}}));
        } while (accept(",") && !sees(")"));
        if (bracketed) expect(")");
        return add(std::move(node));
    }
};

}  // namespace

std::shared_ptr<const Module> parse_module(std::string name, std::string_view text) {
    auto module = std::make_shared<Module>(Source(std::move(name), text));
    module->body = Parser(*module).module();
    return module;
}

}  // namespace lanefold::front
