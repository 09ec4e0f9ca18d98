// Products of 8- and 16-bit numbers on tensor cores. A group takes a rectangle of the product. The
// tiles of its factors pass through a ring of buffers in shared memory, a few copies ahead of the
// multiplication. The sums then go through that memory too, so that the rest of the band's
// statements run along rows.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ir/tile_product.h"
#include "schedule/gpu/factors.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/runs.h"
#include "schedule/gpu/streams.h"
#include "schedule/gpu/tiles.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;
using target::TensorCores;

constexpr int64_t shortest_side = 16;
constexpr int longest_narrow_run = 8;
constexpr int spare_columns = 8;  // put the sums of neighbouring rows in different banks

struct TensorShape {
    TensorCores needs;
    std::array<int, 2> sides;
    int depth_bytes;
    std::array<int, 2> block;  // of one warp
    int buffers;
    int plain_lanes = 0;
};

// By rising size.
constexpr TensorShape shapes[] = {
    {TensorCores::Warp, {64, 64}, 64, {32, 32}, 4},
    {TensorCores::Warp, {128, 128}, 64, {64, 32}, 3},
    {TensorCores::FourWarps, {128, 128}, 128, {16, 128}, 3},
    {TensorCores::FourWarps, {128, 256}, 128, {16, 256}, 4},
};

// Cooperative matrices come on devices that copy nothing in flight. A thread has at most 32 sums.
TensorShape plain_shape(int lanes) {
    return {TensorCores::Warp, {64, 64}, 64, {lanes > 8 ? 32 : 16, lanes > 16 ? 32 : 16}, 2, lanes};
}

TileProduct form_of(const Product& product, const TensorShape& shape) {
    const auto tile = [&](int which) {
        const Factor& factor = product.factors[which];
        return Tile{factor.element, shape.sides[which],
                    shape.depth_bytes / Type(factor.element).bytes(), factor.runs_along_depth,
                    shape.plain_lanes != 0};
    };
    return {{tile(0), tile(1)}, shape.block[0], shape.block[1], shape.plain_lanes};
}

Values counts_of_groups(const Product& product, const TensorShape& shape) {
    Values counts = trips_of_each(product.tiling.band);
    for (int which = 0; which < 2; ++which)
        counts[product.side(which).level] = pieces(product.side(which).count, shape.sides[which]);
    return counts;
}

class TensorBuilder {
public:
    TensorBuilder(const Site& site, const Product& product, const TensorShape& shape)
        : build_(site.build),
          context_(site.build.context()),
          product_(product),
          band_(product.tiling.band),
          shape_(shape),
          form_(form_of(product, shape)),
          buffer_bytes_(form_.tiles[0].bytes() + form_.tiles[1].bytes()) {}

    void build() {
        const Grid grid(counts_of_groups(product_, shape_), product_.side(1).level,
                        context_.i64(0));
        build_launch(build_, grid.count_groups(build_), form_.threads(),
                     [&](Value group, Value thread) {
                         thread_ = thread;
                         for (const Grid::Place& place : grid.locate(group, thread))
                             groups_.push_back(place.group);
                         words_ = shared_array(build_.block(), context_, Scalar::U64,
                                               {shape_.buffers * buffer_bytes_ / 8});
                         form_.is_plain() ? finish_plainly(multiply()) : finish(multiply());
                     });
    }

private:
    Value first_of(int which) const {
        return cast(Scalar::I64, groups_[product_.side(which).level] * shape_.sides[which]);
    }
    Value first_byte(Value buffer, int which) const {
        return buffer * buffer_bytes_ + which * form_.tiles[0].bytes();
    }

