#include "lower/polls.h"

#include <algorithm>

#include "ir/walk.h"
#include "schedule/gpu/grid.h"

namespace lanefold::lower {
namespace {

using namespace ir;
using namespace schedule::gpu;

constexpr int trips_between_polls = 256;

ValueSet results_in(const Block& block) {
    ValueSet results;
    walk(block, [&](const Statement& s) { results.insert(s.results.begin(), s.results.end()); });
    return results;
}

// The rank of the block's first check, if it is known as the block begins. A thread runs its
// iterations in order, so it cannot fail at a lower one from there on.
Value first_rank(const Block& block) {
    ValueSet inner = results_in(block);
    Value rank;
    walk(block, [&](const Statement& statement) {
        for (const Block& nested : statement.blocks)
            inner.insert(nested.arguments.begin(), nested.arguments.end());
        // A literal rank belongs to no iteration.
        if (!rank && statement.is(Kind::Check) && statement.error != Error::Stop &&
            !statement.operands.back().is(Op::Literal))
            rank = statement.operands.back();
    });
    return rank && !DependsOn(inner)(rank) ? rank : Value();
}

class Poller {
public:
    Poller(const Statement& launch, const FailedEarlier& failed_earlier)
        : context_(launch.groups().context()),
          is_data_(results_in(launch.body())),
          failed_earlier_(failed_earlier) {}

    void visit(Block& block, Value rank) {
        if (!rank) rank = first_rank(block);
        for (Statement& statement : block.statements) {
            for (Block& inner : statement.blocks) visit(inner, rank);
            const bool is_long = statement.is(Kind::While) ||
                                 (statement.is(Kind::For) &&
                                  (is_data_(statement.begin()) || is_data_(statement.end())));
            if (rank && is_long) poll(statement, rank);
        }
    }

private:
    void poll(Statement& loop, Value rank) {
        context_.position = loop.position;
        Block& body = loop.body();
        const Value trips = body.arguments.emplace_back(context_.variable(Scalar::U32, "trips"));
        loop.operands.push_back(context_.integer(Scalar::U32, 0));
        loop.results.push_back(fresh_like(trips));
        body.yields.push_back(trips + 1);
        for (Statement& exit : body.statements) {
            if (exit.is(Kind::Exit)) exit.operands.push_back(trips);
        }
        Builder build(context_, body);
        build_if(build, eq((trips + 1) & (trips_between_polls - 1), 0),
                 [&] { build.check(~failed_earlier_(build, rank), Error::Stop, ""); });
        build.last().rare = true;
    }

    Context& context_;
    DependsOn is_data_;
    const FailedEarlier& failed_earlier_;
};

}  // namespace

void poll_in_long_loops(Statement& launch, const FailedEarlier& failed_earlier) {
    if (contains(launch.body(), Kind::Barrier) || contains(launch.body(), Kind::Exchange)) return;
    Poller(launch, failed_earlier).visit(launch.body(), {});
}

}  // namespace lanefold::lower
