// The `unflatten` pass. It needs the guard's limits on sizes, and recovers the dimensions that flat
// indexing hides: in the loop, from i // m and i % m, and in the array, from x[i * m + j].
//
// One split takes off one digit. The loops that it makes are simplified, and then split again.
#include <algorithm>
#include <utility>

#include "analysis/facts.h"
#include "analysis/speculation.h"
#include "ir/builder.h"
#include "ir/walk.h"
#include "simplify/passes.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Polynomial;
using ir::Block;
using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;
using ir::Values;

// A shorter row would not fill a vector, so it is split off only from an index of more digits.
constexpr int64_t min_literal_row = 8;
constexpr int max_axes_recovered = 3;
constexpr int max_splits = 5;
constexpr size_t max_statements_unrolled = 64;

class LoopSplitter {
public:
    // `is_digit` says that an earlier split made the loop.
    LoopSplitter(const Statement& loop, Facts& facts, bool is_digit)
        : loop_(loop), facts_(facts), is_digit_(is_digit) {}

    bool find_row_length() {
        ir::ValueSet nodes;
        ir::walk(loop_.body(), [&](const Statement& statement) {
            if (!statement.is_access()) return;
            for (const Value subscript : statement.subscripts()) ir::collect(subscript, nodes);
        });
        const ir::ValueSet in_subscripts = nodes;
        ir::for_each_use(loop_.body(), [&](Value use) { ir::collect(use, nodes); });
        for (const Value node : nodes) {
            if ((node.is(Op::FloorDiv) || node.is(Op::Mod)) && node[0].is(loop_.index())) {
                divisions_.push_back(node);
            }
        }
        if (divisions_.empty()) return false;
        ir::DependsOn varies(defined_within(loop_));
        std::erase_if(divisions_, [&](Value node) { return varies(node[1]); });
        std::sort(divisions_.begin(), divisions_.end(),
                  [](Value a, Value b) { return a.id() < b.id(); });

        for (const Value node : divisions_) {
            const Value length = node[1];
            const bool has_both =
                nodes.contains(floordiv(node[0], length)) && nodes.contains(mod(node[0], length));
            const bool is_subscript = in_subscripts.contains(node);
            // In a sum of digits, simplifying may have left only the quotients.
            const bool has_more_digits = is_digit_ || divides_another(length);
            const bool pays = is_short(length) ? has_more_digits && (has_both || !is_subscript)
                                               : has_more_digits || has_both || is_subscript;
            if (!pays) continue;
            // With no trips the length does not matter, so what holds inside the loop may be used.
            const Facts::Scope scope(facts_);
            facts_.enter(loop_);
            if (facts_.proves(0 < length) && (!length_ || rows_in(length_, length)))
                length_ = length;
        }
        return static_cast<bool>(length_);
    }

    // Whole rows, then what is left of the last.
    Values build(ir::Builder& b) {
        const Value zero = b.context().i64(0);
        const Value total = maximum(loop_.end(), 0);
        Value rows = facts_.proves(0 <= loop_.end()) ? rows_in(loop_.end(), length_) : Value();
        const bool is_whole = static_cast<bool>(rows);
        if (!is_whole) rows = floordiv(total, length_);
        Values state(loop_.initial().begin(), loop_.initial().end());
        state = b.loop(zero, rows, state, [&](Value row, const Values& carried) {
            return along_row(b, row, length_, carried);
        });
        b.last().no_overlap = loop_.no_overlap;
        return is_whole ? state : along_row(b, rows, mod(total, length_), state);
    }

private:
    static bool is_short(Value length) {
        return length.as_integer().value_or(min_literal_row) < min_literal_row;
    }

    bool divides_another(Value length) {
        return std::ranges::any_of(divisions_, [&](Value other) {
            return !other[1].is(length) && rows_in(other[1], length);
        });
    }

    // The exact quotient, if `length` divides `whole` as a polynomial.
    Value rows_in(Value whole, Value length) {
        const auto [quotient, rest] = facts_.exact_form(whole).divide(facts_.exact_form(length));
        const bool divides = rest.as_constant() == 0 && facts_.proves_nonnegative(quotient);
        return divides ? quotient.to_value(whole.context()) : Value();
    }

