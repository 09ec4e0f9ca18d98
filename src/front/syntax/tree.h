// The syntax tree of a Python module.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "front/syntax/source.h"

namespace lanefold::front {

// In the comments, (...) are a node's children, of which those marked ? may be null.
enum class Syntax : uint8_t {
    Name,
    Constant,  // None, True, False or ...
    Number,
    String,
    Joined,  // (String or Field...), an f-string
    Field,   // (value, format?); the text is the conversion, such as "r"
    Tuple,
    List,
    Set,
    Dict,         // (key?, value, key?, value...), with no key for **
    Builtin,      // what the parser has put in: the text is a full name, such as "builtins.len"
    Yield,        // (value?); the text is "from" or empty
    Starred,      // (value)
    Keyword,      // (value), an argument; the text is empty for **
    Unary,        // (value)
    Binary,       // (left, right)
    Logical,      // (left, right), `and` or `or`
    Comparison,   // (first, Link...)
    Link,         // (right), the text being the operator
    Conditional,  // (condition, if true, if false)
    Walrus,       // (target, value)
    Call,         // (function, arguments...)
    Attribute,    // (value)
    Subscript,    // (value, index)
    Slice,        // (start?, stop?, step?)
    Generator,    // (Parameter...), body: the function that folds it; the text is "(", "[", "{" or
                  // "{:"
    Lambda,       // (Parameter...), with a Return for its body
    Parameter,    // (default?, annotation?)

    Expression,  // (value)
    Assign,      // (value, targets...)
    Update,      // (target, value), as in `+=`; the text is the operator without "="
    Pass,        // also `x: int`, which makes the `x` in `otherwise` a local variable
    Break,
    Continue,
    Return,    // (value?)
    Raise,     // (exception?)
    Assert,    // (condition, message?)
    Delete,    // (targets...)
    If,        // (condition), body, otherwise; with the text "with" it stands for np.errstate
    While,     // (condition), body, otherwise
    For,       // (target, iterable), body, otherwise
    Function,  // (Parameter...), body; its decorators are in `otherwise`
    Global,    // (Name...)
    Nonlocal,  // (Name...)
    Try,       // (Handler...), body, and `else` in otherwise
    Handler,   // (class?, Name?), body
    Finally,   // body, and in otherwise what always runs after it
    Import,    // (Alias...)
    Alias,     // (Name or null for *); the text is the dotted path of what is bound
    Class,     // (bases...), body

    // Valid Python that is never in the language. The text names it; children and body hold
    // whatever it contains, and `otherwise` the targets that it binds.
    Foreign,
};

enum class Passing : uint8_t { Either, Positional, Keyword, Rest, RestKeywords };

struct Node;
using Nodes = std::vector<const Node*>;

struct Node {
    Syntax kind;
    Location at;  // where an error points: the operator, or else the start
    std::string text;
    Nodes children;
    Nodes body;
    Nodes otherwise;
    Passing passing = Passing::Either;  // Parameter
    uint32_t last_line = 0;             // Function and Lambda
    bool yields = false;                // Function
    int height = 1;                     // of the tree under it

    bool is(Syntax other) const { return kind == other; }
    const Node& operator[](size_t child) const { return *children[child]; }
    bool has(size_t child) const { return children[child] != nullptr; }
};

struct Module {
    explicit Module(Source text) : source(std::move(text)) {}

    Source source;
    std::deque<Node> nodes;
    Nodes body;
};

// Throws CompileError.
std::shared_ptr<const Module> parse_module(std::string name, std::string_view text);

// Visits `root` and, wherever `visit` returns true, the nodes under it, in no set order.
void walk(const Node& root, const std::function<bool(const Node&)>& visit);

// Calls `visit` on each name that `root` binds or deletes in the scope where it stands.
void for_each_binding(const Node& root, const std::function<void(const std::string&)>& visit);
// The same for the variables of a Function, a Lambda or a Generator, with its parameters first.
void for_each_local(const Node& function, const std::function<void(const std::string&)>& visit);
// Calls `visit` on each name in an assignment's target.
void for_each_target(const Node& target, const std::function<void(const std::string&)>& visit);

}  // namespace lanefold::front
