// skew i 8
//
// Runs 8 rows of a recurrence in the lanes of a vector, each a few columns behind the one above.
//
//     for i:                   for each 8 rows:
//         for j: BODY    ->        for r in range(8): row r, up to where it joins the others
//                                  for j: BODY for all rows, lane r at column j - r * lag
//                                  for r in range(8): the rest of row r
//
// Cells come from windows in registers: see windows.h. Each is computed as it was, from the same
// values.
#include <algorithm>
#include <bit>
#include <numeric>

#include "schedule/plan/primitive.h"
#include "schedule/threads.h"
#include "schedule/windows.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// Values as they are in all the rows at once.
class InLanes {
public:
    explicit InLanes(int lanes) : lanes_(lanes) {}

    void set(Value variable, Value value) { known_[variable] = value; }
    Value vector(Value value) { return widened((*this)(value)); }
    Value widened(Value value) const {
        return value.type().is_vector() ? value : splat(value, lanes_);
    }

    // It stays a scalar if the rows share it.
    Value operator()(Value root) {
        post_order(
            root, [&](Value value) { return known_.contains(value); },
            [&](Value value) {
                Values operands;
                for (const Value operand : value.operands()) operands.push_back(known_.at(operand));
                // As a ramp, a subscript shows that its lanes are evenly spaced.
                if ((value.is(Op::Add) || value.is(Op::Sub)) && operands[0].is(Op::Ramp) &&
                    !operands[1].type().is_vector()) {
                    known_[value] = ramp(binary(value.op(), operands[0][0], operands[1]),
                                         operands[0][1], lanes_);
                    return;
                }
                const bool varies =
                    std::ranges::any_of(operands, [](Value v) { return v.type().is_vector(); });
                for (Value& operand : operands) operand = varies ? widened(operand) : operand;
                known_[value] = varies ? make(value.op(), value.type().with_lanes(lanes_), operands,
                                              value.payload())
                                : operands.empty() ? value
                                                   : remake(value, operands);
            });
        return known_.at(root);
    }

    Values operator()(std::span<const Value> values) {
        Values all;
        for (const Value value : values) all.push_back((*this)(value));
        return all;
    }

private:
    int lanes_;
    ValueMap<Value> known_;
};

class Skew {
public:
    Skew(const RowPipeline& pipeline, Builder& build, int lanes)
        : pipeline_(pipeline),
          rows_(pipeline.rows),
          build_(build),
          context_(build.context()),
          lanes_(lanes),
          lag_(pipeline.lag),
          reductions_(analysis::find_reductions(rows_)),
          initial_(rows_.initial().begin(), rows_.initial().end()),
          afresh_(start_of_piece(reductions_, initial_)) {
        std::tie(first_, end_) = pipeline.columns_together(lanes);
    }

    Values build() {
        for (const Type type : pipeline_.states) states_.push_back(one_for_each_row(type));
        for (const Statement& load : rows_.body().statements) {
            if (load.is(Kind::Load) && !pipeline_.is_late(load))
                early_loads_.emplace_back(load.results[0],
                                          one_for_each_row(load.results[0].type()));
        }
        const Value count = maximum(maximum(rows_.end(), rows_.begin()) - rows_.begin(), 0);
        const Value groups = select(first_ < end_, floordiv(count, lanes_), 0);
        const Values so_far =
            loop_like(build_, rows_, context_.i64(0), groups, initial_,
                      [&](Value group, const Values& before) {
                          top_ = rows_.begin() + group * lanes_;
                          each_row({}, [&](Value row, const Values&) { return start_row(row); });
                          run_together();
                          return each_row(before, [&](Value row, const Values& sums) {
                              return merged(reductions_, sums, finish_row(row));
                          });
                      });
        return copy_over(build_, rows_, maximum(rows_.begin() + groups * lanes_, rows_.begin()),
                         rows_.end(), so_far);
    }

private:
    using Slots = std::vector<Values>;  // of each window

    Value one_for_each_row(Type type) {
        return row_major_array(type.scalar,
                               build_.allocate(context_.i64(int64_t{lanes_} * type.bytes())),
                               Values{context_.i64(lanes_)});
    }

    Values each_row(const Values& initial, const Builder::ForBody& body) {
        return loop_like(build_, rows_, context_.i64(0), context_.i64(lanes_), initial, body);
    }

    Substitution in_row(Value row) const {
        Substitution renaming;
        renaming.set(rows_.index(), top_ + row);
        renaming.set(rows_.accumulators(), afresh_);
        return renaming;
    }

