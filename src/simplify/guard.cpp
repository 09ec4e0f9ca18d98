// The `guard` pass. It needs a simplified kernel, and rewrites each nest as
//
//     if ~ok @rare { the nest as it was } else { the nest without the checks that `ok` implies }
//
// `ok` is sufficient, never necessary, so a nest that fails it is slow but right. The work lies in
// asking for nothing that ordinary inputs would fail. Checks that need values from inside a nest
// are guarded in the same way at an inner loop.
#include <algorithm>
#include <utility>

#include "ir/operations.h"
#include "simplify/check_report.h"
#include "simplify/invariant_loads.h"
#include "simplify/overlap.h"
#include "simplify/passes.h"
#include "simplify/preconditions.h"
#include "simplify/scales.h"
#include "simplify/simplifier.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Polynomial;
using ir::Block;
using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;

// Each level copies the loops beneath it, so there is a limit to how many may.
constexpr int max_nested_guards = 4;
constexpr int max_loop_depth = 16;

// If the nest takes an index apart into a quotient and a remainder, all the digits of its indices.
ir::Values digits_in(const Statement& nest, const ir::ValueSet& indices, ir::DependsOn& varies) {
    ir::ValueSet seen;
    ir::ValueSet is_digit;
    ir::Values digits;
    const auto is_seen = [&](Value node) { return seen.contains(node); };
    ir::for_each_use(nest.body(), [&](Value use) {
        ir::post_order(use, is_seen, [&](Value node) {
            seen.insert(node);
            if ((node.is(Op::FloorDiv) || node.is(Op::Mod)) &&
                (indices.contains(node[0]) || is_digit.contains(node[0])) && !varies(node[1])) {
                is_digit.insert(node);
                digits.push_back(node);
            }
        });
    });
    const auto has_quotient = [&](Value digit) {
        return digit.is(Op::Mod) && is_digit.contains(floordiv(digit[0], digit[1]));
    };
    return std::ranges::any_of(digits, has_quotient) ? digits : ir::Values{};
}

// What must hold for Facts to read the nest's subscripts, bounds and conditions as polynomials.
Value size_conditions(const Statement& nest, Facts& facts, ir::DependsOn& varies,
                      ir::Context& context) {
    SizeLimits limits(facts, varies);
    ir::ValueSet indices;
    ir::Values positions;
    const auto gather = [&](const Statement& statement) {
        if (statement.is_access()) {
            positions.insert(positions.end(), statement.subscripts().begin(),
                             statement.subscripts().end());
        } else if (statement.is(Kind::For)) {
            limits.add_loop(statement);
            indices.insert(statement.index());
            for (const Value bound : {statement.begin(), statement.end()}) {
                if (!bound.operands().empty()) positions.push_back(bound);
            }
        }
    };
    gather(nest);
    ir::walk(nest.body(), gather);
    for (const Value digit : digits_in(nest, indices, varies)) {
        if (digit[1].is(Op::Literal)) continue;
        positions.push_back(digit);
        // `unflatten` has to see that one divisor is a multiple of another.
        if (const auto divisor = Polynomial::of(digit[1]); divisor.degree() <= 3)
            limits.limit(divisor);
    }

    Value signs = context.boolean(true);
    const auto ask = [&](Value condition) {
        if (!facts.decide(condition) && !typical(condition).is_false()) signs = signs & condition;
    };
    ir::DependsOn moves(indices);
    ir::ValueSet seen;
    const auto is_seen = [&](Value node) { return seen.contains(node); };
    for (const Value position : positions) {
        limits.limit(position);
        ir::post_order(position, is_seen, [&](Value node) {
            seen.insert(node);
            if (node.operands().size() != 2 || varies(node[1]) == varies(node[0])) return;
            const Value fixed = node[varies(node[0]) ? 1 : 0];
            if (node.is(Op::And) && node.type().is_integer()) ask(0 <= fixed);
            if ((node.is(Op::FloorDiv) || node.is(Op::Mod)) && fixed.is(node[1])) ask(0 < fixed);
        });
    }

    // Elsewhere a product is as likely a hash that is meant to wrap, so only linear sums count.
    const auto is_linear_in_indices = [&](Value value) {
        const Polynomial sum = Polynomial::of(value);
        const ir::Values atoms = sum.atoms();
        return sum.degree() == 1 && moves(value) &&
               std::all_of(atoms.begin(), atoms.end(),
                           [&](Value atom) { return indices.contains(atom) || !varies(atom); });
    };
    ir::for_each_use(nest.body(), [&](Value use) {
        ir::post_order(use, is_seen, [&](Value node) {
            seen.insert(node);
            const bool compares = ir::is_comparison(node.op()) && node[0].type().is_integer();
            const bool converts =
                node.is(Op::Cast) && node.type().is_float() && node[0].type().is_integer();
            if (converts && is_linear_in_indices(node[0])) limits.limit(node[0]);
            if (!compares || !moves(node)) return;
            for (const Value side : node.operands()) {
                if (!side.operands().empty() && (!varies(side) || is_linear_in_indices(side)) &&
                    Polynomial::of(side).degree() == 1) {
                    limits.limit(side);
                }
            }
        });
    });
    return limits.condition(context) & signs;
}

