#include "analysis/polynomial.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/interval.h"
#include "ir/operations.h"

namespace lanefold::analysis {
namespace {

using ir::Op;
using ir::Value;

// INT64_MIN is left out, so that every coefficient can be negated.
bool is_representable(Wide number) { return -Wide{INT64_MAX} <= number && number <= INT64_MAX; }

bool by_id(Value a, Value b) { return a.id() < b.id(); }

// Orders products by their newest atoms, which puts the terms of outer loops first.
int compare_factors(const Term& a, const Term& b) {
    for (size_t back = 1; back <= std::min(a.degree, b.degree); ++back) {
        const Value left = a.atoms[a.degree - back];
        const Value right = b.atoms[b.degree - back];
        if (!left.is(right)) return by_id(left, right) ? -1 : 1;
    }
    return static_cast<int>(a.degree) - static_cast<int>(b.degree);
}

std::optional<Term> without_factor(Term term, Value atom) {
    for (size_t k = 0; k < term.degree; ++k) {
        if (!term.atoms[k].is(atom)) continue;
        for (--term.degree; k < term.degree; ++k) term.atoms[k] = term.atoms[k + 1];
        return term;
    }
    return std::nullopt;
}

std::optional<Term> exact_quotient(const Term& dividend, const Term& divisor) {
    if (dividend.coefficient % divisor.coefficient != 0) return std::nullopt;
    std::optional<Term> quotient = dividend;
    quotient->coefficient /= divisor.coefficient;
    for (const Value factor : divisor.factors()) {
        if (quotient) quotient = without_factor(*quotient, factor);
    }
    return quotient;
}

std::optional<int64_t> factor_of_shift(Value shift) {
    const auto count = shift[1].as_integer();
    if (!count || *count < 0 || *count >= shift.type().bits() - 1) return std::nullopt;
    return int64_t{1} << *count;
}

// Whether the tree of sums and products has few enough nodes, which also bounds the recursion.
bool is_small(Value value, int& nodes_left) {
    if (--nodes_left < 0) return false;
    switch (value.op()) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return is_small(value[0], nodes_left) && is_small(value[1], nodes_left);
    case Op::Neg: return is_small(value[0], nodes_left);
    case Op::Shl: return !factor_of_shift(value) || is_small(value[0], nodes_left);
    default: return true;
    }
}

class Expander {
public:
    explicit Expander(Polynomial::Expand expand) : expand_(expand) {}

    Polynomial operator()(Value value) {
        switch (value.op()) {
        case Op::Literal:
            // A U64 above INT64_MAX is taken as the negative number that it equals modulo 2^64.
            return static_cast<int64_t>(value.payload());
        case Op::Add: return (*this)(value[0]) + (*this)(value[1]);
        case Op::Sub: return (*this)(value[0]) - (*this)(value[1]);
        case Op::Neg: return -(*this)(value[0]);
        case Op::Mul: return product(value);
        case Op::Shl:
            if (const auto factor = factor_of_shift(value)) return (*this)(value[0]) * *factor;
            break;
        default: break;
        }
        return Polynomial::atom(value);
    }

private:
    Polynomial product(Value value) {
        const Polynomial a = (*this)(value[0]);
        const Polynomial b = (*this)(value[1]);
        const auto is_sum = [](const Polynomial& p) {
            return p.terms().size() + (p.constant() != 0) > 1;
        };
        if (expand_ == Polynomial::Expand::Linear && !a.as_constant() && !b.as_constant() &&
            (is_sum(a) || is_sum(b))) {
            return Polynomial::atom(value);
        }
        Polynomial expanded = a * b;
        return expanded.is_valid() ? expanded : Polynomial::atom(value);
    }

    Polynomial::Expand expand_;
};

// A coefficient that is the same modulo 2^bits, and whose magnitude the type can hold.
Wide reduced(int64_t coefficient, ir::Type type) {
    const Interval range = Interval::of(type);
    const Wide count = range.max - range.min + 1;
    const Wide small = coefficient % count;
    if (type.is_unsigned()) return small;
    if (small > range.max + 1) return small - count;
    return small <= range.min ? small + count : small;
}

}  // namespace

