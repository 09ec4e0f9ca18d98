#include "simplify/generator.h"

#include <array>
#include <cstdlib>

#include "analysis/interval.h"
#include "effort.h"
#include "ir/evaluate.h"

namespace lanefold::simplify {
namespace {

using ir::Op;
using ir::Scalar;
using ir::Value;
using ir::Values;

int first_seed() {
    const char* text = std::getenv("LANEFOLD_SEED");
    return text != nullptr ? std::stoi(text) : 0;
}

class Expressions {
public:
    Expressions(Dice& dice, ir::Context& context, Scalar type, bool with_invalid)
        : dice_(dice), context_(context), type_(type), with_invalid_(with_invalid) {}

    Value number(int depth) {
        if (depth == 0 || dice_.one_in(8)) return dice_.one_in(4) ? literal() : dice_.pick(pool);
        const Value made = operation(depth - 1);
        pool.push_back(made);
        return made;
    }

    Value condition(int depth) {
        if (depth > 0 && dice_.one_in(3)) {
            const Value first = condition(depth - 1);
            if (dice_.one_in(4)) return ~first;
            return ir::binary(dice_.pick(std::array{Op::And, Op::And, Op::Or, Op::Xor}), first,
                              condition(depth - 1));
        }
        Value left = number(depth);
        Value right = dice_.one_in(2) ? literal() : number(depth);
        if (dice_.one_in(2)) std::swap(left, right);
        return ir::binary(dice_.pick(std::array{Op::Lt, Op::Lt, Op::Le, Op::Le, Op::Eq, Op::Ne}),
                          left, right);
    }

    Values pool;

private:
    Value literal() {
        if (dice_.one_in(12)) return context_.literal(type_, dice_.lane(context_.variable(type_)));
        return context_.integer(
            type_, dice_.pick(std::array{-4, -2, -1, 0, 1, 1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 12, 16}));
    }

    Value operation(int depth) {
        const Value a = number(depth);
        const auto other = [&](int literal_odds) {
            return dice_.one_in(literal_odds) ? number(depth) : literal();
        };
        switch (dice_.between(0, with_invalid_ ? 19 : 17)) {
        case 0:
        case 1:
        case 2: return a + number(depth);
        case 3: return a + literal();
        case 4: return a - number(depth);
        case 5:
        case 6: return a * other(3);
        case 7:
        case 8: return floordiv(a, other(4));
        case 9:
        case 10: return mod(a, other(4));
        case 11: return ir::binary(dice_.one_in(2) ? Op::Min : Op::Max, a, other(2));
        case 12:
        case 13: {
            const Value test = condition(depth);
            return select(test, a, other(2));
        }
        case 14:
            return ir::unary(dice_.pick(std::array{Op::Neg, Op::Abs, Op::Not, Op::LeadingZeros}),
                             a);
        case 15:
            return ir::binary(dice_.pick(std::array{Op::And, Op::Or, Op::Xor, Op::MulHigh}), a,
                              other(2));
        case 16: return ir::binary(dice_.one_in(2) ? Op::Shl : Op::Shr, a, other(4));
        case 17: {
            const Scalar middle =
                dice_.pick(std::array{Scalar::Bool, Scalar::I8, Scalar::U8, Scalar::I16,
                                      Scalar::U32, Scalar::I64, Scalar::U64});
            const Value converted = cast(middle, a);
            return cast(type_,
                        middle == Scalar::Bool || dice_.one_in(2) ? converted : converted + 1);
        }
        case 18: return select(condition(depth), a, context_.invalid(type_));
        default: return select(condition(depth), context_.invalid(type_), a);
        }
    }