// The clauses that each run of a block checks, whichever way its branches go.
ir::ValueSet checked_on_every_path(const Block& block) {
    ir::ValueSet clauses;
    for (const Statement& statement : block.statements) {
        if (statement.is(Kind::Check)) {
            for (const Value clause : analysis::clauses_of(statement.condition()))
                clauses.insert(clause);
        } else if (statement.is(Kind::If)) {
            const ir::ValueSet otherwise = checked_on_every_path(statement.blocks[1]);
            for (const Value clause : checked_on_every_path(statement.blocks[0])) {
                if (otherwise.contains(clause)) clauses.insert(clause);
            }
        }
    }
    return clauses;
}

// Removes from a nest what a test before it can decide, and returns that test.
class CheckHoister {
public:
    CheckHoister(ir::Kernel& kernel, Facts& facts, ir::DependsOn& varies)
        : kernel_(kernel),
          context_(*kernel.context),
          facts_(facts),
          varies_(varies),
          preconditions_(facts, varies) {}

    Value hoist(Statement& nest) { return within(nest, 0, Certainty::Always); }
    bool has_changed() const { return has_changed_; }

private:
    // Whether a statement runs in every trip that the facts in scope allow.
    enum class Certainty : uint8_t { Always, UnderCondition, UnlessExited };

    Value within(Statement& owner, size_t side, Certainty certainty) {
        const Facts::Scope scope(facts_);
        facts_.enter(owner, side);
        Value skipped = context_.boolean(false);
        if (owner.is(Kind::For)) {
            preconditions_.add_index(owner.index());
            assume_last_index(owner);

        } else if (owner.is(Kind::If)) {
            for (const Value clause :
                 analysis::clauses_of(owner.condition(), side == 0 ? Op::And : Op::Or)) {
                if (varies_(clause)) {
                    certainty = std::max(certainty, Certainty::UnderCondition);
                } else {
                    skipped = skipped | (side == 0 ? ~clause : clause);
                }
            }
        }
        // An Exit further down ends the later trips of everything in the body.
        if (owner.is_loop() && exits_early(owner)) certainty = Certainty::UnlessExited;
        if (owner.is_loop() && certainty == Certainty::Always)
            unavoidable_.merge(checked_on_every_path(owner.body()));
        return skipped | in_block(owner.blocks[side], certainty);
    }

