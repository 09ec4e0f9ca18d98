// The affine index algebra, shared by IR text and the public builder.
//
// An index has the type Index and never overflows. It may be scaled and divided only by a natural:
// an I64 that is not negative and is the same in every trip of every loop. Each operation checks
// its operands and builds ordinary nodes, so every pass understands the result.
#pragma once

#include <stdexcept>

#include "ir/walk.h"

namespace lanefold::ir {

struct NotAffine : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

class Affine {
public:
    Affine() = default;
    // IR text of version 1 lets a natural be computed from an index that is the same everywhere.
    explicit Affine(bool is_opaque) : is_opaque_(is_opaque) {}

    // Every variable that is defined inside a loop, as it comes into being.
    void add_varying(Value variable) { varying_.add(variable); }

    // That it depends on no index variable, and on nothing that varies.
    void require_invariant(Value value, std::string_view operation);

    Value lit(Value natural);
    Value add(Value a, Value b);
    Value sub(Value a, Value b);
    Value neg(Value a);
    Value mul(Value index, Value constant);  // stricter than semimul: no variable at all
    Value semimul(Value index, Value natural);
    Value floordiv(Value index, Value natural);
    Value ceildiv(Value index, Value natural);
    Value rem(Value index, Value natural);  // never negative

    // Row-major.
    Value linearize(std::span<const Value> indices, std::span<const Value> shape);
    Values delinearize(Value index, std::span<const Value> shape);

    // A map's function is written over fresh parameters, and may use nothing else that varies.
    struct Function {
        Values parameters;
        Values results;
    };
    Values map(const Function& function, std::span<const Value> indices,
               std::span<const Value> input_moduli, std::span<const Value> output_moduli);

private:
    Value factor(Value natural, std::string_view operation);
    Value divisor(Value natural, std::string_view operation);

    bool is_opaque_ = true;
    DependsOn varying_{ValueSet{}};
};

}  // namespace lanefold::ir
