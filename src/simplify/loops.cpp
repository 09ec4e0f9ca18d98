// The rules for loops: those with no trip or one, counting Whiles, and accumulators whose values
// have a closed form.
#include <algorithm>
#include <utility>

#include "analysis/reduction.h"
#include "ir/operations.h"
#include "simplify/simplifier.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Polynomial;
using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;

constexpr int most_nodes_folded = 32;

// What stands in for a loop's old results.
using Replacements = std::vector<std::pair<Value, Value>>;

class AccumulatorRules {
public:
    AccumulatorRules(Statement& loop, Rewriter& rewriter, Trace& trace, Replacements& replacements)
        : loop_(loop),
          rewriter_(rewriter),
          facts_(rewriter.facts()),
          trace_(trace),
          replacements_(replacements),
          inner_(defined_within(loop)),
          varies_(inner_),
          runs_to_end_(loop.is(Kind::For) && !exits_early(loop)) {
        ir::for_each_use(loop.body(), [&](Value use) { ir::collect(use, used_); });
        choices_ = ir::choices_in(loop.body());
    }

    void run() {
        bool changed = false;
        for (size_t k = 0; k < loop_.accumulators().size(); ++k) {
            if (accumulator(k).type().is_vector()) continue;
            changed |= constant(k) || (loop_.is(Kind::For) && closed_form(k));
        }
        if (changed) in_body_.apply(loop_.body());
        if (!changed && loop_.is(Kind::While)) counted_while();
    }

private:
    Value accumulator(size_t k) const { return loop_.accumulators()[k]; }
    Value& initial(size_t k) { return loop_.operands[k + (loop_.is(Kind::For) ? 3 : 0)]; }
    Value& yield(size_t k) { return loop_.body().yields[k]; }
    bool admits(Step step) { return simplify::admits(trace_, step, loop_.position); }

    // Gives the loop a new result, so that the old one can stand for something else.
    Value detach_result(size_t k) {
        const Value old = loop_.results[k];
        loop_.results[k] = old.context().variable(old.type(), old.name());
        rewriter_.mark(loop_.results[k],
                       HasData | (rewriter_.has(old, HasInvalid) ? HasInvalid : 0));
        return old;
    }
    void replace_result(size_t k, Value value) {
        replacements_.emplace_back(detach_result(k), value);
    }

    // Whether a literal start comes out of a trip as it went in, as 0 does from 0.9 * level.
    bool is_a_fixed_point(size_t k) {
        if (!initial(k).is(Op::Literal) || rewriter_.has(yield(k), HasInvalid)) return false;
        int budget = most_nodes_folded;
        const Value after = folded(yield(k), k, budget);
        return after && after.is(initial(k));
    }

    // The literal that the value is on every path while the accumulator has its start, or null.
    Value folded(Value value, size_t k, int& budget) {
        if (value.is(accumulator(k))) return initial(k);
        if (value.is(Op::Literal)) return value;
        const auto choice = choices_.find(value);
        if (--budget < 0 || (value.operands().empty() && choice == choices_.end())) return {};
        const bool chooses = value.is(Op::Select) || choice != choices_.end();
        ir::Values parts;
        for (const Value part : choice != choices_.end() ? std::span<const Value>(choice->second)
                                                         : value.operands().subspan(chooses)) {
            if (!parts.emplace_back(folded(part, k, budget))) return {};
        }
        if (chooses) return parts[0].is(parts[1]) ? parts[0] : Value();
        const Value result = remake(value, parts);
        return result.is(Op::Literal) ? result : Value();
    }

    bool constant(size_t k) {
        const auto is_unchanged = [&](Value value) {
            return value.is(accumulator(k)) || value.is(initial(k));
        };
        if (!is_unchanged(yield(k)) && !is_a_fixed_point(k)) return false;
        const auto& body = loop_.body().statements;
        const bool ends_unchanged = std::all_of(body.begin(), body.end(), [&](const Statement& s) {
            return !s.is(Kind::Exit) || is_unchanged(s.operands[1 + k]);
        });
        if (!(ends_unchanged || used_.contains(accumulator(k))) ||
            !admits(Step::ConstantAccumulator)) {
            return false;
        }
        in_body_.set(accumulator(k), initial(k));
        if (ends_unchanged) replace_result(k, initial(k));
        return true;
    }

