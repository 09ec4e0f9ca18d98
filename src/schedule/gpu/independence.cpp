#include "schedule/gpu/independence.h"

#include <algorithm>

#include "analysis/reuse.h"
#include "schedule/gpu/atomics.h"
#include "schedule/gpu/cursors.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

auto identity_of(const Statement& loop) {
    return std::tuple(loop.position.file, loop.position.line, loop.position.column, loop.derived);
}

std::string find_obstacle(Statement& loop, analysis::Facts& facts, const target::Settings& settings,
                          bool may_use_atomics, const Cursors* cursors,
                          std::vector<Remark>& remarks) {
    if (!is_counted(loop)) return "its number of iterations is not known ahead";
    if (exits_early(loop)) return "it may stop early";
    if (may_raise(loop) && !settings.machine.gpu.has_int64_atomics)
        return "it may raise, and finding the first error needs 64-bit atomics";
    if (loop.marks.threaded) return {};

    Summary summary(loop, facts);
    Values contested;
    std::string reason;
    for (const analysis::Conflict& conflict :
         summary.dependences().carried(/*exhaustive=*/may_use_atomics || cursors)) {
        if (conflict.first->atomic && conflict.second->atomic) continue;
        if (cursors && cursors->keep_apart(*conflict.first, *conflict.second)) continue;
        if (reason.empty()) reason = summary.describe(conflict);
        if (!loop.no_overlap) return reason;
        contested.insert(contested.end(), {conflict.first->array(), conflict.second->array()});
    }
    if (reason.empty() || !may_use_atomics) return reason;
    return make_atomic(loop, contested, settings, remarks) ? "" : reason;
}

}  // namespace

Independence::Independence(Kernel& kernel, const target::Settings& settings) {
    // Inside a loop that threads already share out, an update needs no atomics.
    std::unordered_set<const Statement*> within_one_thread;
    // Those of the outermost loop that has any, since it alone knows where they start.
    std::unordered_map<const Statement*, std::shared_ptr<Cursors>> cursors;
    analysis::Facts facts;
    walk_with_facts(kernel.body, facts, [&](Statement& statement) {
        if (!statement.is_loop()) return true;
        statement.marks = {.threaded = statement.marks.threaded && !statement.plain};
        if (statement.plain) return false;
        bool has_atomics = false;
        walk(statement.body(),
             [&](const Statement& inner) { has_atomics |= inner.atomic && !inner.unordered; });
        const bool may_use_atomics = has_atomics || !within_one_thread.contains(&statement);
        std::shared_ptr<Cursors> own = cursors[&statement];
        if (!own && statement.is(Kind::For) && statement.no_overlap && !statement.results.empty())
            own = std::make_shared<Cursors>(statement);
        if (own && own->are_unused()) own = nullptr;
        walk(statement.body(), [&](const Statement& inner) { cursors[&inner] = own; });
        std::string obstacle =
            find_obstacle(statement, facts, settings, may_use_atomics, own.get(), kernel.remarks);
        statement.marks.threaded = obstacle.empty();
        if (obstacle.empty()) {
            walk(statement.body(),
                 [&](const Statement& inner) { within_one_thread.insert(&inner); });
        } else {
            obstacles_.emplace(identity_of(statement), std::move(obstacle));
        }
        return true;
    });
}

std::string Independence::obstacle(const Statement& loop) const {
    const auto found = obstacles_.find(identity_of(loop));
    return found == obstacles_.end() ? "" : found->second;
}

bool may_conflict(const Statement& a, const Statement& b) {
    if ((!a.is(Kind::Store) && !b.is(Kind::Store)) || (a.unordered && b.unordered)) return false;
    return analysis::may_read_back(a, b) ||
           root_of(address_of(a.array())).is(root_of(address_of(b.array())));
}

}  // namespace lanefold::schedule::gpu