    // In range(0, n, 2) the index may stop short of n - 1, and a[i + 1] relies on that.
    void assume_last_index(const Statement& loop) {
        const Value step = loop.step();
        if (step.as_integer() == 1 || step.as_integer() == -1) return;
        Value last = loop.begin() + (trip_count(loop.begin(), loop.end(), step) - 1) * step;
        if (step.as_integer() > 0 && facts_.is_exact(loop.end() - loop.begin() - 1)) {
            last = loop.begin() + floordiv(loop.end() - loop.begin() - 1, step) * step;
        }
        const auto rises = facts_.decide(0 < step);
        if (rises != false)
            facts_.assume(loop.index() <= (rises ? last : maximum(loop.begin(), last)));
        if (rises != true)
            facts_.assume((rises ? last : minimum(loop.begin(), last)) <= loop.index());
    }

    Value in_block(Block& block, Certainty certainty) {
        ir::Values demands;
        ir::ValueSet demanded;
        const auto demand = [&](Value condition) {
            if (demanded.insert(condition).second) demands.push_back(condition);
        };
        for (Statement& statement : block.statements) {
            context_.position = statement.position;
            if (statement.is(Kind::Check)) demand(hoist_check(statement, certainty));
            if (statement.is_access()) demand(drop_wrapping(statement));
            const bool is_avoided = is_a_fixed_detour(statement);
            if (is_avoided) demand(~statement.condition());
            for (size_t side = is_avoided ? 1 : 0; side < statement.blocks.size(); ++side) {
                demand(within(statement, side, certainty));
            }
            if (is_avoided) {
                statement.operands[0] = context_.boolean(false);
                has_changed_ = true;
            }
            // What one check says of two extents would only add alternatives to the next.
            if (!statement.is(Kind::Check)) facts_.pass(statement);
        }
        std::erase_if(block.statements, [](const Statement& statement) {
            return statement.is(Kind::Check) && statement.condition().is_true();
        });
        return join(context_, demands);
    }

    // A rare branch to plain loops, which every trip would take or none.
    bool is_a_fixed_detour(const Statement& statement) {
        return statement.is(Kind::If) && statement.rare && !varies_(statement.condition()) &&
               std::ranges::any_of(statement.blocks[0].statements, &Statement::plain);
    }

    // A check that may be skipped can be right although its demand fails: a[i + 1] under an `if`
    // that is false for the last i, or a search that breaks before the end of a shorter array.
    static bool is_likely(Value demand, Certainty certainty) {
        if (demand.is_false()) return false;
        if (certainty == Certainty::Always || !typical(demand).is_false()) return true;
        return certainty == Certainty::UnderCondition && !is_near_miss(demand);
    }

    static bool is_near_miss(Value demand) {
        constexpr int64_t margin = 16;
        ir::ValueSet nodes;
        ir::collect(demand, nodes);
        return std::any_of(nodes.begin(), nodes.end(), [](Value node) {
            if (!node.is(Op::Le) || node[0].as_integer() != 0) return false;
            const auto slack = typical(node[1]).as_integer();
            return slack < 0 && slack >= -margin;
        });
    }

    static bool has_alternatives(Value clause) {
        return clause.is(Op::Or) || (clause.is(Op::Not) && clause[0].is(Op::And));
    }

    Value hoist_check(Statement& check, Certainty certainty) {
        Value demands = context_.boolean(true);
        // The user's own checks say nothing about which side is the usual one.
        const bool is_users = check.error != ir::Error::Index &&
                              check.error != ir::Error::ZeroDivision &&
                              check.error != ir::Error::Overflow;
        ir::Values kept;
        for (const Value clause : analysis::clauses_of(check.condition())) {
            const bool is_choice = has_alternatives(clause) && varies_(clause);
            const bool is_optional = certainty != Certainty::Always || is_choice;
            const Value demand =
                is_users && is_optional ? context_.boolean(false) : preconditions_.implying(clause);
            // Its demand may be just a way round the test, as that of an empty array is.
            const bool may_be_evasion = is_choice && check.error != ir::Error::Index;
            if (is_likely(demand, may_be_evasion                  ? Certainty::UnlessExited
                                  : unavoidable_.contains(clause) ? Certainty::Always
                                                                  : certainty)) {
                demands = demands & demand;
                has_changed_ = true;
            } else {
                kept.push_back(clause);
            }
        }
        check.set_condition(join(context_, kept));
        if (kept.empty()) (demands.is_true() ? note_proved : note_hoisted)(kernel_, check);
        return demands;
    }

