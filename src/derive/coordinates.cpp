// Short inner loops of a reverse sweep are unrolled, so that their additions have places of their
// own and the loop around them can take the lanes. As in `specialize-channels`, a last axis may
// hold two or three coordinates, so a nest over pairs of rows gets versions for those.
#include <algorithm>
#include <utility>

#include "derive/additions.h"

namespace lanefold::derive {
namespace {

using namespace ir;

constexpr int64_t most_trips = 4;
constexpr int64_t most_statements = 128;

bool has_additions(const Statement& statement) {
    bool found = false;
    walk_from(statement, [&](const Statement& part) { found |= is_addition(part); });
    return found;
}

bool is_innermost(const Statement& loop) {
    return loop.is(Kind::For) && loop.step().as_integer() == 1 && !exits_early(loop) &&
           !has_loops(loop.body());
}

// The extent of the rows, if a loop two levels down adds to two rows of one array. Else null.
Value coordinates_in(const Statement& statement, int depth = 0) {
    Value found;
    if (depth == 2 && is_innermost(statement) && statement.end().is(Op::Variable)) {
        const Statements places = movable_additions(statement, 1);
        for (const Statement& place : places) {
            if (rank_of(place.array()) >= 2 && place.subscripts().back().is(statement.index()) &&
                extents_of(place.array()).back().is(statement.end()) &&
                std::ranges::count_if(places, [&](const Statement& other) {
                    return other.array().is(place.array());
                }) > 1)
                found = statement.end();
        }
    }
    for (const Block& block : statement.blocks) {
        for (const Statement& inner : block.statements) {
            if (!found && depth <= 2) found = coordinates_in(inner, depth + statement.is_loop());
        }
    }
    return found;
}

void unroll_short_loops(Block& block) {
    Substitution results;
    for (Statement& loop : std::exchange(block.statements, {})) {
        results.apply(loop);
        for (Block& inner : loop.blocks) unroll_short_loops(inner);
        const int64_t trips = is_innermost(loop) ? trips_of(loop).as_integer().value_or(0) : 0;
        if (trips == 0 || trips > most_trips ||
            trips * std::ssize(loop.body().statements) > most_statements) {
            block.statements.push_back(std::move(loop));
            continue;
        }
        walk(loop.body(), [](Statement& addition) {
            if (is_addition(addition) && addition.number > 0) --addition.number;
        });
        Values now(loop.initial().begin(), loop.initial().end());
        for (int64_t trip = 0; trip < trips; ++trip) {
            Substitution names;
            names.set(loop.index(), loop.begin() + trip);
            names.set(loop.accumulators(), now);
            now = splice(loop.body(), names, block);
        }
        results.set(loop.results, now);
    }
    block.yields = results(block.yields);
}

Values append_versions(const Statement& nest, Value extent, int64_t size, Builder& build) {
    Substitution names;
    if (size < 2) return build.append(clone(nest, names)).results;
    names.set(extent, build.context().i64(size));
    Values results = build.branch(
        eq(extent, size), [&] { return build.append(clone(nest, names)).results; },
        [&] { return append_versions(nest, extent, size - 1, build); });
    build.last().rare = true;
    return results;
}

void add_versions(Block& block, Context& context) {
    Builder build(context, block);
    for (Statement& statement : std::exchange(block.statements, {})) {
        const Value extent = statement.is_loop() ? coordinates_in(statement) : Value();
        if (extent && !defined_within(statement).contains(extent)) {
            context.position = statement.position;
            append_versions(statement, extent, 3, build);
            build.last().results = statement.results;
            continue;
        }
        for (Block& inner : statement.blocks) add_versions(inner, context);
        block.statements.push_back(std::move(statement));
    }
}

void unroll_in_nests(Block& block) {
    for (Statement& statement : block.statements) {
        if (!has_additions(statement)) continue;
        for (Block& inner : statement.blocks)
            (statement.is_loop() ? unroll_short_loops : unroll_in_nests)(inner);
    }
}

// What the inner loop of a nest adds down a column, it adds along a buffer instead.
void redirect_columns(Statement& nest, Statement& inner, Builder& before, Builder& after) {
    Bounds bounds(nest);
    const Bounds::Range range = bounds.of(inner.index());
    if (!range.low || !range.high) return;
    for (const Statement& place : movable_additions(inner, 2)) {
        if (rank_of(place.array()) != 2 || bounds.varies(place.array()) ||
            !place.subscripts()[0].is(inner.index()) || !place.subscripts()[1].is(Op::Literal))
            continue;
        const Value low = maximum(range.low, 0);
        const Value count = maximum(minimum(range.high + 1, extents_of(place.array())[0]) - low, 0);
        const Type element = place.array().type();
        const Value buffer = row_major_array(
            element.scalar, before.allocate(count * element.bytes(), true), Values{count});
        walk(inner.body(), [&](Statement& addition) {
            if (is_addition(addition) && is_same_place(addition, place))
                addition.operands = {buffer, addition.gate(), addition.stored(),
                                     inner.index() - low};
        });
        for_each_element(after, Values{count}, [&](const Values& at) {
            const Value sum = after.load(buffer, at);
            add_to_element(after, place.array(), {at[0] + low, place.subscripts()[1]}, sum,
                           ne(sum, 0));
        });
        after.last().derived = true;
    }
}

}  // namespace

void buffer_columns(Block& block, Context& context) {
    Builder before(context, block);
    for (Statement& nest : std::exchange(block.statements, {})) {
        Block merges;
        Builder after(context, merges);
        context.position = nest.position;
        for (Block& body : nest.blocks) {
            buffer_columns(body, context);
            for (Statement& inner : body.statements) {
                if (nest.is_loop() && is_innermost(inner) && has_additions(inner))
                    redirect_columns(nest, inner, before, after);
            }
        }
        block.statements.push_back(std::move(nest));
        extend(block.statements, merges.statements);
    }
}

void unroll_coordinates(Block& block, Context& context) {
    add_versions(block, context);
    unroll_in_nests(block);
}

}  // namespace lanefold::derive
