// The facts that statements establish, including how far an accumulator can move.
#include "analysis/facts.h"
#include "ir/walk.h"

namespace lanefold::analysis {
namespace {

using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;

// What one trip may do to an accumulator: add something in `step`, or set it within `reset`.
struct Flow {
    std::optional<Interval> step;
    std::optional<Interval> reset;

    Flow plus(const Interval& amount) const {
        Flow moved = *this;
        if (step) moved.step = *step + amount;
        if (reset) moved.reset = *reset + amount;
        return moved;
    }
};

std::optional<Interval> either(const std::optional<Interval>& a, const std::optional<Interval>& b) {
    if (a && b) return hull(*a, *b);
    return a ? a : b;
}

Flow either(const Flow& a, const Flow& b) {
    return {either(a.step, b.step), either(a.reset, b.reset)};
}

Wide most_trips(const Statement& loop, Facts& facts) {
    if (loop.is(Kind::While)) return max_while_trips;
    const Interval span = facts.rough_interval(loop.end()) - facts.rough_interval(loop.begin());
    const Interval step = facts.rough_interval(loop.step());
    if (step.contains(0)) return span.magnitude();
    const Wide trips =
        step.min > 0 ? ceil_quotient(span.max, step.min) : ceil_quotient(span.min, step.max);
    return std::max<Wide>(trips, 0);
}

class FlowTracer {
public:
    FlowTracer(const Statement& loop, Facts& facts) : facts_(facts) {
        ir::walk(loop.body(), [&](const Statement& statement) {
            if (statement.blocks.empty()) return;
            for (size_t k = 0; k < statement.results.size(); ++k) {
                definitions_[statement.results[k]] = {&statement, k};
            }
        });
    }

    // The effect of one trip, up to its end or to an Exit.
    Flow trip(const Statement& loop, size_t k, bool with_exits) {
        const Value accumulator = loop.accumulators()[k];
        Flow flow = trace(loop.body().yields[k], accumulator);
        for (const Statement& statement : loop.body().statements) {
            if (with_exits && statement.is(Kind::Exit)) {
                flow = either(flow, trace(statement.operands[1 + k], accumulator));
            }
        }
        return flow;
    }

    // The effect of up to `trips` trips.
    static Flow repeated(const Flow& trip, Wide trips) {
        const Interval drift = trip.step.value_or(Interval::point(0)) * Interval{0, trips};
        return Flow{Interval::point(0), trip.reset}.plus(drift);
    }

    void refill() { budget_ = 200; }

private:
    Flow trace(Value value, Value base) {
        if (value.is(base)) return {Interval::point(0), std::nullopt};
        Flow flow;
        if (--budget_ > 0) flow = trace_operation(value, base);
        if (flow.step) return flow;
        const Interval range = facts_.rough_interval(value);
        return {std::nullopt, flow.reset && flow.reset->within(range) ? *flow.reset : range};
    }

    Flow trace_operation(Value value, Value base) {
        switch (value.op()) {
        case Op::Add: {
            const Flow first = trace(value[0], base);
            if (first.step) return first.plus(facts_.rough_interval(value[1]));
            return trace(value[1], base).plus(*first.reset);
        }
        case Op::Sub: return trace(value[0], base).plus(-facts_.rough_interval(value[1]));
        case Op::Min:
        case Op::Max: return either(trace(value[0], base), trace(value[1], base));
        case Op::Select: return either(trace(value[1], base), trace(value[2], base));
        default: break;
        }
        const auto found = definitions_.find(value);
        if (found == definitions_.end()) return {};
        const auto [statement, k] = found->second;
        if (statement->is(Kind::If)) {
            return either(trace(statement->blocks[0].yields[k], base),
                          trace(statement->blocks[1].yields[k], base));
        }
        if (!statement->is(Kind::For)) return {};
        const Flow whole = repeated(trip(*statement, k, true), most_trips(*statement, facts_));
        return either(trace(statement->initial()[k], base).plus(*whole.step),
                      {std::nullopt, whole.reset});
    }

