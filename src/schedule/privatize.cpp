// `totals[label[i]] += x[i]` lets no two iterations run at once. With a private copy of `totals`
// for each chunk of iterations, the chunks are independent, and the copies are added up after.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/dependence.h"
#include "analysis/reuse.h"
#include "analysis/speculation.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t most_copies = 16;
constexpr double fewest_updates_per_copy = 8192;
constexpr double updates_per_element = 4;  // which repay clearing and merging it
constexpr double most_private_bytes = 64 << 20;

// Whether all that the loop does with an array is to add to elements, reading none otherwise.
bool is_only_added_to(const Statement& loop, Value array) {
    const ValueMap<int> uses = count_uses(loop.body());
    const Statement* open_load = nullptr;
    bool holds = true;
    walk(loop.body(), [&](const Statement& access) {
        holds &= open_load == nullptr || access.blocks.empty();
        if (!access.is_access() || !address_of(access.array()).is(address_of(array))) return;
        holds &= access.array().is(array) && (open_load == nullptr) == access.is(Kind::Load);
        if (!holds || access.is(Kind::Load)) {
            open_load = &access;
            return;
        }
        const Value old = open_load->results[0];
        const Value sum = access.stored();
        const bool adds = (sum.is(Op::Add) && (sum[0].is(old) || sum[1].is(old))) ||
                          (sum.is(Op::Sub) && sum[0].is(old));
        holds = adds && analysis::same_place(*open_load, access) &&
                open_load->gate().is(access.gate()) && uses.at(old) == 1 && uses.at(sum) == 1;
        open_load = nullptr;
    });
    return holds && open_load == nullptr;
}

bool stores_at_loaded_places(const Statement& loop) {
    Dependence is_data{ValueSet{}};
    bool found = false;
    walk(loop.body(), [&](const Statement& statement) {
        for (Value result : statement.results) is_data.add(result);
        found |= statement.is(Kind::Store) &&
                 std::any_of(statement.subscripts().begin(), statement.subscripts().end(),
                             std::ref(is_data));
    });
    return found;
}

// The arrays that stand between the loop and threads, if private copies would remove them all.
Values scattered_sums(const Statement& loop, analysis::Facts& facts,
                      const target::Settings& settings) {
    Values arrays;
    Dependence is_local(defined_within(loop));
    const auto is_listed = [&](Value array) {
        return std::any_of(arrays.begin(), arrays.end(),
                           [&](Value known) { return known.is(array); });
    };
    walk(loop.body(), [&](const Statement& store) {
        if (!store.is(Kind::Store) || is_listed(store.array()) || is_local(store.array())) return;
        if (store.array().type().is_float() && settings.math == target::MathMode::Reproducible)
            return;
        if (analysis::motion_of(store, loop) == analysis::Motion::Irregular &&
            !analysis::has_overstated_extent(store.array()) &&
            is_only_added_to(loop, store.array()))
            arrays.push_back(store.array());
    });
    if (arrays.empty()) return {};
    const auto conflicts = analysis::Dependences(loop, facts).carried(/*exhaustive=*/true);
    const auto is_removed = [&](const analysis::Conflict& conflict) {
        return is_listed(conflict.first->array()) && is_listed(conflict.second->array());
    };
    return !conflicts.empty() && std::all_of(conflicts.begin(), conflicts.end(), is_removed)
               ? arrays
               : Values{};
}

// The iterations of the loop and of the first loops inside it, where their counts are known.
Value updates_in(const Statement& loop) {
    Dependence is_local(defined_within(loop));
    Value count = loop.index().context().real(Scalar::F64, 1);
    for (const Statement* inner = &loop;
         inner != nullptr && !is_local(inner->begin()) && !is_local(inner->end());
         inner = sole_inner_loop(*inner)) {
        count = count * maximum(cast(Scalar::F64, inner->end() - inner->begin()), 0.0);
    }
    return count;
}

Values prefixed(Value first, std::span<const Value> rest) {
    Values values{first};
    values.insert(values.end(), rest.begin(), rest.end());
    return values;
}

