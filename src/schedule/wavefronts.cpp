// Threads for nests whose rows depend on each other.
//
// Where the columns are independent, each thread takes a strip of them through all rows. Where a
// cell needs those above it and to its left, the tiles on one diagonal are independent. Either way
// each cell is computed as it was, from the same values.
#include "analysis/dependence.h"
#include "analysis/reuse.h"
#include "schedule/interchange.h"
#include "schedule/passes.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t narrowest_strip_bytes = 2048;  // less would defeat the prefetchers
constexpr int64_t narrowest_reused_strip_bytes = 256;
// A few tall bands, each of many tiles, so that a band stays with one thread: the cache lines that
// a tile fetches ahead are those of the next one in its band.
constexpr int64_t narrowest_tile = 128;
constexpr int64_t shortest_band = 16;
constexpr int32_t most_tiles_in_a_band = 64;
constexpr int32_t most_bands = 16;
constexpr double cells_per_tile = 200000;  // each diagonal moves rows from core to core

const Statement& columns_of(const Statement& rows) { return rows.body().statements.back(); }

bool is_plain_rectangle(const Statement& rows) {
    return rows.results.empty() && is_rectangle(rows) && columns_of(rows).results.empty();
}

struct Range {
    Value begin;
    Value end;
};

// Appends the nest over a part of its rows and of its columns.
Values build_part(Builder& build, Statement nest, Range rows, Range columns) {
    Values& operands = nest.body().statements.back().operands;
    operands[0] = columns.begin;
    operands[1] = columns.end;
    return copy_over(build, nest, rows.begin, rows.end, {});
}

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

// The borders of a loop's pieces, in a table. Later passes then see a plain range within the
// loop's, which is quicker to reason about than the arithmetic behind it.
class Borders {
public:
    Borders(Builder& build, const Statement& loop, const Pieces& pieces)
        : build_(build), loop_(loop) {
        Context& context = build.context();
        const Value size = context.i64(most_tiles_in_a_band + 1);
        table_ = row_major_array(Scalar::I64, build.allocate(size * 8), Values{size});
        build.store(table_, {context.i64(0)}, loop.begin());
        loop_like(build, loop, context.i64(0), pieces.count(), {}, [&](Value piece, const Values&) {
            build.store(table_, {piece + 1}, pieces.end(piece));
            return Values{};
        });
        build.last().rare = true;
    }

    Value begin(Value piece) const { return maximum(build_.load(table_, {piece}), loop_.begin()); }
    Value end(Value piece) const { return minimum(build_.load(table_, {piece + 1}), loop_.end()); }

private:
    Builder& build_;
    const Statement& loop_;
    Value table_;
};

Values build_diagonals(Builder& build, const Statement& rows, const target::Settings& settings) {
    const Statement& columns = columns_of(rows);
    const bool is_eager = settings.eager_schedule;
    const Value tiles = cycles_of(rows, {}) * (is_eager ? 1 : 1 / cells_per_tile);
    // An even number of bands, with four times as many tiles in each, keeps most diagonals full.
    const Pieces down(rows, 2 * whole_number(sqrt(tiles) * 0.25, most_bands / 2),
                      is_eager ? 1 : shortest_band);
    const Value in_a_band =
        floordiv(whole_number(tiles, most_bands * most_tiles_in_a_band), down.count());
    const Pieces across(columns,
                        select(down.count() > 1, minimum(in_a_band, most_tiles_in_a_band), 1),
                        is_eager || !is_innermost(columns) ? 3 : narrowest_tile);

    const Borders sides(build, columns, across);
    const Borders edges(build, rows, down);
    const auto diagonal = [&](Value sum, const Values&) {
        loop_like(build, rows, maximum(sum - across.count() + 1, 0), minimum(sum + 1, down.count()),
                  {}, [&](Value band, const Values&) {
                      const Range part{edges.begin(band), edges.end(band)};
                      return build_part(build, rows, part,
                                        {sides.begin(sum - band), sides.end(sum - band)});
                  });
        build.last().marks.threaded = true;
        return Values{};
    };
    return loop_like(build, rows, build.context().i64(0), down.count() + across.count() - 1, {},
                     diagonal);
}

}  // namespace

void thread_columns(Kernel& kernel, const target::Settings& settings) {
    rewrite_sequential_loops(
        kernel, is_plain_rectangle,
        [&](Statement& rows, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            if (!analysis::Dependences(swapped(rows), facts).carried().empty()) return std::nullopt;
            const Statement& columns = columns_of(rows);
            kernel.remarks.push_back(
                {columns.position, "threaded in strips, each of which runs the loop around it"});
            const bool is_eager = settings.eager_schedule;
            const Threading threading{cycles_of(rows, {}) * (is_eager ? cycles_per_chunk : 1),
                                      is_eager ? 5 : narrowest_strip(columns)};
            return build_threaded(
                build, columns, threading, [&](Value left, Value right, const Values&) {
                    return build_part(build, rows, {rows.begin(), rows.end()}, {left, right});
                });
        });
}

void tile_wavefronts(Kernel& kernel, const target::Settings& settings) {
    rewrite_sequential_loops(
        kernel, is_plain_rectangle,
        [&](Statement& rows, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            if (!has_sequential_columns(rows, facts) || !least_lag(rows, facts, 0))
                return std::nullopt;
            kernel.remarks.push_back(
                {rows.position, "threaded by diagonals of tiles, when there is enough work"});
            return build_diagonals(build, rows, settings);
        });
}

}  // namespace lanefold::schedule
