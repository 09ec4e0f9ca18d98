#include "derive/blocks.h"

#include <algorithm>

#include "analysis/polynomial.h"
#include "derive/pointers.h"
#include "ir/effects.h"
#include "simplify/simplifier.h"

namespace lanefold::derive {

using namespace ir;

constexpr int64_t largest_plausible_bound = 1 << 16;

Value base_of(Value address) {
    while (address.is(Op::Offset) || address.is(Op::Owned)) address = address[0];
    return address;
}

Value with_address(Value array, Value address) {
    return ir::array(array.type().scalar, address, extents_of(array), strides_of(array));
}

bool is_function_call(const Statement& statement) {
    return statement.is(Kind::Call) && statement.callee == Callee::Function;
}

bool has_loops(const Block& block) {
    return contains(block, Kind::For) || contains(block, Kind::While);
}

void walk_from(const Statement& statement, const std::function<void(const Statement&)>& visit) {
    visit(statement);
    for (const Block& block : statement.blocks) walk(block, visit);
}

void erase_statements(Block& block, const std::function<bool(const Statement&)>& goes) {
    std::erase_if(block.statements, goes);
    for (Statement& statement : block.statements) {
        for (Block& inner : statement.blocks) erase_statements(inner, goes);
    }
}

void prune(Block& block, const std::shared_ptr<Context>& context) {
    Kernel part{context, "", std::move(block)};
    simplify::Trace trace;
    simplify::remove_dead_code(part, trace);
    block = std::move(part.body);
}

ValueSet nodes_used_in(const Block& block) {
    ValueSet used;
    for_each_use(block, [&](Value use) { collect(use, used); });
    return used;
}

void tidy(Block& block, const std::shared_ptr<Context>& context) {
    for (bool has_changed = true; has_changed;) {
        prune(block, context);
        Pointers pointers(block);
        std::unordered_set<Pointers::Family> read;
        walk(block, [&](const Statement& statement) {
            if (statement.is(Kind::Load)) read.insert(pointers.family_of(statement));
            if (!statement.is(Kind::Call)) return;
            for (const Value pointer : pointers_passed_to(statement))
                read.insert(pointers.family_of(pointer));
        });
        const ValueSet used = nodes_used_in(block);
        has_changed = false;
        erase_statements(block, [&](const Statement& statement) {
            bool goes =
                std::ranges::none_of(statement.results, [&](Value v) { return used.contains(v); });
            if (statement.is(Kind::Store)) {
                const Pointers::Family family = pointers.family_of(statement);
                goes = pointers[family].is_private() && !read.contains(family);
            } else if (statement.is(Kind::While)) {
                const Effects inside = effects(statement.body());
                goes = goes && !inside.writes && !inside.raises;
            } else if (!statement.is(Kind::Allocate)) {
                return false;
            }
            has_changed |= goes;
            return goes;
        });
    }
}

void silence(Block& block) {
    erase_statements(block, [](const Statement& statement) { return statement.is(Kind::Check); });
    const ValueSet used = nodes_used_in(block);
    erase_statements(block, [&](const Statement& call) {
        return call.is(Kind::Call) && call.callee == Callee::Host &&
               !used.contains(call.results[0]);
    });
}

Value carry(Statement& loop, Value accumulator, Value initial, Value next) {
    loop.operands.push_back(initial);
    loop.body().arguments.push_back(accumulator);
    loop.body().yields.push_back(next);
    for (Statement& exit : loop.body().statements) {
        if (exit.is(Kind::Exit)) exit.operands.push_back(next);
    }
    return loop.results.emplace_back(fresh_like(accumulator));
}

Value trips_of(const Statement& loop) { return maximum(loop.end() - loop.begin(), 0); }

void for_each_element(Builder& build, std::span<const Value> extents,
                      const std::function<void(const Values&)>& body) {
    Values subscripts;
    const std::function<Values()> descend = [&] {
        if (subscripts.size() == extents.size()) {
            body(subscripts);
            return Values{};
        }
        return build.loop(build.context().i64(0), extents[subscripts.size()], {},
                          [&](Value index, const Values&) {
                              subscripts.push_back(index);
                              return descend();
                          });
    };
    descend();
}

void copy_elements(Builder& build, Value from, Value to) {
    for_each_element(build, extents_of(from),
                     [&](const Values& at) { build.store(to, at, build.load(from, at)); });
}

Value bytes_in(Value array) {
    Value bytes = array.context().i64(array.type().bytes());
    for (const Value extent : extents_of(array)) bytes = bytes * extent;
    return bytes;
}

Value dense_like(Value array, Value address) {
    return row_major_array(array.type().scalar, address, extents_of(array));
}

Value flat_array(Scalar element, Value address, Value bytes) {
    return row_major_array(element, address, Values{floordiv(bytes, Type(element).bytes())});
}

Bounds::Bounds(const Statement& statement, bool must_be_tight)
    : must_be_tight_(must_be_tight), varies_(defined_within(statement)) {
    walk_from(statement, [&](const Statement& loop) {
        if (loop.is_loop()) bound_rotations(loop);
        if (!loop.is(Kind::For) || loop.step().as_integer() != 1 || exits_early(loop)) return;
        const Value end = of(loop.end()).high;
        known_[loop.index()] = {of(loop.begin()).low, end ? end - 1 : end};
    });
}

// Accumulators that only trade places, as the extents of swapped arrays do.
void Bounds::bound_rotations(const Statement& loop) {
    const auto accumulators = loop.accumulators();
    for (size_t first = 0; first < accumulators.size(); ++first) {
        if (accumulators[first].type() != Scalar::I64) continue;
        Value low = loop.initial()[first];
        Value high = low;
        size_t at = first;
        for (size_t step = 0; step < accumulators.size() && at < accumulators.size(); ++step) {
            if (!loop.initial()[at].is(loop.initial()[first])) {
                low = minimum(low, loop.initial()[at]);
                high = maximum(high, loop.initial()[at]);
            }
            const auto is_next = [&](Value other) { return other.is(loop.body().yields[at]); };
            at = std::ranges::find_if(accumulators, is_next) - accumulators.begin();
            if (at == first) break;
        }
        if (at < accumulators.size()) known_[accumulators[first]] = {of(low).low, of(high).high};
    }
}

Bounds::Range Bounds::of(Value value) {
    post_order(
        value, [&](Value node) { return known_.contains(node); },
        [&](Value node) { known_[node] = varies_(node) ? combined(node) : Range{node, node}; });
    return known_.at(value);
}

// Terms cancel first, so that (i + 3) - i is 3.
std::optional<Bounds::Range> Bounds::of_sum(Value node) {
    const auto sum = analysis::Polynomial::of(node, analysis::Polynomial::Expand::Linear);
    if (node.type() != Scalar::I64 || sum.degree() > 1 || sum.as_atom().is(node)) return {};
    Range all{node.context().i64(sum.constant()), node.context().i64(sum.constant())};
    for (const analysis::Term& term : sum.terms()) {
        Range own = known_.at(term.atoms[0]);
        if (term.coefficient < 0) std::swap(own.low, own.high);
        all.low = all.low && own.low ? all.low + own.low * term.coefficient : Value();
        all.high = all.high && own.high ? all.high + own.high * term.coefficient : Value();
    }
    return all;
}

Bounds::Range Bounds::combined(Value node) {
    if (node.operands().empty() || !node.type().is_integer() || node.type().bytes() != 8) return {};
    const auto both = [](Op op, Value a, Value b) { return a && b ? binary(op, a, b) : Value(); };
    // A constant that only keeps arithmetic from overflowing is no size to allocate.
    const auto any = [&](Op op, Value a, Value b) {
        const Value one = a ? a : b;
        return a && b                                              ? both(op, a, b)
               : one && one.as_integer() > largest_plausible_bound ? Value()
                                                                   : one;
    };
    if (const std::optional<Range> sum = of_sum(node)) return *sum;
    const Range a = known_.at(node[node.is(Op::Select)]);
    const Range b = known_.at(node.operands().back());
    switch (node.op()) {
    case Op::Add: return {both(Op::Add, a.low, b.low), both(Op::Add, a.high, b.high)};
    case Op::Sub: return {both(Op::Sub, a.low, b.high), both(Op::Sub, a.high, b.low)};
    case Op::Min:
        if (must_be_tight_) return {};
        return {both(Op::Min, a.low, b.low), any(Op::Min, a.high, b.high)};
    case Op::Max: return {any(Op::Max, a.low, b.low), both(Op::Max, a.high, b.high)};
    case Op::Select:
        if (varies_(node[0])) return {both(Op::Min, a.low, b.low), both(Op::Max, a.high, b.high)};
        return {a.low && b.low ? select(node[0], a.low, b.low) : Value(),
                a.high && b.high ? select(node[0], a.high, b.high) : Value()};
    case Op::Cast: {
        // A size that wraps is one that could not be allocated.
        if (!node[0].type().is_integer() || node[0].type().bytes() != 8) return {};
        const Scalar to = node.type().scalar;
        return {a.low ? cast(to, to == Scalar::U64 ? maximum(a.low, 0) : a.low) : a.low,
                a.high ? cast(to, to == Scalar::U64 ? maximum(a.high, 0) : a.high) : a.high};
    }
    case Op::FloorDiv:
    case Op::Shr:
    case Op::Shl:
        if (node[1].as_integer() <= 0) return {};
        return {both(node.op(), a.low, node[1]), both(node.op(), a.high, node[1])};
    case Op::Mul: {
        if (!a.low || !a.high || !b.low || !b.high) return {};
        if (node[1].as_integer() > 0) return {a.low * node[1], a.high * node[1]};
        if (node[0].as_integer() > 0) return {node[0] * b.low, node[0] * b.high};
        const Value corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
        return {minimum(minimum(corners[0], corners[1]), minimum(corners[2], corners[3])),
                maximum(maximum(corners[0], corners[1]), maximum(corners[2], corners[3]))};
    }
    default: return {};
    }
}

}  // namespace lanefold::derive
