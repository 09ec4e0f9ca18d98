// A value that has wrapped is still within its bound, which is then at least 2^63.
#include "simplify/sizes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/operations.h"

namespace lanefold::simplify {
namespace {

using ir::Kind;
using ir::Op;
using ir::Scalar;
using ir::Statement;
using ir::Value;

constexpr double any_size = 0x1p63;
constexpr double usual_argument = 1000;
constexpr double usual_count_of_bits = 20;
constexpr double usual_terms_of_a_sum = 0x1p28;
constexpr int steps_per_accumulator = 400;
constexpr int deepest_size = 200;

Size operator+(const Size& a, const Size& b) {
    if (a.most == 0 || b.most == 0) return a.most == 0 ? b : a;
    return {a.most + b.most, a.usual + b.usual, a.now + b.now};
}

Size operator*(const Size& a, const Size& b) {
    if (a.most == 0 || b.most == 0) return a.most == 0 ? a : b;
    return {a.most * b.most, a.usual * b.usual, a.now * b.now};
}

Size larger(const Size& a, const Size& b) {
    if (a.most == 0 || b.most == 0 || a.now.is(b.now)) return a.most == 0 ? b : a;
    // A sum, unlike a maximum, keeps the NaN of an infinite size times 0.
    const bool are_constants = a.now.is(Op::Literal) && b.now.is(Op::Literal);
    return {std::max(a.most, b.most), std::max(a.usual, b.usual),
            are_constants ? maximum(a.now, b.now) : a.now + b.now};
}

void note_yields(const Statement& owner, analysis::Facts& facts, YieldedSizes& found) {
    for (size_t side = 0; side < owner.blocks.size(); ++side) {
        const ir::Block& block = owner.blocks[side];
        const analysis::Facts::Scope scope(facts);
        facts.enter(owner, side);
        for (const Statement& statement : block.statements) {
            note_yields(statement, facts, found);
            facts.pass(statement);
        }
        ir::Values pending = block.yields;
        for (size_t k = 0; k < pending.size() && k < steps_per_accumulator; ++k) {
            const Value value = pending[k];
            if (value.type() != Scalar::I64) continue;
            if (value.is(Op::Select)) pending.insert(pending.end(), {value[1], value[2]});
            found[&block].emplace_back(
                value, static_cast<double>(facts.rough_interval(value).magnitude()));
        }
    }
}

}  // namespace

YieldedSizes yielded_sizes(const Statement& nest) {
    analysis::Facts facts;
    YieldedSizes found;
    note_yields(nest, facts, found);
    return found;
}

Sizes::Sizes(ir::Context& context, const Statement& nest, const YieldedSizes& yielded,
             ir::Substitution& known)
    : context_(context), yielded_(yielded), known_(known), varies_(defined_within(nest)) {
    const auto note = [&](const Statement& statement) {
        if (statement.is(Kind::For)) loops_by_index_[statement.index()] = &statement;
        if (!statement.is_loop() && !statement.is(Kind::If)) return;
        for (size_t k = 0; k < statement.results.size(); ++k) {
            definitions_[statement.results[k]] = {&statement, k};
            if (statement.is_loop()) definitions_[statement.accumulators()[k]] = {&statement, k};
        }
    };
    note(nest);
    ir::walk(nest.body(), note);
}

ir::Values Sizes::sources_of(Value variable) {
    const auto found = definitions_.find(variable);
    if (found == definitions_.end()) return {};
    const auto [statement, k] = found->second;
    if (statement->is(Kind::If)) {
        const Value condition = known_(statement->condition());
        if (condition.is(Op::Literal))
            return {statement->blocks[condition.is_true() ? 0 : 1].yields[k]};
        return {statement->blocks[0].yields[k], statement->blocks[1].yields[k]};
    }
    ir::Values sources{statement->initial()[k], statement->body().yields[k]};
    for (const Statement& exit : statement->body().statements) {
        if (exit.is(Kind::Exit)) sources.push_back(exit.operands[1 + k]);
    }
    return sources;
}

Size Sizes::constant(double size) const { return {size, size, context_.real(Scalar::F32, size)}; }

Size Sizes::of(Value integer) {
    const Value value = known_(integer);
    const auto most = static_cast<double>(facts_.rough_interval(value).magnitude());
    if (value.is(Op::Literal)) return constant(most);
    if (!varies_(value)) {
        if (most <= 0x1p16) return constant(most);
        return {most, usual_argument, abs(cast(Scalar::F32, value))};
    }
    // A narrow element plus an argument is usually far below what their types allow.
    const double small = value.is(Op::Add) || value.is(Op::Sub) ? 0x1p16 : 0x1p32;
    if (most <= small || value.type() != Scalar::I64 || depth_ == deepest_size)
        return constant(most);
    // One that depends on itself finds this first answer.
    const auto [entry, is_new] = sizes_.try_emplace(value, constant(most));
    if (!is_new) return entry->second;
    ++depth_;
    Size size = value.is(Op::Variable) ? variable(value) : operation(value);
    --depth_;
    if (size.usual >= most) {
        unbounded_.push_back(value);
        return constant(most);
    }
    size.most = std::min(size.most, most);
    return sizes_[value] = size;
}

Size Sizes::of_exact_result(Value excess) {
    const Size a = of(excess[0]);
    if (excess.is(Op::ShlExcess)) return shifted(a, excess[2]);
    return excess.is(Op::MulExcess) ? a * of(excess[2]) : a + of(excess[2]);
}

Size Sizes::shifted(const Size& a, Value count) {
    const Size bits = of(count);
    const Value exponent = cast(Scalar::I32, minimum(100, bits.now));
    const bool is_fixed = bits.now.is(Op::Literal);
    return a * Size{std::exp2(std::min(bits.most, 100.0)),
                    std::exp2(std::min(bits.usual, is_fixed ? 100 : usual_count_of_bits)),
                    bitcast(Scalar::F32, (exponent + 127) << 23)};
}

Size Sizes::operation(Value value) {
    const auto is_natural = [&](size_t k) { return facts_.rough_interval(value[k]).min >= 0; };
    const auto smaller = [&] {
        const Size a = of(value[0]);
        const Size b = of(value[1]);
        return a.usual < b.usual ? a : b;
    };
    switch (value.op()) {
    case Op::Add:
    case Op::Sub: return of(value[0]) + of(value[1]);
    case Op::Mul: return of(value[0]) * of(value[1]);
    case Op::Shl: return shifted(of(value[0]), value[1]);
    case Op::Not: return of(value[0]) + constant(1);
    case Op::Neg:
    case Op::Abs: return of(value[0]);
    case Op::FloorDiv:
    case Op::Shr: {
        const auto by = static_cast<double>(value[1].as_integer().value_or(0));
        if (by < 1) return of(value[0]);
        return of(value[0]) *
                   constant(value.is(Op::Shr) ? std::exp2(-std::min(by, 64.0)) : 1 / by) +
               constant(1);
    }
    case Op::Mod: return of(value[1]);
    case Op::Select: return larger(of(value[1]), of(value[2]));
    case Op::Min:
        if (is_natural(0) && is_natural(1)) return smaller();
        [[fallthrough]];
    case Op::Max: return larger(of(value[0]), of(value[1]));
    case Op::And:
        if (is_natural(0) || is_natural(1))
            return is_natural(0) && is_natural(1) ? smaller() : of(value[is_natural(0) ? 0 : 1]);
        [[fallthrough]];
    case Op::Or:
    case Op::Xor: return larger(of(value[0]), of(value[1])) * constant(2);
    case Op::Cast:
        if (value[0].type().is_integer()) return of(value[0]);
        [[fallthrough]];
    default: return constant(any_size);
    }
}

Size Sizes::variable(Value value) {
    if (const auto loop = loops_by_index_.find(value); loop != loops_by_index_.end())
        return larger(of(loop->second->begin()), of(loop->second->end()));
    const auto found = definitions_.find(value);
    if (found == definitions_.end()) return constant(any_size);
    const auto [statement, k] = found->second;
    if (statement->is(Kind::If)) {
        const ir::Values sources = sources_of(value);
        return larger(of(sources.front()), of(sources.back()));
    }
    const int outer_budget = std::exchange(budget_, steps_per_accumulator);
    const size_t known_before = unbounded_.size();
    Flow flow = whole_loop(*statement, k);
    budget_ = outer_budget;
    if (flow.reset.usual + flow.step.usual < any_size) {
        for (; unbounded_.size() > known_before; unbounded_.pop_back())
            sizes_.erase(unbounded_.back());
    }
    flow.step.usual = std::min(flow.step.usual * usual_terms_of_a_sum, flow.step.most);
    return larger(of(statement->initial()[k]), flow.reset) + flow.step + flow.once;
}

Sizes::Flow Sizes::fixed(const Size& size) const { return {false, size, constant(0), constant(0)}; }

Sizes::Flow Sizes::whole_loop(const Statement& loop, size_t accumulator) {
    const Value base = loop.accumulators()[accumulator];
    const ir::Values sources = sources_of(base);
    Flow all = trace(base, base);
    all = either(all, trace_yield(loop.body(), accumulator, base));
    const ir::Block* outer = std::exchange(place_, nullptr);
    for (const Value result : std::span(sources).subspan(2)) all = either(all, trace(result, base));
    place_ = outer;
    if (loop.is(Kind::While)) {
        all.once = all.once + all.step * constant(static_cast<double>(analysis::max_while_trips));
        all.step = constant(0);
        return all;
    }
    Size trips = of(loop.begin()) + of(loop.end());
    // A length that is loaded in the nest has only its promise, which no test could pass.
    if (trips.usual < static_cast<double>(ir::max_extent)) trips.usual = 1;
    all.step = all.step * trips;
    return all;
}

Sizes::Flow Sizes::either(const Flow& a, const Flow& b) {
    return {a.follows || b.follows, larger(a.reset, b.reset), larger(a.step, b.step),
            a.once.now.is(b.once.now) ? a.once : a.once + b.once};
}

Sizes::Flow Sizes::trace_yield(const ir::Block& block, size_t position, Value base) {
    const ir::Block* outer = std::exchange(place_, &block);
    const Flow flow = trace(block.yields[position], base);
    place_ = outer;
    return flow;
}

// A value that has passed a check as a subscript is small, however it was computed.
Sizes::Flow Sizes::trace(Value value, Value base) {
    value = known_(value);
    if (value.is(base)) return {true, constant(0), constant(0), constant(0)};
    Flow flow = fixed(constant(any_size));
    if (varies_(value) && --budget_ > 0) flow = trace_operation(value, base);
    if (!flow.follows) {
        const Size own = of(value);
        const bool is_choice = value.is(Op::Select) || value.is(Op::Variable);
        if (own.usual < any_size || !is_choice) flow = fixed(own);
    }
    const auto found = yielded_.find(place_);
    if (flow.reset.usual + flow.step.usual < 0x1p32 || found == yielded_.end()) return flow;
    for (const auto& [yield, size] : found->second) {
        if (known_(yield).is(value) && size < 0x1p56) return fixed(constant(size));
    }
    return flow;
}

Sizes::Flow Sizes::trace_operation(Value value, Value base) {
    const auto plus = [](Flow flow, const Size& amount) {
        flow.step = flow.step + amount;
        return flow;
    };
    switch (value.op()) {
    case Op::Add:
    case Op::Sub: {
        const Flow first = trace(value[0], base);
        return first.follows ? plus(first, of(value[1])) : plus(trace(value[1], base), first.reset);
    }
    case Op::Neg:
    case Op::Abs:
    case Op::FloorDiv:
    case Op::Shr: return trace(value[0], base);
    case Op::Mod: return trace(value[1], base);
    case Op::Min:
    case Op::Max: return either(trace(value[0], base), trace(value[1], base));
    case Op::Select: return either(trace(value[1], base), trace(value[2], base));
    default: break;
    }
    const auto found = definitions_.find(value);
    if (found == definitions_.end()) return fixed(constant(any_size));
    const auto [statement, k] = found->second;
    if (statement->is(Kind::If)) {
        const Value condition = known_(statement->condition());
        const auto side = [&](size_t block) {
            return trace_yield(statement->blocks[block], k, base);
        };
        return condition.is(Op::Literal) ? side(condition.is_true() ? 0 : 1)
                                         : either(side(0), side(1));
    }
    // An accumulator here is that of a loop around the base's own.
    if (!value.is(statement->results[k])) return fixed(constant(any_size));
    const Flow before = trace(statement->initial()[k], base);
    if (!before.follows) return fixed(constant(any_size));
    const Flow inner = whole_loop(*statement, k);
    return {true, larger(before.reset, inner.reset), before.step + inner.step,
            before.once + inner.once};
}

}  // namespace lanefold::simplify
