// Nests around a long sum, whose operands outgrow the caches.
#include <algorithm>

#include "schedule/freedom.h"
#include "schedule/generators/generators.h"
#include "schedule/operands.h"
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

struct Product {
    Product(const Draft& draft, const Label& rows) : rows(rows) {
        const Statement& inner = *sole_inner_loop(draft[rows]);
        const Statement& sum = *sum_in(inner);
        columns = draft.label(inner);
        terms = draft.label(sum);
        walk(sum.body(), [&](const Statement& load) {
            if (load.is(Kind::Load)) bytes = std::max(bytes, load.array().type().bytes());
        });
    }

    Label rows;
    Label columns;
    Label terms;
    int bytes = 1;  // of an operand's element
};

bool may_be_longer(Draft& draft, const Label& loop, int64_t trips) {
    const Site site(draft, loop);
    return site.facts.interval(analysis::Polynomial::of(site.loop().end() - site.loop().begin()))
               .max > (site.settings.eager_schedule ? 5 : trips);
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
            const auto [i, j, k, bytes] = Product(draft, rows);
            if (!may_be_longer(draft, k, fewest_terms)) return;
            draft.must("version {0} when {2} >= {3} and {0}*{1} < {4} and {0}*{2}+{1}*{2} > {5}", i,
                       j, k, fewest_terms, fewest_cells_to_mirror,
                       2 * planning.settings.machine.l2_bytes / bytes);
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
    constexpr int bytes_beyond_caches = 24 << 20;
    constexpr int widest_narrow_bytes = 1024;
    const target::Machine& machine = planning.settings.machine;
    const auto sums_columns = [](const Statement& columns) {
        const Statement* sum = sum_in(columns);
        return sum != nullptr && columns.results.empty() && bytes_down_columns(columns, *sum) > 0;
    };
    rewrite_parallel_loops(
        planning.kernel, sums_columns, proposing(planning, [&](Draft& draft, Label j) {
            Label k = draft.label(*sum_in(draft[j]));
            const int bytes = bytes_down_columns(draft[j], draft[k]);
            if (!may_be_longer(draft, k, rows_at_once)) return;
            if (machine.has_threads && has_divisible_results(draft[k], planning.settings)) {
                const Labels otherwise =
                    draft.must("version {0} when {0} <= {2} and {0}*{1} > {3}", j, k,
                               widest_narrow_bytes / bytes, machine.l2_bytes / bytes);
                draft.must("threads {} into {} outside {}", k, bands_of_terms, j);
                draft.explain(k, "threaded by bands of rows, if the array is tall and narrow");
                draft.must("split {} by {} outside {}", k, rows_at_once, j);
                if (otherwise.empty()) return;
                j = otherwise[0];
                k = otherwise[1];
            }
            draft.must("version {0} when {0}*{1} > {2} and {0} > {3}", j, k,
                       bytes_beyond_caches / bytes, 512 / bytes);
            if (!draft.may("threads {0} into {0}/{1}+3 of 256", j, widest_block))
                draft.must("split {} by {}", j, widest_block);
            draft.must("split {} by {} outside {}", k, rows_at_once, j);
            draft.explain(
                k,
                "beyond the caches, it takes a few rows at a time across wide blocks of columns");
        }));
}

void transpose_operands(Planning& planning) {
    constexpr int fewest_columns = 16;
    constexpr int fewest_rows_in_a_band = 48;  // each band packs the other operand again
    constexpr int largest_copy_bytes = 32 << 20;
    const auto walk_in = [](const Statement& rows) {
        const Statement* sum = sum_of_product(rows);
        return sum != nullptr ? column_walk(rows, *sum) : nullptr;
    };
    rewrite_parallel_loops(
        planning.kernel, walk_in, proposing(planning, [&](Draft& draft, const Label& rows) {
            const auto [i, j, k, bytes] = Product(draft, rows);
            const std::string name = name_of_array(walk_in(draft[rows])->array());
            const int most_elements = largest_copy_bytes / bytes;
            draft.must("version {0} when {0}*{2} > {3} and {1} >= {4} and {2} <= {5}", i, j, k,
                       planning.settings.machine.l2_bytes / bytes, fewest_columns,
                       most_elements / fewest_rows_in_a_band);
            draft.must("split {0} into {0}*{1}/{2}+1", i, k, most_elements);
            draft.must("cache {} in {}", k, i);
            draft.explain(k, "reads a transposed copy of " + name + ", when that is large");
        }));
}

// A panel of a very long sum has room for few columns, so the other operand is read again for each
// few.
void block_sums(Planning& planning) {
    constexpr int strip_bytes = 2048;
    constexpr int fewest_rows = 24;
    const LoopRewrite block = proposing(planning, [&](Draft& draft, const Label& rows) {
        const auto [i, j, k, bytes] = Product(draft, rows);
        const int terms = strip_bytes / bytes;
        if (!may_be_longer(draft, k, 2 * terms)) return;
        // A version of its own would double the nests of a kernel that has several products.
        draft.must(
            "split {2} into {2}/{3} outside {0} when {0}*{2}+{1}*{2} > {4} and {0} >= {5} and {1} "
            ">= {5}",
            i, j, k, terms, planning.settings.machine.l2_bytes / bytes, fewest_rows);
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