    // A division of row * length + column, if either of its divisor and the length divides the
    // other.
    Value in_rows(Value division, Value row, Value column) {
        const Value divisor = division[1];
        const bool is_remainder = division.is(Op::Mod);
        if (divisor.is(length_)) return is_remainder ? column : row;
        if (const Value rows = rows_in(divisor, length_); rows && is_positive_inside(rows))
            return is_remainder ? mod(row, rows) * length_ + column : floordiv(row, rows);
        if (const Value parts = rows_in(length_, divisor); parts && is_positive_inside(parts))
            return is_remainder ? mod(column, divisor) : row * parts + floordiv(column, divisor);
        return {};
    }

    Values along_row(ir::Builder& b, Value row, Value end, Values carried) {
        const auto trip = [&](Value column, const Values& state) {
            ir::Substitution split;
            split.set(loop_.index(), row * length_ + column);
            split.set(loop_.accumulators(), state);
            for (const Value node : divisions_) {
                if (const Value digit = in_rows(node, row, column)) split.set(node, digit);
            }
            return splice(loop_.body(), split, b.block());
        };
        // The `unroll` pass, which would do this to the same nest, has already run.
        if (is_short(end) && !contains(loop_.body(), Kind::For) &&
            loop_.body().statements.size() * end.as_integer().value() <= max_statements_unrolled) {
            for (int64_t column = 0; column < end.as_integer(); ++column)
                carried = trip(b.context().i64(column), carried);
            return carried;
        }
        Values results = b.loop(b.context().i64(0), end, carried, trip);
        b.last().no_overlap = loop_.no_overlap;
        return results;
    }

    bool is_positive_inside(Value value) {
        const Facts::Scope scope(facts_);
        facts_.enter(loop_);
        return facts_.proves(0 < value);
    }

    const Statement& loop_;
    Facts& facts_;
    bool is_digit_;
    Values divisions_;
    Value length_;
};

// The loops that a split makes keep the position of the flat one.
struct Round {
    std::vector<ir::Position> earlier;  // if there are any, only those are split again
    std::vector<ir::Position> split;
};

void split_flat_loops(ir::Kernel& kernel, Block& block, Facts& facts, Round& round) {
    for (Statement& statement : block.statements) {
        if (statement.plain) continue;
        for (size_t side = 0; side < statement.blocks.size(); ++side) {
            const Facts::Scope scope(facts);
            facts.enter(statement, side);
            split_flat_loops(kernel, statement.blocks[side], facts, round);
        }
        const bool is_digit = std::ranges::count(round.earlier, statement.position) > 0;
        const bool is_flat = (is_digit || round.earlier.empty()) && statement.is(Kind::For) &&
                             statement.index().type() == ir::Scalar::I64 &&
                             statement.begin().as_integer() == 0 &&
                             statement.step().as_integer() == 1 && statement.marks == ir::Marks{} &&
                             !exits_early(statement);
        if (LoopSplitter splitter(statement, facts, is_digit);
            is_flat && splitter.find_row_length()) {
            kernel.context->position = statement.position;
            if (!is_digit) {
                kernel.remarks.push_back(
                    {statement.position, "split into rows and columns, with no division"});
            }
            Block nest;
            ir::Builder builder(*kernel.context, nest);
            nest.yields = splitter.build(builder);
            const Block skipped{{}, {}, {statement.initial().begin(), statement.initial().end()}};
            statement = {Kind::If,
                         {0 < statement.end()},
                         statement.results,
                         {std::move(nest), skipped},
                         statement.position};
            round.split.push_back(statement.position);
        }
        facts.pass(statement);
    }
}

// Splits the last axis of arrays, if every access to that address in the nest allows it.
class AxisSplitter {
public:
    AxisSplitter(Statement& nest, Facts& facts) : nest_(nest), facts_(facts) {}

