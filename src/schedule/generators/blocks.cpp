// Factorizations, triangular solves and other recurrences whose steps each do a long sum or update.
//
// Within a strip of steps, most of an inner range is the same for all of them, and needs nothing
// that the strip computes, or is needed by nothing in it. That part becomes a nest of its own: a
// product.
//
//     for i:                               for i_strip:
//         for c:                               for i in the strip:      a product
//             for k in range(i)      ->            for c: for k in range(the strip's first i)
//             finish x[i, c]                   for i in the strip:      a small triangle
//                                                  for c: for k in the strip, below i; finish
#include <algorithm>

#include "analysis/reuse.h"
#include "schedule/generators/generators.h"
#include "schedule/plan/region.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t strip = 64;
constexpr int64_t fewest_steps = 96;
constexpr size_t depth_of_a_product = 3;
constexpr int most_rounds = 4;

using Path = std::vector<const Statement*>;

// Each way down from a loop to an innermost one.
std::vector<Path> paths_from(const Statement& loop) {
    std::vector<Path> paths;
    for (const Statement& inner : loop.body().statements) {
        if (!is_counted(inner)) continue;
        for (Path& path : paths_from(inner)) paths.push_back(std::move(path));
    }
    if (paths.empty()) paths.emplace_back();
    for (Path& path : paths) path.insert(path.begin(), &loop);
    return paths;
}

bool moves_a_range(const Statement& loop, std::span<const Statement* const> inside) {
    DependsOn moves(loop.index());
    return std::ranges::any_of(inside, [&](const Statement* inner) {
        return moves(inner->begin()) || moves(inner->end());
    });
}

// Three loops, of which one sets the range of another, and each leaves some access in place.
std::optional<Path> triangle_in(const Statement& nest) {
    for (const Path& path : paths_from(nest)) {
        const auto repeats_an_access = [&](const Statement* loop) {
            return (loop == path.back() && !loop->results.empty()) ||
                   std::ranges::any_of(path.back()->body().statements,
                                       [&](const Statement& access) {
                                           return access.is_access() &&
                                                  std::ranges::none_of(access.subscripts(),
                                                                       DependsOn(loop->index()));
                                       });
        };
        if (path.size() == depth_of_a_product &&
            (moves_a_range(*path[0], std::span(path).subspan(1)) ||
             moves_a_range(*path[1], std::span(path).subspan(2))) &&
            std::ranges::all_of(path, repeats_an_access))
            return path;
    }
    return std::nullopt;
}

class Blocker {
public:
    explicit Blocker(Draft& draft) : draft_(draft) {}

    // False if no loop of the nest is long and sequential.
    bool block(const Label& nest, bool needs_version) {
        const std::optional<Label> steps = recurrence_in(nest);
        if (!steps) return false;
        if (needs_version) draft_.must("version {} when {} >= {}", nest, *steps, fewest_steps);
        draft_.must("split {} by {} outside {}", *steps, strip, nest);
        require(separate(nest, most_rounds), "no part of it is a product");
        return true;
    }

private:
    bool is_short(Value span) {
        return draft_.facts.interval(analysis::Polynomial::of(span)).max <=
               2 * draft_.planning.model.size(strip);
    }

    std::optional<Label> recurrence_in(const Label& nest) {
        const std::optional<Path> path = triangle_in(draft_[nest]);
        for (size_t k = 0; path && k + 1 < path->size(); ++k) {
            const Site site(draft_, draft_.label(*(*path)[k]));
            const Statement& loop = site.loop();
            if (moves_a_range(loop, std::span(*path).subspan(k + 1)) &&
                !is_short(loop.end() - loop.begin()) && !site.summary().is_parallel())
                return draft_.label(loop);
        }
        return std::nullopt;
    }

    // Cuts a long loop whose range moves by little. Gives whether the part that stays comes first.
    std::optional<bool> cut(const Label& nest, const Label& label) {
        Chain around = Site(draft_, nest).chain_to(label);
        around.pop_back();
        bool is_head = false;
        {
            const Site site(draft_, label);
            const Statement& loop = site.loop();
            DependsOn is_local(defined_within(*around[0]));
            const auto moves_little = [&](Value bound, bool is_begin) {
                const Value extreme = extreme_of(bound, around, is_begin);
                return is_local(bound) && !is_local(extreme) &&
                       is_short(is_begin ? extreme - bound : bound - extreme);
            };
            if (is_short(loop.end() - loop.begin())) return std::nullopt;
            is_head = !moves_little(loop.begin(), true);
            if (is_head && !moves_little(loop.end(), false)) return std::nullopt;
        }
        // A sum over what later steps have left is taken first, as one over earlier steps is.
        if (!is_head && !draft_[label].results.empty() &&
            draft_.may("cut {} from {} first", label, nest))
            return true;
        draft_.must("cut {} {} {}", label, is_head ? "until" : "from", nest);
        return is_head;
    }

    // Makes a nest of its own of the part that stays, and then treats what is left in the same way.
    bool separate(const Label& nest, int rounds) {
        std::vector<Labels> paths;
        for (const Path& path : paths_from(draft_[nest])) {
            if (path.size() < depth_of_a_product) continue;
            paths.emplace_back();
            for (const Statement* loop : std::span(path).subspan(1))
                paths.back().push_back(draft_.label(*loop));
        }
        for (const Labels& path : paths) {
            Label part;
            bool is_head = false;
            for (const Label& loop : path) {
                const std::optional<bool> side = cut(nest, loop);
                if (!side) continue;
                part = loop;
                is_head = *side;
            }
            if (part.empty()) continue;
            const auto others = {
                draft_.may("fission {} {} {}", nest, is_head ? "after" : "before", part),
                draft_.may("fission {} {} {}", nest, is_head ? "before" : "after", part)};
            if (!*others.begin()) return false;
            for (const std::optional<Labels>& other : others) {
                if (other && !other->empty() && rounds > 1) separate(other->front(), rounds - 1);
            }
            block(nest, false);
            return true;
        }
        return false;
    }

    Draft& draft_;
};

}  // namespace

void block_recurrences(Planning& planning) {
    const LoopRewrite block = proposing(planning, [](Draft& draft, const Label& nest) {
        if (Blocker(draft).block(nest, true))
            draft.explain(nest, "blocked when it is large, so that most of its work is a product");
    });
    const LoopTest is_triangle = [](const Statement& nest) {
        return triangle_in(nest).has_value();
    };
    rewrite_outer_loops(planning.kernel, is_triangle, block, block);
}

}  // namespace lanefold::schedule