    bool closed_form(size_t k) {
        if (rewriter_.has(yield(k), HasInvalid)) return gate_out(k);
        if (rewriter_.has(loop_.begin(), HasInvalid) || rewriter_.has(loop_.end(), HasInvalid) ||
            rewriter_.has(initial(k), HasInvalid) || !loop_.step().is(Op::Literal)) {
            return false;
        }
        return induction(k) || first_trip(k) || last_value(k) || improved(k) || factor_out(k);
    }

    // The number of steps from the first index to `index`, rounded up; null if that may wrap.
    Value steps_to(Value index) {
        const int64_t step = *loop_.step().as_integer();
        const Value distance = step > 0 ? index - loop_.begin() : loop_.begin() - index;
        if (step == 1 || step == -1) return distance;
        const Polynomial span = facts_.exact_form(loop_.end()) - facts_.exact_form(loop_.begin());
        const ir::Type type = index.type();
        if (!facts_.fits(span + step, type) || !facts_.fits(-span - step, type) ||
            !facts_.fits(-Polynomial(step), type)) {
            return {};
        }
        return ceildiv(distance, std::abs(step));
    }

    bool induction(size_t k) {
        const ir::Type type = accumulator(k).type();
        // A narrower index may wrap in counting its own trips.
        if (!type.is_integer() || type.bits() > loop_.index().type().bits()) return false;
        const Polynomial stride = Polynomial::of(yield(k)) - Polynomial::atom(accumulator(k));
        const ir::Values atoms = stride.atoms();
        if (!stride.is_valid() || std::any_of(atoms.begin(), atoms.end(), std::ref(varies_))) {
            return false;
        }
        const Value trips = steps_to(loop_.end());
        if (!trips || !admits(Step::Induction)) return false;
        const auto after = [&](Value steps) {
            return initial(k) + stride.to_value(trips.context(), type) * cast(type.scalar, steps);
        };
        in_body_.set(accumulator(k), after(steps_to(loop_.index())));
        if (runs_to_end_) replace_result(k, after(select(runs(loop_), trips, 0)));
        return true;
    }

    // As the flag of a variable that the first trip gives another type.
    bool first_trip(size_t k) {
        if (!yield(k).type().is_bool() || !yield(k).is(Op::Literal) ||
            !used_.contains(accumulator(k)) || !admits(Step::FirstTrip))
            return false;
        const Value is_first = loop_.step().as_integer() > 0 ? loop_.index() <= loop_.begin()
                                                             : loop_.begin() <= loop_.index();
        in_body_.set(accumulator(k), select(is_first, initial(k), yield(k)));
        return true;
    }

    bool last_value(size_t k) {
        if (!runs_to_end_) return false;
        if (!varies_apart_from_index_) {
            ir::ValueSet others = inner_;
            others.erase(loop_.index());
            varies_apart_from_index_.emplace(others);
        }
        // While the body reads the accumulator it stays anyway, and so may its result.
        if (used_.contains(accumulator(k)) || (*varies_apart_from_index_)(yield(k))) return false;
        const Value trips = steps_to(loop_.end());
        if (!trips || !admits(Step::LastValue)) return false;
        ir::Substitution at_last;
        at_last.set(loop_.index(), loop_.begin() + (trips - 1) * loop_.step());
        replace_result(k, select(runs(loop_), at_last(yield(k)), initial(k)));
        return true;
    }

    bool only_feeds_itself(size_t k, Value term) {
        ir::DependsOn reads(accumulator(k));
        const Value own = std::exchange(yield(k), term);
        bool is_read = false;
        ir::for_each_use(loop_.body(), [&](Value use) { is_read |= reads(use); });
        yield(k) = own;
        return !is_read;
    }

    // As the flag of a variable that has its first type until something beats it.
    bool improved(size_t k) {
        const Value last = runs_to_end_ ? analysis::flag_from_extreme(loop_, k) : Value();
        if (!last || !only_feeds_itself(k, initial(k)) || !admits(Step::Improved)) return false;
        replace_result(k, last);
        return true;
    }

