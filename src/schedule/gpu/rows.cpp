// Several loops over one row, as in softmax. A team holds the row in its registers, so memory is
// read once and written once. Each thread has the same elements in every loop: it remembers what it
// has loaded and stored, and makes its stores last.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "analysis/reuse.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/partials.h"
#include "schedule/gpu/runs.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int few_elements = 8;  // for each thread
constexpr int64_t shortest_row = 8;
constexpr int64_t rows_that_fill_a_device = 2048;
constexpr int most_operations_of_a_row = 4096;

using Key = std::vector<uint32_t>;

Key key_of(const Statement& access) {
    Key key{access.array().id()};
    for (Value subscript : access.subscripts()) key.push_back(subscript.id());
    return key;
}

struct Row {
    const Statement* last_loop = nullptr;
    int run = 1;
    int kept_bytes = 0;          // for each element
    bool needs_barrier = false;  // a store overwrites what other threads read
};

// The accesses of an iteration in order, as if its loops all had one index.
struct Visit {
    Statement access;
    const Statement* loop;
};

std::optional<std::vector<Visit>> visits_of(const Site& site, const Band& band) {
    Work work(site.build.context(), *band[0]);
    std::vector<Visit> visits;
    const Statement* first = nullptr;
    for (const Statement* statement : statements_of(band)) {
        if (statement->is_access()) {
            visits.push_back({*statement, nullptr});
            continue;
        }
        if (first == nullptr) first = statement;
        if (band_at(*statement, site.settings).size() != 1 || !work.has_fixed_range(*statement) ||
            !is_straight(*statement) || !statement->begin().is(first->begin()) ||
            !statement->end().is(first->end()))
            return std::nullopt;
        Substitution rename;
        rename.set(statement->index(), first->index());
        for (const Statement& access : statement->body().statements) {
            const bool moves =
                analysis::motion_of(access, *statement) != analysis::Motion::Invariant;
            if (access.is(Kind::Store) && !moves && !access.unordered) return std::nullopt;
            rename.apply(visits.emplace_back(Visit{access, statement}).access);
        }
    }
    return visits;
}

std::optional<Row> find_row(const Site& site, const Band& band) {
    const std::optional<std::vector<Visit>> visits = visits_of(site, band);
    if (!visits) return std::nullopt;
    Row row;
    std::map<Key, int> kept;
    std::vector<const Statement*> contiguous;
    for (const Visit& later : *visits) {
        const Statement& b = later.access;
        if (b.unordered) continue;
        if (b.atomic) return std::nullopt;
        if (later.loop != nullptr) row.last_loop = later.loop;
        for (const Visit& earlier : std::span(visits->data(), &later)) {
            const Statement& a = earlier.access;
            const bool is_same = key_of(a) == key_of(b);
            if (is_same && earlier.loop != later.loop && earlier.loop != nullptr &&
                later.loop != nullptr)
                kept[key_of(a)] = a.array().type().bytes();
            if (!may_conflict(a, b)) continue;
            if (is_same && a.gate().is_true() && b.gate().is_true()) {
                row.needs_barrier |= a.is(Kind::Load) && later.loop == nullptr;
                continue;
            }
            // Two views may be one, so a store to either must not be put off past the other's use.
            if (a.is(Kind::Store)) return std::nullopt;
            const Key own = key_of(a);
            const Key other = key_of(b);
            if (earlier.loop != nullptr && later.loop != nullptr &&
                std::ranges::equal(std::span(own).subspan(1), std::span(other).subspan(1)))
                continue;
            if (earlier.loop != nullptr) return std::nullopt;
            row.needs_barrier = true;
        }
    }
    if (kept.empty()) return std::nullopt;
    for (const auto& [key, bytes] : kept) row.kept_bytes += std::max(bytes, 4);
    for (const Statement* loop : statements_of(band)) {
        if (!loop->is_loop()) continue;
        if (spread(*loop, *loop) > 0) return std::nullopt;
        for (const Statement& access : loop->body().statements) contiguous.push_back(&access);
    }
    row.run = std::min(few_elements, run_length(contiguous));
    return row;
}

class RowBuilder {
public:
    RowBuilder(const Site& site, const Band& band, const Row& row, int elements, int run)
        : site_(site),
          build_(site.build),
          band_(band),
          row_(row),
          runs_(elements / run),
          run_(run) {}

    void build() {
        const Value length = trips_of(*row_.last_loop);
        const Value bits = bits_to_count(pieces(length, runs_ * run_));
        const Values extents = trips_of_each(band_);
        const Grid grid(extents, lane_axis(band_), site_.thread_bits() - bits);
        width_ = cast(Scalar::U32, 1 << bits);
        build_launch(build_, grid.count_groups(build_), site_.gpu().threads,
                     [&](Value group, Value thread) {
                         tree_.emplace(build_, site_.gpu(), thread, width_);
                         member_ = thread & (width_ - 1);
                         active_ = build_.context().boolean(true);
                         size_t level = 0;
                         for (const Grid::Place& place :
                              grid.locate(group, thread >> cast(Scalar::U32, bits))) {
                             const Value number = Grid::number(place, grid[level].width);
                             copy_.set(band_[level]->index(), band_[level]->begin() + number);
                             active_ = active_ & (number < extents[level++]);
                         }
                         own_runs_ = select(active_, cast(Scalar::U32, floordiv(length, run_)), 0);
                         for (const Statement* statement : statements_of(band_)) {
                             build_.context().position = statement->position;
                             statement->is_loop() ? run_loop(*statement)
                                                  : access(*statement, copy_, active_, no_run);
                         }
                         make_stores(no_run);
                     });
    }

private:
    static constexpr int no_run = -1;