    // Runs a part of a sweep in one row. A state that is null takes the sweep's own initial value.
    void run_alone(const Sweep& sweep, Value begin, Value end, Values& states,
                   Substitution& renaming) {
        Values initial = renaming(sweep.loop->initial());
        for (size_t k = 0; k < initial.size(); ++k)
            initial[k] = states[sweep.states[k]] ? states[sweep.states[k]] : initial[k];
        const Values results = copy_over(build_, *sweep.loop, begin, end, initial, renaming);
        build_.last().derived = true;
        for (size_t k = 0; k < results.size(); ++k) states[sweep.states[k]] = results[k];
    }

    Values start_row(Value row) {
        Substitution renaming = in_row(row);
        Values states(states_.size());
        const Sweep* sweep = pipeline_.sweeps.data();
        for (const Statement& statement : rows_.body().statements) {
            if (statement.is_loop()) {
                run_alone(*sweep, statement.begin(), first_ - row * lag_ - sweep->delay, states,
                          renaming);
                ++sweep;
            } else if (!pipeline_.is_late(statement)) {
                build_.append(clone(statement, renaming));
            }
        }
        for (size_t k = 0; k < states.size(); ++k) build_.store(states_[k], {row}, states[k]);
        for (const auto& [value, buffer] : early_loads_)
            build_.store(buffer, {row}, renaming(value));
        return {};
    }

    Values finish_row(Value row) {
        Substitution renaming = in_row(row);
        for (const auto& [value, buffer] : early_loads_)
            renaming.set(value, build_.load(buffer, {row}));
        Values states;
        for (const Value buffer : states_) states.push_back(build_.load(buffer, {row}));
        const Sweep* sweep = pipeline_.sweeps.data();
        for (const Statement& statement : rows_.body().statements) {
            if (statement.is_loop()) {
                run_alone(*sweep, end_ - row * lag_ - sweep->delay, statement.end(), states,
                          renaming);
                for (size_t k = 0; k < statement.results.size(); ++k)
                    renaming.set(statement.results[k], states[sweep->states[k]]);
                ++sweep;
            } else if (pipeline_.is_late(statement)) {
                build_.append(clone(statement, renaming));
            }
        }
        return renaming(rows_.body().yields);
    }

    // The subscripts of a slot in all rows, when the first is at `column`.
    Values places(InLanes& lanes, const Window& window, int64_t slot, Value column) const {
        Values subscripts = lanes(window.origin);
        subscripts[window.axis] =
            ramp(window.subscript_at(column + (window.front - lag_ + 1 + slot)),
                 -lag_ * window.direction, lanes_);
        return subscripts;
    }

    static Values in_lane(Values subscripts, int lane) {
        for (Value& subscript : subscripts) {
            if (subscript.is(Op::Ramp)) subscript = subscript[0] + subscript[1] * lane;
            if (subscript.type().is_vector()) subscript = extract(subscript, lane);
        }
        return subscripts;
    }

    void run_together() {
        const Values all{ramp(context_.i64(0), 1, lanes_)};
        InLanes lanes(lanes_);
        lanes.set(rows_.index(), ramp(top_, 1, lanes_));
        for (size_t k = 0; k < afresh_.size(); ++k) lanes.set(rows_.accumulators()[k], afresh_[k]);
        for (const auto& [value, buffer] : early_loads_) lanes.set(value, build_.load(buffer, all));

        Values carried;
        for (const Value buffer : states_) carried.push_back(build_.load(buffer, all));
        for (const Window& window : pipeline_.windows) {
            for (int64_t slot = 0; slot < lag_; ++slot)
                carried.push_back(
                    build_.load(window.array, places(lanes, window, slot, first_ - 1)));
        }
        carried = loop_like(
            build_, *pipeline_.sweeps[0].loop, first_, end_, carried,
            [&](Value column, const Values& before) { return step(lanes, column, before); });
        auto next = carried.begin();
        for (const Value buffer : states_) build_.store(buffer, all, *next++);
        for (const Window& window : pipeline_.windows) {
            for (int64_t slot = 0; slot < lag_; ++slot, ++next) {
                if (window.is_rolling && window.is_stored)
                    build_.store(window.array, places(lanes, window, slot, end_ - 1), *next);
            }
        }
    }

