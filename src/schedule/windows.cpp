#include "schedule/windows.h"

#include <algorithm>

#include "analysis/reduction.h"
#include "analysis/reuse.h"
#include "schedule/canonical/gate_branches.h"
#include "schedule/summary/freedom.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Polynomial;

constexpr int64_t longest_lag = 8;

std::optional<int64_t> distance(Value a, Value b) {
    return (Polynomial::of(a) - Polynomial::of(b)).as_constant();
}

bool are_zero_apart(std::span<const Value> a, std::span<const Value> b) {
    return std::ranges::equal(a, b, [](Value x, Value y) { return distance(x, y) == 0; });
}

bool are_apart(std::span<const Value> a, std::span<const Value> b) {
    return !std::ranges::equal(a, b,
                               [](Value x, Value y) { return distance(x, y).value_or(0) == 0; });
}

// Sums of a few of these cannot wrap, and they compare with extents as they did.
Value tamed(Value bound, int64_t most = 4 * max_extent) {
    return maximum(minimum(bound, most), -most);
}

bool are_parallel(const Line& a, const Line& b) {
    return a.array.is(b.array) && a.axis == b.axis && a.direction == b.direction &&
           a.origin[a.axis].is(b.origin[a.axis]);
}

bool is_plain(const Statement& statement) {
    return statement.is(Kind::Check) ? statement.unordered
                                     : statement.is_access() && !statement.atomic;
}

void require_lanes_can_hold(Statement& flat) {
    for (Statement& access : flat.body().statements) {
        require(is_plain(access) && (access.is(Kind::Check) || !access.subscripts().empty()),
                "a row does more than load and store");
        if (access.is(Kind::Load) && access.gate().is_true())
            access.set_fallback(access.gate().context().literal(access.results[0].type(), 0));
    }
    ValueSet nodes;
    for_each_use(flat.body(), [&](Value use) { collect(use, nodes); });
    const auto is_odd = [](Value node) { return node.is(Op::Invalid) || node.type().is_vector(); };
    require(std::ranges::none_of(nodes, is_odd), "it holds values that lanes cannot");
}

}  // namespace

RowPipeline::RowPipeline(const Site& site) : rows(site.loop()), is_local_(defined_within(rows)) {
    require(rows.no_overlap, "its arrays may overlap");
    require(has_divisible_results(site.summary(), site.settings),
            "each row needs a value from the one before");
    find_sweeps(site.settings);
    const analysis::Facts::Scope scope(site.facts);
    site.facts.enter(rows);
    find_windows(site.facts);
    find_delays();
    link_windows();
    sort_other_statements();
}

void RowPipeline::find_sweeps(const target::Settings& settings) {
    // A fold that goes from sweep to sweep will see their terms mixed.
    const analysis::Reductions reductions = analysis::find_reductions(rows);
    ValueSet may_be_mixed;
    for (const analysis::Fold& fold : reductions.folds) {
        if (!analysis::needs_order(fold, rows) &&
            !analysis::must_keep_order(fold, rows, settings.math))
            may_be_mixed.insert(rows.accumulators()[fold.accumulator]);
    }
    ValueMap<size_t> state_of;
    for (const Statement& loop : rows.body().statements) {
        if (is_plain(loop)) continue;
        require(is_counted(loop) && loop.marks == Marks{} && is_innermost(loop) &&
                    !is_local_(loop.begin()) && !is_local_(loop.end()),
                "a row is more than loops of a fixed range, loads and stores");
        Sweep& sweep = sweeps.emplace_back(Sweep{&loop, without_branches(loop)});
        require_lanes_can_hold(sweep.flat);
        for (size_t k = 0; k < loop.results.size(); ++k) {
            const Value start = loop.initial()[k];
            const bool goes_on = may_be_mixed.contains(start) && state_of.contains(start);
            sweep.states.push_back(goes_on ? state_of[start] : states.size());
            if (!goes_on) states.push_back(start.type());
            if (may_be_mixed.contains(start)) may_be_mixed.insert(loop.results[k]);
            state_of[loop.results[k]] = sweep.states.back();
        }
    }
    require(!sweeps.empty(), "it holds no loop");
    walk(rows.body(), [&](const Statement& access) {
        require(!access.is_access() || !is_local_(access.array()), "its rows use different arrays");
        require(std::ranges::none_of(access.results, [](Value v) { return v.type().is_pointer(); }),
                "it holds values that lanes cannot");
    });
}

bool RowPipeline::is_written(Value array) const {
    bool found = false;
    walk(rows.body(), [&](const Statement& store) {
        found |= store.is(Kind::Store) && address_of(store.array()).is(address_of(array));
    });
    return found;
}

