// Arrays indexed by a mask, with no copy.
//
// `a[mask]` is a lazy array whose length is the mask's count. A loop over that length may be a
// walk:
//
//     for at in np.ndindex(mask.shape):
//         if mask[at]:
//             ...  # element k of a[mask] is a[at]
//             k += 1
//
// If nothing else needs k, it is dead code, as the count often is, and the trips are independent.
// Any other read of `a[mask]` goes through a list of the places where the mask is true.
#include <algorithm>

#include "front/values/arrays.h"

namespace lanefold::front {
namespace {

bool are_same_view(const Array& a, const Array& b) {
    const auto same_value = [](Value x, Value y) { return x.is(y); };
    const auto same_axis = [](const Axis& x, const Axis& y) {
        return x.extent.is(y.extent) && x.base == y.base && x.step.is(y.step);
    };
    return std::ranges::equal(a.origin, b.origin, same_value) &&
           std::ranges::equal(a.axes, b.axes, same_axis);
}

Values joined(Values first, std::span<const Value> second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Values inserted(Values values, size_t place, Value value) {
    values.insert(values.begin() + place, value);
    return values;
}

Values shape_after(const Array& array, size_t axes) {
    const Values shape = array.shape();
    return {shape.begin() + axes, shape.end()};
}

bool is_still_open(const Emitter& emitter, int opened) {
    return std::ranges::any_of(emitter.regions,
                               [&](const Region* region) { return region->opened == opened; });
}

bool uses(const ir::Block& block, Value variable) {
    ir::DependsOn follows(variable);
    bool found = false;
    for_each_use(block, [&](Value use) { found |= follows(use); });
    return found;
}

}  // namespace

// A loop that has opened since may write further down.
bool Arrays::is_unchanged(const Origins& reads, int born) const {
    return !is_written_since(reads, born) &&
           std::ranges::none_of(emitter.regions, [&](const Region* region) {
               return region->kind == Region::Loop && region->opened > born;
           });
}

// As the two masks of `a[a > 0] = a[a > 0] * 2` are.
bool Arrays::are_equal(const Array& a, const Array& b) const {
    if (!are_same_view(a, b)) return false;
    if (a.buffer == b.buffer) return true;
    if (a.buffer->memory || b.buffer->memory) return false;
    const Recipe& x = *a.buffer->recipe;
    const Recipe& y = *b.buffer->recipe;
    const auto same = [&](const Array& p, const Array& q) { return are_equal(p, q); };
    if (!x.formula || !y.formula || !is_unchanged(x.reads, x.born) ||
        !is_unchanged(y.reads, y.born) || !std::ranges::equal(x.operands, y.operands, same)) {
        return false;
    }
    ir::Substitution renamed;
    renamed.set(y.unknowns, x.unknowns);
    return renamed(y.formula).is(x.formula);
}

Selection& Arrays::selection_by(const Array& mask) {
    for (Selection& known : selections_) {
        if (is_still_open(emitter, known.home) && is_unchanged(known.reads, known.born) &&
            are_equal(known.mask, mask)) {
            return known;
        }
    }
    if (is_costly(mask)) materialize(mask, "it is costly, and read more than once");
    const auto add = [&](const Values& at, const Values& count) {
        return Values{count[0] + cast(Scalar::I64, load(mask, at))};
    };
    const Value count =
        versioned(stretches_of(mask), [&] { return fold(mask.shape(), {emitter.i64(0)}, add); })[0];
    Origins reads = mask.buffer->origins;
    if (const auto& recipe = mask.buffer->recipe)
        reads.insert(recipe->reads.begin(), recipe->reads.end());
    return selections_.emplace_back(
        Selection{mask, count, std::move(reads), emitter.tick(), emitter.regions.back()->opened});
}

Values Arrays::walk(Walk& walk, const Values& initial, const WalkStep& step) {
    const Array& mask = walk.selection.mask;
    const auto trip = [&](const Values& at, const Values& carried) {
        const Value is_true = load(mask, at);
        Region taken = emitter.open(Region::Arm);
        walk.at = at;
        walk.counter = carried.back();
        walk.arm = taken.opened;
        Override open(walks_, walks_);
        walks_.push_back(&walk);
        emitter.within(taken,
                       [&] { taken.block.yields = step({carried.begin(), carried.end() - 1}); });
        walk.needs_counter = walk.counter.is(ir::Op::Variable) && uses(taken.block, walk.counter);
        taken.block.yields.push_back(walk.counter + 1);
        Region skipped = emitter.open(Region::Arm);
        skipped.block.yields = carried;
        return emitter.close(ir::Kind::If, {is_true}, {&taken, &skipped});
    };
    const Values start = inserted(initial, initial.size(), emitter.i64(0));
    Values results = loops(mask.shape(), start, trip, walk.may_nest);
    results.pop_back();
    return results;
}

// Whether a walk serves shows only afterwards. One that does not is noted in the plan.
std::optional<Values> Arrays::try_walk(Value extent, const Values& initial, const Trip& trip) {
    if (trial_ || plan_.store_all || !extent.is(ir::Op::Variable)) return {};
    const auto found = std::ranges::find_if(
        selections_, [&](const Selection& known) { return known.count.is(extent); });
    if (found == selections_.end() || is_still_open(emitter, found->places_home) ||
        !is_unchanged(found->reads, found->born)) {
        return {};
    }
    // Inside another loop, a list of places spares going through the mask again and again.
    const auto is_nest = [](const Region* region) { return region->kind == Region::Nest; };
    if (std::any_of(emitter.regions.begin() + depth_at(found->born), emitter.regions.end(),
                    is_nest))
        return {};
    const int site = plan_.number(emitter.site);
    if (plan_.plain_loops.contains(site)) return {};

    Walk own{*found, true};
    Values results =
        walk(own, initial, [&](const Values& carried) { return trip(own.counter, carried); });
    // With no selection among its operands, nothing guards the mask against an assignment.
    const bool is_safe = own.is_read && !is_written_since(found->reads, found->born);
    if (!is_safe || (own.needs_counter && !emitter.regions.back()->spare))
        plan_.changed |= plan_.plain_loops.insert(site).second;
    return results;
}

// They are listed where the array that needs them was made, unless only a spare arm needs them.
void Arrays::list_places(Selection& selection, int needed_since) {
    const std::vector<Region*>& regions = emitter.regions;
    size_t depth = depth_at(needed_since);
    if (!regions[depth - 1]->spare && regions.back()->spare) {
        while (!regions[depth - 1]->spare) ++depth;
    }
    emitter.at_depth(depth, [&] {
        const Override<Value> ungated(emitter.gate, {});
        std::vector<Array> places(selection.mask.rank());
        for (Array& column : places) column = allocate(Scalar::I64, {selection.count}, c_order(1));
        versioned(stretches_of(selection.mask), [&] {
            Walk own{selection};
            return walk(own, {}, [&](const Values&) {
                for (size_t axis = 0; axis < places.size(); ++axis)
                    emit_store(places[axis], {own.counter}, own.at[axis]);
                return Values{};
            });
        });
        if (!emitter.regions.back()->spare)
            emitter.remark("temporary array: the elements under a mask are needed side by side");
        selection.places = std::move(places);
        selection.places_home = emitter.regions.back()->opened;
    });
}

// The subscripts of the mask's true element number `position`.
Values Arrays::place_of(Selection& selection, Value position, int needed_since) {
    if (trial_) return Values(selection.mask.rank(), position);
    for (Walk* open : walks_) {
        if (&open->selection != &selection || !open->counter.is(position) ||
            !is_still_open(emitter, open->arm)) {
            continue;
        }
        open->is_read = true;
        return open->at;
    }
    if (!is_still_open(emitter, selection.places_home)) list_places(selection, needed_since);
    Values at;
    for (const Array& column : selection.places) at.push_back(load(column, {position}));
    return at;
}

Array Arrays::selected(const Array& array, const Array& mask, size_t axis) {
    Selection& selection = selection_by(mask);
    Recipe recipe{.operands = {array, selection.mask}, .picked = {&selection, axis}};
    recipe.element = [this, array, &selection, axis, born = emitter.tick()](Values rest) {
        const Values at = place_of(selection, rest[axis], born);
        rest.erase(rest.begin() + axis);
        return load(array, joined(at, rest));
    };
    const Values shape = inserted(shape_after(array, mask.rank()), axis, selection.count);
    return make_lazy(shape, c_order(shape.size()), std::move(recipe));
}

// Each element is read for all the targets before it is written to any. Tells whether that needs
// the walk's counter.
bool Arrays::write_selected(const std::vector<Array>& targets, Picked picked,
                            const SelectedElements& elements) {
    const Values rest = shape_after(targets[0], picked.selection->mask.rank());
    const auto middle = rest.begin() + picked.axis;
    Walk own{*picked.selection};
    nest({rest.begin(), middle}, {}, [&](const Values& outer, const Values&) {
        return walk(own, {}, [&](const Values&) {
            return nest({middle, rest.end()}, {}, [&](const Values& inner, const Values&) {
                const Values others = joined(outer, inner);
                const Values at = joined(own.at, others);
                const Values values = elements(inserted(others, picked.axis, own.counter), at);
                for (size_t k = 0; k < targets.size(); ++k) emit_store(targets[k], at, values[k]);
                return Values{};
            });
        });
    });
    return own.needs_counter;
}

void Arrays::assign_selected(const std::vector<Array>& targets, const Array& given_mask,
                             size_t axis, Objects sources) {
    for (const Array& target : targets) prepare_write(target);
    const Picked picked{&selection_by(given_mask), axis};
    const Array& mask = picked.selection->mask;
    const Values shape =
        inserted(shape_after(targets[0], mask.rank()), axis, picked.selection->count);

    Sharing sharing;
    Value overlaps = hazard(targets, mask, true, sharing);
    Values stretches = stretches_of(mask);
    for (Object& source : sources) {
        if (!source.as<Array>()) continue;
        const Array array = fitted(*source.as<Array>(), shape);
        overlaps = overlaps | hazard(targets, array, true, sharing, picked);
        for (const Value stretch : stretches_of(array)) add_once(stretches, stretch);
        add_stretches(array, shape, stretches);
        source = array;
    }
    if (sharing.memory) overlaps = hazard_within(targets[0], overlaps);

    const auto read_sources = [&](const Values& subscripts, const Values&) {
        Values values;
        for (const Object& source : sources) {
            const auto* array = source.as<Array>();
            values.push_back(array ? load_broadcast(*array, shape, subscripts)
                                   : source.as<Number>()->value);
        }
        return values;
    };
    const auto write_to = [&](const std::vector<Array>& arrays) {
        return versioned(stretches, [&] {
            const bool is_serial = write_selected(arrays, picked, read_sources);
            for (const Object& source : sources) {
                const auto* array = source.as<Array>();
                if (is_serial && array && is_costly(*array) && !emitter.regions.back()->spare)
                    materialize(*array, "it is costly, and read one element at a time");
            }
            return Values{};
        });
    };
    const auto through_a_copy = [&] {
        Selection kept{allocate(Scalar::Bool, mask.shape(), c_order(mask.rank()))};
        fill_from(kept.mask, mask);
        std::vector<Array> copies = targets;
        for (Array& copy : copies)
            copy = allocate(copy.dtype(), copy.shape(), c_order(copy.rank()));
        write_to(copies);
        write_selected(targets, {&kept, axis}, [&](const Values&, const Values& at) {
            Values values;
            for (const Array& copy : copies) values.push_back(load(copy, at));
            return values;
        });
        return Values{};
    };
    write_unless(overlaps, sharing, [&] { return write_to(targets); }, through_a_copy);
    for (const Array& target : targets) note_write(target);
}

}  // namespace lanefold::front
