#include "schedule/summary/summary.h"

#include <fmt/format.h>

#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using Path = std::vector<const Statement*>;

// From the loop itself down to a statement in it.
Path path_within(const Statement& loop, const Statement& inner) {
    Path path{&loop};
    if (&inner != &loop)
        find_path(loop.body(), [&](const Statement& s) { return &s == &inner; }, path);
    return path;
}

std::string name_of_variable(Value variable) {
    return variable.name().empty() ? "a value" : variable.name();
}

std::string text_of(const analysis::Interval& distance) {
    const auto end = [](analysis::Wide limit) {
        return limit == analysis::unbounded || limit == -analysis::unbounded
                   ? ""
                   : std::to_string(static_cast<int64_t>(limit));
    };
    return distance.is_point() ? end(distance.min) : end(distance.min) + ".." + end(distance.max);
}

std::string text_of(const Statement& access) {
    return fmt::format("{} {} on line {}", access.is(Kind::Store) ? "store" : "load",
                       name_of_array(access.array()), access.position.line);
}

}  // namespace

Summary& Summary::of(const Statement& inner) {
    if (&inner == &loop) return *this;
    std::unique_ptr<Summary>& summary = inner_[&inner];
    if (summary) return *summary;
    const analysis::Facts::Scope scope(facts);
    const Path path = path_within(loop, inner);
    for (const Statement* around : std::span(path).first(path.size() - 1)) {
        if (around->is_loop()) facts.enter(*around);
    }
    summary = std::make_unique<Summary>(inner, facts);
    summary->dependences();
    return *summary;
}

analysis::Dependences& Summary::dependences() {
    return dependences_ ? *dependences_ : dependences_.emplace(loop, facts);
}

const std::vector<analysis::Conflict>& Summary::conflicts() {
    return conflicts_ ? *conflicts_ : conflicts_.emplace(dependences().carried());
}

const analysis::Reductions& Summary::reductions() {
    return reductions_ ? *reductions_ : reductions_.emplace(analysis::find_reductions(loop));
}

std::string Summary::why_results_keep_order(target::MathMode math) {
    if (!reductions().recurrences.empty())
        return fmt::format("each iteration needs {} from the one before",
                           name_of_variable(reductions().recurrences[0]));
    for (const analysis::Fold& fold : reductions().folds) {
        if (analysis::must_keep_order(fold, loop, math)) return analysis::why_it_keeps_order(fold);
    }
    return {};
}

std::string Summary::describe(const analysis::Conflict& conflict) const {
    if (!loop.no_overlap) return "its arrays may overlap";
    const Statement& store = *(conflict.first->is(Kind::Store) ? conflict.first : conflict.second);
    return fmt::format("line {} writes elements of {} that other iterations may use",
                       store.position.line, name_of_array(store.array()));
}

std::string Summary::print(const LoopNames& name) {
    std::vector<const Statement*> loops{&loop};
    walk(loop.body(), [&](const Statement& inner) {
        if (is_counted(inner)) loops.push_back(&inner);
    });
    std::string text;
    for (const Statement* each : loops) {
        Summary& own = of(*each);
        const std::string margin(2 * (path_within(loop, *each).size() - 1), ' ');
        text += fmt::format("{}{}: covers {} bytes\n", margin, name(*each),
                            bytes_of(own.regions(), name));
        const auto add = [&](const std::string& line) {
            text += fmt::format("{}  {}\n", margin, line);
        };
        for (const analysis::Conflict& conflict : own.dependences().carried(/*exhaustive=*/true)) {
            const Path first = path_within(*each, *conflict.first);
            const Path second = path_within(*each, *conflict.second);
            std::vector<std::string> distances;
            for (size_t k = 0; first[k] == second[k] && !first[k]->is_access(); ++k) {
                if (is_counted(*first[k]))
                    distances.push_back(name(*first[k]) + " " +
                                        text_of(own.dependences().distance(conflict, *first[k])));
            }
            add(fmt::format("{} -> {}, at {}", text_of(*conflict.first), text_of(*conflict.second),
                            fmt::join(distances, ", ")));
        }
        const auto accumulator = [&](size_t k) {
            return name_of_variable(each->accumulators()[k]);
        };
        for (const analysis::Fold& fold : own.reductions().folds)
            add(fmt::format("{} is a reduction by {}", accumulator(fold.accumulator),
                            name_of(fold.op)));
        for (const analysis::Choice& choice : own.reductions().choices) {
            for (const size_t member : choice.members)
                add(accumulator(member) + " is chosen by a test");
        }
        for (const Value recurrence : own.reductions().recurrences)
            add(name_of_variable(recurrence) + " is a recurrence");
    }
    return text;
}

}  // namespace lanefold::schedule
