// Nests around a long sum, whose operands outgrow the caches.
#include <algorithm>

#include "schedule/generators/generators.h"
#include "schedule/operands.h"
#include "schedule/summary/freedom.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int bands_of_terms = 16;

const Statement* sum_of_product(const Statement& rows) {
    const Statement* columns = sole_inner_loop(rows);
    if (columns == nullptr || !rows.results.empty() || !columns->results.empty()) return nullptr;
    const Statement* sum = sum_in(*columns);
    return sum != nullptr && has_deep_reuse(rows) ? sum : nullptr;
}

bool is_in(const Statement& loop, const Statement& access) {
    bool found = false;
    walk(loop.body(), [&](const Statement& inner) { found |= &inner == &access; });
    return found;
}

struct Product {
    Product(const Draft& draft, const Label& rows) : rows(rows) {
        const Statement& inner = *sole_inner_loop(draft[rows]);
        const Statement& sum = *sum_in(inner);
        columns = draft.label(inner);
        terms = draft.label(sum);
        std::vector<Region> regions = regions_of(draft[rows]);
        std::erase_if(regions, [&](const Region& region) { return !is_in(sum, *region.access); });
        operands = draft.planning.bytes(regions);
        for (const Region& region : regions)
            bytes = std::max(bytes, region.access->array().type().bytes());
    }

    Label rows;
    Label columns;
    Label terms;
    int bytes = 1;         // of an operand's element
    std::string operands;  // their footprint
};

bool may_be_longer(Draft& draft, const Label& loop, int64_t trips) {
    const Site site(draft, loop);
    return site.facts.interval(analysis::Polynomial::of(site.loop().end() - site.loop().begin()))
               .max > site.model.size(trips);
}

// A quick test, ahead of the costly ones.
bool may_hold_sums(const Statement& loop) {
    ValueSet loaded;
    bool updates = false;
    walk(loop.body(), [&](const Statement& access) {
        if (access.is(Kind::Load)) loaded.insert(access.array());
        updates |= access.is(Kind::Store) && loaded.contains(access.array());
    });
    return updates && (!is_innermost(loop) || stores_at_loaded_places(loop));
}

}  // namespace

void privatize_sums(Planning& planning) {
    rewrite_sequential_loops(planning.kernel, may_hold_sums,
                             proposing(planning, [](Draft& draft, const Label& loop) {
                                 draft.may("privatize {}", loop);
                             }));
}

// A product of tall, narrow matrices has a small result and very long sums. Each tile of the result
// would read both operands from memory again.
void thread_long_sums(Planning& planning) {
    constexpr int64_t fewest_terms = 4096;
    constexpr int64_t fewest_cells_to_mirror = 128 * 128;
    const auto walks_down_columns = [](const Statement& rows) {
        const Statement* sum = sum_of_product(rows);
        return sum != nullptr && bytes_down_columns(*sole_inner_loop(rows), *sum) > 0;
    };
    rewrite_parallel_loops(
        planning.kernel, walks_down_columns,
        proposing(planning, [&](Draft& draft, const Label& rows) {
            const auto [i, j, k, bytes, operands] = Product(draft, rows);
            if (!may_be_longer(draft, k, fewest_terms)) return;
            draft.must("version {0} when {2} >= {3} and {0}*{1} < {4} and {5} > {6}", i, j, k,
                       fewest_terms, fewest_cells_to_mirror, operands,
                       planning.model.bytes_that_repay(0.5));
            draft.must("threads {} into {} outside {}", k, bands_of_terms, i);
            draft.explain(k, "threaded by bands of its terms, if there are many and few sums");
            draft.must("split {} by 128 outside {}", k, i);
        }));
}

