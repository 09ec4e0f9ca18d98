// Threads for nests whose rows depend on each other. Each cell is computed as it was, from the same
// values.
#include "analysis/reuse.h"
#include "schedule/generators/generators.h"
#include "schedule/rectangle.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t narrowest_strip_bytes = 2048;  // less would defeat the prefetchers
constexpr int64_t narrowest_reused_strip_bytes = 256;
constexpr int cells_per_tile = 200000;  // each diagonal moves rows from core to core

int64_t narrowest_strip(const Statement& columns) {
    const int64_t bytes =
        is_innermost(columns) ? narrowest_strip_bytes : narrowest_reused_strip_bytes;
    int64_t width = 1;
    walk(columns.body(), [&](const Statement& store) {
        if (store.is(Kind::Store) &&
            analysis::motion_of(store, columns) == analysis::Motion::Contiguous)
            width = std::max(width, bytes / store.array().type().bytes());
    });
    return width;
}

}  // namespace

void thread_recurrences(Planning& planning) {
    rewrite_sequential_loops(
        planning.kernel, is_rectangle, proposing(planning, [](Draft& draft, const Label& rows) {
            const Label columns = draft.label(*sole_inner_loop(draft[rows]));
            if (draft.may("threads {} into work/{} of {} outside {}", columns, cycles_per_chunk,
                          narrowest_strip(draft[columns]), rows)) {
                draft.explain(columns, "threaded in strips, each of which runs the loop around it");
            } else if (has_sequential_columns(Site(draft, rows).loop(), draft.facts)) {
                draft.must("wavefront {} into work/{}", rows, cells_per_tile);
                draft.explain(rows, "threaded by diagonals of tiles, when there is enough work");
            }
        }));
}

}  // namespace lanefold::schedule