    // Moves each window on by one column. The first row takes its new element from memory.
    Slots advance(InLanes& lanes, Value column, std::span<const Value> before) {
        std::vector<int> one_down(lanes_);
        std::iota(one_down.begin(), one_down.end(), -1);
        one_down[0] = lanes_;
        Slots slots;
        for (const Window& window : pipeline_.windows) {
            const auto own = before.subspan(slots.size() * lag_, lag_);
            const Values newest = places(lanes, window, lag_ - 1, column);
            slots.emplace_back(own.begin() + 1, own.end())
                .push_back(
                    window.above
                        ? shuffle(before[*window.above * lag_],
                                  splat(build_.load(window.array, in_lane(newest, 0)), lanes_),
                                  one_down)
                        : build_.load(window.array, newest));
        }
        return slots;
    }

    void run_access(const Statement& access, const Sweep& sweep, InLanes& lanes, Value column,
                    Slots& slots) {
        if (access.is(Kind::Check)) {
            // The replay around it finds the true details.
            Statement& check = build_.append(access);
            check.operands = in_lane(lanes(access.operands), 0);
            check.set_condition(reduce(Op::And, lanes.vector(access.condition())));
            return;
        }
        const std::optional<RowPipeline::Place> place = pipeline_.place_of(access, sweep);
        const Value gate = lanes(access.gate());
        if (!place) {
            Values subscripts = lanes(access.subscripts());
            subscripts.back() = lanes.widened(subscripts.back());
            return lanes.set(access.results[0], build_.load(access.array(), subscripts, gate,
                                                            lanes.vector(access.fallback())));
        }
        const Window& window = pipeline_.windows[place->window];
        Value& element = slots[place->window][place->slot];
        if (access.is(Kind::Load))
            return lanes.set(access.results[0],
                             select(gate, element, lanes.vector(access.fallback())));
        element = select(gate, lanes.vector(access.stored()), element);
        if (!window.is_rolling)
            build_.store(window.array,
                         places(lanes, window, static_cast<int64_t>(place->slot), column),
                         lanes.vector(access.stored()), gate);
    }

    Values step(InLanes lanes, Value column, const Values& before) {
        Values after(before.begin(), before.begin() + std::ssize(states_));
        Slots slots = advance(lanes, column, std::span(before).subspan(states_.size()));
        for (const Sweep& sweep : pipeline_.sweeps) {
            const Statement& loop = sweep.flat;
            lanes.set(loop.index(), ramp(column - sweep.delay, -lag_, lanes_));
            for (size_t k = 0; k < sweep.states.size(); ++k)
                lanes.set(loop.accumulators()[k], after[sweep.states[k]]);
            for (const Statement& access : loop.body().statements)
                run_access(access, sweep, lanes, column, slots);
            for (size_t k = 0; k < sweep.states.size(); ++k)
                after[sweep.states[k]] = lanes.vector(loop.body().yields[k]);
        }
        for (size_t k = 0; k < slots.size(); ++k) {
            const Window& window = pipeline_.windows[k];
            if (window.is_rolling && window.is_stored)
                build_.store(window.array, in_lane(places(lanes, window, 0, column), lanes_ - 1),
                             extract(slots[k][0], lanes_ - 1));
            after.insert(after.end(), slots[k].begin(), slots[k].end());
        }
        return after;
    }

    const RowPipeline& pipeline_;
    const Statement& rows_;
    Builder& build_;
    Context& context_;
    int lanes_;
    int64_t lag_;
    analysis::Reductions reductions_;
    Values initial_;
    Values afresh_;  // what the accumulators of each row start from
    Value first_;    // the columns of the first row at which all run together
    Value end_;
    Value top_;
    Values states_;
    std::vector<std::pair<Value, Value>> early_loads_;  // each result, and where it waits
};

void skew(Draft& draft, Words& words) {
    const Label label = words.loop();
    const int lanes = words.number(max_lanes);
    words.end();
    require(lanes > 1 && std::has_single_bit(static_cast<unsigned>(lanes)),
            "lanes come in powers of two");
    require_scalar_surroundings(draft, label);
    Site site(draft, label);
    require(!site.settings.machine.is_scalable() && site.settings.machine.widest_lane_bytes > 0,
            "the target's vectors do not suit it");
    require(site.loop().marks == Marks{}, "it is already bound");
    const RowPipeline pipeline(site);
    site.replace([&](Builder& build) { return Skew(pipeline, build, lanes).build(); });
}

const Primitive skew_primitive("skew LOOP NUMBER", skew);

}  // namespace

}  // namespace lanefold::schedule
