#include "front/passes/scalarize.h"

#include <map>
#include <set>
#include <utility>

#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::front {
namespace {

using namespace ir;

constexpr int64_t most_bytes = 4096;

// The id of an allocation, and an offset in it.
using Cell = std::pair<uint32_t, int64_t>;

// The pointer and the offset, if the access is to Owned memory at a constant place.
std::optional<std::pair<Value, int64_t>> place_of(const Statement& access) {
    if (!access.is_access() || !access.gate().is_true() || access.subscripts().size() != 1)
        return std::nullopt;
    const Value address = address_of(access.array());
    const std::optional<int64_t> subscript = access.subscripts()[0].as_integer();
    const std::optional<int64_t> offset = address.is(Op::Offset) ? address[1].as_integer() : 0;
    const std::optional<int64_t> stride = strides_of(access.array())[0].as_integer();
    if (owner_of(address) == 0 || !subscript || !offset || !stride || *subscript < 0 ||
        *subscript > most_bytes)
        return std::nullopt;
    return std::pair(root_of(address)[0], *offset + *subscript * *stride);
}

ValueSet private_allocations(const Block& body) {
    ValueSet allocations;
    ValueSet escaping;
    for (const Value yield : body.yields) collect(yield, escaping);
    walk(body, [&](const Statement& statement) {
        const int64_t bytes =
            statement.is(Kind::Allocate) ? statement.operands[0].as_integer().value_or(-1) : -1;
        if (0 <= bytes && bytes <= most_bytes) allocations.insert(statement.results[0]);
        const auto place = place_of(statement);
        const bool is_direct = place && place->first.is(Op::Variable);
        for (const Value operand : std::span(statement.operands).subspan(is_direct))
            collect(operand, escaping);
        for (const Block& block : statement.blocks) {
            for (const Value yield : block.yields) collect(yield, escaping);
        }
    });
    std::erase_if(allocations, [&](Value pointer) { return escaping.contains(pointer); });
    return allocations;
}

class Scalarizer {
public:
    Scalarizer(Context& context, const Block& body, ValueSet allocations)
        : context_(context), allocations_(std::move(allocations)) {
        walk(body, [&](const Statement& access) {
            const std::optional<Cell> cell = cell_of(access);
            if (cell && access.is(Kind::Load)) models_.emplace(*cell, access.results[0]);
        });
    }

    using State = std::map<Cell, Value>;

    // `carried` are the cells of the loop whose body it is.
    void rewrite(Block& block, State& state, const std::vector<Cell>& carried = {}) {
        for (Statement& statement : std::exchange(block.statements, {})) {
            const std::optional<Cell> cell = cell_of(statement);
            if (statement.is(Kind::Allocate) && allocations_.contains(statement.results[0]))
                continue;
            if (cell && statement.is(Kind::Load)) {
                renamed_.set(statement.results[0], read(state, *cell));
            } else if (cell) {
                if (models_.contains(*cell)) state[*cell] = renamed_(statement.stored());
            } else {
                statement.operands = renamed_(statement.operands);
                for (size_t k = 0; statement.is(Kind::Exit) && k < carried.size(); ++k)
                    statement.operands.push_back(read(state, carried[k]));
                if (statement.is(Kind::If)) branch(statement, state);
                if (statement.is_loop()) loop(statement, state);
                block.statements.push_back(std::move(statement));
            }
        }
        block.yields = renamed_(block.yields);
    }

private:
    std::optional<Cell> cell_of(const Statement& access) const {
        const auto place = place_of(access);
        return place && allocations_.contains(place->first)
                   ? std::optional(Cell(place->first.id(), place->second))
                   : std::nullopt;
    }

    Value read(const State& state, const Cell& cell) const {
        const auto found = state.find(cell);
        return found != state.end() ? found->second : context_.literal(models_.at(cell).type(), 0);
    }

    // Those that it stores to, and that outlive it.
    std::vector<Cell> cells_changed_by(const Statement& statement) const {
        std::set<Cell> cells;
        std::set<uint32_t> own;
        for (const Block& block : statement.blocks) {
            walk(block, [&](const Statement& inner) {
                if (inner.is(Kind::Allocate)) own.insert(inner.results[0].id());
                const std::optional<Cell> cell =
                    inner.is(Kind::Store) ? cell_of(inner) : std::nullopt;
                if (cell && models_.contains(*cell) && !own.contains(cell->first))
                    cells.insert(*cell);
            });
        }
        return {cells.begin(), cells.end()};
    }

    void branch(Statement& statement, State& state) {
        const std::vector<Cell> cells = cells_changed_by(statement);
        Values before;
        for (const Cell& cell : cells) before.push_back(read(state, cell));
        for (Block& arm : statement.blocks) {
            for (size_t k = 0; k < cells.size(); ++k) state[cells[k]] = before[k];
            rewrite(arm, state);
            for (const Cell& cell : cells) arm.yields.push_back(read(state, cell));
        }
        for (const Cell& cell : cells)
            state[cell] = statement.results.emplace_back(fresh_like(models_.at(cell)));
    }

    void loop(Statement& statement, State& state) {
        const std::vector<Cell> cells = cells_changed_by(statement);
        Block& body = statement.body();
        for (const Cell& cell : cells) {
            statement.operands.push_back(read(state, cell));
            state[cell] = body.arguments.emplace_back(fresh_like(models_.at(cell)));
        }
        rewrite(body, state, cells);
        for (const Cell& cell : cells) {
            body.yields.push_back(read(state, cell));
            state[cell] = statement.results.emplace_back(fresh_like(models_.at(cell)));
        }
    }

    Context& context_;
    ValueSet allocations_;
    std::map<Cell, Value> models_;  // a variable like those that the cell gives, if it is ever read
    Substitution renamed_;
};

// An object that only such another held is private in the next round.
void scalarize_all(Kernel& part) {
    for (ValueSet found; !(found = private_allocations(part.body)).empty();) {
        Scalarizer::State state;
        Scalarizer(*part.context, part.body, std::move(found)).rewrite(part.body, state);
    }
}

// Whether some access is to a field, or follows a pointer that was loaded or passed in.
bool has_objects(const Kernel& kernel) {
    bool found = !kernel.functions.empty();
    walk(kernel.body, [&](const Statement& access) {
        if (!access.is_access() || owner_of(address_of(access.array())) == 0) return;
        found |= access.array().type().is_pointer() || extents_of(access.array())[0].is(Op::Cast);
    });
    return found;
}

void remove_owners(Kernel& kernel) {
    Substitution plain;
    walk(kernel.body, [&](const Statement& access) {
        const Value root = access.is_access() ? root_of(address_of(access.array())) : Value();
        if (root && root.is(Op::Owned)) plain.set(root, root[0]);
    });
    plain.apply(kernel.body);
}

}  // namespace

void scalarize(Kernel& kernel, bool may_keep_owners, bool must_keep_owners) {
    scalarize_all(kernel);
    for (Kernel& function : kernel.functions) scalarize_all(function);
    if (!may_keep_owners || !(must_keep_owners || has_objects(kernel))) remove_owners(kernel);
}

}  // namespace lanefold::front