    bool factor_out(size_t k) {
        const Value update = yield(k);
        const bool is_sum = update.is(Op::Add);
        if (!runs_to_end_ || !update.type().is_integer() || !(is_sum || update.is(Op::Max)) ||
            !(update[0].is(accumulator(k)) || update[1].is(accumulator(k)))) {
            return false;
        }
        const Value product = update[update[0].is(accumulator(k)) ? 1 : 0];
        if (!product.is(Op::Mul) || varies_(product[0]) == varies_(product[1])) return false;
        const Value factor = product[varies_(product[0]) ? 1 : 0];
        const Value term = product[varies_(product[0]) ? 0 : 1];
        const ir::Type type = update.type();
        const bool keeps_order =
            facts_.rough_interval(factor).min >= 0 &&
            (facts_.rough_interval(factor) * facts_.rough_interval(term)).fits(type);
        if (!(is_sum || keeps_order) || !only_feeds_itself(k, term) ||
            !admits(is_sum ? Step::FactorOutOfSum : Step::FactorOutOfMaximum)) {
            return false;
        }

        const auto least = static_cast<int64_t>(analysis::Interval::of(type).min);
        const Value start =
            std::exchange(initial(k), term.context().integer(type, is_sum ? 0 : least));
        const Value inner = term.context().variable(type, accumulator(k).name());
        loop_.body().arguments[k + 1] = inner;
        yield(k) = ir::binary(update.op(), inner, term);
        const Value old = detach_result(k);
        const Value whole = ir::binary(update.op(), start, loop_.results[k] * factor);
        // A factor that was loaded for this loop alone may be invalid where it has no trips.
        const bool is_always_right = is_sum && !rewriter_.has(factor, HasData);
        replacements_.emplace_back(old,
                                   is_always_right ? whole : select(runs(loop_), whole, start));
        return true;
    }

    bool gate_out(size_t k) {
        const Value update = yield(k);
        if (!runs_to_end_ || !is_gated(update) || rewriter_.has(update[0], HasInvalid))
            return false;
        ir::Values inside;
        ir::Values outside;
        for (const Value clause : analysis::clauses_of(update[0])) {
            (varies_(clause) ? inside : outside).push_back(clause);
        }
        if (outside.empty() || rewriter_.has(runs(loop_), HasInvalid) ||
            !only_feeds_itself(k, initial(k)) || !admits(Step::GateOutOfLoop)) {
            return false;
        }
        ir::Context& context = update.context();
        yield(k) = gated(update[1], join(context, inside));
        const Value old = detach_result(k);
        replacements_.emplace_back(old,
                                   gated(loop_.results[k], join(context, outside) | ~runs(loop_)));
        return true;
    }

    void counted_while() {
        auto& body = loop_.body().statements;
        if (body.empty() || !body[0].is(Kind::Exit) || body[0].marks != ir::Marks{}) return;
        const Value stop = body[0].condition();
        if ((!stop.is(Op::Le) && !stop.is(Op::Lt)) || stop[0].type() != ir::Scalar::I64 ||
            rewriter_.has(stop, HasInvalid)) {
            return;
        }
        const bool rises = varies_(stop[1]);
        const Value counter = stop[rises ? 1 : 0];
        const Value limit = stop[rises ? 0 : 1];
        const auto accumulators = loop_.accumulators();
        const auto found = std::find_if(accumulators.begin(), accumulators.end(),
                                        [&](Value value) { return value.is(counter); });
        if (found == accumulators.end() || varies_(limit)) return;
        const size_t k = found - accumulators.begin();
        const auto step = (Polynomial::of(yield(k)) - Polynomial::atom(counter)).as_constant();
        if (!step || *step == 0 || (*step > 0) != rises) return;
        // The counter must pass the limit without wrapping.
        const int64_t direction = rises ? 1 : -1;
        const int64_t overshoot = stop.is(Op::Lt) ? direction : 0;
        if (!facts_.fits(facts_.exact_form(limit) + overshoot + (*step - direction),
                         limit.type())) {
            return;
        }
        const ir::Values finals(body[0].operands.begin() + 1, body[0].operands.end());
        const bool ends_with_accumulators = same_values(finals, accumulators);
        const auto exits = std::count_if(body.begin(), body.end(),
                                         [](const Statement& s) { return s.is(Kind::Exit); });
        if ((exits > 1 && !ends_with_accumulators) || !admits(Step::CountedWhile)) return;

        if (!ends_with_accumulators) {
            ir::Values old_results;
            for (size_t n = 0; n < finals.size(); ++n) old_results.push_back(detach_result(n));
            ir::Substitution at_end;
            at_end.set(accumulators, loop_.results);
            for (size_t n = 0; n < finals.size(); ++n) {
                replacements_.emplace_back(old_results[n], at_end(finals[n]));
            }
        }
        ir::Context& context = limit.context();
        const Value index = context.variable(ir::Scalar::I64, counter.name());
        body.erase(body.begin());
        ir::Substitution counted;
        counted.set(counter, index);
        counted.apply(loop_.body());
        loop_.operands.insert(loop_.operands.begin(),
                              {initial(k), limit + overshoot, context.i64(*step)});
        loop_.body().arguments.insert(loop_.body().arguments.begin(), index);
        loop_.kind = Kind::For;
    }

