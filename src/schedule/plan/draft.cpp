#include "schedule/plan/draft.h"

#include <algorithm>

#include "schedule/plan/primitive.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

std::string name_of(Value index) { return index.name().empty() ? "i" : index.name(); }

}  // namespace

Planning::Planning(Kernel& kernel, const target::Settings& settings)
    : kernel(kernel), settings(settings), model(settings) {
    label_new_loops(kernel.body);
}

Labels Planning::label_new_loops(const Block& block) {
    Labels made;
    walk(block, [&](const Statement& loop) {
        if (!loop.is(Kind::For) || labels_.contains(loop.index())) return;
        const std::string name = name_of(loop.index());
        const int number = ++uses_of_name_[name];
        made.push_back(number == 1 ? name : fmt::format("{}.{}", name, number));
        labels_[labelled_.emplace_back(loop.index())] = made.back();
    });
    return made;
}

void Planning::hand_on_labels(const Block& block, Substitution& copy) {
    walk(block, [&](const Statement& loop) {
        if (loop.is(Kind::For) && labels_.contains(loop.index()))
            labels_.emplace(copy(loop.index()), Label(label(loop)));
    });
}

bool Planning::propose(Block& block, analysis::Facts& facts,
                       const std::function<void(Draft&)>& steps) {
    const size_t step_count = plan.size();
    const size_t label_count = labelled_.size();
    const size_t remark_count = kernel.remarks.size();
    Block changed = block;
    try {
        Draft draft(*this, changed, facts);
        steps(draft);
    } catch (const Refusal& refusal) {
        for (; labelled_.size() > label_count; labelled_.pop_back()) {
            labels_.erase(labelled_.back());
            --uses_of_name_[name_of(labelled_.back())];
        }
        plan.resize(step_count);
        kernel.remarks.resize(remark_count);
        plan.push_back({"", fmt::format("a proposal is dropped: {}", refusal.what())});
        return false;
    }
    if (plan.size() == step_count) return false;
    block = std::move(changed);
    return true;
}

std::optional<Values> Planning::propose(const Statement& loop, analysis::Facts& facts,
                                        Builder& replacement, const Proposal& proposal) {
    Block holder{{}, {loop}, loop.results};
    if (!propose(holder, facts, [&](Draft& draft) { proposal(draft, Label(label(loop))); }))
        return std::nullopt;
    for (Statement& statement : holder.statements)
        replacement.block().statements.push_back(std::move(statement));
    return holder.yields;
}

bool Planning::propose(Block& block, size_t at, size_t count, analysis::Facts& facts,
                       const std::function<void(Draft&)>& steps) {
    std::vector<Statement>& statements = block.statements;
    const auto first = statements.begin() + static_cast<ptrdiff_t>(at);
    const auto end = first + static_cast<ptrdiff_t>(count);
    Block holder{{}, {first, end}};
    for (const Statement& statement : holder.statements)
        holder.yields.insert(holder.yields.end(), statement.results.begin(),
                             statement.results.end());
    if (!holder.yields.empty()) {
        ValueSet used;
        std::for_each(end, statements.end(), [&](const Statement& later) {
            for_each_use(later, [&](Value use) { collect(use, used); });
        });
        for (const Value yield : block.yields) collect(yield, used);
        std::erase_if(holder.yields, [&](Value result) { return !used.contains(result); });
    }
    const Values kept = holder.yields;
    if (!propose(holder, facts, steps)) return false;
    if (!kept.empty()) {
        Substitution results;
        results.set(kept, holder.yields);
        std::for_each(end, statements.end(), [&](Statement& later) { results.apply(later); });
        block.yields = results(block.yields);
    }
    statements.insert(statements.erase(first, end), holder.statements.begin(),
                      holder.statements.end());
    return true;
}

std::string Planning::bytes(std::span<const Region> regions) const {
    return bytes_of(regions, [&](const Statement& loop) { return label(loop); });
}

Labels Draft::apply(const std::string& step) {
    Words words(step);
    planning.plan.push_back({step});
    try {
        find_primitive(words.next("a primitive")).apply(*this, words);
    } catch (const Refusal& refusal) {
        planning.plan.pop_back();
        throw Refusal(fmt::format("the step `{}` is refused: {}", step, refusal.what()));
    }
    return planning.label_new_loops(block);
}

std::optional<Labels> Draft::attempt(const std::string& step) {
    try {
        return apply(step);
    } catch (const Refusal&) {
        return std::nullopt;
    }
}

void Draft::explain(Position position, std::string reason) {
    planning.kernel.remarks.push_back({position, reason});
    planning.plan.back().reason = std::move(reason);
}

const Statement& Draft::operator[](const Label& loop) const {
    Draft same = *this;
    return *path_to(same, loop).back();
}