    bool run() {
        if (!find_strides()) return false;
        {
            const Facts::Scope scope(facts_);
            facts_.enter(nest_);
            analysis::walk_with_facts(nest_.body(), facts_, [&](Statement& statement) {
                if (statement.is_access()) plan(statement);
                return true;
            });
        }
        bool changed = false;
        for (auto& [address, view] : views_) {
            if (!view.is_possible || !view.row_length) continue;
            const Value array = split_array(view);
            for (const auto& [access, row, column] : view.accesses) {
                access->set_array(array);
                access->operands.back() = row;
                access->operands.push_back(column);
            }
            changed = true;
        }
        return changed;
    }

private:
    struct Access {
        Statement* statement;
        Value row;
        Value column;
    };
    struct View {
        Value array;
        std::optional<Polynomial> row_length;
        bool is_possible = true;
        std::vector<Access> accesses;
    };

    // The row length is the largest invariant that multiplies something which varies.
    bool find_strides() {
        bool found = false;
        std::optional<ir::DependsOn> varies;
        ir::walk(nest_.body(), [&](const Statement& access) {
            if (!access.is_access()) return;
            View& view =
                views_.try_emplace(address_of(access.array()), View{access.array()}).first->second;
            view.is_possible &= view.array.is(access.array()) && !access.subscripts().empty() &&
                                access.subscripts().size() < ir::max_rank &&
                                !access.operands[2].type().is_vector();
            if (!view.is_possible) return;
            const Polynomial subscript = Polynomial::of(access.subscripts().back());
            if (subscript.degree() < 2) return;
            if (!varies) varies.emplace(defined_within(nest_));
            for (const Value atom : subscript.atoms()) {
                const Polynomial stride = subscript.coefficient_of(atom);
                const Values factors = stride.atoms();
                if (!(*varies)(atom) ||
                    std::any_of(factors.begin(), factors.end(), std::ref(*varies)) ||
                    stride.degree() <= (view.row_length ? view.row_length->degree() : 0)) {
                    continue;
                }
                view.row_length = stride.terms().back().coefficient > 0 ? stride : -stride;
                found = true;
            }
        });
        return found;
    }

    void plan(Statement& access) {
        View& view = views_[address_of(access.array())];
        if (!view.is_possible || !view.row_length) return;
        const Facts::Scope scope(facts_);
        facts_.assume(access.gate());
        const Value subscript = access.subscripts().back();
        const Polynomial& length = *view.row_length;
        const auto [row, rest] = Polynomial::of(subscript).divide(length);
        view.is_possible = false;
        if (!facts_.is_exact(subscript) || !facts_.fits(length, ir::Scalar::I64)) return;
        for (const int64_t carry : {0, -1, 1}) {
            const Polynomial column = rest - length * carry;
            if (!facts_.proves_nonnegative(column) ||
                !facts_.proves_nonnegative(length - 1 - column))
                continue;
            view.accesses.push_back({&access, (row + carry).to_value(subscript.context()),
                                     column.to_value(subscript.context())});
            view.is_possible = true;
            return;
        }
    }

    static Value split_array(const View& view) {
        const Value length = view.row_length->to_value(view.array.context());
        Values extents(extents_of(view.array).begin(), extents_of(view.array).end());
        Values strides(strides_of(view.array).begin(), strides_of(view.array).end());
        extents.back() = analysis::overstated_extent(floordiv(extents.back() - 1, length) + 1);
        extents.push_back(length);
        strides.insert(strides.end() - 1, strides.back() * length);
        return ir::array(view.array.type().scalar, address_of(view.array), extents, strides);
    }

    Statement& nest_;
    Facts& facts_;
    ir::ValueMap<View> views_;
};

}  // namespace

void unflatten(ir::Kernel& kernel, const target::Settings& settings) {
    Round round;
    for (int splits = 0; splits < max_splits; ++splits) {
        Facts facts;
        split_flat_loops(kernel, kernel.body, facts, round);
        if (round.split.empty()) break;
        simplify(kernel, settings);
        round = {std::move(round.split)};
    }
    Facts facts;
    analysis::walk_with_facts(kernel.body, facts, [&](Statement& statement) {
        if (!statement.is_loop()) return true;
        if (statement.plain || !statement.no_overlap) return !statement.plain;
        for (int axis = 0; axis < max_axes_recovered && AxisSplitter(statement, facts).run();
             ++axis) {
        }
        return false;
    });
}

}  // namespace lanefold::simplify