void for_each_element(Builder& build, const Statement& like, Value array,
                      const std::function<void(const Values&)>& body, const Values& outer = {}) {
    if (outer.size() == rank_of(array)) return body(outer);
    loop_like(build, like, build.context().i64(0), extents_of(array)[outer.size()], {},
              [&](Value index, const Values&) {
                  Values subscripts = outer;
                  subscripts.push_back(index);
                  for_each_element(build, like, array, body, subscripts);
                  return Values{};
              });
}

Value elements_of(Value array, Scalar scalar) {
    Value count = array.context().integer(scalar, 1);
    for (Value extent : extents_of(array)) count = count * cast(scalar, extent);
    return count;
}

// Copies lie whole cache lines apart, so that threads do not fight over one.
Value allocate_copies(Builder& build, Value original, Value copies) {
    const Value bytes =
        (floordiv(elements_of(original, Scalar::I64) * original.type().bytes(), 64) + 2) * 64;
    const Value one = row_major_array(original.type().scalar, build.allocate(bytes * copies),
                                      extents_of(original));
    return array(original.type().scalar, address_of(one), prefixed(copies, extents_of(original)),
                 prefixed(bytes, strides_of(one)));
}

Values build_with_copies(Builder& build, const Statement& loop, const Values& arrays,
                         Value copies) {
    Context& context = build.context();
    ValueMap<Value> private_of;
    for (Value original : arrays) private_of[original] = allocate_copies(build, original, copies);

    loop_like(build, loop, context.i64(0), copies, {}, [&](Value copy, const Values&) {
        for (Value original : arrays) {
            for_each_element(build, loop, original, [&](const Values& at) {
                build.store(private_of[original], prefixed(copy, at),
                            context.real(original.type(), -0.0));
            });
        }
        Statement chunk = loop;
        walk(chunk.body(), [&](Statement& access) {
            if (!access.is_access() || !private_of.contains(access.array())) return;
            access.operands[0] = private_of[access.array()];
            access.operands.insert(access.operands.begin() + 3, copy);
        });
        const Value length = ceildiv(loop.end() - loop.begin(), copies);
        const Value first =
            maximum(loop.begin() + minimum(copy * length, loop.end() - loop.begin()), loop.begin());
        return copy_over(build, chunk, first, end_of_strip(first, length, loop.end()), {});
    });
    build.last().marks.threaded = true;
    return loop_like(build, loop, context.i64(0), copies, {}, [&](Value copy, const Values&) {
        for (Value original : arrays) {
            for_each_element(build, loop, original, [&](const Values& at) {
                const Value so_far = build.load(original, at);
                build.store(original, at,
                            so_far + build.load(private_of[original], prefixed(copy, at)));
            });
        }
        return Values{};
    });
}

}  // namespace

void privatize(Kernel& kernel, const target::Settings& settings) {
    if (!settings.machine.has_threads) return;
    rewrite_loops(
        kernel, Order::OuterFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            if (!loop.results.empty() || loop.marks != Marks{} || exits_early(loop) ||
                !loop.no_overlap)
                return std::nullopt;
            if (!stores_at_loaded_places(loop)) return build.append(std::move(loop)).results;
            const Values arrays = scattered_sums(loop, facts, settings);
            if (arrays.empty()) {
                // A loop that can be threaded as it is serves all that it holds.
                const bool is_parallel = analysis::Dependences(loop, facts).carried().empty();
                return is_parallel ? std::optional(build.append(loop).results) : std::nullopt;
            }
            Value elements = build.context().real(Scalar::F64, 1);
            for (Value array : arrays) elements = elements + elements_of(array, Scalar::F64);
            const Value updates = updates_in(loop);
            const Value repaid =
                settings.eager_schedule
                    ? updates / 3.0
                    : updates / (elements * updates_per_element + fewest_updates_per_copy);
            const Value wanted = minimum(minimum(double{most_copies}, repaid),
                                         most_private_bytes / (elements * 8.0));
            const Value copies = minimum(maximum(cast(Scalar::I64, wanted), 1), most_copies);
            for (Value array : arrays) {
                kernel.remarks.push_back(
                    {loop.position,
                     fmt::format(
                         "threaded through private copies of {}, when it is small beside the work",
                         name_of_array(array))});
            }
            return build_versions(build, loop,
                                  (copies >= 2) & (loop.end() - loop.begin() < max_extent),
                                  [&] { return build_with_copies(build, loop, arrays, copies); });
        });
}

}  // namespace lanefold::schedule