// And how many columns ahead of its own the access is.
std::optional<std::pair<Line, int64_t>> RowPipeline::line_of(const Statement& access,
                                                             const Sweep& sweep) const {
    if (!access.is_access()) return std::nullopt;
    DependsOn moves(defined_within(sweep.flat));
    const auto subscripts = access.subscripts();
    if (std::ranges::count_if(subscripts, std::ref(moves)) != 1) return std::nullopt;
    Line line{access.array(), {subscripts.begin(), subscripts.end()}};
    line.axis = std::ranges::find_if(subscripts, std::ref(moves)) - subscripts.begin();
    const Polynomial place = Polynomial::of(subscripts[line.axis]);
    const Value index = sweep.flat.index();
    line.direction = place.coefficient_of(index).as_constant().value_or(0);
    line.origin[line.axis] = place.without(index).without_constant().to_value(index.context());
    if ((line.direction != 1 && line.direction != -1) || is_local_(line.origin[line.axis]) ||
        place.constant() < -1000 || place.constant() > 1000)
        return std::nullopt;
    return std::pair{line, line.direction * place.constant()};
}

std::optional<size_t> RowPipeline::window_of(const Line& line) const {
    for (size_t k = 0; k < windows.size(); ++k) {
        if (are_parallel(windows[k], line) && are_zero_apart(windows[k].origin, line.origin))
            return k;
    }
    return std::nullopt;
}

std::optional<RowPipeline::Place> RowPipeline::place_of(const Statement& access,
                                                        const Sweep& sweep) const {
    const auto found = line_of(access, sweep);
    const std::optional<size_t> window = found ? window_of(found->first) : std::nullopt;
    if (!window) return std::nullopt;
    return Place{*window, static_cast<size_t>(found->second - sweep.delay - windows[*window].front +
                                              lag - 1)};
}

void RowPipeline::find_windows(analysis::Facts& facts) {
    // A window is read whole, whatever the gates of its accesses say.
    const auto exists = [&](const Line& line) {
        bool holds = true;
        for (size_t axis = 0; axis < line.origin.size(); ++axis) {
            const Value subscript = line.origin[axis];
            holds = holds &&
                    (axis == line.axis ||
                     facts.proves((0 <= subscript) & (subscript < extents_of(line.array)[axis])));
        }
        return holds;
    };
    for (const Sweep& sweep : sweeps) {
        for (const Statement& access : sweep.flat.body().statements) {
            if (!access.is_access()) continue;
            const auto found = line_of(access, sweep);
            const bool slides = found && (access.gate().is_true() || exists(found->first));
            require(slides || !is_written(access.array()),
                    "an array that it writes is used at other places than near the column");
            if (!slides) continue;
            const Line& line = found->first;
            const bool is_rolling = std::ranges::none_of(line.origin, std::ref(is_local_));
            if (!is_rolling && !is_written(line.array)) continue;
            if (!window_of(line)) windows.emplace_back(Window{line}).is_rolling = is_rolling;
            windows[*window_of(line)].is_stored |= access.is(Kind::Store);
        }
    }
    require(std::ranges::any_of(windows, &Window::is_stored), "its sweeps store nothing");
}

// A sweep trails those before it until it is behind them in every window that either stores to.
void RowPipeline::find_delays() {
    struct Touch {
        const Statement* access;
        size_t window;
        int64_t offset;
    };
    std::vector<Touch> touches;
    for (Sweep& sweep : sweeps) {
        std::vector<Touch> own;
        for (const Statement& access : sweep.flat.body().statements) {
            const auto found = line_of(access, sweep);
            if (found && window_of(found->first))
                own.push_back({&access, *window_of(found->first), found->second});
        }
        for (const Touch& late : own) {
            for (const Touch& early : touches) {
                if (early.window == late.window &&
                    (early.access->is(Kind::Store) || late.access->is(Kind::Store)))
                    sweep.delay = std::max(sweep.delay, late.offset - early.offset);
            }
        }
        for (const auto& [access, window, offset] : own)
            touches.push_back({access, window, offset - sweep.delay});
    }
    for (Window& window : windows) {
        int64_t back = INT64_MAX;
        for (const Touch& touch : touches) {
            if (!are_parallel(windows[touch.window], window)) continue;
            window.front = std::max(window.front, touch.offset);
            back = std::min(back, touch.offset);
        }
        lag = std::max(lag, window.front - back + 1);
    }
    require(lag <= longest_lag, "a cell needs others that are too far to its side");

    // The guard lets a view be its own output, if both are used at one and the same place.
    const auto has_one_place = [&](const Touch& touch) {
        return std::ranges::all_of(touches, [&](const Touch& other) {
            return !other.access->array().is(touch.access->array()) ||
                   (other.window == touch.window && other.offset == touch.offset);
        });
    };
    for (const Touch& store : touches) {
        if (!store.access->is(Kind::Store) || !has_one_place(store)) continue;
        walk(rows.body(), [&](const Statement& load) {
            require(!load.is(Kind::Load) || is_written(load.array()) ||
                        !analysis::may_read_back(load, *store.access),
                    "an array may be updated in place");
        });
    }
}

