#include "vectorize/widen.h"

#include <algorithm>
#include <utility>

#include "analysis/facts.h"
#include "analysis/reuse.h"

namespace lanefold::vectorize {
namespace {

using namespace ir;

constexpr int64_t longest_wait = 1 << 24;  // trips

// A vector of integers as base + lane * stride.
struct Line {
    Value base;
    Value stride;
};

std::optional<Line> line_of(Value vector) {
    Context& context = vector.context();
    const Scalar scalar = vector.type().scalar;
    if (!vector.type().is_integer()) return std::nullopt;
    if (vector.is(Op::Ramp)) return Line{vector[0], vector[1]};
    if (vector.is(Op::Splat)) return Line{vector[0], context.integer(scalar, 0)};
    if (vector.is(Op::Literal))
        return Line{context.literal(scalar, vector.payload()), context.integer(scalar, 0)};
    return std::nullopt;
}

// Keeps subscripts in the form that lets the emitter see contiguous and strided access.
// Each rule is a ring law, so it holds when values wrap.
Value keep_linear(Op op, Type type, const Values& operands) {
    const std::optional<Line> a = line_of(operands[0]);
    const std::optional<Line> b = line_of(operands.back());
    if (!a || !b || !type.is_integer()) return {};
    const auto each = [&](auto apply) {
        return ramp(apply(a->base), apply(a->stride), type.lanes);
    };
    if (op == Op::Add || op == Op::Sub)
        return ramp(binary(op, a->base, b->base), binary(op, a->stride, b->stride), type.lanes);
    if (op == Op::Neg) return each([](Value x) { return -x; });
    if ((op == Op::Mul || op == Op::Shl) && b->stride.as_integer() == 0)
        return each([&](Value x) { return binary(op, x, b->base); });
    if (op == Op::Mul && a->stride.as_integer() == 0)
        return ramp(a->base * b->base, a->base * b->stride, type.lanes);
    if (op == Op::Cast && type.bits() <= operands[0].type().bits())
        return each([&](Value x) { return cast(type.scalar, x); });
    return {};
}

Value widened(Value value, int lanes) {
    return value.type().lanes == lanes ? value : splat(value, lanes);
}

// Not any of the clauses, as a conjunction.
Value negated(Value condition) {
    Value none = condition.context().boolean(true);
    for (Value clause : analysis::clauses_of(condition, Op::Or))
        none = none & (clause.is(Op::Not) ? clause[0] : ~clause);
    return none;
}

Values zeros_like(const Values& values) {
    Values zeros;
    for (Value value : values) zeros.push_back(value.context().literal(value.type(), 0));
    return zeros;
}

// A gate stays scalar for as long as it can, since that needs no masked instruction.
Value gate_of(Value a, Value b) {
    if (a.is_true() || b.is_true()) return a.is_true() ? b : a;
    const int lanes = std::max(a.type().lanes, b.type().lanes);
    return widened(a, lanes) & widened(b, lanes);
}

}  // namespace

Widener::Widener(Builder& builder, analysis::Divergence& divergence, Shape shape,
                 const StatementSet& unconditional)
    : build_(builder), divergence_(divergence), shape_(shape), unconditional_(unconditional) {
    restrict_to(Parts(shape.copies, builder.context().boolean(true, shape.lanes)));
}

void Widener::restrict_to(const Parts& in_range) {
    in_range_ = in_range;
    mask_ = {in_range, true};
}

Value Widener::part_or_scalar(Value value, int copy) {
    return divergence_.varies(value) ? wide(value)[copy] : uniform_(value);
}

Value Widener::lift(Value value, int copy) {
    const Type type = value.type().with_lanes(shape_.lanes);
    Values operands;
    for (Value operand : value.operands()) {
        const bool stays_scalar = value.is(Op::Select) && operands.empty();
        const Value part = part_or_scalar(operand, copy);
        operands.push_back(stays_scalar ? part : widened(part, shape_.lanes));
    }
    const Value linear = type.is_vector() ? keep_linear(value.op(), type, operands) : Value();
    return linear ? linear : make(value.op(), type, operands, value.payload());
}

Parts Widener::wide(Value root) {
    if (!divergence_.varies(root)) return Parts(shape_.copies, splat(uniform_(root), shape_.lanes));
    post_order(
        root, [&](Value value) { return wide_.contains(value) || !divergence_.varies(value); },
        [&](Value value) {
            Parts parts;
            for (int copy = 0; copy < shape_.copies; ++copy) parts.push_back(lift(value, copy));
            wide_[value] = std::move(parts);
        });
    return wide_.at(root);
}

Parts Widener::both(const Parts& a, const Parts& b) const {
    Parts parts;
    for (int copy = 0; copy < shape_.copies; ++copy) parts.push_back(a[copy] & b[copy]);
    return parts;
}

Value Widener::any(const Parts& conditions) const {
    Value some = conditions[0];
    for (int copy = 1; copy < shape_.copies; ++copy) some = some | conditions[copy];
    return some.is(Op::Literal) ? extract(some, 0) : reduce(Op::Or, some);
}

Value Widener::any_lane_on() const {
    return mask_.has_a_lane ? build_.context().boolean(true) : any(mask_.parts);
}

Values Widener::flatten(std::span<const Value> values, std::span<const Value> variables) {
    Values flat;
    for (size_t k = 0; k < values.size(); ++k) {
        const Parts parts =
            divergence_.varies(variables[k]) ? wide(values[k]) : Parts{uniform_(values[k])};
        flat.insert(flat.end(), parts.begin(), parts.end());
    }
    return flat;
}

std::span<const Value> Widener::bind_flat(std::span<const Value> variables,
                                          std::span<const Value> flat) {
    for (Value variable : variables) {
        const bool varies = divergence_.varies(variable);
        if (varies) {
            bind(variable, Parts(flat.begin(), flat.begin() + shape_.copies));
        } else {
            uniform_.set(variable, flat[0]);
        }
        flat = flat.subspan(varies ? shape_.copies : 1);
    }
    return flat;
}

Values Widener::emit(const Block& block, std::span<const Value> receivers) {
    for (const Statement& statement : block.statements) emit(statement);
    return flatten(block.yields, receivers);
}

void Widener::copy_flags(const Statement& from) {
    Statement& to = build_.last();
    to.position = from.position;
    to.rare = from.rare;
    to.plain = from.plain;
    to.no_overlap = from.no_overlap;
    if (to.kind == from.kind) to.marks = from.marks;
}

void Widener::access(const Statement& statement) {
    const Value array = uniform_(statement.array());
    const bool is_load = statement.is(Kind::Load);
    if (is_load && !divergence_.varies(statement.subscripts()) && shape_.lanes > 1) {
        const bool gate_varies = divergence_.varies(statement.gate());
        const Value wanted = gate_varies ? any(both(mask_.parts, wide(statement.gate())))
                                         : any_lane_on() & uniform_(statement.gate());
        const Value gate = unconditional_.contains(&statement) ? Value() : wanted;
        const Value loaded = build_.load(array, uniform_(statement.subscripts()), gate);
        const Value result = statement.results[0];
        const Value renamed = build_.context().variable(result.type());
        uniform_.set(renamed, loaded);
        const Value gated = select(statement.gate(), renamed, statement.fallback());
        bind_flat({&result, 1}, flatten({&gated, 1}, {&result, 1}));
        return;
    }
    if (!is_load && avoids_masked_stores && !unconditional_.contains(&statement) &&
        shape_.lanes > 1 && in_range_[0].is_true() &&
        (!mask_.parts[0].is_true() || divergence_.varies(statement.gate())))
        return store_by_cases(statement, array);
    if (is_load) {
        bind_flat(statement.results, load_by_cases(statement, array));
    } else {
        access_each_copy(statement, array);
    }
}

// A subscript that may count from the end seldom does, and its lanes are then side by side.
Parts Widener::load_by_cases(const Statement& load, Value array) {
    Statement plain = load;
    Value wraps = build_.context().boolean(false);
    for (Value& subscript : std::span(plain.operands).subspan(3)) {
        const Value signed_one = analysis::unwrapped(subscript);
        if (signed_one.is(subscript) || !divergence_.varies(signed_one)) continue;
        const Value first = wide(signed_one)[0];
        const auto step = first.is(Op::Ramp) ? first[1].as_integer() : std::nullopt;
        if (step != 1) continue;
        wraps = wraps | (first[0] < 0);
        subscript = signed_one;
    }
    if (wraps.is_false()) return access_each_copy(load, array);
    Parts results = build_.branch(
        wraps, [&] { return access_each_copy(load, array); },
        [&] { return access_each_copy(plain, array); });
    build_.last().rare = true;
    return results;
}

Parts Widener::access_each_copy(const Statement& statement, Value array) {
    const bool is_load = statement.is(Kind::Load);
    const int copies = is_load && !divergence_.varies(statement.results[0]) ? 1 : shape_.copies;
    Parts results;
    for (int copy = 0; copy < copies; ++copy) {
        Values subscripts;
        for (Value subscript : statement.subscripts())
            subscripts.push_back(part_or_scalar(subscript, copy));
        const Value own_gate = part_or_scalar(statement.gate(), copy);
        const Value gate = gate_of(mask_.parts[copy], own_gate);
        const Value content = wide(statement.stored())[copy];
        const bool blends = unconditional_.contains(&statement) && gate.type().is_vector() &&
                            !gate.is(in_range_[copy]) && (is_load || in_range_[copy].is_true());
        if (is_load) {
            results.push_back(
                blends ? select(own_gate, build_.load(array, subscripts, in_range_[copy]), content)
                       : build_.load(array, subscripts, gate, content));
        } else if (blends) {
            build_.store(array, subscripts, select(gate, content, build_.load(array, subscripts)));
        } else {
            build_.store(array, subscripts, content, gate);
        }
    }
    return results;
}

// Conditions tend to come in runs, so most steps store all of their lanes or none.
void Widener::store_by_cases(const Statement& store, Value array) {
    const Parts on = both(mask_.parts, wide(store.gate()));
    Parts off;
    for (const Value part : on) off.push_back(~part);
    const auto storing = [&](bool is_masked) {
        return [&, is_masked] {
            for (int copy = 0; copy < shape_.copies; ++copy) {
                Values subscripts;
                for (Value subscript : store.subscripts())
                    subscripts.push_back(part_or_scalar(subscript, copy));
                build_.store(array, subscripts, wide(store.stored())[copy],
                             is_masked ? on[copy] : Value());
            }
            return Values{};
        };
    };
    build_.branch(any(on), [&] { return build_.branch(any(off), storing(true), storing(false)); },
                  {});
}

void Widener::rarely(Value condition, const std::function<void()>& action) {
    build_.branch(condition,
                  [&] {
                      action();
                      return Values{};
                  },
                  {});
    build_.last().rare = true;
}

// The first lane that fails any of them raises, with its own details.
void Widener::check(std::span<const Statement> checks) {
    std::vector<Parts> failing;
    Parts some(shape_.copies, build_.context().boolean(false, shape_.lanes));
    for (const Statement& check : checks) {
        failing.push_back(both(mask_.parts, wide(~check.condition())));
        for (int part = 0; part < shape_.copies; ++part)
            some[part] = some[part] | failing.back()[part];
    }
    if (on_failure) return rarely(any(some), on_failure);
    Statement copy = checks[0];
    if (checks.size() == 1 && !divergence_.varies(copy.operands)) {
        copy.operands = uniform_(copy.operands);
        copy.set_condition(copy.condition() | ~any_lane_on());
        return void(build_.append(std::move(copy)));
    }
    if (checks.size() == 1 && copy.operands.size() == 1) {
        copy.set_condition(~any(some));
        return void(build_.append(std::move(copy)));
    }
    const auto report = [&] {
        const Value lane = ramp(build_.context().i64(0), 1, shape_.lanes);
        for (int part = 0; part < shape_.copies; ++part) {
            const Value is_first = eq(
                lane, splat(reduce(Op::Min, select(some[part], lane, shape_.lanes)), shape_.lanes));
            for (size_t k = 0; k < checks.size(); ++k) {
                copy = checks[k];
                copy.set_condition(~reduce(Op::Or, failing[k][part] & is_first));
                for (Value& detail : std::span(copy.operands).subspan(1))
                    detail = reduce(Op::Or, select(is_first, wide(detail)[part], 0));
                build_.append(copy);
            }
        }
    };
    rarely(any(some), report);
}

// Scalar copies need no masks: each takes its own path.
void Widener::once_per_copy(const Statement& statement) {
    const Values inputs = free_variables({{}, {statement}, {}});
    std::vector<Parts> results(statement.results.size());
    for (int copy = 0; copy < shape_.copies; ++copy) {
        Substitution renaming;
        for (Value input : inputs) renaming.set(input, part_or_scalar(input, copy));
        const Statement& made = build_.append(clone(statement, renaming));
        for (size_t k = 0; k < results.size(); ++k) results[k].push_back(made.results[k]);
    }
    for (size_t k = 0; k < results.size(); ++k) bind(statement.results[k], results[k]);
}

void Widener::shared_control(const Statement& statement) {
    const auto body = [&](const Values& accumulators) {
        bind_flat(statement.accumulators(), accumulators);
        for (const Statement& inner : statement.body().statements) {
            if (inner.is(Kind::Exit)) {
                build_.exit_if(uniform_(inner.condition()),
                               flatten(std::span(inner.operands).subspan(1), statement.results));
            } else {
                emit(inner);
            }
        }
        return flatten(statement.body().yields, statement.accumulators());
    };
    Values results;
    if (statement.is(Kind::If)) {
        results = build_.branch(
            uniform_(statement.condition()),
            [&] { return emit(statement.blocks[0], statement.results); },
            [&] { return emit(statement.blocks[1], statement.results); });
    } else if (const Values initial = flatten(statement.initial(), statement.accumulators());
               statement.is(Kind::While)) {
        results = build_.repeat(initial, body);
    } else {
        results = build_.loop(uniform_(statement.begin()), uniform_(statement.end()),
                              uniform_(statement.step()), initial,
                              [&](Value index, const Values& accumulators) {
                                  uniform_.set(statement.index(), index);
                                  return body(accumulators);
                              });
    }
    copy_flags(statement);
    bind_flat(statement.results, results);
}

// Whether its work in lanes, beyond what has been done already, costs more than a test of a mask.
bool Widener::is_dear(const Block& arm) {
    constexpr int least_work = 24;
    constexpr int masked_access = 2;
    ValueSet nodes;
    int work = 0;
    for_each_use(arm, [&](Value use) {
        post_order(
            use,
            [&](Value it) {
                return wide_.contains(it) || !divergence_.varies(it) || nodes.contains(it);
            },
            [&](Value it) {
                nodes.insert(it);
                work += it.is(Op::Sqrt) ? least_work : it.is(Op::Div) ? least_work / 2 : 1;
            });
    });
    const auto is_scattered = [&](Value subscript) {
        return subscript.is(Op::Select) && divergence_.varies(subscript);
    };
    walk(arm, [&](const Statement& it) {
        if (it.is_access())
            work += std::ranges::any_of(it.subscripts(), is_scattered) ? least_work : masked_access;
    });
    return work >= least_work;
}

void Widener::divergent_branch(const Statement& statement) {
    const Mask outer = mask_;
    const Parts taken = wide(statement.condition());
    // Runs one arm, and gives its values in the lanes that took it and `others` elsewhere.
    const auto arm = [&](size_t side, const Values& others) {
        const Block& block = statement.blocks[side];
        const bool is_rare = statement.rare && side == 0;
        const auto run = [&] {
            Values values = emit(block, statement.results);
            for (size_t k = 0; k < others.size(); ++k)
                values[k] = select(taken[k % shape_.copies], values[k], others[k]);
            return values;
        };
        mask_ = {both(outer.parts, side == 0 ? taken : wide(~statement.condition())), false};
        // A loop must not run for nobody: what it reads may be out of range, and it may never end.
        if (!is_rare && !contains(block, Kind::For) && !contains(block, Kind::While) &&
            !(skips_dear_arms && is_dear(block)))
            return run();
        mask_.has_a_lane = true;
        const Values results = build_.branch(any(mask_.parts), run, [&] {
            return others.empty() ? flatten(zeros_like(statement.results), statement.results)
                                  : others;
        });
        build_.last().rare = is_rare;
        return results;
    };
    bind_flat(statement.results, arm(0, arm(1, {})));
    mask_ = outer;
}

// Runs while any lane is still in the loop. A lane's results are set aside as it leaves, so its
// accumulators need no masking: what they become afterwards is never seen.
void Widener::divergent_loop(const Statement& loop) {
    const Mask outer = mask_;
    const bool is_for = loop.is(Kind::For);
    Values carried(loop.accumulators().begin(), loop.accumulators().end());
    Values first(loop.initial().begin(), loop.initial().end());
    Values next = loop.body().yields;
    const Value trip = build_.context().variable(is_for ? loop.index().type() : Scalar::I64);
    const bool is_watched = on_long_wait && !loop.plain;
    if (is_for || is_watched) {
        carried.push_back(trip);
        first.push_back(build_.context().integer(trip.type(), 0));
        next.push_back(trip + 1);
    }
    const auto with_state = [&](Values flat, const Values& results) {
        flat.insert(flat.end(), mask_.parts.begin(), mask_.parts.end());
        flat.insert(flat.end(), results.begin(), results.end());
        return flat;
    };
    const Values unset = flatten(zeros_like(loop.results), loop.results);
    const auto run = [&](const Values& initial, Value most_trips) {
        return build_.repeat(initial, [&](const Values& state) {
            const auto rest = bind_flat(carried, state);
            if (most_trips) build_.exit_if(eq(uniform_(trip), most_trips), state);
            mask_ = {Parts(rest.begin(), rest.begin() + shape_.copies), true};
            Values results(rest.begin() + shape_.copies, rest.end());
            // Lanes that get to a later exit have passed the earlier ones, and hold what those
            // gave.
            Values given(results.size());
            const auto leave = [&](Value stays, std::span<const Value> values) {
                const Values leaving = flatten(values, loop.results);
                for (size_t k = 0; k < results.size(); ++k) {
                    if (!std::exchange(given[k], leaving[k]).is(leaving[k]))
                        results[k] = select(mask_.parts[k % shape_.copies], leaving[k], results[k]);
                }
                const auto exit_if = [&](Value condition) {
                    build_.exit_if(
                        condition,
                        with_state(Values(state.begin(), state.end() - rest.size()), results));
                };
                // What all lanes decide alike needs no vector work.
                for (Value clause : analysis::clauses_of(stays)) {
                    if (divergence_.varies(clause)) {
                        mask_.parts = both(mask_.parts, wide(clause));
                    } else {
                        exit_if(~uniform_(clause));
                    }
                }
                exit_if(~any(mask_.parts));
            };
            if (is_for) {
                const Value index = loop.begin() + trip * loop.step();
                bind_flat({&loop.body().arguments[0], 1},
                          flatten({&index, 1}, {&loop.body().arguments[0], 1}));
                const bool is_unit = loop.step().as_integer() == 1;
                leave(is_unit ? index < loop.end()
                              : trip < trip_count(loop.begin(), loop.end(), loop.step()),
                      loop.accumulators());
            }
            for (const Statement& inner : loop.body().statements) {
                if (inner.is(Kind::Exit)) {
                    leave(negated(inner.condition()), std::span(inner.operands).subspan(1));
                } else {
                    emit(inner);
                }
            }
            return with_state(flatten(next, carried), results);
        });
    };
    Values state = with_state(flatten(first, carried), unset);
    if (is_watched) {
        // It is outside the loop, since a call there would cost the loop its registers.
        const size_t trips = state.size() - unset.size() - shape_.copies - 1;
        state.push_back(build_.context().integer(trip.type(), longest_wait));
        state = build_.repeat(state, [&](const Values& before) {
            Values after = run({before.begin(), before.end() - 1}, before.back());
            copy_flags(loop);
            after.push_back(build_.context().integer(trip.type(), -1));
            build_.exit_if(ne(after[trips], before.back()), after);
            rarely(eq(before.back(), longest_wait), on_long_wait);
            return after;
        });
        state.pop_back();
    } else {
        state = run(state, {});
    }
    copy_flags(loop);
    bind_flat(loop.results, std::span(state).last(unset.size()));
    mask_ = outer;
}

void Widener::emit(const Statement& statement) {
    build_.context().position = statement.position;
    const bool diverges = divergence_.diverges(statement);
    if (statement.is_access() && !divergence_.varies(statement.array())) return access(statement);
    if (shape_.lanes == 1 && (diverges || statement.blocks.empty()))
        return once_per_copy(statement);
    if (statement.is(Kind::Check)) return check({&statement, 1});
    if (!diverges) return shared_control(statement);
    return statement.is(Kind::If) ? divergent_branch(statement) : divergent_loop(statement);
}

}  // namespace lanefold::vectorize
