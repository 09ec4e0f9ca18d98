// Runs scans in tiles, one for each team. A first launch totals each tile, a second finds what
// precedes each, and a third finds that for each iteration, and runs it. So the inputs are read
// twice, and all accesses coalesce. A scan of one tile needs only the third.
#include <algorithm>

#include "schedule/gpu/cells.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/scans.h"
#include "schedule/gpu/team_scan.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;
using Statements = std::vector<const Statement*>;

constexpr int64_t shortest_scan = 64;
constexpr int64_t shortest_emulated_scan = 4096;
constexpr double longest_scan = 0x1p34;  // whose groups a launch can surely count
constexpr double scans_that_fill_a_device = 65536;
constexpr int most_items = 8;               // for each thread, whose loads are in flight together
constexpr int64_t emulated_item = 64;       // iterations, since a CPU's barriers cost much
constexpr int64_t shared_bytes = 24 << 10;  // which leave a multiprocessor all its groups
constexpr int lane_bits = 5;

// The band around the scans, if any, and what else its iterations hold.
struct Rows {
    Band band;
    Statements ahead;
    Statements after;
    bool coalesce = false;  // better than the scan's own iterations do
};

Values piece_of(const Scan& scan) {
    return Partials(scan.totals).start({scan.loop.initial().begin(), scan.loop.initial().end()});
}

// A table of scalars in device memory, with a column for each of a list of values.
class Columns {
public:
    Columns() = default;
    Columns(Builder& build, Values like, Value length)
        : like_(std::move(like)),
          length_(length),
          cells_(allocate_cells(build, length * like_.size())) {}

    Value cells() const { return cells_; }
    Values load(Builder& build, Value place, Value gate = {}) const {
        Values values;
        for (Value like : like_)
            values.push_back(load_cell(build, at(values.size(), place), like.type(), gate));
        return values;
    }
    void store(Builder& build, Value place, const Values& values, Value gate = {}) const {
        for (size_t k = 0; k < like_.size(); ++k) store_cell(build, at(k, place), values[k], gate);
    }

private:
    Value at(size_t column, Value place) const { return cell_at(cells_, length_ * column + place); }

    Values like_;
    Value length_;
    Value cells_;
};

class ScanBuilder {
public:
    ScanBuilder(const Site& site, const Scan& scan, const Rows& rows)
        : build_(site.build),
          context_(site.build.context()),
          scan_(scan),
          rows_(rows),
          partials_(scan.totals),
          threads_(site.gpu().threads),
          thread_bits_(site.thread_bits()),
          trips_(trips_of(scan.loop)),
          row_count_(context_.i64(1)) {
        for (const Statement* loop : rows.band) row_count_ = row_count_ * trips_of(*loop);
        const int64_t room = std::min<int64_t>(shared_bytes, site.gpu().shared_bytes);
        while (depth_ > 1 && TeamScan::bytes_for(piece_of(scan), depth_, threads_) > room)
            depth_ /= 2;
        const bool is_light = is_innermost(scan.loop);
        if (is_light && site.gpu().is_emulated) length_ = site.model().size(emulated_item);
        layout_ = {{}, is_light && length_ == 1 ? depth_ : 1, rows.coalesce};
        layout_.bits = bits_for(trips_, layout_.depth * length_);
        if (rows.coalesce) {
            const Value for_rows = minimum(bits_to_count(row_count_), lane_bits);
            layout_.bits = minimum(layout_.bits, maximum(thread_bits_ - for_rows, 0));
        }
        items_in_tile_ = layout_.depth << layout_.bits;
        tiles_ = pieces(trips_, items_in_tile_ * length_);
    }

