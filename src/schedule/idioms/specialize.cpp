// The stride between the rows of an array is known only at run time, which would make each of
// p[j, 0], p[j, 1] and p[j, 2] a gather. The subscripts hint that the rows are packed, so that
// case gets its own version, in which vector loads and shuffles do.
#include <algorithm>

#include "analysis/reuse.h"
#include "schedule/dense.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t widest_row = 4;

// For each stride that looks packed, the bytes that it then is.
std::vector<std::pair<Value, int64_t>> guesses_for(const Statement& nest) {
    ValueMap<int64_t> widths;
    Values arrays;
    walk(nest.body(), [&](const Statement& access) {
        if (!access.is_access() || rank_of(access.array()) < 2) return;
        if (analysis::unit_axis(access.array()) != static_cast<int>(rank_of(access.array())) - 1)
            return;
        const auto [width, is_new] = widths.try_emplace(access.array(), 0);
        if (is_new) arrays.push_back(access.array());
        width->second = std::max(
            width->second,
            std::min(access.subscripts().back().as_integer().value_or(widest_row), widest_row) + 1);
    });
    DependsOn is_local(defined_within(nest));
    std::vector<std::pair<Value, int64_t>> guesses;
    for (Value array : arrays) {
        const Value stride = strides_of(array)[rank_of(array) - 2];
        const bool is_new = std::none_of(guesses.begin(), guesses.end(),
                                         [&](const auto& guess) { return guess.first.is(stride); });
        if (widths[array] < 2 || widths[array] > widest_row || stride.is(Op::Literal) ||
            is_local(stride) || !is_new)
            continue;
        guesses.emplace_back(stride, widths[array] * array.type().bytes());
    }
    return guesses;
}

// The extent of a last axis, which may hold colours or coordinates, if an innermost loop runs over
// it. Else null.
Value channels_in(const Statement& nest) {
    Value channels;
    walk(nest.body(), [&](const Statement& loop) {
        if (!is_counted(loop) || !is_innermost(loop) || loop.begin().as_integer() != 0 ||
            !loop.end().is(Op::Variable))
            return;
        walk(loop.body(), [&](const Statement& access) {
            if (!access.is_access() || rank_of(access.array()) < 2 ||
                analysis::unit_axis(access.array()) + 1 !=
                    static_cast<int>(rank_of(access.array())))
                return;
            if (access.subscripts().back().is(loop.index()) &&
                extents_of(access.array()).back().is(loop.end()))
                channels = loop.end();
        });
    });
    return channels && !DependsOn(defined_within(nest))(channels) && !has_deep_reuse(nest) &&
                   !is_elementwise(nest)
               ? channels
               : Value();
}

// Neighbours that were given the same version stay neighbours, so that they can still be fused.
void join_versions(Block& block) {
    std::vector<Statement> joined;
    for (Statement& next : block.statements) {
        if (joined.empty() || !next.rare || !joined.back().is(Kind::If) ||
            !joined.back().condition().is(next.condition())) {
            joined.push_back(std::move(next));
            continue;
        }
        Statement& both = joined.back();
        for (size_t side = 0; side < 2; ++side) {
            Block& arm = both.blocks[side];
            Substitution earlier;
            earlier.set(both.results, arm.yields);
            for (Value yield : splice(next.blocks[side], earlier, arm)) arm.yields.push_back(yield);
        }
        both.results.insert(both.results.end(), next.results.begin(), next.results.end());
    }
    block.statements = std::move(joined);
}

}  // namespace

void specialize_channels(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::OuterFirst,
                  [](Statement& loop, analysis::Facts&, Builder& build) -> std::optional<Values> {
                      const Value channels = channels_in(loop);
                      if (!channels) return build.append(std::move(loop)).results;
                      Substitution colour;
                      colour.set(channels, build.context().i64(3));
                      Values results = build.branch(
                          eq(channels, 3),
                          [&] { return build.append(clone(loop, colour)).results; },
                          [&] { return build.append(clone(loop, colour = {})).results; });
                      build.last().rare = true;
                      return results;
                  });
    join_versions(kernel.body);
}

void specialize_strides(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::OuterFirst,
                  [](Statement& loop, analysis::Facts&, Builder& build) -> std::optional<Values> {
                      Value is_packed = build.context().boolean(true);
                      Substitution packed;
                      for (const auto& [stride, bytes] : guesses_for(loop)) {
                          is_packed = is_packed & eq(stride, bytes);
                          packed.set(stride, build.context().i64(bytes));
                      }
                      if (is_packed.is_true()) return std::nullopt;
                      return build_versions(build, loop, is_packed, [&] {
                          return build.append(clone(loop, packed)).results;
                      });
                  });
}

}  // namespace lanefold::schedule
