#include "target/llvm/prefetch.h"

#include <algorithm>
#include <optional>

#include "ir/operations.h"

namespace lanefold::target {

using namespace ir;

std::vector<ColumnWalk> column_walks(const Statement& loop, const ValueSet& scratch) {
    constexpr size_t most_walks = 4;  // more would crowd out the loads themselves
    constexpr int64_t widest_walk = 512;
    std::vector<ColumnWalk> walks;
    for (const Statement& load : loop.body().statements) {
        if (load.is_loop()) return {};
        if (!load.is(Kind::Load)) continue;
        Value address = address_of(load.array());
        const int64_t first = address.is(Op::Offset) ? address[1].as_integer().value_or(0) : 0;
        if (first != 0) address = address[0];
        if (!address.is(Op::Offset) || !address[1].is(Op::Mul) || !address[1][0].is(loop.index()) ||
            address[1][1].is(Op::Literal))
            continue;
        Value root = address;
        while (root.is(Op::Offset)) root = root[0];
        if (scratch.contains(root)) continue;

        const int64_t last = first + load.stored().type().bytes() * load.stored().type().lanes - 1;
        auto walk = std::find_if(walks.begin(), walks.end(), [&](const ColumnWalk& known) {
            return known.address.is(address);
        });
        if (walk == walks.end()) walk = walks.insert(walk, {address, address[1][1], first, last});
        walk->first = std::min(walk->first, first);
        walk->last = std::max(walk->last, last);
    }
    std::erase_if(walks, [](const ColumnWalk& walk) {
        return __int128{walk.last} - walk.first >= widest_walk;
    });
    return walks.size() <= most_walks ? walks : std::vector<ColumnWalk>();
}

namespace {

constexpr size_t most_rows = 3;

Values read_in_inner_loops(const Statement& loop) {
    Values addresses;
    ValueSet written;
    for (const Statement& inner : loop.body().statements) {
        if (!inner.is(Kind::For)) continue;
        for (const Statement& it : inner.body().statements) {
            if (it.is(Kind::Load)) addresses.push_back(address_of(it.array()));
            if (it.is(Kind::Store)) written.insert(root_of(address_of(it.array())));
        }
    }
    std::erase_if(addresses, [&](Value address) { return written.contains(root_of(address)); });
    return addresses;
}

class RowFinder {
public:
    RowFinder(const Statement& loop, const Statement& pick)
        : loop_(loop), row_{&pick}, is_local_(defined_within(loop)) {
        for (const Statement& it : loop.body().statements) {
            if (!it.is(Kind::If) || !it.rare || !it.blocks[1].statements.empty()) continue;
            for (size_t k = 0; k < it.results.size(); ++k)
                usual_[it.results[k]] = it.blocks[1].yields[k];
        }
    }

    std::optional<PickedRow> row_of(Value address) {
        for (; address.is(Op::Offset); address = address[0]) {
            row_.steps.clear();
            if (add(address) && has(row_.pick->results[0])) return row_;
        }
        return std::nullopt;
    }

private:
    static constexpr size_t most_steps = 16;

    bool has(Value value) const {
        return std::ranges::any_of(row_.steps, [&](const auto& it) { return it.first.is(value); });
    }

    // False if it needs more than the index and the pick.
    bool add(Value value, size_t depth = 0) {
        if (!is_local_(value) || value.is(loop_.index()) || has(value)) return true;
        const Value usual = usual_.contains(value) ? usual_.at(value) : Value();
        Values needs(value.operands().begin(), value.operands().end());
        if (usual) needs = {usual};
        if (value.is(row_.pick->results[0])) needs = {address_of(row_.pick->array())};
        if (needs.empty() || std::max(depth, row_.steps.size()) >= most_steps ||
            !std::ranges::all_of(needs, [&](Value it) { return add(it, depth + 1); }))
            return false;
        row_.steps.emplace_back(value, usual);
        return true;
    }

    const Statement& loop_;
    PickedRow row_;
    DependsOn is_local_;
    ValueMap<Value> usual_;
};

}  // namespace

std::vector<PickedRow> picked_rows(const Statement& loop) {
    const std::vector<Statement>& body = loop.body().statements;
    const auto has_exit = std::ranges::count(body, Kind::Exit, &Statement::kind) > 0;
    if (loop.plain || loop.step().as_integer() != 1 || has_exit) return {};
    const Values addresses = read_in_inner_loops(loop);
    std::vector<PickedRow> rows;
    // Nothing guards a load that comes first, so it is safe for any index of the loop.
    for (auto pick = body.begin(); !addresses.empty() && pick != body.end() &&
                                   pick->is(Kind::Load) && rows.size() < most_rows;
         ++pick) {
        const Type type = pick->results[0].type();
        if (!type.is_integer() || type.is_vector() || !pick->gate().is_true() ||
            !pick->subscripts().empty() || !DependsOn(loop.index())(pick->array()))
            continue;
        RowFinder finder(loop, *pick);
        std::optional<PickedRow> row;
        if (std::ranges::any_of(addresses,
                                [&](Value it) { return (row = finder.row_of(it)).has_value(); }))
            rows.push_back(*row);
    }
    return rows;
}

}  // namespace lanefold::target