    Value run() {
        if (!may_repeat(rows_.ahead)) run_ahead();
        totals_ = Columns(build_, piece_of(scan_), row_count_ * tiles_);
        build_if(build_, 1 < tiles_, [&] {
            total_the_tiles();
            scan_the_totals();
        });
        const bool has_results = rows_.band.empty() || !rows_.after.empty();
        if (has_results) results_ = Columns(build_, scan_.loop.results, row_count_);
        run_the_tiles();
        if (!rows_.after.empty()) run_after();
        return results_.cells();
    }

private:
    // What a thread knows of its team's work. One with no row of its own repeats the last.
    struct Place {
        Value row;
        Value has_row;
        Value tile;
        Substitution copy;
        Values initial;
        Values none;
    };

    Value bits_for(Value count, int64_t each) const {
        return minimum(bits_to_count(pieces(count, each)), thread_bits_);
    }

    bool may_repeat(const Statements& statements) const {
        bool holds = rows_.after.empty() || statements.empty();  // which may write what they read
        for (const Statement* load : statements) {
            holds &= load->is(Kind::Load);
            walk(scan_.loop.body(), [&](const Statement& access) {
                holds = holds && !(access.is_access() && may_conflict(*load, access));
            });
        }
        return holds;
    }

    Substitution indices_of(Value row) const {
        Substitution copy;
        for (size_t level = rows_.band.size(); level-- > 0;) {
            const Statement& loop = *rows_.band[level];
            const Value further = level == 0 ? context_.i64(0) : quotient_of(row, trips_of(loop));
            copy.set(loop.index(), loop.begin() + (row - further * trips_of(loop)));
            row = further;
        }
        return copy;
    }

    Substitution enter(Value row) {
        Substitution copy = indices_of(row);
        if (saved_.cells()) {
            copy.set(ahead_results_, saved_.load(build_, row));
        } else {
            for (const Statement* load : rows_.ahead) build_.append(clone(*load, copy));
        }
        return copy;
    }

    void for_each_row(const std::function<void(Value)>& body) {
        build_launch(build_, pieces(row_count_, threads_), threads_,
                     [&](Value group, Value thread) {
                         const Value row = Grid::number({group, thread}, context_.i64(threads_));
                         build_if(build_, row < row_count_, [&] { body(row); });
                     });
    }

    void run_ahead() {
        for (const Statement* statement : rows_.ahead)
            std::ranges::copy(statement->results, std::back_inserter(ahead_results_));
        saved_ = Columns(build_, ahead_results_, row_count_);
        for_each_row([&](Value row) {
            Substitution copy = indices_of(row);
            for (const Statement* statement : rows_.ahead) build_.append(clone(*statement, copy));
            saved_.store(build_, row, copy(ahead_results_));
        });
    }

    void run_after() {
        for_each_row([&](Value row) {
            Substitution copy = enter(row);
            copy.set(scan_.loop.results, results_.load(build_, row));
            for (const Statement* statement : rows_.after) build_.append(clone(*statement, copy));
        });
    }

    void for_each_team(const TeamScan::Layout& layout, Value tiles,
                       const std::function<void(Place&, TeamScan&)>& body) {
        const Value teams = 1 << (thread_bits_ - layout.bits);
        const Value blocks = pieces(row_count_, teams);
        build_launch(build_, blocks * tiles, threads_, [&](Value group, Value thread) {
            Place place{context_.i64(0), context_.boolean(true), cast(Scalar::I64, group)};
            Value wanted = TeamScan::team_of(layout, thread, threads_);
            if (!rows_.band.empty()) {
                // Neighbouring groups touch neighbouring memory.
                const Value span = cast(Scalar::U32, layout.interleaves ? blocks : tiles);
                const Value slow = floordiv(group, span);
                const Value fast = group - slow * span;
                place.tile = cast(Scalar::I64, layout.interleaves ? slow : fast);
                wanted = wanted + cast(Scalar::I64, layout.interleaves ? fast : slow) * teams;
                place.row = minimum(wanted, row_count_ - 1);
            }
            place.has_row = wanted < row_count_;
            place.copy = enter(place.row);
            place.initial = place.copy(scan_.loop.initial());
            place.none = partials_.start(place.initial);
            TeamScan team(build_, partials_, place.none, layout, thread, threads_);
            body(place, team);
        });
    }

