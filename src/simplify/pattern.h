// The notation of rewrite rules: small trees that match values, build values and print as algebra.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "ir/value.h"

namespace lanefold::simplify {

struct Pattern {
    enum class Kind : uint8_t {
        Number,     // a literal with this value, of whatever type its neighbours have
        Any,        // any value of the rule's type
        Literal,    // any literal of the rule's type
        Condition,  // any Bool
        Operation,
        // The last two are for a rule's condition only.
        NoWrap,      // its operand, a sum, difference or product, does not wrap
        MultipleOf,  // its first operand is a multiple of the second, a positive literal
    };
    static constexpr size_t max_wildcards = 8;

    Pattern(double value) : number(value) {}
    Pattern(Kind wildcard, size_t place, char letter) : kind(wildcard), slot(place), name(letter) {}
    Pattern(ir::Op operation, std::vector<Pattern> parts, Kind role = Kind::Operation)
        : kind(role), op(operation), operands(std::move(parts)) {}

    Kind kind = Kind::Number;
    ir::Op op = ir::Op::Literal;
    size_t slot = 0;
    char name = 0;
    double number = 0;
    std::vector<Pattern> operands;
};

// What the wildcards stand for. Those that are not conditions all have one type.
struct Bindings {
    std::array<ir::Value, Pattern::max_wildcards> values;
    std::optional<ir::Type> type;
};

// Operands match in the order written; `commuted` gives every other order.
bool match(const Pattern& pattern, ir::Value value, Bindings& bindings);
std::vector<Pattern> commuted(const Pattern& pattern, bool min_and_max_commute);

// Numbers that no neighbour gives a type take `type`.
ir::Value instantiate(const Pattern& pattern, const Bindings& bindings, ir::Context& context,
                      ir::Type type);

std::string to_string(const Pattern& pattern);

namespace notation {

using P = const Pattern&;

inline const Pattern x{Pattern::Kind::Any, 0, 'x'};
inline const Pattern y{Pattern::Kind::Any, 1, 'y'};
inline const Pattern z{Pattern::Kind::Any, 2, 'z'};
inline const Pattern a{Pattern::Kind::Literal, 3, 'a'};
inline const Pattern b{Pattern::Kind::Literal, 4, 'b'};
inline const Pattern c{Pattern::Kind::Literal, 5, 'c'};
inline const Pattern g{Pattern::Kind::Condition, 6, 'g'};
inline const Pattern h{Pattern::Kind::Condition, 7, 'h'};

Pattern operator+(P left, P right);
Pattern operator-(P left, P right);
Pattern operator*(P left, P right);
Pattern operator/(P left, P right);
Pattern operator%(P left, P right);
Pattern operator&(P left, P right);
Pattern operator|(P left, P right);
Pattern operator^(P left, P right);
Pattern operator>>(P left, P right);
Pattern operator<(P left, P right);
Pattern operator<=(P left, P right);
Pattern operator-(P operand);
Pattern operator~(P operand);
Pattern eq(P left, P right);
Pattern ne(P left, P right);
Pattern floordiv(P left, P right);
Pattern min(P left, P right);
Pattern max(P left, P right);
Pattern abs(P operand);
Pattern select(P condition, P if_true, P if_false);
Pattern no_wrap(P arithmetic);
Pattern multiple_of(P value, P divisor);

}  // namespace notation
}  // namespace lanefold::simplify