    // Past the end of a side the last row or chunk repeats, and past the depth there are zeros.
    void copy_tile(int which, Value stage, Value buffer) {
        const Factor& factor = product_.factors[which];
        const Tile& tile = form_.tiles[which];
        Value address = factor.address;
        for (size_t level = 0; level < band_.size(); ++level)
            address = offset(address, cast(Scalar::I64, groups_[level]) * factor.strides[level]);
        const Value chunks = pieces(factor.row_bytes(), Tile::chunk_bytes);
        const Value source = array(Scalar::U64, address, Values{factor.rows(), chunks * 2},
                                   Values{factor.row_stride(), context_.i64(8)});
        const Value own_row = thread_ >> std::countr_zero<unsigned>(tile.chunks());
        const Value own_chunk = thread_ & (tile.chunks() - 1);
        const Value place = (first_byte(buffer, which) >> 4) + tile.place_of(own_row, own_chunk);
        for (int first = 0; first < tile.rows(); first += form_.threads() / tile.chunks()) {
            Value row = cast(Scalar::I64, own_row) + first;
            Value chunk = cast(Scalar::I64, own_chunk);
            Value gate;
            if (tile.runs_along_depth) {
                gate = stage * tile.chunks() + own_chunk < cast(Scalar::U32, chunks);
                row = minimum(first_of(which) + row, factor.side - 1);
                chunk = cast(Scalar::I64, stage) * tile.chunks() + chunk;
            } else {
                gate = stage * tile.depth + own_row + first < cast(Scalar::U32, factor.depth);
                row = cast(Scalar::I64, stage) * tile.depth + row;
                chunk = minimum((first_of(which) >> 3) + chunk, chunks - 1);
            }
            const size_t start = build_.block().statements.size();
            const Values halves{build_.load(source, {row, chunk * 2}, gate),
                                build_.load(source, {row, chunk * 2 + 1}, gate)};
            for (int k = 0; k < 2; ++k)
                build_.store(words_,
                             {cast(Scalar::I64, place) * 2 + (2 * tile.place_of(first, 0) + k)},
                             halves[k]);
            const auto copy = std::span(build_.block().statements).subspan(start);
            for (Statement& access : copy) access.in_flight = !form_.is_plain();
            copy[0].marks.lanes = copy[2].marks.lanes = 2;
        }
    }

    void copy_stage(Value stage, Value buffer) {
        for (int which = 0; which < 2; ++which) copy_tile(which, stage, buffer);
    }

    // Without copies in flight, the loads go ahead of the multiplication and the stores after it.
    void put_loads_ahead_of(size_t multiply) {
        auto& statements = build_.block().statements;
        auto next = statements.begin() + static_cast<ptrdiff_t>(multiply);
        for (auto it = next; it != statements.end(); ++it) {
            if (it->is(Kind::Load)) std::rotate(next++, it, it + 1);
        }
    }

    // The copies of all but so many of the latest stages have landed after it.
    void barrier(int stages_in_flight) {
        shared_barrier(build_);
        build_.last().number = stages_in_flight;
    }

    Values multiply() {
        const int ahead = shape_.buffers - 1;
        const auto number = [&](int value) { return context_.integer(Scalar::U32, value); };
        for (int stage = 0; stage < ahead; ++stage) {
            if (stage > 0) barrier(ahead);
            copy_stage(number(stage), number(stage));
        }
        Values state(form_.sums(), context_.literal(form_.sum_type(), 0));
        state.insert(state.end(), {number(0), number(ahead)});
        state = build_.loop(
            context_.i64(0), pieces(product_.factors[0].depth, form_.tiles[0].depth), state,
            [&](Value stage, const Values& before) {
                const Value buffer = before[form_.sums()];
                barrier(ahead - 1);
                const size_t multiply = build_.block().statements.size();
                Values after = form_.append(build_, address_of(words_),
                                            {first_byte(buffer, 0), first_byte(buffer, 1)},
                                            {before.begin(), before.begin() + form_.sums()});
                copy_stage(cast(Scalar::U32, stage) + ahead, before.back());
                if (form_.is_plain()) put_loads_ahead_of(multiply);
                after.insert(after.end(), {select(eq(buffer, ahead), 0, buffer + 1), buffer});
                return after;
            });
        state.resize(form_.sums());
        return state;
    }

    void run_rest(Value table, Value first_row, Value row, Value column, int run, bool is_at_edge) {
        std::vector<Jam::Copy> copies;
        Values numbers;
        for (Value group : groups_) numbers.push_back(cast(Scalar::I64, group));
        numbers[product_.side(0).level] = first_row + row;
        for (int k = 0; k < run; ++k) {
            numbers[product_.side(1).level] = first_of(1) + column + k;
            copies.push_back(copy_at(band_, numbers, is_at_edge));
        }
        Jam jam(build_, *band_[0], std::move(copies));
        for (const Statement* statement : statements_of(band_)) {
            if (statement != product_.loop) {
                jam.run(*statement);
                continue;
            }
            Values totals = jam.initial_state(*statement);
            for (int k = 0; k < run; ++k)
                totals[k] = totals[k] +
                            cast(totals[k].type().scalar, build_.load(table, {row, column + k}));
            jam.set_results(*statement, totals);
        }
    }

    void finish_plainly(const Values& sums) {
        Values numbers;
        for (Value group : groups_) numbers.push_back(cast(Scalar::I64, group));
        for (int which = 0; which < 2; ++which)
            numbers[product_.side(which).level] = first_of(which);
        finish_in_registers(build_, product_.tiling, *product_.loop, form_, thread_, numbers, sums);
    }