void RowPipeline::link_windows() {
    ValueSet others = defined_within(rows);
    others.erase(rows.index());
    DependsOn needs_more(others);
    Substitution one_up;
    one_up.set(rows.index(), rows.index() - 1);
    for (Window& window : windows) {
        for (size_t k = 0; k < windows.size(); ++k) {
            const Window& other = windows[k];
            if (!address_of(other.array).is(address_of(window.array))) continue;
            require(&other == &window || !is_written(window.array) ||
                        (are_parallel(other, window) && are_apart(other.origin, window.origin)),
                    "two rows of an array may be the same");
            if (are_parallel(other, window) &&
                std::ranges::none_of(other.origin, std::ref(needs_more)) &&
                are_zero_apart(one_up(other.origin), window.origin))
                window.above = k;
        }
    }
}

void RowPipeline::sort_other_statements() {
    ValueSet waiting;
    std::vector<const Statement*> elsewhere;  // accesses to written arrays that have no windows
    for (const Statement& statement : rows.body().statements) {
        bool is_late = false;
        DependsOn waits(waiting);
        if (statement.is(Kind::Check)) {
            is_late = std::ranges::any_of(statement.operands, std::ref(waits));
        } else if (statement.is_access()) {
            const Value address = address_of(statement.array());
            const auto is_its = [&](const Window& window) {
                return address_of(window.array).is(address);
            };
            is_late = std::ranges::any_of(statement.operands, std::ref(waits));
            const auto window = std::ranges::find_if(windows, is_its);
            if (window != windows.end() && is_written(statement.array())) {
                require(window->array.is(statement.array()) &&
                            !is_local_(statement.subscripts()[window->axis]),
                        "an access between the sweeps may be at any column");
                const Value column = window->column_of(statement.subscripts()[window->axis]);
                is_late |= !Polynomial::of(column).as_constant() &&
                           !distance(column, sweeps[0].loop->begin());
                at_borders_.push_back(&statement);
            } else if (is_written(statement.array())) {
                elsewhere.push_back(&statement);
            }
        } else {
            const Sweep& sweep = *std::ranges::find(sweeps, &statement, &Sweep::loop);
            bool is_free = true;
            for_each_use(statement.body(), [&](Value use) { is_free &= !waits(use); });
            for (size_t k = 0; k < sweep.states.size(); ++k) {
                const auto shares_it = [&](const Sweep& other) {
                    return std::ranges::count(other.states, sweep.states[k]) > 0;
                };
                is_free &=
                    !waits(statement.initial()[k]) ||
                    std::any_of(sweeps.data(), sweeps.data() + (&sweep - sweeps.data()), shares_it);
            }
            require(is_free, "a sweep needs the end of the one before");
        }
        if (is_late) late_.insert(&statement);
        if (is_late || statement.is_loop())
            waiting.insert(statement.results.begin(), statement.results.end());
    }
    // What a row does late comes after what the next ones do early.
    const auto is_its_own = [&](Value subscript) {
        return distance(subscript, rows.index()).has_value();
    };
    for (const Statement* late : elsewhere) {
        for (const Statement* early : elsewhere) {
            if (!is_late(*late) || is_late(*early) ||
                !address_of(late->array()).is(address_of(early->array())))
                continue;
            const bool are_in_own_row =
                early->array().is(late->array()) &&
                !std::ranges::equal(early->subscripts(), late->subscripts(),
                                    [&](Value a, Value b) { return !a.is(b) || !is_its_own(a); });
            require(early < late && are_in_own_row, "a row needs what ends the one above");
        }
    }
}

std::pair<Value, Value> RowPipeline::columns_together(int count) const {
    Context& context = rows.index().context();
    Value first = context.i64(-4 * max_extent);
    Value end = context.i64(4 * max_extent);
    for (const Sweep& sweep : sweeps) {
        first = maximum(first, tamed(sweep.loop->begin()) + sweep.delay);
        end = minimum(end, tamed(sweep.loop->end()) + sweep.delay);
    }
    for (const Window& window : windows) {
        Line line = window;
        line.origin[line.axis] = tamed(line.origin[line.axis], 16 * max_extent);
        Value least = line.column_of(context.i64(0));
        Value most = line.column_of(tamed(extents_of(line.array)[line.axis]) - 1);
        if (line.direction < 0) std::swap(least, most);
        first = maximum(first, least + (lag - window.front));
        end = minimum(end, most + (1 - window.front));
        for (const Statement* access : at_borders_) {
            if (!access->array().is(window.array)) continue;
            const Value column =
                line.column_of(tamed(access->subscripts()[line.axis])) - window.front;
            if (is_late(*access)) {
                end = minimum(end, column);
            } else {
                first = maximum(first, column + lag);
            }
        }
    }
    return {first + (count - 1) * lag, end};
}

}  // namespace lanefold::schedule
