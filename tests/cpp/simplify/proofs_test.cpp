// Proves the rules: integers with Z3 over wrapping bit-vectors, floats over special values.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <z3.h>

#include <cmath>
#include <iostream>
#include <map>

#include "effort.h"
#include "ir/evaluate.h"
#include "ir/text.h"
#include "ir/walk.h"
#include "simplify/generator.h"
#include "simplify/passes.h"
#include "simplify/rules.h"
#include "simplify/trace.h"

namespace lanefold::simplify {
namespace {

using ir::Op;
using ir::Scalar;
using ir::Type;
using ir::Value;

enum class Verdict : uint8_t { Proved, Refuted, Unknown };

// States the meaning of IR in SMT-LIB, independently of ir::evaluate. A Bool is one bit.
class Claim {
public:
    void assume(const std::string& formula) { text_ += fmt::format("(assert {})\n", formula); }
    std::string holds(Value condition) { return fmt::format("(= {} #b1)", name(condition)); }

    std::string no_wrap(Op op, Value a, Value b) {
        const Type type = a.type();
        const auto widened = [&](const std::string& term) {
            return extend(term, type, type.bits());
        };
        const char* symbol = op == Op::Add ? "bvadd" : op == Op::Sub ? "bvsub" : "bvmul";
        return fmt::format("(= ({0} {1} {2}) {3})", symbol, widened(name(a)), widened(name(b)),
                           widened(fmt::format("({} {} {})", symbol, name(a), name(b))));
    }

    // `effort` is in Z3's own steps, so the verdict does not depend on the machine.
    Verdict are_equal(Value a, Value b, int effort) {
        assume(fmt::format("(not (and (= {0}_bad {1}_bad) (or {0}_bad (= {0} {1}))))", name(a),
                           name(b)));
        Z3_config config = Z3_mk_config();
        Z3_context z3 = Z3_mk_context(config);
        const std::string script =
            fmt::format("(set-logic QF_BV)\n{}(set-option :rlimit {})(check-sat)", text_, effort);
        const std::string answer = Z3_eval_smtlib2_string(z3, script.c_str());
        Z3_del_context(z3);
        Z3_del_config(config);
        EXPECT_EQ(answer.find("error"), std::string::npos) << answer << script;
        return answer == "unsat\n" ? Verdict::Proved
               : answer == "sat\n" ? Verdict::Refuted
                                   : Verdict::Unknown;
    }

private:
    static std::string number(uint64_t bits, Type type) {
        return fmt::format("(_ bv{} {})", bits << (64 - type.bits()) >> (64 - type.bits()),
                           type.bits());
    }
    static std::string extend(const std::string& term, Type type, int bits) {
        return fmt::format("((_ {}_extend {}) {})", type.is_signed() ? "sign" : "zero", bits, term);
    }
    static std::string plain_name(Value value) { return fmt::format("v{}", value.id()); }

    std::string name(Value root) {
        ir::post_order(
            root, [&](Value node) { return defined_.contains(node); },
            [&](Value node) { define(node); });
        return plain_name(root);
    }

    void define(Value node) {
        defined_.insert(node);
        const std::string self = plain_name(node);
        const Type type = node.type();
        std::string is_invalid = node.is(Op::Invalid) ? "true" : "false";
        for (const Value operand : node.operands())
            is_invalid += " " + plain_name(operand) + "_bad";
        if (node.is(Op::Select)) {
            is_invalid = fmt::format("{0}_bad (ite (= {0} #b1) {1}_bad {2}_bad)",
                                     plain_name(node[0]), plain_name(node[1]), plain_name(node[2]));
        }
        text_ += fmt::format("(define-fun {}_bad () Bool (or false {}))\n", self, is_invalid);
        if (!node.is(Op::Variable)) {
            text_ += fmt::format("(define-fun {} () (_ BitVec {}) {})\n", self, type.bits(),
                                 meaning(node));
            return;
        }
        text_ += fmt::format("(declare-const {} (_ BitVec {}))\n", self, type.bits());
        if (const ir::Promise& promise = node.promise(); promise != ir::Promise{}) {
            assume(fmt::format("(and (bvsle {1} {0}) (bvsle {0} {2}) (= (bvsmod {0} {3}) {4}))",
                               self, number(promise.min, type), number(promise.max, type),
                               number(promise.multiple_of, type), number(0, type)));
        }
    }