std::vector<Statement*> path_to(Draft& draft, const Label& loop) {
    std::vector<Statement*> path;
    const auto is_it = [&](const Statement& s) {
        return s.is(Kind::For) && draft.label(s) == loop;
    };
    if (!find_path(draft.block, is_it, path)) throw Refusal("there is no loop " + loop);
    return path;
}

StatementRun run_of_statements(Draft& draft, const Label& first, const Label& last) {
    const std::vector<Statement*> from = path_to(draft, first);
    const std::vector<Statement*> to = path_to(draft, last);
    const auto [own, other] = std::ranges::mismatch(from, to);
    require(own != from.end() && other != to.end(), "one loop is inside the other");
    for (const Statement* around : std::span(from.begin(), own))
        require(around->marks == Marks{}, "a loop around them is already bound");
    const auto depth = static_cast<size_t>(own - from.begin());
    const Site site(draft, first, depth);
    const auto rest = std::span(site.block->statements).subspan(site.at);
    const auto end = std::ranges::find(rest, *other, [](const Statement& s) { return &s; });
    require(end != rest.end(), "the second loop does not follow the first");
    return {depth, static_cast<size_t>(end - rest.begin()) + 1};
}

void require_scalar_surroundings(Draft& draft, const Label& loop) {
    for (const Statement* around : path_to(draft, loop))
        require(around->marks.lanes == 1 && around->marks.copies == 1, "it is already in lanes");
}

void require_one_thread(Draft& draft, const Label& loop) {
    require(draft.planning.settings.machine.has_threads, "the target has no threads");
    for (const Statement* around : path_to(draft, loop))
        require(!around->marks.threaded, "it is already on threads");
    walk(draft[loop].body(), [](const Statement& inner) {
        require(!inner.marks.threaded, "a loop in it is already on threads");
    });
}

Site::Site(Draft& draft, const Label& loop, std::optional<size_t> depth)
    : draft(draft),
      facts(draft.facts),
      settings(draft.planning.settings),
      model(draft.planning.model),
      context(*draft.planning.kernel.context),
      block(&draft.block),
      scope_(facts) {
    const std::vector<Statement*> path = path_to(draft, loop);
    require(is_counted(*path.back()), "the loop is marked plain, or its step is not 1");
    context.position = path.back()->position;
    for (size_t level = 0;; ++level) {
        for (at = 0; &block->statements[at] != path[level]; ++at) facts.pass(block->statements[at]);
        if (level == depth.value_or(path.size() - 1)) return;
        std::vector<Block>& blocks = path[level]->blocks;
        const auto is_next = [&](const Statement& inner) { return &inner == path[level + 1]; };
        const size_t side = std::ranges::none_of(blocks[0].statements, is_next) ? 1 : 0;
        facts.enter(*path[level], side);
        block = &blocks[side];
    }
}

Summary& Site::summary() const { return summary_ ? *summary_ : summary_.emplace(loop(), facts); }

Chain Site::chain_to(const Label& inner) const {
    Chain chain = path_to(draft, inner);
    chain.erase(chain.begin(), std::ranges::find(chain, &loop()));
    require(!chain.empty(), "the one loop is not inside the other");
    for (const Statement* link : chain) {
        require(is_counted(*link), "a branch or an unusual loop stands between the loops");
        require(link->marks == Marks{}, "a loop is already bound");
    }
    return chain;
}

void Site::enter(std::span<Statement* const> loops) const {
    for (const Statement* loop : loops) facts.enter(*loop);
}

void Site::replace(const std::function<Values(Builder&)>& build, size_t count) {
    Block built;
    Builder builder(context, built);
    built.yields = build(builder);
    // Facts rank variables in the order in which they first met them, so a new nesting needs new
    // ones.
    Substitution fresh;
    Block made = clone(built, fresh);
    draft.planning.hand_on_labels(built, fresh);
    Values old_results;
    for (size_t k = at; k < at + count; ++k) {
        const Values& results = block->statements[k].results;
        old_results.insert(old_results.end(), results.begin(), results.end());
    }
    Substitution results;
    results.set(old_results, made.yields);

    std::vector<Statement>& statements = block->statements;
    const auto first = statements.begin() + static_cast<ptrdiff_t>(at);
    const auto rest = statements.erase(first, first + static_cast<ptrdiff_t>(count));
    if (!old_results.empty()) {
        std::for_each(rest, statements.end(), [&](Statement& later) { results.apply(later); });
        block->yields = results(block->yields);
    }
    statements.insert(rest, std::make_move_iterator(made.statements.begin()),
                      std::make_move_iterator(made.statements.end()));
}

}  // namespace lanefold::schedule
