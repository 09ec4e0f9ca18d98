// The canonical form of an integer value: a constant plus terms, each a coefficient times a product
// of atoms. An atom is any node that is not expanded: a variable, a quotient, a minimum, a cast.
//
// Arithmetic on polynomials is that of mathematical integers. A value equals its polynomial modulo
// 2^bits; Facts::is_exact tells when the two are the same number.
#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "ir/value.h"

namespace lanefold::analysis {

struct Term {
    static constexpr size_t max_degree = 4;

    int64_t coefficient = 0;
    size_t degree = 0;
    std::array<ir::Value, max_degree> atoms;  // the first `degree`, by rising id

    std::span<const ir::Value> factors() const { return {atoms.data(), degree}; }
    bool has(ir::Value atom) const;
};

struct Division;

class Polynomial {
public:
    static constexpr size_t max_terms = 32;

    // Linear leaves a product as an atom when neither side is constant and one is a sum.
    enum class Expand : uint8_t { Linear, Products };

    Polynomial(int64_t constant = 0) : constant_(constant) {}
    explicit Polynomial(const Term& term);
    static Polynomial atom(ir::Value value);
    // Expands +, -, * and shifts left by a literal. What is too large to expand is one atom.
    static Polynomial of(ir::Value value, Expand expand = Expand::Products);

    // False once arithmetic has outgrown 64-bit coefficients, max_degree or max_terms. It spreads
    // as a NaN does; `of` never gives it.
    bool is_valid() const { return valid_; }
    std::span<const Term> terms() const { return {terms_.begin(), terms_.size()}; }
    int64_t constant() const { return constant_; }
    std::optional<int64_t> as_constant() const;
    ir::Value as_atom() const;  // null unless this is exactly one atom
    ir::Values atoms() const;   // each once
    size_t degree() const;
    int64_t content() const;  // the greatest common divisor of the terms' coefficients, or 0

    // *this == coefficient_of(atom) * atom + without(atom). Neither looks inside other atoms, and
    // the coefficient still holds `atom` if a term has it twice.
    Polynomial coefficient_of(ir::Value atom) const;
    Polynomial without(ir::Value atom) const;
    Polynomial without_constant() const;
    Polynomial substitute(ir::Value atom, const Polynomial& replacement) const;

    // Each coefficient over `divisor`, which divides them all; the constant is rounded down.
    Polynomial scaled_down(int64_t divisor) const;
    // *this == quotient * divisor + remainder, with as many whole terms in the quotient as go.
    Division divide(const Polynomial& divisor) const;

    // Equal polynomials give one node. Atoms of another type are cast.
    ir::Value to_value(ir::Context& context, ir::Type type = ir::Scalar::I64) const;

    friend Polynomial operator+(const Polynomial& a, const Polynomial& b) { return a.plus(b, 1); }
    friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a.plus(b, -1); }
    friend Polynomial operator-(const Polynomial& a) { return Polynomial().plus(a, -1); }
    friend Polynomial operator*(const Polynomial& a, const Polynomial& b) { return a.times(b); }
    bool operator==(const Polynomial& other) const;

private:
    static Polynomial invalid();
    Polynomial plus(const Polynomial& other, int64_t scale) const;
    Polynomial times(const Polynomial& other) const;
    void add(const Term& term);

    // Proofs make and drop thousands of short polynomials, and the heap would take most of the
    // time.
    absl::InlinedVector<Term, 4> terms_;
    int64_t constant_ = 0;
    bool valid_ = true;
};

struct Division {
    Polynomial quotient;
    Polynomial remainder;
};

}  // namespace lanefold::analysis