    // Replaces i < 0 ? i + n : i by i, unless the subscript looks meant to go below 0.
    Value drop_wrapping(Statement& access) {
        const Facts::Scope scope(facts_);
        facts_.assume(access.gate());
        Value demands = context_.boolean(true);
        for (Value& subscript : std::span(access.operands).subspan(3)) {
            for (const Value atom : Polynomial::of(subscript).atoms()) {
                if (!atom.is(Op::Select) || !varies_(atom[0])) continue;
                for (const bool holds : {false, true}) {
                    const Value plain = atom[holds ? 1 : 2];
                    const std::vector<Polynomial> gap = facts_.constraints_from(atom[0], holds);
                    if (gap.size() != 1 || !is_sign_test(gap[0], plain)) continue;
                    const Value demand = preconditions_.implying(atom[0], holds);
                    if (demand.is_false() || typical(demand).is_false()) continue;
                    ir::Substitution unwrapped;
                    unwrapped.set(atom, plain);
                    subscript = unwrapped(subscript);
                    demands = demands & demand;
                    has_changed_ = true;
                }
            }
        }
        return demands;
    }

    // Whether gap >= 0 says that the value is not negative.
    bool is_sign_test(const Polynomial& gap, Value value) {
        const Polynomial form = facts_.exact_form(value);
        const auto says_the_same = [&](const Polynomial& given, const Polynomial& claim) {
            const Facts::Scope scope(facts_);
            facts_.assume_nonnegative(given);
            return facts_.proves_nonnegative(claim);
        };
        return gap == form || (says_the_same(gap, form) && says_the_same(form, gap));
    }

    ir::Kernel& kernel_;
    ir::Context& context_;
    Facts& facts_;
    ir::DependsOn& varies_;
    Preconditions preconditions_;
    ir::ValueSet unavoidable_;  // clauses
    bool has_changed_ = false;
};

class Guard {
public:
    Guard(ir::Kernel& kernel, const target::Settings& settings)
        : kernel_(kernel), context_(*kernel.context), settings_(settings), origins_(kernel) {}

    struct Nesting {
        int loops = 0;
        int guards = 0;
    };

    void run(Block& block, Nesting nesting) {
        std::vector<Statement> statements = std::exchange(block.statements, {});
        for (Statement& statement : statements) {
            if (statement.is_loop() && !statement.plain && nesting.loops < max_loop_depth) {
                if (nesting.loops > 0) {
                    // In x[start[i] + j], a test ahead of the loop over j needs start[i].
                    if (statement.no_overlap && may_wrap_or_raise(statement))
                        lift_invariant_loads(context_, statement, block);
                    lift_invariant_checks(statement, block);
                }
                guard_loop(statement, nesting, block);
            } else if (!statement.is_loop()) {
                descend(statement, nesting);
            }
            facts_.pass(statement);
            block.statements.push_back(std::move(statement));
        }
    }

private:
    void descend(Statement& statement, Nesting nesting) {
        for (size_t side = 0; side < statement.blocks.size(); ++side) {
            const Facts::Scope scope(facts_);
            facts_.enter(statement, side);
            run(statement.blocks[side], nesting);
        }
    }

