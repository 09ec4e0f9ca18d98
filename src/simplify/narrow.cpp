// The `narrow` pass: within loops, integers whose ranges fit 16 or 32 bits are computed in them.
//
// Two facts do the work. Sums, products and bit operations commute with truncation, so only their
// result has to fit. For any other operation the operands have to fit too. Subscripts, bounds and
// conditions on indices keep their types, because dependence analysis reads them;
// `narrow-addresses` takes them to 32 bits afterwards.
#include <algorithm>
#include <map>

#include "simplify/passes.h"
#include "simplify/scoped_map.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Interval;

using ir::Block;
using ir::Kind;
using ir::Op;
using ir::Scalar;
using ir::Statement;
using ir::Type;
using ir::Value;

constexpr int max_truncation_depth = 200;

bool commutes_with_truncation(Value value, Type narrow) {
    switch (value.op()) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Neg:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Not:
    case Op::Select: return true;
    case Op::Shl: return value[1].as_integer() >= 0 && value[1].as_integer() < narrow.bits();
    default: return false;
    }
}

bool needs_narrow_operands(Op op) {
    return op == Op::FloorDiv || op == Op::Mod || op == Op::Min || op == Op::Max || op == Op::Abs ||
           op == Op::Shl || op == Op::Shr || ir::is_comparison(op);
}

// As `int(x < y) - int(y < x)` is for float64. Its masks have 64-bit lanes, and packing them would
// cost more than the arithmetic.
bool is_of_wide_masks(Value value, int depth = 3) {
    if (ir::is_comparison(value.op())) return value[0].type() == Scalar::F64;
    const auto suits = [&](Value it) {
        return it.is(Op::Literal) || is_of_wide_masks(it, depth - 1);
    };
    return depth > 0 && !value.operands().empty() && std::ranges::all_of(value.operands(), suits);
}

// As `x % 2 == 0` does for any int64. Its mask most likely chooses between other such numbers.
bool tests_a_wide_remainder(Value comparison) {
    return comparison[0].is(Op::Mod) && comparison[0].type().bits() == 64 &&
           comparison[1].is(Op::Literal);
}

class Narrower {
public:
    Narrower(bool takes_positions, bool widens_dearly)
        : takes_positions_(takes_positions), widens_dearly_(widens_dearly) {}

    // Facts go by the old statements, so the new ones are built beside them.
    Block rebuild(const Block& block, bool is_in_loop) {
        Block result{block.arguments};
        for (const Statement& statement : block.statements) {
            result.statements.push_back(rebuild(statement, is_in_loop));
        }
        for (const Value yield : block.yields) result.yields.push_back(narrowed_(yield));
        return result;
    }

private:
    // Eight-bit lanes are left out: most machines can neither multiply nor shift them.
    std::optional<Scalar> narrower_type(const Interval& range, Type wide) const {
        if (!wide.is_integer() || wide.is_vector()) return std::nullopt;
        for (const Scalar type : {Scalar::I16, Scalar::U16, Scalar::I32, Scalar::U32}) {
            const int bits = Type(type).bits();
            if (bits < wide.bits() && range.fits(type) && (bits == 32 || !takes_positions_))
                return type;
        }
        return std::nullopt;
    }

    Interval range_of(Value value) {
        return takes_positions_ ? facts_.interval(value) : facts_.rough_interval(value);
    }

    bool counts_in_32_bits(const Statement& loop) {
        if (!takes_positions_ || !loop.is(Kind::For) || loop.index().type().bits() < 64)
            return false;
        const Interval range = hull(range_of(loop.begin()), range_of(loop.end()));
        return hull(range, range + range_of(loop.step())).fits(Scalar::I32) &&
               range_of(loop.step()).fits(Scalar::I32);
    }

