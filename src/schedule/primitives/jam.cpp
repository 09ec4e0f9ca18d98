// jam i 4
//
// A row whose cells each need the one before runs at the speed of that chain. The next row needs
// only a part of this one, so a few rows can advance together, each some columns behind the last.
//
//     for i:                   for i in steps of 4:
//         for j: BODY    ->        for j: BODY(i, j); BODY(i + 1, j - lag); ...
#include <algorithm>

#include "schedule/plan/primitive.h"
#include "schedule/rectangle.h"
#include "schedule/summary/freedom.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int longest_lag = 2;

// One row of a group, with the accumulators of its column loop.
struct Row {
    Substitution renaming;
    Values state;
};

class Group {
public:
    Group(Builder& build, const Statement& rows, std::span<const Statement> stores, int count,
          int lag)
        : build_(build),
          rows_(rows),
          columns_(rows.body().statements.back()),
          stores_(stores),
          reductions_(analysis::find_reductions(rows)),
          count_(count),
          lag_(lag) {}

    Values build(Value top, Values so_far) {
        std::vector<Row> group(count_);
        for (int k = 0; k < count_; ++k) {
            start(group[k], top + k, k == 0 ? so_far : start_of_piece(reductions_, so_far));
            if (trail(k) < trail(count_ - 1))
                run_alone(group[k], columns_.begin(), first_together() - trail(k));
        }
        run_together(group);
        for (int k = 0; k < count_; ++k) {
            Row& row = group[k];
            if (trail(k) > 0) run_alone(row, columns_.end() - trail(k), columns_.end());
            row.renaming.set(columns_.results, row.state);
            for (const Statement& store : stores_) build_.append(clone(store, row.renaming));
            const Values results = row.renaming(rows_.body().yields);
            so_far = k == 0 ? results : merged(reductions_, so_far, results);
        }
        return so_far;
    }

    // Where the first row is when the last one starts.
    Value first_together() const { return columns_.begin() + trail(count_ - 1); }

private:
    int trail(int row) const { return row * lag_; }

    void start(Row& row, Value index, const Values& accumulators) {
        row.renaming.set(rows_.index(), index);
        row.renaming.set(rows_.accumulators(), accumulators);
        for (const Statement& load : rows_.body().statements) {
            if (&load != &columns_) build_.append(clone(load, row.renaming));
        }
        row.state = row.renaming(columns_.initial());
    }

    void run_alone(Row& row, Value begin, Value end) {
        row.state = copy_over(build_, columns_, begin, end, row.state, row.renaming);
        build_.last().derived = true;
    }

    void run_together(std::vector<Row>& group) {
        const size_t width = columns_.results.size();
        Values initial;
        for (const Row& row : group)
            initial.insert(initial.end(), row.state.begin(), row.state.end());
        const auto step = [&](Value column, const Values& before) {
            Values after;
            for (int k = 0; k < count_; ++k) {
                Substitution renaming = group[k].renaming;
                renaming.set(columns_.index(), column - trail(k));
                renaming.set(columns_.accumulators(), std::span(before).subspan(k * width, width));
                const Values next = splice(columns_.body(), renaming, build_.block());
                after.insert(after.end(), next.begin(), next.end());
            }
            return after;
        };
        const Values last =
            loop_like(build_, columns_, first_together(), columns_.end(), initial, step);
        for (int k = 0; k < count_; ++k)
            std::copy_n(last.begin() + k * width, width, group[k].state.begin());
    }

    Builder& build_;
    const Statement& rows_;
    const Statement& columns_;
    std::span<const Statement> stores_;  // that end a row
    analysis::Reductions reductions_;
    int count_;
    int lag_;
};

std::span<const Statement> final_stores(const Statement& rows) {
    const std::span<const Statement> body = rows.body().statements;
    size_t count = 0;
    while (count < body.size() && body[body.size() - 1 - count].is(Kind::Store)) ++count;
    return body.last(count);
}

// They will run after the next rows have begun.
bool may_delay(std::span<const Statement> stores, Summary& rows) {
    if (stores.empty()) return true;
    analysis::Dependences& dependences = rows.dependences();
    bool holds = true;
    walk(rows.loop.body(), [&](const Statement& access) {
        for (const Statement& store : stores)
            holds = holds && !(access.is_access() && dependences.may_precede(store, access));
    });
    return holds;
}

void jam(Draft& draft, Words& words) {
    const Label label = words.loop();
    const int count = words.number(16);
    words.end();
    Site site(draft, label);
    const Statement& whole = site.loop();
    const std::span<const Statement> stores = final_stores(whole);
    Statement rows = whole;
    rows.body().statements.resize(whole.body().statements.size() - stores.size());
    require(is_rectangle(rows), "the loops are not a plain rectangle");
    const Statement& columns = rows.body().statements.back();
    Summary summary(rows, site.facts);
    require(has_divisible_results(summary, site.settings),
            "each row needs a value from the one before");
    const analysis::Wide lag = least_lag(summary);
    require(lag <= longest_lag, "a cell needs one far to its right in the row above");
    require(may_delay(stores, site.summary()), "a row needs what ends the one above");

    site.replace([&](Builder& build) {
        Group group(build, rows, stores, count, static_cast<int>(lag));
        const Value is_wide =
            (columns.begin() <= group.first_together()) & (group.first_together() <= columns.end());
        const Value groups = select(
            is_wide, floordiv(maximum(maximum(rows.end(), rows.begin()) - rows.begin(), 0), count),
            0);
        const Values so_far =
            loop_like(build, rows, site.context.i64(0), groups,
                      Values(rows.initial().begin(), rows.initial().end()),
                      [&](Value number, const Values& before) {
                          return group.build(rows.begin() + number * count, before);
                      });
        return copy_over(build, whole, maximum(rows.begin() + groups * count, rows.begin()),
                         rows.end(), so_far);
    });
}

const Primitive jam_primitive("jam LOOP NUMBER", jam);

}  // namespace

}  // namespace lanefold::schedule
