// How the rows of a recurrence can run side by side, each `lag` columns behind the one above.
//
// A row is one or more loops over columns, called sweeps, with loads and stores between them. Where
// sweeps touch an array only at their column plus a constant, a row needs just a window of it. With
// enough lag the windows of all rows lie side by side, and each hands its oldest element to the
// next:
//
//     elements    . . . [ row 2 ] [ row 1 ] [ row 0 ] . . .
//                    <-        <-        <-        <-
#pragma once

#include "schedule/plan/draft.h"

namespace lanefold::schedule {

// Elements of an array, one for each column.
struct Line {
    ir::Value array;
    ir::Values origin;  // the subscripts at column 0
    size_t axis = 0;
    int64_t direction = 1;

    ir::Value subscript_at(ir::Value column) const {
        return direction > 0 ? origin[axis] + column : origin[axis] - column;
    }
    ir::Value column_of(ir::Value subscript) const {
        return direction > 0 ? subscript - origin[axis] : origin[axis] - subscript;
    }
};

struct Window : Line {
    int64_t front = INT64_MIN;  // its newest element, from the column of the row's first sweep
    bool is_stored = false;
    bool is_rolling = false;      // all rows use the same elements
    std::optional<size_t> above;  // the window that has these elements in the row above
};

struct Sweep {
    const ir::Statement* loop;
    ir::Statement flat;          // with no branches
    int64_t delay = 0;           // in columns, behind the row's first sweep
    std::vector<size_t> states;  // for each accumulator, its number in RowPipeline::states
};

// Refuses a nest that cannot run so. It holds pointers into the nest.
class RowPipeline {
public:
    explicit RowPipeline(const Site& site);

    // Where an access of a sweep finds its element, if it is in a window. Slot 0 is the oldest.
    struct Place {
        size_t window;
        size_t slot;
    };
    std::optional<Place> place_of(const ir::Statement& access, const Sweep& sweep) const;
    // A statement between sweeps runs before them all, unless it must wait for them.
    bool is_late(const ir::Statement& statement) const { return late_.contains(&statement); }
    // The columns of the first row at which so many rows can run together. It may be empty.
    std::pair<ir::Value, ir::Value> columns_together(int rows) const;

    const ir::Statement& rows;
    std::vector<Sweep> sweeps;
    std::vector<Window> windows;
    std::vector<ir::Type> states;  // what a row carries from column to column
    int64_t lag = 1;

private:
    void find_sweeps(const target::Settings& settings);
    void find_windows(analysis::Facts& facts);
    void find_delays();
    void link_windows();
    void sort_other_statements();
    std::optional<size_t> window_of(const Line& line) const;
    std::optional<std::pair<Line, int64_t>> line_of(const ir::Statement& access,
                                                    const Sweep& sweep) const;
    bool is_written(ir::Value array) const;

    mutable ir::DependsOn is_local_;
    std::unordered_set<const ir::Statement*> late_;
    std::vector<const ir::Statement*>
        at_borders_;  // between sweeps, and to arrays that have windows
};

}  // namespace lanefold::schedule
