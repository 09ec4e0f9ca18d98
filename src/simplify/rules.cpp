#include "simplify/rules.h"

#include <fmt/core.h>

namespace lanefold::simplify {

Domain domain_of(ir::Type type) {
    if (type.is_integer()) return type.is_signed() ? Signed : Unsigned;
    return type.is_float() ? Floats : type.is_bool() ? Bools : Pointers;
}

Rule::Rule(std::string_view title, Domain types, Pattern before, Pattern after,
           std::optional<Pattern> condition)
    : name(title),
      domain(types),
      roots{before.op},
      text(fmt::format("{} -> {}{}", to_string(before), to_string(after),
                       condition ? ", when " + to_string(*condition) : "")) {
    identity = {std::move(before), std::move(after), std::move(condition)};
}

Rule::Rule(std::string_view title, Domain types, std::vector<ir::Op> operations, Procedure body,
           std::string_view example)
    : name(title), domain(types), roots(std::move(operations)), procedure(body), text(example) {}

const Rules& value_rules() {
    static const Rules all = [] {
        Rules rules;
        for (const auto group : {gate_rules, algebra_rules, sum_rules, division_rules,
                                 condition_rules, cast_rules, power_rules}) {
            for (Rule& rule : group()) rules.push_back(std::move(rule));
        }
        return rules;
    }();
    return all;
}

std::span<const StepDescription> statement_rules() {
    static constexpr StepDescription steps[] = {
        {"drop-check", "check true -> nothing"},
        {"drop-exit", "exit when false -> nothing"},
        {"end-at-exit", "exit when true; rest -> exit when true"},
        {"drop-access", "load A[i @ false] -> its fallback; store A[i @ false] -> nothing"},
        {"inline-try", "try {what cannot raise} -> its body"},
        {"inline-branch", "if true {a} else {b} -> a"},
        {"swap-branches", "if ~g {a} else {b} -> if g {b} else {a}"},
        {"branch-to-select", "if g {yield x} else {yield y} -> g ? x : y"},
        {"branch-to-gates", "if g {store A[i] = x} -> store A[i @ g] = x"},
        {"merge-stores", "if g {A[i] = x} else {A[i] = y} -> A[i] = g ? x : y"},
        {"share-load", "A[i] = x; load A[i] -> x, with no store between that may alias"},
        {"store-of-load", "A[i] = A[i] -> nothing"},
        {"overwritten-store", "A[i] = x; A[i] = y -> A[i] = y"},
        {"gate-from-value", "A[i] = x @ g -> A[i @ g] = x"},
        {"select-to-store-gate", "A[i] = g ? x : A[i] -> A[i @ g] = x, where masks are cheap"},
        {"store-gate-to-select", "A[i @ g] = x -> A[i] = g ? x : A[i], where they are not"},
        {"select-to-load-gate", "g ? load A[i] : 0 -> load A[i @ g], where masks are cheap"},
        {"widen-load-gate", "load A[i @ (g & h)] -> h ? load A[i @ g] : 0, if g keeps i in range"},
        {"empty-loop", "for i in range(5, 5) -> the initial values"},
        {"single-trip", "for i in range(n, n + 1) -> its body, at i = n"},
        {"rebase-window", "for j in range(i, i + n) -> for d in range(n), with j = i + d"},
        {"counted-while", "while i < n: i += 1 -> for i in range(i, n)"},
        {"constant-accumulator", "k = k in every trip -> the initial k"},
        {"induction", "k += c in every trip -> k + c * trips"},
        {"last-value", "k = f(i) in every trip -> f(the last i)"},
        {"first-trip",
         "g = false in every trip -> in the body, g is its initial value & i == begin"},
        {"improved", "g |= best < x; best = max(best, x) -> g | the first best < the last"},
        {"factor-out-of-sum", "sum(c * x) -> c * sum(x), for integers"},
        {"factor-out-of-maximum", "max(c * x) -> c * max(x), if c >= 0 and c * x does not wrap"},
        {"gate-out-of-loop", "sum(x @ g) -> sum(x) @ g, if g is invariant"},
        {"dead-code", "whatever no effect or result needs -> nothing"},
    };
    static_assert(std::size(steps) == static_cast<size_t>(Step::DeadCode) + 1);
    return steps;
}

}  // namespace lanefold::simplify