    Facts& facts_;
    ir::ValueMap<std::pair<const Statement*, size_t>> definitions_;
    int budget_ = 0;
};

bool is_scalar_integer(Value value) {
    return value.type().is_integer() && !value.type().is_vector();
}

// A While's results need not match its accumulators.
bool results_follow_accumulators(const Statement& loop) {
    const auto accumulators = loop.accumulators();
    return std::equal(accumulators.begin(), accumulators.end(), loop.results.begin(),
                      loop.results.end(), [](Value a, Value b) { return a.type() == b.type(); });
}

template <class BlockType, class Visit>
void walk_block(BlockType& block, Facts& facts, const Visit& visit) {
    for (auto& statement : block.statements) {
        if (visit(statement)) {
            for (size_t k = 0; k < statement.blocks.size(); ++k) {
                const Facts::Scope scope(facts);
                facts.enter(statement, k);
                walk_block(statement.blocks[k], facts, visit);
            }
        }
        facts.pass(statement);
    }
}

}  // namespace

void Facts::define_all(const Statement& statement) {
    for (const ir::Block& block : statement.blocks) {
        for (const Value argument : block.arguments) define(argument);
        for (const Statement& inner : block.statements) {
            define_all(inner);
            for (const Value result : inner.results) define(result);
        }
    }
}

void Facts::assume_accumulators(const Statement& loop, bool finished) {
    const auto accumulators = loop.accumulators();
    if (std::none_of(accumulators.begin(), accumulators.end(), is_scalar_integer)) return;
    if (finished && !results_follow_accumulators(loop)) return;
    FlowTracer tracer(loop, *this);
    const Wide trips = std::max<Wide>(most_trips(loop, *this) - (finished ? 0 : 1), 0);
    for (size_t k = 0; k < accumulators.size(); ++k) {
        if (!is_scalar_integer(accumulators[k])) continue;
        tracer.refill();
        const Flow trip = tracer.trip(loop, k, finished);
        const Flow whole = FlowTracer::repeated(trip, trips);
        const Value initial = loop.initial()[k];
        const Interval range = *either(rough_interval(initial) + *whole.step, whole.reset);
        if (!range.fits(initial.type())) continue;

        const Value variable = finished ? loop.results[k] : accumulators[k];
        assume_within(variable, range);
        if (trip.reset) continue;
        const Polynomial moved = Polynomial::atom(variable) - exact_form(initial);
        if (trip.step->min >= 0) assume_nonnegative(moved);
        if (trip.step->max <= 0) assume_nonnegative(-moved);
        if (!finished && loop.is(Kind::For) && loop.step().as_integer() == 1 &&
            trip.step->max == 1) {
            assume_nonnegative(Polynomial::atom(loop.index()) - exact_form(loop.begin()) - moved);
        }
    }
}

void Facts::enter(const Statement& statement, size_t block) {
    if (statement.is(Kind::If)) return assume(statement.condition(), block == 0);
    if (!statement.is_loop()) return;
    const ir::Values& arguments = statement.body().arguments;
    if (!arguments.empty() && record(arguments[0]).level == 0) define_all(statement);
    if (statement.is(Kind::For)) {
        assume_in_range(statement.index(), statement.begin(), statement.end(), statement.step());
    }
    assume_accumulators(statement, false);
}

void Facts::pass(const Statement& statement) {
    if (statement.is(Kind::Check) && !statement.unordered) return assume(statement.condition());
    if (statement.is(Kind::Exit)) return assume(statement.condition(), false);
    for (const Value result : statement.results) define(result);
    if (statement.is_loop()) return assume_accumulators(statement, true);
    if (!statement.is(Kind::If)) return;
    for (size_t k = 0; k < statement.results.size(); ++k) {
        if (!is_scalar_integer(statement.results[k])) continue;
        assume_within(statement.results[k], hull(rough_interval(statement.blocks[0].yields[k]),
                                                 rough_interval(statement.blocks[1].yields[k])));
    }
}

void walk_with_facts(const ir::Block& block, Facts& facts,
                     const std::function<bool(const Statement&)>& visit) {
    walk_block(block, facts, visit);
}

void walk_with_facts(ir::Block& block, Facts& facts, const std::function<bool(Statement&)>& visit) {
    walk_block(block, facts, visit);
}

}  // namespace lanefold::analysis