    Statement rebuild(const Statement& statement, bool is_in_loop) {
        Statement result = statement;
        if (statement.plain && !takes_positions_) {
            retyped_.apply(result);
            facts_.pass(statement);
            return result;
        }
        for (size_t k = 0; k < result.operands.size(); ++k) {
            const Value operand = result.operands[k];
            result.operands[k] =
                is_position(statement, k) ? positioned_(operand) : narrowed_(operand);
        }
        for (const Value variable : statement.results) {
            if (is_in_loop) is_varying_.add(variable);
            is_data_.add(variable);
        }

        const std::vector<std::optional<Scalar>> types = result_types(statement, is_in_loop);
        ir::Values arguments;
        if (statement.is_loop()) arguments = retype_arguments(statement, types);
        if (counts_in_32_bits(statement)) {
            arguments[0] = retype(arguments[0], Scalar::I32);
            for (size_t k = 0; k < 3; ++k)
                result.operands[k] = truncate(result.operands[k], Scalar::I32);
        }
        for (size_t side = 0; side < statement.blocks.size(); ++side) {
            const Facts::Scope scope(facts_);
            facts_.enter(statement, side);
            result.blocks[side] =
                rebuild(statement.blocks[side], is_in_loop || statement.is_loop());
        }
        if (statement.is_loop()) result.body().arguments = arguments;
        for (size_t k = 0; k < types.size(); ++k) {
            if (types[k]) retype_result(result, k, *types[k]);
        }
        facts_.pass(statement);
        return result;
    }

    bool is_position(const Statement& statement, size_t operand) const {
        if (takes_positions_) return false;
        if (statement.is_access()) return operand == 0 || operand >= 3;
        if (statement.is(Kind::For)) return operand < 3;
        return statement.is(Kind::Check) || statement.is(Kind::Allocate);
    }

    // The range of a loop's result covers every value of its accumulator.
    std::vector<std::optional<Scalar>> result_types(const Statement& statement, bool is_in_loop) {
        std::vector<std::optional<Scalar>> types(statement.results.size());
        if (types.empty() || !(statement.is_loop() || (statement.is(Kind::If) && is_in_loop))) {
            return types;
        }
        {
            const Facts::Scope scope(facts_);
            facts_.pass(statement);
            for (size_t k = 0; k < types.size(); ++k) {
                const Value result = statement.results[k];
                types[k] = narrower_type(facts_.rough_interval(result), result.type());
            }
        }
        if (!statement.is(Kind::For) || exits_early(statement)) return types;
        // One that takes the loop's index has a range only inside.
        for (size_t k = 0; k < types.size(); ++k) {
            const Interval start = facts_.rough_interval(statement.initial()[k]);
            if (types[k] || !narrower_type(start, statement.results[k].type())) continue;
            const Facts::Scope scope(facts_);
            facts_.enter(statement);
            types[k] = narrower_type(hull(start, facts_.rough_interval(statement.body().yields[k])),
                                     statement.results[k].type());
        }
        return types;
    }

    Value retype(Value variable, Scalar type) {
        const Value narrow = variable.context().variable(type, variable.name());
        retyped_.set(variable, cast(variable.type().scalar, narrow));
        return narrow;
    }

    ir::Values retype_arguments(const Statement& loop,
                                const std::vector<std::optional<Scalar>>& types) {
        ir::Values arguments = loop.body().arguments;
        for (const Value argument : arguments) is_varying_.add(argument);
        const size_t first = arguments.size() - types.size();
        for (size_t k = 0; k < types.size(); ++k) {
            is_data_.add(arguments[first + k]);
            if (types[k]) arguments[first + k] = retype(arguments[first + k], *types[k]);
        }
        return arguments;
    }

    void retype_result(Statement& statement, size_t k, Scalar type) {
        const auto shorten = [&](Value& value) { value = truncate(value, type); };
        for (Block& block : statement.blocks) shorten(block.yields[k]);
        if (statement.is_loop()) {
            shorten(statement.operands[statement.operands.size() - statement.results.size() + k]);
            for (Statement& exit : statement.body().statements) {
                if (exit.is(Kind::Exit)) shorten(exit.operands[1 + k]);
            }
        }
        statement.results[k] = retype(statement.results[k], type);
    }

    // The low bits of an integer that is at least as wide as `type`.
    Value truncate(Value value, Scalar type, int depth = 0) {
        if (value.type() == type) return value;
        const int bits = Type(type).bits();
        if (depth > max_truncation_depth) return cast(type, value);
        if (value.is(Op::Cast) && (value[0].type().is_integer() || value[0].type().is_bool())) {
            return value[0].type().bits() < bits ? cast(type, value[0])
                                                 : truncate(value[0], type, depth + 1);
        }
        if (!commutes_with_truncation(value, type)) return cast(type, value);
        Value& known = truncations_[{value.id(), type}];
        if (!known) known = in_type(value, type, depth + 1);
        return known;
    }