    static std::string meaning(Value node) {
        if (node.operands().empty()) return number(node.payload(), node.type());
        const Type type = node[0].type();
        const int bits = type.bits();
        const std::string a = plain_name(node[0]);
        const std::string b = plain_name(node.operands().back());
        const std::string zero = number(0, type);
        const auto apply = [&](std::string_view symbol) {
            return fmt::format("({} {} {})", symbol, a, b);
        };
        const auto by_sign = [&](const char* if_signed, const char* otherwise) {
            return apply(type.is_signed() ? if_signed : otherwise);
        };
        const auto bit = [](const std::string& formula) { return "(ite " + formula + " #b1 #b0)"; };
        const auto unless_zero = [&](const std::string& term) {
            return fmt::format("(ite (= {} {}) {} {})", b, zero, zero, term);
        };
        switch (node.op()) {
        case Op::Add: return apply("bvadd");
        case Op::Sub: return apply("bvsub");
        case Op::Mul: return apply("bvmul");
        case Op::Mod: return unless_zero(by_sign("bvsmod", "bvurem"));
        case Op::FloorDiv:
            if (!type.is_signed()) return unless_zero(apply("bvudiv"));
            return unless_zero(fmt::format("(bvsub {} (ite (= {} {}) {} {}))", apply("bvsdiv"),
                                           apply("bvsmod"), apply("bvsrem"), zero,
                                           number(1, type)));
        case Op::MulHigh:
            return fmt::format("((_ extract {} {}) (bvmul {} {}))", 2 * bits - 1, bits,
                               extend(a, type, bits), extend(b, type, bits));
        case Op::Neg: return "(bvneg " + a + ")";
        case Op::Not: return "(bvnot " + a + ")";
        case Op::Abs:
            return type.is_signed() ? fmt::format("(ite (bvslt {0} {1}) (bvneg {0}) {0})", a, zero)
                                    : a;
        case Op::Min: return fmt::format("(ite {} {} {})", by_sign("bvslt", "bvult"), a, b);
        case Op::Max: return fmt::format("(ite {} {} {})", by_sign("bvslt", "bvult"), b, a);
        case Op::And: return apply("bvand");
        case Op::Or: return apply("bvor");
        case Op::Xor: return apply("bvxor");
        case Op::Shl: return apply("bvshl");
        case Op::Shr: return by_sign("bvashr", "bvlshr");
        case Op::LeadingZeros: {
            std::string count = number(bits, type);
            for (int k = 0; k < bits; ++k) {
                count = fmt::format("(ite (= ((_ extract {0} {0}) {1}) #b1) {2} {3})", k, a,
                                    number(bits - 1 - k, type), count);
            }
            return count;
        }
        case Op::Lt: return bit(by_sign("bvslt", "bvult"));
        case Op::Le: return bit(by_sign("bvsle", "bvule"));
        case Op::Eq: return bit(apply("="));
        case Op::Ne: return bit(apply("distinct"));
        case Op::Select: return fmt::format("(ite (= {} #b1) {} {})", a, plain_name(node[1]), b);
        default:
            if (node.type().is_bool()) return bit(fmt::format("(distinct {} {})", a, zero));
            return fmt::format("((_ extract {} 0) {})", node.type().bits() - 1,
                               extend(a, type, 64));
        }
    }

