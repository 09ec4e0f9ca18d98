#include "derive/additions.h"

#include <algorithm>
#include <utility>

#include "derive/overwrites.h"
#include "derive/rules.h"
#include "simplify/memory.h"

namespace lanefold::derive {
namespace {

using namespace ir;

Values subscripts_of(const Statement& access) {
    return {access.subscripts().begin(), access.subscripts().end()};
}

bool place_varies(const Statement& access, DependsOn& varies) {
    return varies(access.array()) || std::ranges::any_of(access.subscripts(), std::ref(varies));
}

struct Taken {
    Value amount;  // null if there was none
    Value gate;
};

Taken take_additions(Block& block, const Statement& place) {
    Context& context = place.array().context();
    Taken all{{}, context.boolean(false)};
    const auto is_taken = [&](const Statement& statement) {
        return is_addition(statement) && is_same_place(statement, place);
    };
    for (Statement& statement : block.statements) {
        if (is_taken(statement))
            all = {plus(all.amount, select(statement.gate(), statement.stored(), 0)),
                   all.gate | statement.gate()};
        if (!statement.is(Kind::If)) continue;
        const Taken arms[] = {take_additions(statement.blocks[0], place),
                              take_additions(statement.blocks[1], place)};
        if (!arms[0].amount && !arms[1].amount) continue;
        for (size_t side = 0; side < 2; ++side)
            extend(statement.blocks[side].yields,
                   Values{arms[side].amount ? arms[side].amount : zero_like(place.array()),
                          arms[side].gate});
        const Taken both{context.variable(place.array().type()), context.variable(Scalar::Bool)};
        extend(statement.results, Values{both.amount, both.gate});
        all = {plus(all.amount, both.amount), all.gate | both.gate};
    }
    std::erase_if(block.statements, is_taken);
    return all;
}

int uses_in(const Statement& statement, DependsOn& depends) {
    int count = 0;
    for_each_use(statement, [&](Value use) { count += depends(use); });
    return count;
}

// The one use of the pointer, if it adds to a different element each time, and how often it runs.
std::pair<Statement*, Value> sole_addition(Statement& nest, Value pointer) {
    DependsOn uses_it(pointer);
    DependsOn varies(defined_within(nest));
    if (uses_in(nest, uses_it) != 1) return {};
    std::vector<const Statement*> loops;
    Value count = pointer.context().i64(1);
    Statement* at = &nest;
    while (!is_addition(*at)) {
        if (!at->is(Kind::For) || at->step().as_integer() != 1 || exits_early(*at) ||
            varies(trips_of(*at)))
            return {};
        count = count * trips_of(*at);
        loops.push_back(at);
        Statements& body = at->body().statements;
        const auto next = std::ranges::find_if(
            body, [&](const Statement& inner) { return uses_in(inner, uses_it) > 0; });
        if (next == body.end()) return {};
        at = &*next;
    }
    const Value array = at->array();
    const auto is_told_apart = [&](const Statement* loop) {
        return std::ranges::any_of(at->subscripts(), [&](Value subscript) {
            return tells_apart(subscript, loop->index(), varies);
        });
    };
    if (loops.empty() || !at->gate().is_true() || !root_of(array[0]).is(pointer) || varies(array) ||
        !simplify::is_dense(array) || !std::ranges::all_of(loops, is_told_apart))
        return {};
    return {at, count};
}

void zero_unless_covered(const Statement& allocation, Type element, Value count, Builder& build) {
    const Value flat = flat_array(element.scalar, allocation.results[0], allocation.operands[0]);
    for_each_element(build, Values{select(eq(count, flat[1]), 0, flat[1])},
                     [&](const Values& at) { build.store(flat, at, zero_like(flat)); });
    build.last().derived = true;
}

// Gives the type of the elements, if a path through the block starts with such a nest. With that
// type it goes again, to rewrite each path.
std::optional<Type> zero_at_first_use(Block& block, const Statement& allocation,
                                      std::optional<Type> element) {
    Context& context = allocation.results[0].context();
    DependsOn uses_it(allocation.results[0]);
    const auto first = std::ranges::find_if(
        block.statements, [&](const Statement& other) { return uses_in(other, uses_it) > 0; });
    Value count = context.i64(0);
    if (first != block.statements.end()) {
        if (first->is(Kind::If) && !uses_it(first->condition())) {
            const auto in_first = zero_at_first_use(first->blocks[0], allocation, element);
            const auto in_second = zero_at_first_use(first->blocks[1], allocation, element);
            return in_first ? in_first : in_second;
        }
        const auto [addition, covered] = sole_addition(*first, allocation.results[0]);
        if (addition != nullptr && !element) return addition->array().type();
        if (addition != nullptr && addition->array().type() == element) {
            addition->atomic.reset();
            addition->number = 0;
            count = covered;
        }
        context.position = first->position;
    }
    if (!element) return {};
    Block zeroing;
    Builder build(context, zeroing);
    zero_unless_covered(allocation, *element, count, build);
    block.statements.insert(first, std::move(build.last()));
    return element;
}

}  // namespace

void add_to_element(Builder& build, Value array, const Values& subscripts, Value amount, Value gate,
                    int free_loops) {
    build.store(array, subscripts, amount, gate);
    build.last().atomic = Op::Add;
    build.last().number = free_loops;
}

bool is_same_place(const Statement& a, const Statement& b) {
    return a.array().is(b.array()) && simplify::same_values(a.subscripts(), b.subscripts());
}

Statements movable_additions(const Statement& loop, int free_loops) {
    ValueSet inner = defined_within(loop);
    inner.erase(loop.index());
    DependsOn varies(inner);
    Statements places;
    Statements fixed;
    walk(loop.body(), [&](const Statement& addition) {
        if (!is_addition(addition) || place_varies(addition, varies)) return;
        (addition.number >= free_loops ? places : fixed).push_back(addition);
    });
    Statements distinct;
    for (const Statement& place : places) {
        const auto is_same = [&](const Statement& other) { return is_same_place(place, other); };
        if (std::ranges::none_of(distinct, is_same) && std::ranges::none_of(fixed, is_same))
            distinct.push_back(place);
    }
    return distinct;
}

Statement& merge_additions(Block& block, Statement place) {
    const Taken taken = take_additions(block, place);
    place.set_gate(taken.gate);
    place.set_stored(taken.amount);
    return block.statements.emplace_back(std::move(place));
}

void sum_fixed_additions(Statement loop, Builder& build) {
    Context& context = build.context();
    DependsOn varies(loop.index());
    Statements after;
    for (Statement& place : movable_additions(loop, 1)) {
        if (place_varies(place, varies)) continue;
        const Taken taken = take_additions(loop.body(), place);
        const Value sum = context.variable(taken.amount.type());
        place.set_stored(carry(loop, sum, zero_like(sum), sum + taken.amount));
        place.set_gate(loop.begin() < loop.end());
        if (!taken.gate.is_true()) {
            const Value any = context.variable(Scalar::Bool);
            place.set_gate(carry(loop, any, zero_like(any), any | taken.gate));
        }
        place.number = 0;
        after.push_back(std::move(place));
    }
    build.append(std::move(loop));
    extend(build.block().statements, after);
}

void skip_zeroing(Block& block) {
    Statements allocations;
    for (Statement& statement : block.statements) {
        for (Block& inner : statement.blocks) skip_zeroing(inner);
        if (!statement.is(Kind::Allocate) || !statement.zeroed || statement.traced ||
            !zero_at_first_use(block, statement, {}))
            continue;
        statement.zeroed = false;
        allocations.push_back(statement);
    }
    for (const Statement& allocation : allocations)
        zero_at_first_use(block, allocation, zero_at_first_use(block, allocation, {}));
}

void lower_additions(Block& block, Context& context) {
    Builder build(context, block);
    for (Statement& statement : std::exchange(block.statements, {})) {
        for (Block& inner : statement.blocks) lower_additions(inner, context);
        if (statement.is_loop()) statement.unordered = false;
        if (std::exchange(statement.atomic, {})) {
            context.position = statement.position;
            statement.number = 0;
            statement.operands[2] =
                plus(build.load(statement.array(), subscripts_of(statement), statement.gate()),
                     statement.stored());
        }
        block.statements.push_back(std::move(statement));
    }
}

}  // namespace lanefold::derive
