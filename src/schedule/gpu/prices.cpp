#include "schedule/gpu/prices.h"

#include <algorithm>
#include <cmath>

#include "schedule/gpu/factors.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/panels.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr double per_launch = 500'000;  // 2 microseconds
// For each processor's share of the bytes. Cards lie between 6 and 40 for their own memory.
constexpr double per_byte_of_memory = 12;
constexpr double per_byte_of_cache = 4;
constexpr double cache_bytes = 8 << 20;
// Beyond this, temporaries crowd out the user's own arrays, which is worth some time to avoid.
constexpr double crowding_bytes = 1 << 30;
constexpr double weight_of_crowding = 2;
constexpr double per_merge = 40;  // of a reduction, in each thread
// A thread that has whole rows makes no access that coalesces.
constexpr double weight_of_lone_threads = 8;
constexpr TileSize tensor_tile{128, 128, 0.15};

Value real(Value count) { return cast(Scalar::F64, count); }

Value waves(const Site& site, Value groups) {
    return unary(Op::Ceil, groups / static_cast<double>(site.gpu().processors));
}

Value iterations_of_levels(std::span<const Statement* const> levels, Context& context) {
    Value count = context.real(Scalar::F64, 1);
    for (const Statement* loop : levels) count = count * real(trips_of(*loop));
    return count;
}

class Pricer {
public:
    Pricer(const Site& site, const Band& band)
        : site_(site),
          context_(site.build.context()),
          work_(context_, *band[0]),
          products_(products_in(band)) {}

    bool is_product(const Statement& statement) const {
        return std::ranges::count(products_, &statement) > 0;
    }

    Value of_one_tile(const Statement& product, const TileSize& tile) {
        Value each = context_.real(Scalar::F64, count_operations(product.body()));
        for (const Statement& inner : product.body().statements) {
            const auto sums = static_cast<double>(std::max<size_t>(inner.results.size(), 1));
            if (inner.is(Kind::For))
                each = each + real(work_.trips(inner)) * (sums * tile.per_term);
        }
        return each * static_cast<double>(tile.rows * tile.columns);
    }
    Value tiles_across(const Statement& product, const TileSize& tile) {
        return real(pieces(work_.trips(product), tile.columns));
    }

    // For one row, which so many threads share. Products take tiles if there are any.
    Value of_a_row(const Statement& statement, int members, const TileSize* tile) {
        if (tile != nullptr && is_product(statement))
            return tiles_across(statement, *tile) * of_one_tile(statement, *tile) /
                   static_cast<double>(tile->rows);
        const bool is_shared = !band_at(statement, site_.settings).empty();
        Value each = context_.real(Scalar::F64, 0);
        for (const Block& block : statement.blocks) {
            for (const Statement& inner : block.statements)
                each = each + of_a_row(inner, is_shared ? 1 : members, tile);
        }
        if (!statement.is_loop()) return each;
        const Value trips = work_.trips(statement);
        const auto width = static_cast<double>(members);
        each = each + static_cast<double>(count_operations(statement.body()));
        if (!is_shared)
            return real(trips) * each *
                   (holds_a_band(statement.body(), site_.settings) ? 1 : width);
        return (real(pieces(trips, members)) * each + (statement.results.empty() ? 0 : per_merge)) *
               width;
    }

private:
    const Site& site_;
    Context& context_;
    Work work_;
    std::vector<const Statement*> products_;
};

std::vector<TileSize> tiles_of_a_launch(const Site& site, const Statement& product) {
    std::vector<TileSize> tiles;
    const auto side = static_cast<int>(std::sqrt(site.gpu().threads));
    for (const int copies : {2, 4, 8})
        tiles.push_back(plain_tile(side * copies, side * copies, copies));
    if (may_use_tensor_cores(site, product))
        tiles.insert(tiles.end(), {tensor_tile, {64, 64, 1.5 * tensor_tile.per_term}});
    return tiles;
}

// Each nest is a launch over the levels that they do not have in common.
Value price_of_launches(const Site& site, const Band& band, const Arrangement& arrangement) {
    Context& context = site.build.context();
    Pricer pricer(site, band);
    const auto own_levels = std::span(band).subspan(arrangement.common_levels);
    const Value batch = iterations_of_levels(own_levels.first(own_levels.size() - 1), context);
    const Value rows = trips_of(*band.back());
    const Value share = batch * real(rows) / static_cast<double>(site.gpu().processors);
    const Value held = arrangement.held * batch * real(rows);
    Value price = arrangement.traffic * share *
                      select(held <= cache_bytes, context.real(Scalar::F64, per_byte_of_cache),
                             per_byte_of_memory) +
                  per_launch * arrangement.nests;
    for (const Statement& statement : band.back()->body().statements) {
        if (!pricer.is_product(statement)) {
            price = price + pricer.of_a_row(statement, 1, nullptr) * share;
            continue;
        }
        Value least = context.real(Scalar::F64, INFINITY);
        for (const TileSize& tile : tiles_of_a_launch(site, statement)) {
            const Value groups =
                batch * real(pieces(rows, tile.rows)) * pricer.tiles_across(statement, tile);
            least = minimum(least, waves(site, groups) * pricer.of_one_tile(statement, tile));
        }
        price = price + least;
    }
    return select(held <= crowding_bytes, price, price * weight_of_crowding);
}

}  // namespace

// A thread loads a row and a column for its square, and the group fetches them through the cache.
TileSize plain_tile(int rows, int columns, int copies) {
    return {rows, columns,
            std::max(1 + 2.0 / copies, 4 * per_byte_of_cache * (1.0 / rows + 1.0 / columns))};
}

Value price_in_panels(const Site& site, const Band& band, const TileSize& tile) {
    Context& context = site.build.context();
    Pricer pricer(site, band);
    Value row = context.real(Scalar::F64, 0);
    for (const Statement& statement : band.back()->body().statements)
        row = row + pricer.of_a_row(statement, site.gpu().threads / tile.rows, &tile);
    const Value groups = iterations_of_levels(std::span(band).first(band.size() - 1), context) *
                         real(pieces(trips_of(*band.back()), tile.rows));
    return waves(site, groups) * row * static_cast<double>(tile.rows) + per_launch;
}

Value price_as_arranged(const Site& site, const Band& band, const Arrangement& arrangement) {
    Context& context = site.build.context();
    if (arrangement.common_levels == 0) return price_of_launches(site, band, arrangement);
    const Value outer =
        iterations_of_levels(std::span(band).first(arrangement.common_levels), context);
    Value each = context.real(Scalar::F64, 0);
    Pricer pricer(site, band);
    for (const Statement& statement : band.back()->body().statements)
        each = each + pricer.of_a_row(statement, 1, nullptr);
    each = each * iterations_of_levels(std::span(band).subspan(arrangement.common_levels), context);
    const auto threads = static_cast<double>(site.gpu().threads);
    const Value by_threads =
        waves(site, outer / threads) * each * (threads * weight_of_lone_threads) + per_launch;
    return arrangement.common_levels == band.size()
               ? by_threads
               : minimum(by_threads, outer * price_of_launches(site, band, arrangement));
}

}  // namespace lanefold::schedule::gpu
