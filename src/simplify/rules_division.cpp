// Quotients and remainders of sums, by positive divisors.
//
// Each rule writes the dividend's exact form as quotient * divisor + rest in mathematical integers,
// and fires only if any dividend that it leaves behind fits the type.
#include <algorithm>
#include <numeric>

#include "ir/operations.h"
#include "simplify/rewriter.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Interval;
using analysis::Polynomial;
using analysis::Term;
using analysis::Wide;
using ir::Op;
using ir::Value;

class Quotient {
public:
    Quotient(Value value, Rewriter& rewriter)
        : value_(value),
          facts_(rewriter.facts()),
          is_data_(rewriter.has(value, HasData)),
          dividend_(facts_.exact_form(value[0])),
          constant_(std::max<int64_t>(value[1].as_integer().value_or(0), 0)) {}

    // (j + 8) // 4 with j < 4, and (9i + j) // 8 with i + j < 8.
    Value single() {
        if (constant_ == 0) return {};
        for (const Polynomial& rest : {dividend_, residues(false), residues(true)}) {
            const Interval range = facts_.interval(rest);
            const Wide carry = analysis::floor_quotient(range.min, constant_);
            if (carry != analysis::floor_quotient(range.max, constant_) ||
                !Interval::point(carry).fits(ir::Scalar::I64)) {
                continue;
            }
            const Polynomial quotient =
                (dividend_ - rest).scaled_down(constant_) + static_cast<int64_t>(carry);
            if (const Value result = answer(quotient, constant_)) return result;
        }
        return {};
    }

    // (i * n + j) // n with j < n, and (i - 1) % n with i == 0.
    Value single_symbolic() {
        if (value_[1].is(Op::Literal) || !facts_.proves(0 < value_[1])) return {};
        const Polynomial divisor = facts_.exact_form(value_[1]);
        const auto [whole, rest] = dividend_.divide(divisor);
        for (const int64_t carry : {0, -1, 1}) {
            const Polynomial remainder = rest - divisor * carry;
            if (facts_.proves_nonnegative(remainder) &&
                facts_.proves_nonnegative(divisor - 1 - remainder)) {
                return answer(whole + carry, divisor);
            }
        }
        return {};
    }

    // (8x + y + 11) // 4 -> 2x + (y + 3) // 4 + 2.
    Value without_multiples() {
        if (is_data_ || !facts_.proves(0 < value_[1])) return {};
        const Polynomial divisor = facts_.exact_form(value_[1]);
        if (divisor.terms().size() + (divisor.constant() != 0) != 1) return {};
        auto [whole, rest] = dividend_.divide(divisor);
        if (constant_ != 0) {
            const Polynomial carry = Polynomial(rest.constant()).scaled_down(constant_);
            whole = whole + carry;
            rest = rest - carry * constant_;
            if (is_remainder()) rest = without_known_multiples(rest);
        }
        if (rest == dividend_ || !whole.is_valid()) return {};
        const Value smaller = divide(rest, value_[1]);
        return !smaller || is_remainder() ? smaller : build(whole + Polynomial::atom(smaller));
    }

    // (6x + 4y) // 8 -> (3x + 2y) // 4, and with j < 4, (4x + j) // 12 -> x // 3.
    Value split_at_factor() {
        if (is_data_ || constant_ == 0) return {};
        std::vector<int64_t> factors{std::gcd(dividend_.content(), constant_)};
        for (const Term& term : dividend_.terms()) {
            factors.push_back(std::gcd(term.coefficient, constant_));
        }
        for (const int64_t factor : factors) {
            if (factor == 1 || factor == constant_) continue;
            auto [high, low] = dividend_.divide(factor);
            const Polynomial carry = Polynomial(low.constant()).scaled_down(factor);
            low = low - carry * factor;
            if (!facts_.interval(low).within({0, factor - 1})) continue;
            const Value smaller = divide(high + carry, build(constant_ / factor));
            if (smaller) return is_remainder() ? smaller * factor + build(low) : smaller;
        }
        return {};
    }

    // (x % 12 + y) % 4 -> (x + y) % 4.
    Value without_inner_remainder() {
        if (constant_ == 0) return {};
        for (const Term& term : dividend_.terms()) {
            const Value inner = term.atoms[0];
            // The remainder is replaced everywhere, so it must be in no product.
            if (dividend_.coefficient_of(inner) != term.coefficient || !inner.is(Op::Mod) ||
                !(inner[1].as_integer() > 0) ||
                Wide{*inner[1].as_integer()} * term.coefficient % constant_ != 0) {
                continue;
            }
            const Polynomial whole = dividend_.substitute(inner, facts_.exact_form(inner[0]));
            if (const Value result = divide(whole, value_[1])) return result;
        }
        return {};
    }

private:
    bool is_remainder() const { return value_.is(Op::Mod); }
    Value build(const Polynomial& sum) const {
        return sum.to_value(value_.context(), value_.type());
    }

    Value answer(const Polynomial& quotient, const Polynomial& divisor) const {
        const Polynomial result = is_remainder() ? dividend_ - quotient * divisor : quotient;
        return result.is_valid() ? build(result) : Value();
    }

    Value divide(const Polynomial& dividend, Value divisor) {
        if (!facts_.fits(dividend, value_.type())) return {};
        return ir::binary(value_.op(), build(dividend), divisor);
    }

    // Each coefficient modulo the divisor: from 0 up, or nearest to 0.
    Polynomial residues(bool nearest) const {
        Polynomial rest = dividend_.constant();
        for (Term term : dividend_.terms()) {
            term.coefficient %= constant_;
            if (term.coefficient < 0) term.coefficient += constant_;
            if (nearest && term.coefficient > constant_ / 2) term.coefficient -= constant_;
            rest = rest + Polynomial(term);
        }
        return rest;
    }

    Polynomial without_known_multiples(const Polynomial& sum) {
        Polynomial rest = sum;
        for (const Term& term : sum.terms()) {
            const auto makes_multiple = [&](Value atom) {
                return Wide{facts_.multiple_of(atom)} * term.coefficient % constant_ == 0;
            };
            if (std::any_of(term.factors().begin(), term.factors().end(), makes_multiple)) {
                rest = rest - Polynomial(term);
            }
        }
        return rest;
    }

    Value value_;
    Facts& facts_;
    bool is_data_;
    Polynomial dividend_;
    int64_t constant_;  // the divisor if it is a positive literal, else 0
};

template <Value (Quotient::*method)()>
Value by(Value value, Rewriter& rewriter) {
    return (Quotient(value, rewriter).*method)();
}

}  // namespace

Rules division_rules() {
    const std::vector both{Op::FloorDiv, Op::Mod};
    return {
        {"single-quotient", Integers, both, by<&Quotient::single>,
         "(j + 8) // 4 -> 2, when 0 <= j < 4"},
        {"single-quotient-symbolic", Integers, both, by<&Quotient::single_symbolic>,
         "(i * n + j) // n -> i, when 0 <= j < n"},
        {"multiples-leave", Integers, both, by<&Quotient::without_multiples>,
         "(8 * x + y) // 4 -> 2 * x + y // 4"},
        {"split-at-factor", Integers, both, by<&Quotient::split_at_factor>,
         "(4 * x + j) // 12 -> x // 3, when 0 <= j < 4"},
        {"inner-remainder",
         Integers,
         {Op::Mod},
         by<&Quotient::without_inner_remainder>,
         "(x % 12 + y) % 4 -> (x + y) % 4"},
    };
}

}  // namespace lanefold::simplify