    Dice& dice_;
    ir::Context& context_;
    Scalar type_;
    bool with_invalid_;
};

struct Shape {
    Scalar element;
    int rank;
};
constexpr Shape shapes[] = {{Scalar::I32, 1}, {Scalar::I32, 1}, {Scalar::U8, 2}, {Scalar::I64, 1}};
constexpr int scalar_count = 2;

class Programs {
public:
    Programs(int seed, ir::Kernel& kernel) : dice_(seed), context_(*kernel.context), b_(kernel) {
        const auto parameter = [&](ir::Type type, const char* name, ir::Promise promise = {}) {
            return kernel.body.arguments.emplace_back(context_.variable(type, name, promise));
        };
        for (const Shape& shape : shapes) {
            const Value address = parameter(Scalar::Pointer, "p");
            Values extents;
            Values strides;
            for (int axis = 0; axis < shape.rank; ++axis) {
                extents.push_back(parameter(Scalar::I64, "n", {0, ir::max_extent}));
                strides.push_back(parameter(Scalar::I64, "s"));
                extents_.push_back(extents.back());
            }
            arrays_.push_back(ir::array(shape.element, address, extents, strides));
        }
        for (int k = 0; k < scalar_count; ++k) scalars_.push_back(parameter(Scalar::I64, "k"));
        if (dice_.one_in(4)) {
            const Value length = dice_.pick(extents_);
            arrays_.push_back(ir::row_major_array(Scalar::I32, b_.allocate(length * 4, true),
                                                  std::array{length}));
        }
        state_ = {context_.i64(0), context_.i64(1), scalars_[0]};
        loop(3);
        statements(2);
        kernel.body.yields = state_;
    }

private:
    Value small() { return context_.i64(dice_.between(-2, 3)); }
    Value index() {
        return indices_.empty()  ? small()
               : dice_.one_in(2) ? indices_.back()
                                 : dice_.pick(indices_);
    }

    Value position() {
        const Value i = index();
        const Value n = dice_.pick(extents_);
        switch (dice_.between(0, 27)) {
        case 0:
        case 1: return i + small();
        case 2: return i + index();
        case 3: return i - index();
        case 4: return i + dice_.pick(scalars_);
        case 5: return n - 1 - i;
        case 6: return i * n + index();
        case 7: return floordiv(i, dice_.one_in(2) ? n : context_.i64(2));
        case 8: return mod(dice_.one_in(2) ? i : i + small(), n);
        case 9: return minimum(maximum(i + small(), 0), n - 1);
        case 10: return dice_.pick(state_);
        case 11: return dice_.pick(state_) & 3;
        case 12: return -i - 1;
        case 13: return i * dice_.pick(scalars_);
        case 14: return select(i + 1 < n, i + 1, 0);
        default: return i;
        }
    }

    Value test() {
        const Value p = position();
        switch (dice_.between(0, 7)) {
        case 0: return (0 <= p) & (p < dice_.pick(extents_));
        case 1: return p < dice_.pick(extents_) - 1;
        case 2: return eq(p, 0) | eq(p, dice_.pick(extents_) - 1);
        case 3: return p < index();
        case 4: return 0 < dice_.pick(scalars_);
        case 5: return 0 < p;
        default: return ~(dice_.pick(state_) < number(1));
        }
    }

    Values subscripts(Value array) {
        // Coming back to an element gives the store rules something to do.
        if (last_array_.is(array) && dice_.one_in(2)) return last_subscripts_;
        Values wrapped;
        for (const Value n : extents_of(array)) {
            const Value i = position();
            ++context_.position.line;
            b_.check((-n <= i) & (i < n), ir::Error::Index, "index {0} of {1}", {i, n});
            wrapped.push_back(select(i < 0, i + n, i));
        }
        last_array_ = array;
        return last_subscripts_ = wrapped;
    }

    Value some_array() {
        return last_array_ && dice_.one_in(3) ? last_array_ : dice_.pick(arrays_);
    }

    Value number(int depth) {
        switch (dice_.between(0, depth == 0 ? 5 : 12)) {
        case 0: return small();
        case 1: return dice_.one_in(2) ? index() : dice_.pick(scalars_);
        case 2:
        case 3: return dice_.pick(state_);
        case 4:
        case 5: {
            const Value array = some_array();
            return cast(Scalar::I64, b_.load(array, subscripts(array)));
        }
        case 6: {
            const Value condition = test();
            const Value first = number(depth - 1);
            return select(condition, first, number(depth - 1));
        }
        case 7: {
            const Value divisor =
                dice_.one_in(2) ? dice_.pick(scalars_) : context_.i64(dice_.between(-9, 9));
            if (dice_.one_in(3)) b_.check(ne(divisor, 0), ir::Error::ZeroDivision, "by zero");
            return ir::binary(dice_.one_in(2) ? Op::FloorDiv : Op::Mod, number(depth - 1), divisor);
        }
        case 8: return cast(Scalar::I64, cast(Scalar::F64, number(depth - 1) & 0xffff) * 0.5);
        default: {
            const Op op = dice_.pick(
                std::array{Op::Add, Op::Add, Op::Sub, Op::Mul, Op::Max, Op::Min, Op::Shr, Op::Xor});
            const Value left = number(depth - 1);
            return ir::binary(op, left, number(depth - 1));
        }
        }
    }

