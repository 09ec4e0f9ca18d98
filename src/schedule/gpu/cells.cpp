#include "schedule/gpu/cells.h"

#include <algorithm>
#include <utility>

#include "ir/walk.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int64_t cell_bytes = 8;
constexpr int64_t largest_scratch_array = 64 << 10;
constexpr int64_t scratch_alignment = 64;  // as Allocate promises

// Not every device can store a narrow number.
Scalar held_as(Type type) {
    return type.is_pointer() ? Scalar::U64 : type.bits() < 32 ? Scalar::I32 : type.scalar;
}

bool is_private(const Statement& statement) {
    return statement.is(Kind::Allocate) && !statement.shared;
}

Value padded_size(const Statement& allocation) {
    return (floordiv(allocation.operands[0], scratch_alignment) + 1) * scratch_alignment;
}

bool may_keep_an_allocation(const Statement& statement) {
    return statement.is_loop() && contains(statement.body(), Kind::Allocate) &&
           std::ranges::any_of(statement.results,
                               [](Value result) { return result.type().is_pointer(); });
}

void place_in_scratch(Block& block, Value& next, Substitution& placed) {
    Builder build(next.context(), block);
    for (Statement& statement : std::exchange(block.statements, {})) {
        for (Block& inner : statement.blocks) place_in_scratch(inner, next, placed);
        if (!is_private(statement)) {
            build.append(std::move(statement));
            continue;
        }
        placed.set(statement.results[0], next);
        if (statement.zeroed) {
            const Value count = ceildiv(statement.operands[0], 4);
            const Value words = row_major_array(Scalar::U32, next, Values{count});
            build.loop(next.context().i64(0), count, {}, [&](Value word, const Values&) {
                build.store(words, {word}, word.context().integer(Scalar::U32, 0));
                return Values{};
            });
        }
        next = offset(next, padded_size(statement));
    }
}

}  // namespace

Value allocate_cells(Builder& build, Value count) { return build.allocate(count * cell_bytes); }

Value cell_at(Value cells, Operand number) {
    return offset(cells, number.typed_like(cells.context().i64(0)) * cell_bytes);
}

Value load_cell(Builder& build, Value cell, Type type, Value gate) {
    return cast(type.scalar, build.load(array(held_as(type), cell, {}, {}), {}, gate));
}

void store_cell(Builder& build, Value cell, Value value, Value gate) {
    const Scalar held = held_as(value.type());
    build.store(array(held, cell, {}, {}), {}, cast(held, value), gate);
}

Scratch scratch_of(Context& context, const Statement& loop) {
    DependsOn is_local(defined_within(loop));
    Scratch scratch{context.i64(0), context.boolean(true)};
    bool is_possible = !may_keep_an_allocation(loop);
    walk(loop.body(), [&](const Statement& statement) {
        is_possible &= !may_keep_an_allocation(statement);
        if (!is_private(statement)) return;
        const Value bytes = statement.operands[0];
        is_possible &= !is_local(bytes);
        scratch.bytes = scratch.bytes + padded_size(statement);
        scratch.fits = scratch.fits & (0 <= bytes) & (bytes <= largest_scratch_array);
    });
    return is_possible ? scratch : Scratch{};
}

void give_scratch(Builder& build) {
    Value bytes;
    walk(build.last().body(), [&](const Statement& statement) {
        if (is_private(statement))
            bytes = bytes ? bytes + padded_size(statement) : padded_size(statement);
    });
    if (!bytes) return;
    Statement launch = std::move(build.last());
    build.block().statements.pop_back();
    const Value number =
        cast(Scalar::I64, launch.group()) * launch.threads + cast(Scalar::I64, launch.thread());
    Value next = offset(build.allocate(launch.groups() * launch.threads * bytes), number * bytes);
    Substitution placed;
    place_in_scratch(launch.body(), next, placed);
    placed.apply(launch.body());
    build.append(std::move(launch));
}

}  // namespace lanefold::schedule::gpu