    std::string text_;
    ir::ValueSet defined_;
};

// The slots of the wildcards, and whether each is a condition.
void find_wildcards(const Pattern& pattern, std::map<size_t, bool>& slots) {
    if (pattern.name != 0) slots[pattern.slot] = pattern.kind == Pattern::Kind::Condition;
    for (const Pattern& operand : pattern.operands) find_wildcards(operand, slots);
}

Verdict prove(const Identity& identity, Type type, int effort) {
    ir::Context context;
    std::map<size_t, bool> slots;
    find_wildcards(identity.before, slots);
    Bindings bindings;
    for (const auto& [slot, is_condition] : slots) {
        bindings.values[slot] = context.variable(is_condition ? Type(Scalar::Bool) : type);
    }
    const auto build = [&](const Pattern& pattern) {
        return instantiate(pattern, bindings, context, type);
    };

    Claim claim;
    std::vector<Pattern> conditions;
    if (identity.condition) conditions.push_back(*identity.condition);
    while (!conditions.empty()) {
        const Pattern next = conditions.back();
        conditions.pop_back();
        const std::vector<Pattern>& parts = next.operands;
        if (next.kind == Pattern::Kind::NoWrap) {
            claim.assume(claim.no_wrap(parts[0].op, build(parts[0].operands[0]),
                                       build(parts[0].operands[1])));
        } else if (next.kind == Pattern::Kind::MultipleOf) {
            claim.assume(
                claim.holds((0 < build(parts[1])) & eq(mod(build(parts[0]), build(parts[1])), 0)));
        } else if (next.op == Op::And) {
            conditions.insert(conditions.end(), parts.begin(), parts.end());
        } else {
            claim.assume(claim.holds(build(next)));
        }
    }
    const Value before = build(identity.before);
    return claim.are_equal(before, instantiate(identity.after, bindings, context, before.type()),
                           effort);
}

// Tries every binding of 8-bit integers, giving up on one as soon as a condition rules it out.
class Exhaustion {
public:
    Exhaustion(const Identity& identity, Scalar type) : identity_(identity), type_(type) {
        std::map<size_t, bool> slots;
        find_wildcards(identity.before, slots);
        // Literals come first and x last, since conditions say most about the former.
        for (const size_t slot : {3, 4, 5, 6, 7, 2, 1, 0}) {
            if (slots.contains(slot)) slots_.emplace_back(slot, slots[slot]);
        }
    }

    bool holds(size_t bound = 0) {
        if (identity_.condition && rules_out(*identity_.condition)) return true;
        if (bound == slots_.size()) return value_of(identity_.before) == value_of(identity_.after);
        const auto [slot, is_condition] = slots_[bound];
        bool all = true;
        for (uint64_t bits = 0; all && bits < (is_condition ? 2 : 256); ++bits) {
            lanes_[slot] = ir::normalize(type_, bits);
            all = holds(bound + 1);
        }
        lanes_[slot].reset();
        return all;
    }

private:
    bool rules_out(const Pattern& condition) const {
        if (condition.op != Op::And) return value_of(condition) == 0;
        return rules_out(condition.operands[0]) || rules_out(condition.operands[1]);
    }

    std::optional<uint64_t> value_of(const Pattern& pattern,
                                     std::optional<Scalar> wider = {}) const {
        if (pattern.kind == Pattern::Kind::Number)
            return ir::normalize(type_, static_cast<int64_t>(pattern.number));
        if (pattern.operands.empty()) return lanes_[pattern.slot];
        std::array<uint64_t, 3> in{};
        for (size_t k = 0; k < pattern.operands.size(); ++k) {
            const auto operand = value_of(pattern.operands[k]);
            if (!operand) return std::nullopt;
            in[k] = *operand;
        }
        const auto divisor = static_cast<int64_t>(in[1]);
        if (pattern.kind == Pattern::Kind::NoWrap)
            return in[0] == value_of(pattern.operands[0], Scalar::I64);
        if (pattern.kind == Pattern::Kind::MultipleOf)
            return divisor > 0 && static_cast<int64_t>(in[0]) % divisor == 0;
        const Scalar type = wider.value_or(type_);
        return ir::evaluate(pattern.op, type, type, {in.data(), pattern.operands.size()});
    }

