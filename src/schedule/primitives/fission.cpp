// fission i after k
//
//     for i:                          for i:
//         for j:                          for j:
//             s = SUM over k     ->           buffer[i, j] = SUM over k
//             x[i, j] = f(s)          for i.2:
//                                         for j.2: x[i, j] = f(buffer[i, j])
//
// A value that crosses the cut is loaded again if nothing can have changed it, and else waits in a
// buffer. The nest that holds the inner loop keeps the labels.
#include <algorithm>
#include <ranges>

#include "analysis/reuse.h"
#include "schedule/plan/primitive.h"
#include "schedule/plan/region.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

using Statements = std::vector<Statement>;
using Accesses = std::vector<const Statement*>;

void add_accesses(std::span<const Statement> statements, Accesses& accesses) {
    for (const Statement& statement : statements) {
        if (statement.is_access()) accesses.push_back(&statement);
        for (const Block& block : statement.blocks) add_accesses(block.statements, accesses);
    }
}

class Fission {
public:
    Fission(Site& site, Chain chain, bool cuts_after)
        : site_(site), loops_(std::move(chain)), cuts_after_(cuts_after) {
        for (size_t k = 0; k + 1 < loops_.size(); ++k) {
            const std::span<const Statement> body = loops_[k]->body().statements;
            const size_t at = loops_[k + 1] - body.data();
            const bool is_last = k + 2 == loops_.size();
            const size_t cut = at + (is_last && cuts_after);
            levels_.push_back({body.first(cut), body.subspan(is_last ? cut : at + 1)});
        }
        loops_.pop_back();
    }

    void check() {
        require(std::ranges::any_of(levels_,
                                    [&](const Level& level) {
                                        return cuts_after_
                                                   ? !level.after.empty()
                                                   : !std::ranges::all_of(level.before, is_load);
                                    }),
                "there is nothing on one side of the cut");
        require(!has_ordered_effects(*loops_[0]), "its checks must keep their order");
        for (const Statement* loop : loops_) {
            require(loop->results.empty() && !exits_early(*loop),
                    "a loop has accumulators or may stop early");
        }
        Accesses first;
        Accesses second;
        for (size_t k = loops_.size(); k-- > 0;) {
            add_accesses(levels_[k].before, first);
            add_accesses(levels_[k].after, second);
            for (const Statement* late : second) {
                for (const Statement* early : first)
                    require(!dependences_of(k).may_precede(*late, *early),
                            "the first part needs what the second did in an earlier iteration");
            }
        }
        find_crossings();
    }

    Values build(Builder& build) {
        for (Crossing& crossing : crossings_) {
            if (crossing.load == nullptr)
                crossing.buffer = allocate_buffer(build, chain_of(crossing), crossing.value.type());
        }
        for (const bool is_second : {false, true}) {
            for (const Statement& nest : part(0, is_second)) {
                Substitution fresh;
                build.append(is_second == cuts_after_ ? clone(nest, fresh) : nest);
            }
        }
        return {};
    }

    void check_buffers(bool may_buffer) const {
        for (const Crossing& crossing : crossings_) {
            if (crossing.load != nullptr) continue;
            require(may_buffer, "a value would have to wait in a buffer");
            require_buffer(site_, chain_of(crossing), crossing.value.type());
        }
    }

private:
    // The statements of one loop's body on either side of the cut, without the next loop.
    struct Level {
        std::span<const Statement> before;
        std::span<const Statement> after;
    };
    struct Crossing {
        Value value;
        size_t level;
        const Statement* load;  // if it is repeated
        Buffer buffer;
    };

    static bool is_load(const Statement& statement) { return statement.is(Kind::Load); }
    analysis::Dependences& dependences_of(size_t level) const {
        return site_.summary().of(*loops_[level]).dependences();
    }
    Loops chain_of(const Crossing& crossing) const {
        return Loops(loops_).first(crossing.level + 1);
    }

    bool may_repeat(const Statement& statement) {
        bool holds = is_load(statement);
        walk(loops_[0]->body(), [&](const Statement& store) {
            holds =
                holds && !(store.is(Kind::Store) && (dependences_of(0).may_meet(statement, store) ||
                                                     may_be_its_view(statement, store)));
        });
        return holds;
    }

    static bool may_be_its_view(const Statement& load, const Statement& store) {
        return !load.array().is(store.array()) && analysis::may_read_back(load, store);
    }

    // From the last statement back, since a load that is repeated needs its own operands.
    void find_crossings() {
        ValueSet needed;
        const auto need = [&](Value use) { collect(use, needed); };
        for (size_t k = 0; k < levels_.size(); ++k) {
            std::ranges::for_each(loops_[k]->operands, need);
            for (const Statement& statement : levels_[k].after) for_each_use(statement, need);
        }
        for (size_t k = levels_.size(); k-- > 0;) {
            for (const Statement& statement : std::views::reverse(levels_[k].before)) {
                for (const Value result : statement.results) {
                    if (!needed.contains(result)) continue;
                    const bool repeats = may_repeat(statement);
                    if (repeats) for_each_use(statement, need);
                    crossings_.push_back({result, k, repeats ? &statement : nullptr});
                }
            }
        }
        std::ranges::reverse(crossings_);
    }

    // The loop at a level with one side of its body, or nothing if that side is empty.
    Statements part(size_t k, bool is_second) const {
        if (k == loops_.size()) return {};
        Statement loop = *loops_[k];
        Block& body = loop.body();
        Builder build(site_.context, body);
        const Statements inner = part(k + 1, is_second);
        body.statements.clear();
        const auto add = [&](std::span<const Statement> statements) {
            body.statements.insert(body.statements.end(), statements.begin(), statements.end());
        };
        if (!is_second) add(levels_[k].before);
        for (const auto& [value, level, load, buffer] : crossings_) {
            if (level != k) continue;
            if (load != nullptr) {
                if (is_second) add({load, 1});
            } else if (is_second) {
                build.load(buffer.array, buffer.subscripts);
                build.last().results[0] = value;
            } else {
                build.store(buffer.array, buffer.subscripts, value);
            }
        }
        add(inner);
        if (is_second) add(levels_[k].after);
        return std::ranges::all_of(body.statements, is_load) ? Statements{} : Statements{loop};
    }

    Site& site_;
    Chain loops_;
    bool cuts_after_;
    std::vector<Level> levels_;
    std::vector<Crossing> crossings_;
};

void fission(Draft& draft, Words& words) {
    const Label outer = words.loop();
    const bool cuts_after = words.takes("after");
    if (!cuts_after) words.expect("before");
    const Label inner = words.loop();
    const bool may_buffer = !words.takes("unbuffered");
    words.end();
    Site site(draft, outer);
    Fission fission(site, site.chain_to(inner), cuts_after);
    fission.check();
    fission.check_buffers(may_buffer);
    site.replace([&](Builder& build) { return fission.build(build); });
}

const Primitive fission_primitive("fission LOOP (before | after) INNER [unbuffered]", fission);

}  // namespace

}  // namespace lanefold::schedule