    void access(const Statement& statement, Substitution& copy, Value is_on, int run) {
        Statement own = statement;
        own.operands = copy(statement.operands);
        const Key key = key_of(own);
        const bool is_certain = own.gate().is_true();
        own.operands[1] = is_on & own.gate();
        if (own.is(Kind::Load)) {
            for (const int where : {no_run, run}) {
                if (is_certain && known_[where].contains(key))
                    return copy.set(own.results[0], known_[where][key]);
            }
            copy.set(statement.results[0], own.results[0] = fresh_like(own.results[0]));
            if (is_certain) known_[run][key] = own.results[0];
            build_.append(std::move(own));
            return;
        }
        if (own.unordered) return void(build_.append(std::move(own)));
        if (run == no_run) own.operands[1] = eq(member_, 0) & own.gate();
        std::erase_if(stores_[run], [&](const Statement& it) { return key_of(it) == key; });
        known_[run][key] = own.stored();
        stores_[run].push_back(std::move(own));
    }

    void make_stores(int run) {
        if (row_.needs_barrier && (run == 0 || run == no_run)) build_.append({Kind::Barrier});
        for (Statement& store : stores_[run]) build_.append(std::move(store));
    }

    // The last loop makes each run's stores before the next one's loads, to spare registers.
    void run_loop(const Statement& loop) {
        Context& context = build_.context();
        const Partials partials(loop);
        const Values initial = copy_(loop.initial());
        Values piece = partials.start(initial);
        for (Value& rank : std::span(piece).subspan(initial.size())) rank = cast(Scalar::I32, rank);
        for (int run = 0; run < runs_; ++run) {
            const Value place = member_ + width_ * run;
            const Value is_on = place < own_runs_;
            std::vector<Substitution> copies(run_, copy_);
            for (int k = 0; k < run_; ++k)
                copies[k].set(loop.index(), loop.begin() + (cast(Scalar::I64, place) * run_ + k));
            for (const Statement& statement : loop.body().statements) {
                for (Substitution& copy : copies) access(statement, copy, is_on, run);
            }
            Values next = piece;
            for (int k = 0; k < run_; ++k)
                next = partials.step(copies[k], next, context.integer(Scalar::I32, run * run_ + k));
            for (size_t k = 0; k < piece.size(); ++k)
                piece[k] = select(is_on, with_fewer_widenings(next[k]), piece[k]);
            if (&loop == row_.last_loop) make_stores(run);
        }
        // So far a rank has counted the thread's own elements.
        const int shift = std::countr_zero<unsigned>(run_);
        for (Value& rank : std::span(piece).subspan(initial.size()))
            rank =
                (cast(Scalar::I32, member_) + cast(Scalar::I32, width_) * (rank >> shift)) * run_ +
                (rank & (run_ - 1));
        if (!piece.empty())
            copy_.set(loop.results, partials.finish(initial, tree_->merge(partials, piece)));
    }

    const Site& site_;
    Builder& build_;
    const Band& band_;
    const Row& row_;
    int runs_;
    int run_;
    std::optional<Tree> tree_;
    Substitution copy_;
    Value width_;  // of a team
    Value member_;
    Value active_;
    Value own_runs_;                             // in the team's row, if it has one
    std::map<int, std::map<Key, Value>> known_;  // for each run
    std::map<int, std::vector<Statement>> stores_;
};

}  // namespace

std::vector<Version> plan_rows(const Site& site, const Band& band) {
    Work work(site.build.context(), *band[0]);
    const Model model = site.model();
    if (!model.has_wide_accesses() || !may_use_barriers(*band[0]) ||
        !std::ranges::all_of(band, [&](auto* loop) { return work.has_fixed_range(*loop); }))
        return {};
    const std::optional<Row> row = find_row(site, band);
    if (!row) return {};
    const Value length = trips_of(*row->last_loop);
    const Value rows = iterations_of(band, work);
    const int64_t threads = site.gpu().threads;
    std::vector<Version> versions;
    const int registers = static_cast<int>(std::bit_ceil<unsigned>(site.gpu().registers));
    const int many_elements = registers / 8;
    int64_t longest = 0;
    for (const int elements : {few_elements, many_elements}) {
        if (elements * count_operations(band[0]->body()) > most_operations_of_a_row ||
            elements * row->kept_bytes / 4 > registers / 2)
            break;
        const Value pays = elements == few_elements
                               ? model.size(shortest_row) <= length
                               : (longest < length) | ((many_elements * 16 < length) &
                                                       (rows_that_fill_a_device <= rows));
        longest = threads * elements;
        versions.push_back(
            {pays & (length <= longest) & (0 < rows), [&site, &band, row, elements, length] {
                 const auto in_runs_of = [&](int run) {
                     return [&, run] { RowBuilder(site, band, *row, elements, run).build(); };
                 };
                 build_usually(
                     site.build, eq(length & (row->run - 1), 0),
                     [&] { build_where_aligned(site, in_runs_of(row->run)); }, in_runs_of(1));
             }});
    }
    if (longest > 0)
        site.remark(*band.back(),
                    fmt::format("rows of up to {} stay in the registers of a team", longest));
    return versions;
}

}  // namespace lanefold::schedule::gpu