    // A check that the first trip would make first, with the same operands as every other, needs
    // no second copy of the loop.
    void lift_invariant_checks(Statement& loop, Block& before) {
        ir::DependsOn varies(defined_within(loop));
        auto& body = loop.body().statements;
        for (auto next = body.begin(); next != body.end();) {
            // The caller sees what was done to its containers before the check failed.
            const bool may_be_passed = next->is(Kind::Store) && !loop.serial &&
                                       ir::owner_of(address_of(next->array())) == 0;
            if (next->is(Kind::Load) || may_be_passed) {
                ++next;
                continue;
            }
            if (!next->is(Kind::Check) ||
                std::any_of(next->operands.begin(), next->operands.end(), std::ref(varies))) {
                return;
            }
            if (loop.is(Kind::For)) next->set_condition(~runs(loop) | next->condition());
            before.statements.push_back(std::move(*next));
            next = body.erase(next);
        }
    }

    void guard_loop(Statement& loop, Nesting nesting, Block& before) {
        context_.position = loop.position;
        const Facts::Scope scope(facts_);
        const bool has_work = nesting.loops == 0 || !loop.no_overlap || may_wrap_or_raise(loop);
        Value ok = context_.boolean(true);
        Statement plain = {};
        if (has_work && nesting.guards < max_nested_guards) {
            plain = loop;
            ok = make_fast(loop, nesting.loops == 0);
            if (nesting.loops == 0 && loop.no_overlap && assumes_scales(settings_.machine)) {
                ir::Builder scans(context_, before);
                ok = ok & assume_usual_scales(loop, facts_, scans);
            }
        }
        ++nesting.loops;
        nesting.guards += !ok.is_true();
        descend(loop, nesting);
        if (ok.is_true()) return;

        ir::Substitution fresh;
        plain = clone(plain, fresh);
        leave_plain(plain);
        Statement choice{Kind::If, {~ok}, loop.results, {Block{}, Block{}}, loop.position, true};
        for (Value& result : loop.results) result = fresh_like(result);
        for (size_t side = 0; side < 2; ++side) {
            Statement& version = side == 0 ? plain : loop;
            choice.blocks[side].yields = version.results;
            choice.blocks[side].statements.push_back(std::move(version));
        }
        loop = std::move(choice);
    }

    static bool may_wrap_or_raise(const Statement& loop) {
        bool found = false;
        ir::walk(loop.body(), [&](const Statement& statement) {
            found |= statement.is(Kind::Check);
            if (!statement.is_access()) return;
            for (const Value subscript : statement.subscripts()) found |= subscript.is(Op::Select);
        });
        return found;
    }

    // Changes the loop to rely on the condition that it returns, and assumes that condition.
    Value make_fast(Statement& loop, bool is_outermost) {
        ir::DependsOn varies(defined_within(loop));
        const Value sizes = size_conditions(loop, facts_, varies, context_);
        Value bounds;
        bool has_changed = false;
        {
            const Facts::Scope scope(facts_);
            facts_.assume(sizes);
            CheckHoister hoister(kernel_, facts_, varies);
            bounds = hoister.hoist(loop);
            has_changed = hoister.has_changed();
        }
        context_.position = loop.position;
        Value ok = context_.boolean(true);
        if (has_changed || is_outermost) {
            facts_.assume(sizes);
            ok = sizes & bounds;
        }
        if (loop.no_overlap) return ok;
        const Value apart = no_overlap_test(loop, varies, origins_, settings_, context_);
        if (!apart) return ok;
        loop.no_overlap = true;
        ir::walk(loop.body(), [](Statement& inner) { inner.no_overlap |= inner.is_loop(); });
        return ok & apart;
    }

    ir::Kernel& kernel_;
    ir::Context& context_;
    const target::Settings& settings_;
    Origins origins_;
    Facts facts_;
};

}  // namespace

void guard(ir::Kernel& kernel, const target::Settings& settings) {
    const ir::Position outer = kernel.context->position;
    Guard(kernel, settings).run(kernel.body, {});
    summarize_checks(kernel);
    kernel.context->position = outer;
}

}  // namespace lanefold::simplify