    Values nested(const Values& state, int depth, bool in_loop) {
        state_ = state;
        const Value outer_array = last_array_;
        const Values outer_subscripts = last_subscripts_;
        for (int64_t k = dice_.between(in_loop, 3); k > 0; --k) {
            if (in_loop && dice_.one_in(12)) {
                const Value stop = test();
                b_.exit_if(stop, state_);
            }
            statement(depth);
        }
        last_array_ = outer_array;
        last_subscripts_ = outer_subscripts;
        return state_;
    }

    void loop(int depth) {
        Value begin = context_.i64(0);
        Value end = dice_.pick(extents_);
        Value step = context_.i64(1);
        switch (dice_.between(0, 15)) {
        case 0: begin = begin + 1, end = end - 1; break;
        case 1: end = index() + dice_.between(0, 1); break;
        case 2: begin = index() + 1; break;
        case 3:
            begin = end - 1, end = context_.i64(-1), step = context_.i64(-dice_.between(1, 2));
            break;
        case 4: step = context_.i64(dice_.between(2, 3)); break;
        case 5: begin = small(), end = small(); break;
        case 6: begin = mod(dice_.pick(state_), 4), end = mod(number(0), 7); break;
        case 7: end = end * dice_.pick(extents_); break;
        case 8: end = minimum(dice_.pick(scalars_), 6); break;
        case 9: begin = small(), step = (dice_.pick(scalars_) | 1); break;
        default: break;
        }
        const auto body = [&](Value i, const Values& state) {
            indices_.push_back(i);
            Values next = nested(state, depth - 1, true);
            indices_.pop_back();
            return next;
        };
        const Values initial = state_;
        if (!(step.as_integer() > 0) || !dice_.one_in(6)) {
            state_ = b_.loop(begin, end, step, initial, body);
            return;
        }
        state_ = b_.repeat({initial[0], initial[1], initial[2], begin}, [&](const Values& all) {
            b_.exit_if(~(all[3] < end), all);
            indices_.push_back(all[3]);
            state_.assign(all.begin(), all.end() - 1);
            statements(depth - 1);
            indices_.pop_back();
            return Values{state_[0], state_[1], state_[2], all[3] + step};
        });
        last_array_ = Value();
        state_.erase(state_.begin() + dice_.between(2, 3));
    }

    void statements(int depth) {
        for (int64_t k = dice_.between(0, 2); k > 0; --k) statement(depth);
    }

    void statement(int depth) {
        const size_t slot = dice_.between(0, 2);
        switch (dice_.between(0, depth <= 0 ? 6 : 11)) {
        case 0:
        case 1:
        case 2: {
            const Value array = some_array();
            const Value value = cast(array.type().scalar, number(2));
            return b_.store(array, subscripts(array), value);
        }
        case 3: state_[slot] = number(2); return;
        case 4:
        case 5: {
            const Value term = number(1);
            state_[slot] = ir::binary(dice_.one_in(4) ? Op::Max : Op::Add, state_[slot],
                                      dice_.one_in(3) ? term * small() : term);
            return;
        }
        case 6:
            if (dice_.one_in(4)) b_.check(test(), ir::Error::Assertion, "assertion");
            state_[slot] = state_[slot] + 1;
            return;
        case 7:
        case 8: {
            const Value condition = test();
            const Values before = state_;
            state_ = b_.branch(
                condition, [&] { return nested(before, depth - 1, false); },
                [&] { return dice_.one_in(2) ? before : nested(before, depth - 1, false); });
            return;
        }
        default: return loop(depth);
        }
    }

