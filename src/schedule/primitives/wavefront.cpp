// wavefront i into work/200000
//
// Where a cell needs those above it and to its left, the tiles on one diagonal are independent.
//
//     for i:                   for diagonal:                        1 2 3 4
//         for j: BODY    ->        for band, on threads:            2 3 4 5
//                                      for i in the band:
//                                          for j in the tile: BODY
//
// The accumulators of each row wait in a buffer between its tiles, and those that run through all
// rows are merged afterwards, in order.
#include <algorithm>

#include "schedule/plan/primitive.h"
#include "schedule/plan/strips.h"
#include "schedule/rectangle.h"
#include "schedule/summary/freedom.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// A few tall bands, each of many tiles, so that a band stays with one thread: the cache lines that
// a tile fetches ahead are those of the next one in its band.
constexpr int64_t narrowest_tile = 128;
constexpr int64_t shortest_band = 16;
constexpr int32_t most_tiles_in_a_band = 64;
constexpr int32_t most_diagonal_bands = 16;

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
        build.last().plain = true;
    }

    Range operator[](Value piece) const {
        const Value begin = maximum(build_.load(table_, {piece}), loop_.begin());
        return {begin, minimum(build_.load(table_, {piece + 1}), loop_.end())};
    }

private:
    Builder& build_;
    const Statement& loop_;
    Value table_;
};

class Wavefront {
public:
    Wavefront(const Chain& chain, Builder& build)
        : chain_(chain),
          rows_(*chain[0]),
          columns_(*chain[1]),
          build_(build),
          reductions_(analysis::find_reductions(rows_)) {}

    Values build(const Pieces& down, const Pieces& across) {
        for (const Value result : columns_.results)
            waiting_.push_back(allocate_buffer(build_, Loops(chain_).first(1), result.type()));
        if (!waiting_.empty()) start_rows();
        const Borders sides(build_, columns_, across);
        const Borders edges(build_, rows_, down);
        const auto diagonal = [&](Value sum, const Values&) {
            loop_like(build_, rows_, maximum(sum - across.count() + 1, 0),
                      minimum(sum + 1, down.count()), {}, [&](Value band, const Values&) {
                          const Range part = edges[band];
                          return tile(part, sides[sum - band]);
                      });
            build_.last().marks.threaded = true;
            return Values{};
        };
        loop_like(build_, rows_, build_.context().i64(0), down.count() + across.count() - 1, {},
                  diagonal);
        return rows_.results.empty() ? Values{} : merge_rows();
    }

private:
    // The loop over rows with its leading loads, and no accumulators.
    Statement rows_with(const std::function<void(Builder&)>& fill) const {
        Statement rows = rebuilt_nest(
            chain_, [&](Builder& inside, const Statement&, const Block&) { fill(inside); });
        rows.operands.resize(3);
        rows.body().arguments.resize(1);
        rows.body().yields = rows.results = {};
        return rows;
    }

    Values load_row(Builder& inside) const {
        Values values;
        for (const Buffer& buffer : waiting_)
            values.push_back(inside.load(buffer.array, buffer.subscripts));
        return values;
    }

    void store_row(Builder& inside, const Values& values) const {
        for (size_t k = 0; k < values.size(); ++k)
            inside.store(waiting_[k].array, waiting_[k].subscripts, values[k]);
    }

    Values initial() const { return {rows_.initial().begin(), rows_.initial().end()}; }

    void start_rows() {
        Substitution afresh;
        afresh.set(rows_.accumulators(), start_of_piece(reductions_, initial()));
        Substitution fresh;
        build_.append(clone(
            rows_with([&](Builder& inside) { store_row(inside, afresh(columns_.initial())); }),
            fresh));
        build_.last().derived = true;
    }

    Values tile(Range down, Range across) {
        return run_over(build_, rows_with([&](Builder& inside) {
                            store_row(inside, run_over(inside, columns_, across, load_row(inside)));
                        }),
                        down, {});
    }

    Values merge_rows() {
        return loop_like(build_, rows_, rows_.begin(), rows_.end(), initial(),
                         [&](Value row, const Values& so_far) {
                             Substitution ended;
                             ended.set(rows_.index(), row);
                             for (size_t k = 0; k < waiting_.size(); ++k)
                                 ended.set(
                                     columns_.results[k],
                                     build_.load(waiting_[k].array, ended(waiting_[k].subscripts)));
                             return merged(reductions_, so_far, ended(rows_.body().yields));
                         });
    }

    const Chain& chain_;
    const Statement& rows_;
    const Statement& columns_;
    Builder& build_;
    analysis::Reductions reductions_;
    std::vector<Buffer> waiting_;
};

// Whether the accumulators of the rows do nothing but run through the loop over columns.
bool only_hands_on_accumulators(const Statement& rows, const Statement& columns) {
    DependsOn is_carried(ValueSet(rows.accumulators().begin(), rows.accumulators().end()));
    bool is_read = false;
    for_each_use(columns.body(), [&](Value use) { is_read |= is_carried(use); });
    return !is_read && std::ranges::all_of(rows.body().yields, [&](Value yield) {
        return std::ranges::any_of(columns.results, [&](Value result) { return result.is(yield); });
    });
}

void wavefront(Draft& draft, Words& words) {
    const Label label = words.loop();
    words.expect("into");
    const Size size = words.size();
    words.end();
    require_one_thread(draft, label);
    Site site(draft, label);
    Statement& rows = site.loop();
    require(is_rectangle(rows), "the loops are not a plain rectangle");
    Statement& columns = rows.body().statements.back();
    const Chain chain{&rows, &columns};
    require(has_divisible_results(site.summary(), site.settings) &&
                only_hands_on_accumulators(rows, columns),
            "each row needs a value from the one before");
    require(least_lag(site.summary()) == 0, "a cell needs one above it and to its right");
    for (const Value result : columns.results)
        require_buffer(site, Loops(chain).first(1), result.type());

    const Value tiles = size.estimate(site);
    // An even number of bands, with four times as many tiles in each, keeps most diagonals full.
    const Pieces down(rows, 2 * whole_number(sqrt(tiles) * 0.25, most_diagonal_bands / 2),
                      site.model.least(shortest_band));
    const Value in_a_band =
        floordiv(whole_number(tiles, most_diagonal_bands * most_tiles_in_a_band), down.count());
    const Pieces across(columns,
                        select(down.count() > 1, minimum(in_a_band, most_tiles_in_a_band), 1),
                        is_innermost(columns) ? site.model.least(narrowest_tile) : 3);
    site.replace([&](Builder& build) { return Wavefront(chain, build).build(down, across); });
}

const Primitive wavefront_primitive("wavefront LOOP into SIZE", wavefront);

}  // namespace

}  // namespace lanefold::schedule