    Value in_type(Value value, Scalar type, int depth = 0) {
        ir::Values operands;
        for (const Value operand : value.operands()) {
            operands.push_back(operand.type().is_bool() ? operand : truncate(operand, type, depth));
        }
        return ir::make(value.op(), value.type().is_bool() ? value.type() : type, operands);
    }

    Value narrow_cast(Value original, Value rebuilt) {
        const Type from = original[0].type();
        const Type to = original.type();
        if (from.is_float() && to == Scalar::I64 && range_of(original).fits(Scalar::I32))
            return cast(to.scalar, cast(Scalar::I32, rebuilt[0]));
        if (!from.is_integer() || from.bits() <= 16) return rebuilt;
        if (to.is_integer() && to.bits() < from.bits()) {
            return cast(to.scalar, truncate(rebuilt[0], to.bits() < 16 ? Scalar::I16 : to.scalar));
        }
        if (!to.is_float() || from.bits() < 64) return rebuilt;
        if (!facts_.interval(original[0]).fits(Scalar::I32)) return rebuilt;
        return cast(to.scalar, truncate(rebuilt[0], Scalar::I32));
    }

    // A position keeps its integer types, and shares its floats with all other uses.
    Value position_node(Value original, Value rebuilt) {
        if (original.is(Op::Variable)) return retyped_(original);
        return original.type().is_float() && !original.is(Op::Array) ? narrowed_(original)
                                                                     : rebuilt;
    }

    Value narrow_node(Value original, Value rebuilt) {
        if (original.is(Op::Variable)) return retyped_(original);
        if (!rebuilt.is(original.op())) return rebuilt;
        if (takes_positions_ && original.is(Op::Offset))  // addresses wrap as 32-bit integers do
            return offset(rebuilt[0], cast(Scalar::I64, truncate(rebuilt[1], Scalar::I32)));
        if (takes_positions_ && original.is(Op::ActiveLanes) &&
            hull(range_of(original[0]), range_of(original[1])).fits(Scalar::I32))
            return in_type(rebuilt, Scalar::I32);
        if ((!takes_positions_ && !is_varying_(original)) || original.type().is_vector() ||
            original.is(Op::Array))
            return rebuilt;
        if (original.is(Op::Cast))
            return rebuilt[0].type() == original[0].type() ? narrow_cast(original, rebuilt)
                                                           : rebuilt;
        const bool compares = ir::is_comparison(original.op());
        const Type wide = compares ? original[0].type() : original.type();
        if (!wide.is_integer() || wide.bits() <= 16) return rebuilt;
        if (compares && !takes_positions_ && !is_data_(original)) return positioned_(original);

        if (!takes_positions_ && !widens_dearly_ &&
            (is_of_wide_masks(original) || (compares && tests_a_wide_remainder(rebuilt))))
            return rebuilt;
        // If what uses it is narrow too, that takes it along.
        if (widens_dearly_ && original.is(Op::Mul) && wide.bits() == 32) return rebuilt;

        Interval range = compares ? Interval::point(0) : range_of(original);
        if (!commutes_with_truncation(original, Scalar::I16)) {
            if (!needs_narrow_operands(original.op())) return rebuilt;
            for (const Value operand : original.operands()) {
                range = hull(range, range_of(operand));
            }
        }
        const auto type = narrower_type(range, wide);
        if (!type || rebuilt.operands().back().type() != wide) return rebuilt;
        return cast(original.type().scalar, in_type(rebuilt, *type));
    }

    bool takes_positions_;
    bool widens_dearly_;  // a loop has one width of lane, in which a narrow product is extra work
    Facts facts_;
    ScopedMap narrowed_{
        facts_, [this](Value original, Value rebuilt) { return narrow_node(original, rebuilt); }};
    ScopedMap positioned_{
        facts_, [this](Value original, Value rebuilt) { return position_node(original, rebuilt); }};
    ir::Substitution retyped_;
    ir::DependsOn is_varying_{ir::ValueSet{}};
    ir::DependsOn is_data_{ir::ValueSet{}};
    std::map<std::pair<uint32_t, Scalar>, Value> truncations_;
};

}  // namespace

void narrow(ir::Kernel& kernel, const target::Settings& settings) {
    kernel.body = Narrower(false, settings.machine.has_scalar_operands).rebuild(kernel.body, false);
}

void narrow_addresses(ir::Kernel& kernel, const target::Settings&) {
    kernel.body = Narrower(true, false).rebuild(kernel.body, true);
}

}  // namespace lanefold::simplify