    Dice dice_;
    ir::Context& context_;
    ir::Builder b_;
    Values arrays_;
    Values extents_;
    Values scalars_;
    Values indices_;
    Values state_;
    Value last_array_;
    Values last_subscripts_;
};

}  // namespace

Seeds::Seeds(int quick) : first(first_seed()), end(first + effort(quick)) {}

uint64_t Dice::lane(Value variable) {
    const ir::Promise& promise = variable.promise();
    if (promise == ir::Promise{} && variable.type().scalar == Scalar::U64 && one_in(3)) {
        return one_in(2) ? engine_() : UINT64_MAX - between(0, 2);
    }
    const auto range =
        intersection(analysis::Interval::of(variable.type()), {promise.min, promise.max});
    const auto low = static_cast<int64_t>(range.min);
    const auto high = static_cast<int64_t>(range.max);
    int64_t value = between(low, high);
    if (one_in(2)) value = std::clamp(between(-9, 17), low, high);
    if (one_in(5))
        value = one_in(2) ? low + (high > low && one_in(2)) : high - (high > low && one_in(2));
    return value / promise.multiple_of * promise.multiple_of;
}

ir::Kernel random_expression(int seed, Scalar type, bool with_invalid) {
    Dice dice(seed);
    ir::Kernel kernel;
    kernel.name = "expression";
    const bool is_signed = ir::Type(type).is_signed();
    const int64_t large = int64_t{1} << (ir::Type(type).bits() / 2 - 1);
    const std::array<ir::Promise, 8> promises{{{},
                                               {0, 1},
                                               {0, 3},
                                               {0, 7},
                                               {1, large},
                                               {0, large},
                                               {is_signed ? -large : 0, large},
                                               {0, 24, 4}}};
    for (const char* name : {"x", "y", "z"}) {
        kernel.body.arguments.push_back(kernel.context->variable(type, name, dice.pick(promises)));
    }
    Expressions expressions(dice, *kernel.context, type, with_invalid);
    expressions.pool = kernel.body.arguments;
    const Value value = dice.one_in(3) ? expressions.condition(3) : expressions.number(4);
    kernel.body.yields = {value};
    // An invalid result reads as 0, so this tells it from a true 0.
    if (with_invalid) kernel.body.yields.push_back(eq(value, value));
    return kernel;
}

ir::Kernel random_program(int seed) {
    ir::Kernel kernel;
    kernel.name = "program";
    const Programs programs(seed, kernel);
    return kernel;
}

Observation observe(const ir::Kernel& program, int seed) {
    Dice dice(seed);
    constexpr int64_t region = 2048;
    std::vector<uint8_t> memory(region * std::size(shapes));
    for (size_t at = 0; at < memory.size(); at += 4) {
        memory[at] = dice.between(0, 5);
        if (at % 8 == 0 && dice.one_in(16)) std::fill_n(&memory[at], 8, 255 - dice.between(0, 1));
    }
    const bool is_tidy = !dice.one_in(3);
    const int64_t usual = dice.between(0, 7);
    std::vector<uint64_t> arguments;
    for (size_t k = 0; k < std::size(shapes); ++k) {
        const int64_t bytes = ir::Type(shapes[k].element).bytes();
        const bool shares = !is_tidy && dice.one_in(2);
        const int64_t start =
            region / 2 + (shares ? 4 * dice.between(0, 2) : region * static_cast<int64_t>(k));
        arguments.push_back(reinterpret_cast<uint64_t>(&memory[start]));
        for (int axis = 0; axis < shapes[k].rank; ++axis) {
            arguments.push_back(dice.one_in(5) ? dice.between(0, 9) : usual);
            const int64_t dense = axis + 1 < shapes[k].rank ? 10 * bytes : bytes;
            arguments.push_back(is_tidy || dice.one_in(2) ? dense : bytes * dice.between(-2, 2));
        }
    }
    for (int k = 0; k < scalar_count; ++k) {
        arguments.push_back(dice.one_in(8) ? dice.lane(program.body.arguments.back())
                                           : dice.between(-1, 3));
    }
    ir::Outcome outcome = ir::interpret(program, arguments);
    if (!outcome.failure) return {std::move(outcome.results), {}, std::move(memory)};
    return {
        {}, std::to_string(outcome.failure->position.line) + ": " + outcome.failure->message, {}};
}

}  // namespace lanefold::simplify
