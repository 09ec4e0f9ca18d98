// The half of the parser that reads expressions, by recursive descent. pattern_parser.h adds
// patterns, and parser.cpp statements.
#pragma once

#include "front/syntax/lexer.h"
#include "front/syntax/tree.h"

namespace lanefold::front {

class ExpressionParser {
protected:
    explicit ExpressionParser(Module& module) : module_(module), tokens_(tokenize(module.source)) {}

    // Counts one level of recursion while it lives.
    class Descent {
    public:
        explicit Descent(ExpressionParser& parser);
        ~Descent() { --depth_; }

    private:
        int& depth_;
    };

    const Token& peek(size_t ahead = 0) const;
    const Token& take();
    bool sees(std::string_view word, size_t ahead = 0) const;  // a symbol or a keyword
    bool accept(std::string_view word);
    bool accept(Token::Kind kind);
    void expect(std::string_view word);
    [[noreturn]] void fail(std::string_view expected) const;
    uint32_t previous_line() const;

    const Node* add(Node node);
    const Node* foreign(Location at, std::string what, Nodes children = {});

    bool sees_expression() const;
    const Node* name();
    const Node* expression();
    const Node* named_expression();  // also `x := ...` and `*x`
    const Node* expression_list();   // also tuples without brackets, and `yield`
    const Node* target_list();
    const Node* assignable(const Node* target) const;  // or else it fails
    Nodes parameters(std::string_view end, bool annotated);
    Nodes arguments();  // after the opening bracket
    void read_body(Node& function, const std::function<Nodes()>& read);
    const Node* binary(int weakest);

    std::string class_name;  // of the innermost open class, in which `__x` means `_Class__x`

private:
    using Rule = const Node* (ExpressionParser::*)();

    const Node* sequence(Rule item);
    const Node* target();
    const Node* lambda();
    const Node* logical(bool is_or);
    const Node* inversion();
    const Node* comparison();
    const Node* factor();
    const Node* primary();
    const Node* slice();
    const Node* atom();
    const Node* strings();
    const Node* bracketed(Location at, Syntax kind, std::string_view end);
    const Node* braces(Location at);
    const Node* generator(Location at, std::string bracket, const Node* element);
    const Node* renamed(const Node* node, const std::string& from, const std::string& to);
    void rename_clashing_variables(std::vector<Node>& headers, const Node*& element);
    bool sees_clause() const { return sees("for") || (sees("async") && sees("for", 1)); }

    Module& module_;
    std::vector<Token> tokens_;
    size_t next_ = 0;
    int depth_ = 0;
    bool has_yield_ = false;  // the function that is being read
};

}  // namespace lanefold::front
