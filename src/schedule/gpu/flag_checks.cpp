// The `flag-checks` pass. A thread that fails a check ends, and would leave its team or tile
// waiting at a barrier. An unordered check only sets a flag, and the replay runs if it is set.
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"
#include "schedule/gpu/passes.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

Values flag_checks_in(Builder& build, Block body, Block replay) {
    Context& context = build.context();
    const Value flag =
        row_major_array(Scalar::U32, build.allocate(context.i64(4), /*zeroed=*/true), {});
    walk(body, [&](Statement& check) {
        if (!check.is(Kind::Check) || !check.unordered) return;
        check = {.kind = Kind::Store,
                 .operands = {flag, ~check.condition(), context.integer(Scalar::U32, 1)},
                 .position = check.position,
                 .atomic = Op::Or,
                 .unordered = true};
    });
    for (Statement& statement : body.statements) build.append(std::move(statement));

    // The replay may be as long as the nest, so it too is shared out to threads.
    walk(replay, [](Statement& loop) { loop.plain = false; });
    build.compound(Kind::If, {ne(build.load(flag, {}), 0)}, {std::move(replay), Block{}});
    build.last().rare = true;
    return body.yields;
}

void rewrite(Context& context, Block& block, Substitution& results) {
    Builder build(context, block);
    for (Statement& statement : std::exchange(block.statements, {})) {
        context.position = statement.position;
        statement.operands = results(statement.operands);
        for (Block& inner : statement.blocks) rewrite(context, inner, results);
        if (!statement.is(Kind::Try)) {
            build.append(std::move(statement));
            continue;
        }
        results.set(statement.results, flag_checks_in(build, std::move(statement.blocks[0]),
                                                      std::move(statement.blocks[1])));
    }
    block.yields = results(block.yields);
}

}  // namespace

void flag_checks(Kernel& kernel, const target::Settings&) {
    Substitution results;
    if (contains(kernel.body, Kind::Try)) rewrite(*kernel.context, kernel.body, results);
}

}  // namespace lanefold::schedule::gpu
