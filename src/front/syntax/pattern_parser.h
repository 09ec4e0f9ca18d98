// Reads the patterns of `match`. Each becomes the expression that tests a subject, and binds its
// names with `:=`.
#pragma once

#include "front/syntax/expression_parser.h"

namespace lanefold::front {

class PatternParser : protected ExpressionParser {
protected:
    using ExpressionParser::ExpressionParser;

    const Node* temporary(Location at);          // a name that no source can spell
    const Node* case_test(const Node* subject);  // up to the colon, with the guard

private:
    // It gives the test for a subject, which may be evaluated many times.
    using Pattern = std::function<const Node*(const Node* subject)>;
    struct Item {
        Pattern pattern;
        bool is_starred = false;
    };

    Pattern pattern();
    Pattern closed_pattern();
    Item item();
    Pattern sequence_of(const std::vector<Item>& items, Location at);
    Pattern bracketed_pattern(Location at, std::string_view end);
    Pattern mapping_pattern(Location at);
    Pattern class_pattern(const Node* type);
    Pattern capture();

    const Node* all(const Nodes& tests, Location at);
    const Node* call(std::string function, Nodes arguments, Location at);
    const Node* compare(const Node* left, std::string symbol, const Node* right);
    const Node* number(size_t value, Location at);

    Nodes bindings_;  // they are made once the whole of a pattern, or of an alternative, matches
    int temporaries_ = 0;
};

}  // namespace lanefold::front