// A sum down each column visits memory in narrow strips, which is slow beyond the caches. There,
// wide blocks of columns take a few rows at a time. A narrow array has too few columns for threads.
void stream_rows(Planning& planning) {
    constexpr int rows_at_once = 8;
    constexpr int widest_block = 2048;
    constexpr int widest_narrow_bytes = 1024;
    const Model& model = planning.model;
    const auto sums_columns = [](const Statement& columns) {
        const Statement* sum = sum_in(columns);
        return sum != nullptr && columns.results.empty() && bytes_down_columns(columns, *sum) > 0;
    };
    rewrite_parallel_loops(
        planning.kernel, sums_columns, proposing(planning, [&](Draft& draft, Label j) {
            Label k = draft.label(*sum_in(draft[j]));
            const int bytes = bytes_down_columns(draft[j], draft[k]);
            if (!may_be_longer(draft, k, rows_at_once)) return;
            const auto footprint = [&] { return planning.bytes(regions_of(draft[j])); };
            if (model.machine().has_threads &&
                has_divisible_results(Site(draft, k).summary(), planning.settings)) {
                const Labels otherwise =
                    draft.must("version {0} when {0} <= {1} and {2} > {3}", j,
                               widest_narrow_bytes / bytes, footprint(), model.near_bytes());
                draft.must("threads {} into {} outside {}", k, bands_of_terms, j);
                draft.explain(k, "threaded by bands of rows, if the array is tall and narrow");
                draft.must("split {} by {} outside {}", k, rows_at_once, j);
                if (otherwise.empty()) return;
                j = otherwise[0];
                k = otherwise[1];
            }
            draft.must("version {0} when {1} > {2} and {0} > {3}", j, footprint(),
                       model.far_bytes(), 512 / bytes);
            if (!draft.may("threads {0} into {0}/{1}+3 of 256", j, widest_block))
                draft.must("split {} by {}", j, widest_block);
            draft.must("split {} by {} outside {}", k, rows_at_once, j);
            draft.explain(
                k,
                "beyond the caches, it takes a few rows at a time across wide blocks of columns");
        }));
}

void transpose_operands(Planning& planning) {
    constexpr int largest_copy_bytes = 32 << 20;
    const Model& model = planning.model;
    const auto walk_in = [](const Statement& rows) {
        const Statement* sum = sum_of_product(rows);
        return sum != nullptr ? column_walk(rows, *sum) : nullptr;
    };
    rewrite_parallel_loops(
        planning.kernel, walk_in, proposing(planning, [&](Draft& draft, const Label& rows) {
            const auto [i, j, k, bytes, operands] = Product(draft, rows);
            const std::string name = name_of_array(walk_in(draft[rows])->array());
            const int most_elements = largest_copy_bytes / bytes;
            // Each band of rows packs the other operand again.
            draft.must("version {0} when {0}*{2} > {3} and {1} >= {4} and {2} <= {5}", i, j, k,
                       model.near_bytes() / bytes, model.reuses_that_hide_a_copy(0.75),
                       most_elements / model.reuses_that_hide_a_copy(0.25));
            draft.must("split {0} into {0}*{1}/{2}+1", i, k, most_elements);
            draft.must("cache {} in {}", k, i);
            draft.explain(k, "reads a transposed copy of " + name + ", when that is large");
        }));
}

// A panel of a very long sum has room for few columns, so the other operand is read again for each
// few.
void block_sums(Planning& planning) {
    const Model& model = planning.model;
    const LoopRewrite block = proposing(planning, [&](Draft& draft, const Label& rows) {
        const auto [i, j, k, bytes, operands] = Product(draft, rows);
        const int64_t terms = model.stream_bytes() / bytes;
        if (!may_be_longer(draft, k, 2 * terms)) return;
        // A version of its own would double the nests of a kernel that has several products.
        draft.must(
            "split {2} into {2}/{3} outside {0} when {4} > {5} and {0} >= {6} and {1} >= {6}", i, j,
            k, terms, operands, model.near_bytes(), model.reuses_that_hide_a_copy(0.5));
        draft.explain(k,
                      "cut into strips, when it is long, each of which runs the loops around it");
    });
    rewrite_loops(planning.kernel, Order::OuterFirst,
                  [&](Statement& rows, analysis::Facts& facts, Builder& build) {
                      return sum_of_product(rows) != nullptr ? block(rows, facts, build)
                                                             : std::nullopt;
                  });
}

}  // namespace lanefold::schedule