    Value first_of_item(const Place& place, Value item) const {
        return (place.tile * items_in_tile_ + item) * length_;
    }

    using Step = std::function<Values(Substitution&, Value number, const Values&)>;

    // An item of one iteration always runs it.
    Values run_item(const Place& place, Value first, const Values& state, const Step& step) {
        const auto iteration = [&](Value number, const Values& so_far) {
            Substitution copy = place.copy;
            copy.set(scan_.loop.index(), copy(scan_.loop.begin()) + number);
            return step(copy, number, so_far);
        };
        if (length_ == 1) return iteration(first, state);
        return build_.loop(first, minimum(first + length_, trips_), state, iteration);
    }

    // Items past the end repeat the last iteration, so that no branch stands between the loads.
    std::vector<Values> total_the_items(const Place& place, const TeamScan& team) {
        std::vector<Values> items;
        for (int k = 0; k < layout_.depth; ++k) {
            const Value first = first_of_item(place, team.item(k));
            const Values piece =
                run_item(place, minimum(first, trips_ - 1), place.none,
                         [&](Substitution& copy, Value number, const Values& so_far) {
                             return partials_.advance(build_, copy, so_far, number);
                         });
            items.push_back(chosen(first < trips_, piece, place.none));
        }
        return items;
    }

    static Values chosen(Value condition, Values values, const Values& otherwise) {
        for (size_t k = 0; k < values.size(); ++k)
            values[k] = select(condition, values[k], otherwise[k]);
        return values;
    }

    void total_the_tiles() {
        for_each_team(layout_, tiles_, [&](Place& place, TeamScan& team) {
            totals_.store(build_, place.row * tiles_ + place.tile,
                          team.total(total_the_items(place, team)),
                          place.has_row & eq(team.item(0), 0));
        });
    }

    // Each total becomes that of the tiles ahead of it.
    void scan_the_totals() {
        const TeamScan::Layout layout{bits_for(tiles_, depth_), depth_, false};
        const Value at_once = depth_ << layout.bits;
        for_each_team(layout, context_.i64(1), [&](Place& place, TeamScan& team) {
            const auto round = [&](Value number, const Values& carried) {
                const auto tile = [&](int k) { return number * at_once + team.item(k); };
                const auto is_there = [&](int k) { return place.has_row & (tile(k) < tiles_); };
                const auto cell = [&](int k) { return place.row * tiles_ + tile(k); };
                std::vector<Values> items;
                items.reserve(depth_);
                for (int k = 0; k < depth_; ++k)
                    items.push_back(chosen(is_there(k), totals_.load(build_, cell(k), is_there(k)),
                                           place.none));
                const Values total = team.scan(items);
                for (int k = 0; k < depth_; ++k)
                    totals_.store(build_, cell(k), partials_.merge(carried, team.before(k)),
                                  is_there(k));
                shared_barrier(build_);
                return partials_.merge(carried, total);
            };
            build_.loop(context_.i64(0), pieces(tiles_, at_once), place.none, round);
        });
    }

    // No barrier follows the iterations, so a thread may fail a check in them.
    void run_the_tiles() {
        for_each_team(layout_, tiles_, [&](Place& place, TeamScan& team) {
            const Value is_later = 0 < place.tile;
            const Values earlier =
                chosen(is_later, totals_.load(build_, place.row * tiles_ + place.tile, is_later),
                       place.none);
            team.scan(total_the_items(place, team));
            const auto iteration = [&](Substitution& copy, Value number, const Values& so_far) {
                const size_t first = build_.block().statements.size();
                copy.set(scan_.loop.accumulators(), so_far);
                Values next = splice(scan_.loop.body(), copy, build_.block());
                rank_checks(build_.block(), first, number);
                if (results_.cells())
                    results_.store(build_, place.row, next, eq(number, trips_ - 1));
                return next;
            };
            const auto item = [&](Value k, const Values&) {
                const Value first = first_of_item(place, team.item(k));
                build_if(build_, place.has_row & (first < trips_), [&] {
                    const Values ahead = partials_.merge(earlier, team.before(k));
                    run_item(place, first, partials_.finish(place.initial, ahead), iteration);
                });
                return Values{};
            };
            build_.loop(context_.i64(0), context_.i64(layout_.depth), {}, item);
        });
    }