bool Term::has(Value atom) const {
    return std::any_of(atoms.begin(), atoms.begin() + degree, [&](Value v) { return v.is(atom); });
}

Polynomial::Polynomial(const Term& term) { add(term); }

Polynomial Polynomial::atom(Value value) { return Polynomial(Term{1, 1, {value}}); }

Polynomial Polynomial::invalid() {
    Polynomial result;
    result.valid_ = false;
    return result;
}

Polynomial Polynomial::of(Value value, Expand expand) {
    int nodes_left = 4 * max_terms;
    if (!value.type().is_integer() || !is_small(value, nodes_left)) return atom(value);
    Polynomial result = Expander(expand)(value);
    return result.valid_ ? result : atom(value);
}

std::optional<int64_t> Polynomial::as_constant() const {
    if (!valid_ || !terms_.empty()) return std::nullopt;
    return constant_;
}

Value Polynomial::as_atom() const {
    const bool is_atom = valid_ && constant_ == 0 && terms_.size() == 1 && terms_[0].degree == 1 &&
                         terms_[0].coefficient == 1;
    return is_atom ? terms_[0].atoms[0] : Value();
}

ir::Values Polynomial::atoms() const {
    ir::Values all;
    for (const Term& term : terms_) {
        all.insert(all.end(), term.factors().begin(), term.factors().end());
    }
    std::sort(all.begin(), all.end(), by_id);
    all.erase(std::unique(all.begin(), all.end(), std::equal_to<Value>()), all.end());
    return all;
}

size_t Polynomial::degree() const {
    size_t highest = 0;
    for (const Term& term : terms_) highest = std::max(highest, term.degree);
    return highest;
}

int64_t Polynomial::content() const {
    int64_t divisor = 0;
    for (const Term& term : terms_) divisor = std::gcd(divisor, term.coefficient);
    return divisor;
}

Polynomial Polynomial::coefficient_of(Value atom) const {
    Polynomial result;
    result.valid_ = valid_;
    for (const Term& term : terms_) {
        if (const auto rest = without_factor(term, atom)) result.add(*rest);
    }
    return result;
}

Polynomial Polynomial::without(Value atom) const {
    Polynomial result(constant_);
    result.valid_ = valid_;
    for (const Term& term : terms_) {
        if (!term.has(atom)) result.terms_.push_back(term);
    }
    return result;
}

Polynomial Polynomial::without_constant() const {
    Polynomial result = *this;
    result.constant_ = 0;
    return result;
}

Polynomial Polynomial::substitute(Value atom, const Polynomial& replacement) const {
    const Polynomial coefficient = coefficient_of(atom);
    if (coefficient.as_constant() == 0 || !valid_) return *this;
    return without(atom) + coefficient.substitute(atom, replacement) * replacement;
}

Polynomial Polynomial::scaled_down(int64_t divisor) const {
    Polynomial result = *this;
    for (Term& term : result.terms_) term.coefficient /= divisor;
    result.constant_ = static_cast<int64_t>(floor_quotient(constant_, divisor));
    return result;
}

Division Polynomial::divide(const Polynomial& divisor) const {
    Division result{0, *this};
    if (!divisor.valid_ || divisor.as_constant() == 0) return result;
    const Term lead = divisor.terms_.empty() ? Term{divisor.constant_} : divisor.terms_.back();
    // Taking out a term only brings in smaller ones, so this ends.
    for (bool progress = true; progress && result.remainder.valid_;) {
        progress = false;
        for (size_t k = result.remainder.terms_.size(); k-- > 0 && !progress;) {
            const auto part = exact_quotient(result.remainder.terms_[k], lead);
            if (!part) continue;
            result.quotient.add(*part);
            result.remainder = result.remainder - Polynomial(*part) * divisor;
            progress = result.quotient.valid_;
        }
    }
    return result.remainder.valid_ && result.quotient.valid_ ? result : Division{0, *this};
}

