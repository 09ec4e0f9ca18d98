#include "sass/stages/facts.h"

#include <algorithm>
#include <map>

namespace lanefold::sass {
namespace {

constexpr int max_depth = 24;
// Counts are taken not to overflow.
constexpr Fact modest{0, 0xc0000000, 0x80000000};

// Terms and their factors.
using Sum = std::map<uint32_t, uint32_t>;

void add_to(Sum& sum, uint32_t term, uint32_t factor, const Terms& terms, int depth = 0) {
    const auto [op, detail, operands] = terms[term];
    if (op == Op::Add && depth < max_depth) {
        for (const int at : {0, 1}) add_to(sum, operands[at].term, factor, terms, depth + 1);
    } else if (op == Op::Multiply && operands[1].is_constant() && depth < max_depth) {
        add_to(sum, operands[0].term, factor * operands[1].offset, terms, depth + 1);
    } else if (term != 0) {
        sum[term] += factor;
        if (sum[term] == 0) sum.erase(term);
    }
}

// The fact that `a - b` lies in a range, about a term that is the same however the code spells
// that difference or its negative.
Fact about_difference(Value a, Value b, uint32_t first, uint32_t more, Terms& terms) {
    Sum sum;
    add_to(sum, a.term, 1, terms);
    add_to(sum, b.term, -1, terms);
    first -= a.offset - b.offset;
    const bool mirrors = !sum.empty() && int32_t(sum.begin()->second) < 0;
    Value total;
    for (const auto [term, factor] : sum)
        total = terms.add(total, terms.multiply({term}, constant(mirrors ? -factor : factor)));
    return {total.term, mirrors ? -(first + more) : first, more};
}

// The range in which `predicate` holds: of what it compares, or else of the predicate itself.
Fact fact_of(Value predicate, Terms& terms) {
    const Term term = terms[predicate.term];
    const auto [a, b, unused] = term.operands;
    if (term.op == Op::Equal) return about_difference(a, b, 0, 0, terms);
    if (term.op != Op::Less) return {predicate.term, 1, 0};
    const uint32_t least = term.detail << 31;
    if (b.is_constant() && b.offset != least)
        return about_difference(a, {}, least, b.offset - least - 1, terms);
    if (a.is_constant() && a.offset != least - 1)
        return about_difference(b, {}, a.offset + 1, least - a.offset - 2, terms);
    if (least != 0 && !a.is_constant() && !b.is_constant())
        return about_difference(a, b, least, least - 1, terms);
    return {predicate.term, 1, 0};
}

// Ranges that share a value share the first value of one of them.
bool is_possible(Fact fact, std::span<const Fact> facts) {
    const bool is_modest = modest.allows(fact.first) || fact.allows(modest.first);
    auto fits = [&](uint32_t value) {
        return fact.allows(value) && (modest.allows(value) || !is_modest) &&
               std::all_of(facts.begin(), facts.end(), [&](Fact other) {
                   return other.term != fact.term || other.allows(value);
               });
    };
    return fits(fact.first) || fits(modest.first) ||
           std::any_of(facts.begin(), facts.end(),
                       [&](Fact other) { return other.term == fact.term && fits(other.first); });
}

// The least and the greatest value that `facts` leave a term, if they are close.
std::optional<std::pair<int32_t, int32_t>> narrow_range(uint32_t term,
                                                        std::span<const Fact> facts) {
    constexpr int64_t max_width = 8;
    auto fits = [&](uint32_t value) {
        return std::all_of(facts.begin(), facts.end(),
                           [&](Fact fact) { return fact.term != term || fact.allows(value); });
    };
    if (fits(modest.first) || fits(modest.first + modest.more)) return std::nullopt;
    int32_t least = INT32_MAX, greatest = INT32_MIN;
    for (const Fact fact : facts) {
        if (fact.term != term) continue;
        for (const uint32_t end : {fact.first, fact.first + fact.more}) {
            if (!modest.allows(end) || !fits(end)) continue;
            least = std::min<int32_t>(least, end);
            greatest = std::max<int32_t>(greatest, end);
        }
    }
    if (least > greatest || int64_t{greatest} - least > max_width) return std::nullopt;
    return std::pair(least, greatest);
}

}  // namespace

Value Resolver::predicate(Value value, int depth) {
    if (terms.is_known(value)) return value;
    const Term term = terms[value.term];
    const bool compares = term.op == Op::Less || term.op == Op::Equal;
    if ((term.op == Op::Logic || compares) && depth < max_depth) {
        Resolver inner{facts, terms};
        std::array<Value, 3> parts;
        for (int at = 0; at < 3; ++at) {
            parts[at] = compares ? inner.number(term.operands[at], depth + 1)
                                 : inner.predicate(term.operands[at], depth + 1);
        }
        if (parts != term.operands)
            value = terms.make(term.op, parts[0], parts[1], parts[2], term.detail);
        if (terms.is_known(value)) return value;
        if (!open) open = inner.open;
        if (!compares) return value;
    }
    const Fact fact = fact_of(value, terms);
    if (fact.term == 0) return constant(fact.allows(0));
    if (!is_possible(fact, facts)) return constant(0);
    if (!is_possible(fact.opposite(), facts)) return constant(1);
    if (!open) open = fact;
    return value;
}

Value Resolver::number(Value value, int depth) {
    if (terms.is_known(value) || depth >= max_depth) return value;
    const Term term = terms[value.term];
    const auto [a, b, c] = term.operands;
    Value result{value.term};
    if (term.op == Op::Add) {
        result = terms.add(number(a, depth + 1), number(b, depth + 1));
    } else if (term.op == Op::Multiply && b.is_constant()) {
        result = terms.multiply(number(a, depth + 1), b);
    } else if (term.op == Op::Select) {
        const Value choice = predicate(a, depth + 1);
        result = choice.is_constant() ? number(choice.offset != 0 ? b : c, depth + 1)
                                      : terms.make(Op::Select, choice, b, c);
    } else if (term.op == Op::Less || term.op == Op::Equal || term.op == Op::Logic) {
        result = predicate(result, depth + 1);
    } else if (term.op > Op::Add) {
        result = of_counts(value.term, std::max(depth + 2, max_depth - 6));
    }
    return terms.add(result, constant(value.offset));
}

std::optional<Value> Resolver::pinned(Value value, int depth) {
    if (terms.is_known(value)) return value;
    if (const auto range = narrow_range(value.term, facts); range && range->first == range->second)
        return constant(range->first + value.offset);
    Term term = terms[value.term];
    if (term.op < Op::Add || depth == max_depth / 4) return std::nullopt;
    for (Value& part : term.operands) {
        const std::optional<Value> known = pinned(part, depth + 1);
        if (!known) return std::nullopt;
        part = *known;
    }
    return terms.add(
        terms.make(term.op, term.operands[0], term.operands[1], term.operands[2], term.detail),
        constant(value.offset));
}

// A count with few possible values is tried with each, which settles what is computed from it.
Value Resolver::of_counts(uint32_t whole, int depth) {
    Term term = terms[whole];
    Resolver inner{facts, terms};
    for (Value& part : term.operands) {
        part = inner.number(part, depth);
        if (terms.is_known(part) || inner.open) continue;
        const Fact zero = about_difference(part, {}, 0, 0, terms);
        const auto range = zero.term == 0 ? std::pair(0, 0) : narrow_range(zero.term, facts);
        if (!range) return {whole};
        if (range->first != range->second) inner.open = Fact{zero.term, uint32_t(range->first), 0};
        const bool mirrors = about_difference(part, {}, 1, 0, terms).first != zero.first + 1;
        part = constant(mirrors ? zero.first - range->first : range->first - zero.first);
    }
    if (!open) open = inner.open;
    return inner.open ? Value{whole}
                      : terms.make(term.op, term.operands[0], term.operands[1], term.operands[2],
                                   term.detail);
}

}  // namespace lanefold::sass