    void finish(const Values& sums) {
        const int width = shape_.sides[1] + spare_columns;
        const int rows =
            std::min<int>(shape_.sides[0],
                          std::bit_floor<unsigned>(shape_.buffers * buffer_bytes_ / (4 * width)));
        const Value table = row_major_array(form_.sum_type(), address_of(words_),
                                            Values{context_.i64(rows), context_.i64(width)});
        const int run = std::min(longest_narrow_run, run_length(statements_of(band_)));
        const int across = shape_.sides[1] / run;
        const int down = form_.threads() / across;
        const Value own_row = cast(Scalar::I64, thread_ >> std::countr_zero<unsigned>(across));
        const Value column = cast(Scalar::I64, thread_ & (across - 1)) * run;
        const auto [top, left] = form_.corner_of(thread_);
        const auto [own_top, own_left] = form_.place_of(thread_, 0);
        for (int first = 0; first < shape_.sides[0]; first += rows) {
            barrier(0);
            build_if(build_, eq(top & -rows, first),
                     [&, top = top + own_top, left = left + own_left] {
                         for (int k = 0; k < form_.sums(); ++k) {
                             const auto [below, beside] = form_.place_of(0, k);
                             build_.store(table,
                                          {cast(Scalar::I64, top) + (below - first),
                                           cast(Scalar::I64, left) + beside},
                                          sums[k]);
                         }
                     });
            barrier(0);
            const Value first_row = first_of(0) + first;
            const Value rows_left = minimum(product_.side(0).count - first_row, rows);
            const auto each_row = [&](bool is_at_edge) {
                build_.loop(own_row, rows_left, context_.i64(down), {},
                            [&](Value row, const Values&) {
                                run_rest(table, first_row, row, column, run, is_at_edge);
                                return Values{};
                            });
            };
            build_if(
                build_, first_of(1) + column + run <= product_.side(1).count,
                [&] { each_row(false); }, [&] { each_row(true); });
        }
    }

    Builder& build_;
    Context& context_;
    const Product& product_;
    const Band& band_;
    const TensorShape& shape_;
    TileProduct form_;
    int buffer_bytes_;
    Value thread_;
    Values groups_;  // the group's place along each level, as U32s
    Value words_;    // all of shared memory
};

void build_on_tensor_cores(const Site& site, Product product) {
    for (Factor& factor : product.factors)
        factor = in_whole_chunks(site, product.tiling.band, factor);
    if (!site.gpu().has_copies_in_flight)
        return TensorBuilder(site, product, plain_shape(site.gpu().subgroup_size)).build();
    // Four warps mix signed and unsigned bytes only from CUDA 12.4 on.
    const TensorCores cores = product.factors[0].element == product.factors[1].element
                                  ? site.gpu().tensor_cores
                                  : TensorCores::Warp;
    std::function<void()> chosen;
    for (const TensorShape& shape : shapes) {
        const bool is_smallest = !chosen;
        if (!is_smallest && shape.needs != cores) continue;
        const auto build = [&] {
            build_where_aligned(site, [&] { TensorBuilder(site, product, shape).build(); });
        };
        // A larger tile must leave groups enough to fill the device.
        Value groups = site.build.context().real(Scalar::F64, 1);
        for (Value count : counts_of_groups(product, shape))
            groups = groups * cast(Scalar::F64, count);
        Value suits =
            static_cast<double>(site.model().least(site.gpu().processors * 3 / 4)) <= groups;
        for (int which = 0; which < 2; ++which)
            suits = suits & (shape.sides[which] * 3 / 4 <= product.side(which).count);
        chosen = [&site, build, suits, smaller = std::move(chosen)] {
            smaller ? build_if(site.build, suits, build, smaller) : build();
        };
    }
    chosen();
}

}  // namespace

std::vector<Version> plan_tensor_tiles(const Site& site, const Band& band) {
    if (!may_use_tensor_cores(site, *band.back())) return {};
    const std::optional<Product> product = find_product(site, band);
    if (!product) return {};
    Value suits = product->fits;
    for (Value count : trips_of_each(band)) suits = suits & (0 < count);
    for (Value count : {product->side(0).count, product->side(1).count, product->factors[0].depth})
        suits = suits & (site.model().size(shortest_side) <= count) & (count <= INT32_MAX);
    site.remark(
        *product->loop,
        fmt::format("on {1}, from {0} x {0} x {0}", shortest_side,
                    site.gpu().has_copies_in_flight ? "tensor cores" : "cooperative matrices"));
    return {{suits, [&site, product] { build_on_tensor_cores(site, *product); }}};
}

}  // namespace lanefold::schedule::gpu