Value Polynomial::to_value(ir::Context& context, ir::Type type) const {
    const auto literal = [&](Wide number) {
        return context.integer(type, static_cast<int64_t>(number));
    };
    const auto scaled = [&](const Term& term, Wide magnitude) {
        Value product = ir::cast(type.scalar, term.atoms[0]);
        for (const Value factor : term.factors().subspan(1)) {
            product = product * ir::cast(type.scalar, factor);
        }
        return magnitude == 1 ? product : product * literal(magnitude);
    };

    // Starting from something positive saves a negation.
    Wide constant = reduced(constant_, type);
    const Term* first = std::find_if(terms_.begin(), terms_.end(), [&](const Term& term) {
        return reduced(term.coefficient, type) > 0;
    });
    Value sum;
    if (first != terms_.end()) {
        sum = scaled(*first, reduced(first->coefficient, type));
    } else if (constant != 0) {
        sum = literal(std::exchange(constant, 0));
    }
    for (const Term* term = terms_.begin(); term != terms_.end(); ++term) {
        const Wide coefficient = reduced(term->coefficient, type);
        if (term == first || coefficient == 0) continue;
        if (coefficient > 0) {
            sum = sum + scaled(*term, coefficient);
        } else {
            sum = sum ? sum - scaled(*term, -coefficient) : -scaled(*term, -coefficient);
        }
    }
    if (!sum) return literal(0);
    if (constant == 0) return sum;
    return constant > 0 ? sum + literal(constant) : sum - literal(-constant);
}

bool Polynomial::operator==(const Polynomial& other) const {
    return valid_ && other.valid_ && constant_ == other.constant_ &&
           std::equal(terms_.begin(), terms_.end(), other.terms_.begin(), other.terms_.end(),
                      [](const Term& a, const Term& b) {
                          return a.coefficient == b.coefficient && compare_factors(a, b) == 0;
                      });
}

void Polynomial::add(const Term& term) {
    if (term.coefficient == 0) return;
    const auto add_to = [&](int64_t& coefficient) {
        valid_ &= is_representable(Wide{coefficient} + term.coefficient);
        if (valid_) coefficient += term.coefficient;
    };
    if (term.degree == 0) return add_to(constant_);

    Term* place = terms_.end();
    while (place != terms_.begin() && compare_factors(place[-1], term) >= 0) --place;
    if (place == terms_.end() || compare_factors(*place, term) != 0) {
        valid_ &= terms_.size() < max_terms;
        if (!valid_) return;
        // The vector's own insert and erase, which are made for any item, take longer.
        const ptrdiff_t at = place - terms_.begin();
        terms_.push_back(term);
        std::shift_right(terms_.begin() + at, terms_.end(), 1);
        terms_[at] = term;
        return;
    }
    add_to(place->coefficient);
    if (place->coefficient != 0) return;
    std::shift_left(place, terms_.end(), 1);
    terms_.pop_back();
}

Polynomial Polynomial::plus(const Polynomial& other, int64_t scale) const {
    const Wide constant = constant_ + Wide{other.constant_} * scale;
    if (!valid_ || !other.valid_ || !is_representable(constant)) return invalid();
    Polynomial result(static_cast<int64_t>(constant));
    result.terms_ = terms_;
    for (Term term : other.terms_) {
        if (!is_representable(Wide{term.coefficient} * scale)) return invalid();
        term.coefficient *= scale;
        result.add(term);
    }
    return result;
}

Polynomial Polynomial::times(const Polynomial& other) const {
    if (!valid_ || !other.valid_) return invalid();
    if (terms_.empty()) return Polynomial().plus(other, constant_);
    Polynomial result = Polynomial().plus(*this, other.constant_);
    if (other.terms_.empty()) return result;
    result = result.plus(other.without_constant(), constant_);
    for (const Term& a : terms_) {
        for (const Term& b : other.terms_) {
            if (!result.valid_ || a.degree + b.degree > Term::max_degree ||
                !is_representable(Wide{a.coefficient} * b.coefficient)) {
                return invalid();
            }
            Term product{a.coefficient * b.coefficient, a.degree + b.degree};
            std::merge(a.factors().begin(), a.factors().end(), b.factors().begin(),
                       b.factors().end(), product.atoms.begin(), by_id);
            result.add(product);
        }
    }
    return result;
}

}  // namespace lanefold::analysis