    Statement& loop_;
    Rewriter& rewriter_;
    Facts& facts_;
    Trace& trace_;
    Replacements& replacements_;
    ir::ValueSet inner_;
    ir::DependsOn varies_;
    std::optional<ir::DependsOn> varies_apart_from_index_;
    ir::ValueSet used_;
    ir::ValueMap<std::array<Value, 2>> choices_;
    ir::Substitution in_body_;
    bool runs_to_end_;
};

}  // namespace

Value runs(const Statement& loop) {
    return select(0 < loop.step(), loop.begin() < loop.end(), loop.end() < loop.begin());
}

void Simplifier::forget_stores_in(const Statement& statement) {
    ir::ValueSet roots;
    ir::walk(statement.body(), [&](const Statement& inner) {
        if (inner.is(Kind::Store)) roots.insert(root_of(address_of(inner.array())));
        if (inner.is(Kind::Call)) memory_.forget_all();
    });
    for (const Value root : roots) {
        // A root that is computed may be any pointer.
        if (root.is(Op::Owned)) {
            memory_.forget_class(root.payload());
        } else if (root.operands().empty()) {
            memory_.forget_array(root_of(renamed_(root)));
        } else {
            memory_.forget_all();
        }
    }
}

// Bounds that do not move with the outer loops let those loops become vectors.
void Simplifier::rebase_window(Statement& loop) {
    if (facts_.effort() == Facts::Effort::Quick || loop.marks != ir::Marks{} ||
        loop.step().as_integer() != 1 || !rewriter_.has(loop.begin(), HasIndex)) {
        return;
    }
    const ir::Type type = loop.index().type();
    const Polynomial length = facts_.exact_form(loop.end()) - facts_.exact_form(loop.begin());
    if (!facts_.fits(length, type)) return;
    const Value end = length.to_value(*kernel_.context, type);
    if (rewriter_.has(end, HasIndex | HasData) || !admits(Step::RebaseWindow, loop)) return;
    const Value offset = kernel_.context->variable(type, loop.index().name());
    rewriter_.mark(offset, HasIndex);
    replace(loop.index(), loop.begin() + offset);
    loop.body().arguments[0] = offset;
    loop.set_begin(kernel_.context->integer(type, 0));
    loop.set_end(end);
}

void Simplifier::visit_loop(Statement loop, Output& out) {
    if (loop.is(Kind::For) && !may_be_invalid(loop)) {
        const Value has_trips = rewriter_(runs(loop));
        if (has_trips.is_false() && admits(Step::EmptyLoop, loop)) {
            return renamed_.set(loop.results, loop.initial());
        }
        const Polynomial beyond_first = facts_.exact_form(loop.end()) -
                                        facts_.exact_form(loop.begin()) -
                                        facts_.exact_form(loop.step());
        const auto step = loop.step().as_integer();
        if (has_trips.is_true() && step && loop.marks == ir::Marks{} && !exits_early(loop) &&
            facts_.proves_nonnegative(step > 0 ? -beyond_first : beyond_first) &&
            admits(Step::SingleTrip, loop)) {
            replace(loop.index(), loop.begin());
            renamed_.set(loop.accumulators(), loop.initial());
            return inline_block(std::move(loop.body()), loop.results, out);
        }
    }
    // The stores of one trip come before the loads of the next.
    forget_stores_in(loop);
    if (loop.plain) {
        renamed_.apply(loop.body());
        return emit(std::move(loop), out);
    }

    if (loop.is(Kind::For) && !may_be_invalid(loop)) rebase_window(loop);
    rebuild(loop, 0);
    Replacements replacements;
    if (!loop.results.empty()) {
        AccumulatorRules(loop, rewriter_, trace_, replacements).run();
    }
    emit(std::move(loop), out);
    for (const auto& [result, value] : replacements) replace(result, value);
}

}  // namespace lanefold::simplify
