#include "target/llvm/prefetch.h"

#include <algorithm>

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

}  // namespace lanefold::target