    const Identity& identity_;
    Scalar type_;
    std::vector<std::pair<size_t, bool>> slots_;
    std::array<std::optional<uint64_t>, Pattern::max_wildcards> lanes_;
};

bool holds_on_special_floats(const Identity& identity, Scalar type) {
    const bool is_single = type == Scalar::F32;
    const double tiny = is_single ? 0x1p-149 : 0x1p-1074;
    const double huge = is_single ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
    const std::array specials{0.0,   -0.0, 1.0,   -1.0,     0.1,       3.0,         tiny,
                              -tiny, huge, -huge, HUGE_VAL, -HUGE_VAL, std::nan("")};
    std::map<size_t, bool> slots;
    find_wildcards(identity.before, slots);
    size_t combinations = 1;
    for (const auto& [slot, is_condition] : slots)
        combinations *= is_condition ? 2 : specials.size();

    ir::Context context;
    for (size_t combination = 0; combination < combinations; ++combination) {
        Bindings bindings;
        size_t digits = combination;
        for (const auto& [slot, is_condition] : slots) {
            const size_t base = is_condition ? 2 : specials.size();
            bindings.values[slot] = is_condition ? context.boolean(digits % base != 0)
                                                 : context.real(type, specials[digits % base]);
            digits /= base;
        }
        const Value before = instantiate(identity.before, bindings, context, type);
        const Value after = instantiate(identity.after, bindings, context, before.type());
        const bool are_nan =
            std::isnan(before.as_float().value_or(0)) && std::isnan(after.as_float().value_or(0));
        if (!before.is(after) && !are_nan) return false;
    }
    return true;
}

constexpr int quick_effort = 60000;

// Z3 gives up on some products and quotients of 64 bits. Those are tried on all 8-bit values.
TEST(Proofs, IdentitiesHoldOverWrappingIntegers) {
    std::vector<Scalar> types{Scalar::Bool, Scalar::I64, Scalar::U64};
    if (effort(1) > 1)
        types.insert(types.end(), {Scalar::I16, Scalar::U16, Scalar::I32, Scalar::U32});
    int identities = 0;
    std::string only_at_8_bits;
    for (const Rule& rule : value_rules()) {
        if (!rule.identity || rule.domain == Floats) continue;
        ++identities;
        bool gave_up = false;
        for (const Type type : types) {
            if (!(rule.domain & domain_of(type))) continue;
            const bool divides = rule.text.find_first_of("%/") != std::string::npos;
            Verdict verdict =
                prove(*rule.identity, type, quick_effort * effort(1) * (divides ? 1 : 100));
            if (verdict == Verdict::Unknown) {
                gave_up = true;
                const bool holds =
                    Exhaustion(*rule.identity, ir::integer_scalar(8, type.is_signed())).holds();
                verdict = holds ? Verdict::Proved : Verdict::Refuted;
            }
            EXPECT_EQ(verdict, Verdict::Proved)
                << rule.name << " on " << to_string(type) << ": " << rule.text;
        }
        if (gave_up) only_at_8_bits += fmt::format(" {}", rule.name);
    }
    std::cout << identities << " identities; proved only at 8 bits:" << only_at_8_bits << "\n";
}

TEST(Proofs, IdentitiesHoldOverSpecialFloats) {
    for (const Rule& rule : value_rules()) {
        if (!rule.identity || !(rule.domain & Floats)) continue;
        ASSERT_FALSE(rule.identity->condition) << "this test ignores conditions: " << rule.name;
        for (const Scalar type : {Scalar::F32, Scalar::F64}) {
            EXPECT_TRUE(holds_on_special_floats(*rule.identity, type))
                << rule.name << ": " << rule.text;
        }
    }
}

TEST(Proofs, UnsoundRulesAreCaught) {
    using namespace notation;
    const Identity wrong_for_integers[] = {
        {floordiv(x, x), 1},
        {x + 1 < y, x < y - 1},
        {floordiv(x * 2, 2), x},
        {x % y, x, x < y},
        {floordiv(floordiv(x, a), b), floordiv(x, a * b), (0 < a) & (0 < b)},
    };
    for (const Identity& identity : wrong_for_integers) {
        EXPECT_EQ(prove(identity, Scalar::I8, 10 * quick_effort), Verdict::Refuted)
            << to_string(identity.before);
        EXPECT_FALSE(Exhaustion(identity, Scalar::I8).holds()) << to_string(identity.before);
    }
    const Identity wrong_for_floats[] = {
        {x + 0.0, x},          {x * 0, 0},         {x - x, 0},
        {0.0 - x, -x},         {~(x < y), y <= x}, {(x + y) + z, x + (y + z)},
        {max(x, y), max(y, x)}};
    for (const Identity& identity : wrong_for_floats) {
        EXPECT_FALSE(holds_on_special_floats(identity, Scalar::F64)) << to_string(identity.before);
    }
}

// A rule that walks a whole sum has no one statement to prove. Instead each rewrite that it makes
// of random 8-bit expressions is proved, for all values of the variables.
TEST(Proofs, EachRewriteByAProcedureHolds) {
    const int wanted = 8 * effort(1);
    std::map<std::string_view, int> proofs;
    for (const Rule& rule : value_rules()) {
        const bool is_for_casts_of_floats = rule.name == "merge-bitcasts";
        if (rule.procedure && (rule.domain & (Integers | Bools)) && !is_for_casts_of_floats)
            proofs[rule.name] = 0;
    }
    // The generator makes no powers, excesses, floats or data. The examples check their rules.
    proofs.erase("integer-power");
    proofs.erase("repeated-selects");
    proofs.erase("exact-mixed-comparison");
    proofs.erase("no-excess");
    proofs.erase("either-literal");
    proofs.erase("never-negative");

    Trace trace;
    trace.observer = [&](const Rewrite& rewrite) {
        const auto count = proofs.find(rewrite.rule);
        if (count == proofs.end() || count->second >= wanted) return;

        Claim claim;
        for (const Value assumption : rewrite.assumptions) claim.assume(claim.holds(assumption));
        const Verdict verdict = claim.are_equal(rewrite.before, rewrite.after, 10 * quick_effort);
        count->second += verdict == Verdict::Proved;
        EXPECT_NE(verdict, Verdict::Refuted) << rewrite.rule << ": " << ir::print(rewrite.before)
                                             << " -> " << ir::print(rewrite.after);
    };
    const Seeds seeds(4000);
    for (int seed = seeds.first; seed < seeds.end; ++seed) {
        ir::Kernel kernel =
            random_expression(seed, seed % 3 == 0 ? Scalar::U8 : Scalar::I8, seed % 8 == 0);
        simplify_traced(kernel, {}, trace);
    }
    // Shapes that random expressions seldom have.
    for (const std::string_view rare : {
             "ne(cast<i8>(lt(%x, %y)), 0:i8)",
             "add(mul(floordiv(%x, 8:i8), 8:i8), mod(%x, 8:i8))",
             "add(mul(mod(floordiv(%x, 4:i8), 3:i8), 4:i8), mod(%x, 4:i8))",
             "select(lt(0:i8, add(%a, %b)), min(max(%a, %b), 1:i8), %x)",
         }) {
        ir::Kernel kernel = ir::parse(fmt::format(
            "lanefold ir 1 kernel k(%x: i8, %y: i8, %a: i8 within [0, 9], %b: i8 within [0, 9]) "
            "{{ yield {} }}",
            rare));
        simplify_traced(kernel, {}, trace);
    }
    int total = 0;
    for (const auto& [name, count] : proofs) {
        EXPECT_GT(count, 0) << name;
        total += count;
    }
    std::cout << total << " rewrites by " << proofs.size() << " procedures\n";
}

}  // namespace
}  // namespace lanefold::simplify