    Builder& build_;
    Context& context_;
    const Scan& scan_;
    const Rows& rows_;
    Partials partials_;
    int threads_;
    Value thread_bits_;
    Value trips_;
    Value row_count_;
    int depth_ = most_items;  // that shared memory has room for
    int64_t length_ = 1;      // the iterations in an item
    TeamScan::Layout layout_;
    Value items_in_tile_;
    Value tiles_;  // in a row
    Values ahead_results_;
    Columns saved_;
    Columns totals_;
    Columns results_;
};

}  // namespace

Value suits_a_grid(const Site& site, const Scan& scan) {
    const target::Gpu& gpu = site.gpu();
    Context& context = site.build.context();
    if (TeamScan::bytes_for(piece_of(scan), 1, gpu.threads) > gpu.shared_bytes)
        return context.boolean(false);
    const Value each = Work(context, scan.loop).iterations(scan.loop.body()) + 1.0;
    const int64_t fewest =
        site.model().size(gpu.is_emulated ? shortest_emulated_scan : shortest_scan);
    const Value suits =
        (1.0 < scan.trips) & (scan.trips <= longest_scan) & (fewest <= scan.trips * each);
    return gpu.loop_budget > 0 ? suits & (each <= gpu.loop_budget / 8) : suits;
}

Value build_scan(const Site& site, const Scan& scan) {
    site.remark(scan.loop, "a scan: when it is long, groups total its tiles, and then run them");
    return ScanBuilder(site, scan, {}).run();
}

std::optional<Version> plan_row_scans(const Site& site, const Band& band) {
    const Statement& nest = *band[0];
    Work work(site.build.context(), nest);
    const auto is_fixed = [&](const Statement* loop) { return work.has_fixed_range(*loop); };
    if (!nest.results.empty() || !nest.no_overlap || may_raise(nest) ||
        contains(nest.body(), Kind::Allocate) || !std::ranges::all_of(band, is_fixed))
        return std::nullopt;
    Rows rows{band};
    std::optional<Scan> scan;
    for (const Statement* statement : statements_of(band)) {
        if (scan) {
            rows.after.push_back(statement);
        } else if (scan = scan_at(*statement, site.settings); scan) {
            rows.coalesce = spread(nest, *band.back()) < spread(nest, *statement);
        } else {
            rows.ahead.push_back(statement);
        }
    }
    const auto has_pointer = [](const Statement* statement) {
        return std::ranges::any_of(statement->results,
                                   [](Value it) { return it.type().is_pointer(); });
    };
    DependsOn is_local(defined_within(nest));
    if (!scan || is_local(scan->trips) || std::ranges::any_of(rows.ahead, has_pointer))
        return std::nullopt;
    Value suits = suits_a_grid(site, *scan);
    if (is_local(suits)) return std::nullopt;

    const Value count = iterations_of(band, work);
    suits = suits & (0 < count) & (count * scan->trips <= longest_scan);
    if (rows.coalesce || site.gpu().is_emulated)
        suits = suits &
                (count < (site.gpu().is_emulated ? site.gpu().threads : scans_that_fill_a_device));
    site.remark(scan->loop, "a scan: when it is long, teams total its tiles, and then run them");
    return Version{suits, [&site, scan = *scan, rows] { ScanBuilder(site, scan, rows).run(); }};
}

}  // namespace lanefold::schedule::gpu
