#include "derive/gather.h"

#include <algorithm>
#include <utility>

#include "analysis/polynomial.h"
#include "analysis/speculation.h"
#include "derive/additions.h"
#include "derive/rules.h"
#include "simplify/memory.h"

namespace lanefold::derive {
namespace {

using namespace ir;
using analysis::Polynomial;

constexpr int64_t widest_stencil = 16;
constexpr int64_t sample_size = 1000;

Polynomial offset_of(Value array) {
    Polynomial bytes;
    for (Value at = array[0]; at.is(Op::Offset); at = at[0]) bytes = bytes + Polynomial::of(at[1]);
    return bytes;
}

analysis::Division in_strides(const Polynomial& bytes, const Polynomial& stride) {
    const auto [quotient, remainder] = bytes.divide(stride);
    const int64_t size = stride.as_constant().value_or(0);
    const int64_t whole = size > 0 ? remainder.constant() / size : 0;
    return {quotient + whole, remainder - whole * size};
}

// Only speed hangs on this, so it is judged for large sizes.
bool is_short(Value distance) {
    ValueSet nodes;
    collect(distance, nodes);
    Substitution sizes;
    for (const Value node : nodes) {
        if (node.is(Op::Variable) && node.type().is_integer())
            sizes.set(node, node.context().integer(node.type(), sample_size));
    }
    const std::optional<int64_t> sample = sizes(distance).as_integer();
    return sample && *sample <= widest_stencil && *sample >= -widest_stencil;
}

// It differs from the amount only where it is NaN: see Care in rules.h.
Value without_test_for_zero(Value amount) {
    if (!amount.is(Op::Select) || amount[1].as_float() != 0 || !amount[2].is(Op::Mul))
        return amount;
    const auto is_test = [&](Value test) {
        return test.is(eq(amount[2][0], 0)) || test.is(eq(amount[2][1], 0));
    };
    const Value test = amount[0];
    return is_test(test) || (test.is(Op::And) && std::ranges::any_of(test.operands(), is_test))
               ? amount[2]
               : amount;
}

class Gatherer {
public:
    Gatherer(const Group& group, Nest& nest, Builder& build)
        : group_(group), nest_(nest), build_(build), array_(group[0].addition.array()) {
        for (size_t k = 0; k < rank_of(array_); ++k) {
            auto [low, end] = range_of(group[0].axes[k]);
            for (const Source& source : std::span(group).subspan(1)) {
                const Value gap =
                    (Polynomial::of(source.axes[k].rest) - Polynomial::of(group[0].axes[k].rest))
                        .to_value(build.context());
                const auto [first_low, first_end] = range_of(group[0].axes[k]);
                low = minimum(low, first_low + gap), end = maximum(end, first_end + gap);
            }
            low_.push_back(low), extents_.push_back(end - low);
            if (!group[0].axes[k].indices.empty()) order_.push_back(k);
        }
        std::ranges::sort(order_, {}, [&](size_t k) { return group[0].axes[k].indices[0].level; });
    }

    void run(const Statements& riders) {
        if (group_[0].summed.empty()) return run_side_by_side(riders);
        const Value amount = group_[0].addition.stored();
        if (nest_.is_buffered(amount) || without_test_for_zero(amount).is(amount)) {
            for_each_place([&](const Values& at) { add(at, total_at(at, true)); });
            return;
        }
        // A test in each term would slow a product severalfold, so it is made only to mend a NaN.
        const Value shape = row_major_array(array_.type().scalar, array_[0], extents_);
        const Value sums = with_address(shape, build_.allocate(bytes_in(shape)));
        for_each_place([&](const Values& at) { build_.store(sums, at, total_at(at, false)); });
        const Value flat = flat_array(array_.type().scalar, sums[0], bytes_in(shape));
        const Value has_nan =
            build_.loop(zero_like(flat[1]), flat[1], {build_.context().boolean(false)},
                        [&](Value at, const Values& so_far) {
                            const Value sum = build_.load(flat, {at});
                            return Values{so_far[0] | ne(sum, sum)};
                        })[0];
        const auto mend = [&] {
            for_each_place([&](const Values& at) { build_.store(sums, at, total_at(at, true)); });
            return Values{};
        };
        build_.branch(has_nan, mend, {});
        build_.last().rare = true;
        for_each_place([&](const Values& at) { add(at, build_.load(sums, at)); });
    }

private:
    // Rows that lie clear of the borders get a loop of their own. `split-borders` cuts that one.
    void run_side_by_side(const Statements& riders) {
        Values outer;
        for (const size_t k : order_) outer.push_back(extents_[k]);
        outer.pop_back();
        for_each_element(build_, outer, [&](Values indices) {
            const auto row = [&](size_t first_test) {
                first_test_ = first_test;
                for_each_element(build_, Values{extents_[order_.back()]}, [&](const Values& last) {
                    indices.back() = last[0];
                    const Values at = place_for(indices);
                    add(at, total_at(at, true));
                    for (const Statement& rider : riders) add_rider(rider, at);
                });
                return Values{};
            };
            indices.push_back(zero_like(low_[0]));
            Value is_clear = build_.context().boolean(true);
            for (const Source& source : group_) {
                ValueMap<Value> known;
                is_clear = is_clear & solve(source, place_for(indices), known, outer.size());
            }
            if (is_clear.is_true()) return void(row(0));
            build_.branch(is_clear, [&] { return row(outer.size()); }, [&] { return row(0); });
        });
    }

    void add_rider(const Statement& rider, const Values& at) {
        ValueMap<Value> known;
        const Value runs = solve(group_[0], at, known, order_.size());
        Values parts;
        for (const Value part : rider.operands)
            parts.push_back(nest_.rebuild(part, runs, known, build_));
        add_to_element(build_, parts[0], {parts.begin() + 3, parts.end()}, parts[2],
                       runs & parts[1]);
    }

    Values place_for(const Values& indices) const {
        Values at(low_.size(), build_.context().i64(0));
        for (size_t k = 0; k < order_.size(); ++k) at[order_[k]] = indices[k];
        return at;
    }

    std::pair<Value, Value> range_of(const Axis& axis) const {
        Value low = axis.rest;
        Value high = axis.rest;
        for (const auto [level, sign] : axis.indices) {
            const Statement& loop = nest_.loop(level);
            low = sign > 0 ? low + loop.begin() : low - (loop.end() - 1);
            high = sign > 0 ? high + (loop.end() - 1) : high - loop.begin();
        }
        return {low, high + 1};
    }

    // Places are counted from `low_`.
    void for_each_place(const std::function<void(const Values&)>& visit) {
        Values extents;
        for (const size_t k : order_) extents.push_back(extents_[k]);
        for_each_element(build_, extents,
                         [&](const Values& indices) { visit(place_for(indices)); });
    }

    void add(Values at, Value total) {
        const bool strays = may_stray(group_);
        const auto has_its_array = [&](const Source& s) { return s.addition.array().is(array_); };
        Value array = array_;
        if (std::ranges::all_of(group_, has_its_array)) {
            for (size_t k = 0; k < at.size(); ++k) at[k] = at[k] + low_[k];
        } else {
            Value address = array_[0];
            Values extents = extents_;
            for (size_t k = 0; k < at.size(); ++k)
                address = offset(address, low_[k] * strides_of(array_)[k]);
            if (strays) extents[0] = analysis::overstated_extent(extents[0]);
            array = ir::array(array_.type().scalar, address, extents, strides_of(array_));
        }
        add_to_element(build_, array, at, total, strays ? ne(total, 0) : Value());
    }

    Value total_at(const Values& at, bool is_careful) {
        Value total;
        for (const Source& source : group_) {
            ValueMap<Value> known;
            total = plus(total, sum_from(source, at, is_careful, known, 0, zero_like(array_)));
        }
        return total;
    }

    Value sum_from(const Source& source, const Values& at, bool is_careful, ValueMap<Value>& known,
                   size_t done, Value so_far) {
        if (done == source.summed.size()) {
            const Value term = term_of(source, at, is_careful, known);
            return done == 0 ? term : so_far + term;
        }
        const Statement& loop = nest_.loop(source.summed[done]);
        return build_.loop(loop.begin(), loop.end(), {so_far}, [&](Value index, const Values& sum) {
            known[loop.index()] = index;
            return Values{sum_from(source, at, is_careful, known, done + 1, sum[0])};
        })[0];
    }

    // Finds the iteration that adds to a place, on the first so many axes, and whether it runs.
    Value solve(const Source& source, const Values& at, ValueMap<Value>& known, size_t axes) const {
        Value runs = build_.context().boolean(true);
        for (size_t done = 0; done < axes; ++done) {
            const size_t k = order_[done];
            const std::vector<Axis::Index>& indices = source.axes[k].indices;
            Value share = at[k] + low_[k] - source.axes[k].rest;
            if (source.axes[k].slides())
                share = share - known.at(nest_.loop(indices[1].level).index()) * indices[1].sign;
            const Statement& loop = nest_.loop(indices[0].level);
            const Value index = known[loop.index()] = share * indices[0].sign;
            if (done >= first_test_ && (group_.size() > 1 || source.axes[k].slides()))
                runs = runs & (loop.begin() <= index) & (index < loop.end());
        }
        return runs;
    }

    Value term_of(const Source& source, const Values& at, bool is_careful, ValueMap<Value>& known) {
        const Value runs = solve(source, at, known, order_.size());
        const Value amount = source.addition.stored();
        return select(
            runs,
            nest_.rebuild(is_careful ? amount : without_test_for_zero(amount), runs, known, build_),
            0);
    }

    const Group& group_;
    Nest& nest_;
    Builder& build_;
    Value array_;
    Values low_;
    Values extents_;
    std::vector<size_t> order_;  // the axes that move, as the nest had them
    size_t first_test_ = 0;      // on those before this one, every source is in range
};

}  // namespace

std::optional<Source> source_for(const Statement& addition, Nest& nest) {
    if (nest.varies(addition.array())) return {};
    Source source{addition};
    std::vector<int> uses(nest.depth());
    std::vector<bool> is_solved(nest.depth());
    for (const Value subscript : addition.subscripts()) {
        Polynomial rest = Polynomial::of(subscript);
        Axis& axis = source.axes.emplace_back();
        for (size_t level = 0; level < nest.depth(); ++level) {
            const auto sign = rest.coefficient_of(nest.loop(level).index()).as_constant();
            if (sign == 0) continue;
            if ((sign != 1 && sign != -1) || uses[level]++ > 0) return {};
            is_solved[level] = axis.indices.empty();
            axis.indices.push_back({level, *sign});
            rest = rest.without(nest.loop(level).index());
        }
        axis.rest = rest.to_value(subscript.context());
        if (nest.varies(axis.rest) || axis.indices.size() > 2) return {};
    }
    for (size_t level = 0; level < nest.depth(); ++level) {
        if (!is_solved[level]) source.summed.push_back(level);
    }
    source.is_product = std::ranges::any_of(source.axes, &Axis::slides) ||
                        (!source.summed.empty() && nest.depth() - source.summed.size() >= 2);
    return source;
}

bool align(Source& source, const Source& first) {
    const Value own = source.addition.array();
    const Value other = first.addition.array();
    if (!source.summed.empty() || !first.summed.empty() || own.type() != other.type() ||
        !root_of(own[0]).is(root_of(other[0])) ||
        !simplify::same_values(strides_of(own), strides_of(other)))
        return false;
    std::vector<Axis> axes = source.axes;
    Polynomial offsets[] = {offset_of(own), offset_of(other)};
    for (size_t k = 0; k < axes.size(); ++k) {
        const Polynomial stride = Polynomial::of(strides_of(own)[k]);
        if (stride.as_constant() == 0 || !(offsets[0] - offsets[1]).is_valid()) return false;
        const analysis::Division parts[] = {in_strides(offsets[0], stride),
                                            in_strides(offsets[1], stride)};
        offsets[0] = parts[0].remainder, offsets[1] = parts[1].remainder;
        const Polynomial rest =
            Polynomial::of(axes[k].rest) + parts[0].quotient - parts[1].quotient;
        const Polynomial gap = rest - Polynomial::of(first.axes[k].rest);
        if (!gap.is_valid() || axes[k].indices != first.axes[k].indices ||
            (axes[k].indices.empty() ? gap.as_constant() != 0
                                     : !is_short(gap.to_value(own.context()))))
            return false;
        axes[k].rest = rest.to_value(own.context());
    }
    if ((offsets[0] - offsets[1]).as_constant() != 0) return false;
    source.axes = std::move(axes);
    return true;
}

bool may_stray(const Group& group) {
    const Value array = group[0].addition.array();
    return std::ranges::any_of(group, [&](const Source& source) {
        return !source.addition.gate().is_true() ||
               (rank_of(array) > 1 && !source.addition.array().is(array));
    });
}

// A window's sum tests each of its terms, so it must be over the shorter of the two loops.
void gather(const Group& group, const Statements& riders, Nest& nest, Builder& build) {
    Value runs = build.context().boolean(true);
    for (size_t level = 0; level < nest.depth(); ++level)
        runs = runs & (nest.loop(level).begin() < nest.loop(level).end());
    Group swapped = group;
    Value sizes[] = {build.context().real(Scalar::F32, 1), build.context().real(Scalar::F32, 1)};
    for (Axis& axis : swapped[0].axes) {
        if (!axis.slides()) continue;
        for (size_t k = 0; k < 2; ++k)
            sizes[k] = sizes[k] * cast(Scalar::F32, trips_of(nest.loop(axis.indices[k].level)));
        std::ranges::replace(swapped[0].summed, axis.indices[1].level, axis.indices[0].level);
        std::swap(axis.indices[0], axis.indices[1]);
    }
    const auto when = [&](Value condition, const Group& form) {
        build.branch(condition,
                     [&] {
                         Gatherer(form, nest, build).run(riders);
                         return Values{};
                     },
                     {});
    };
    const Value is_long = sizes[0] < sizes[1];
    when(runs & ~is_long, group);
    if (is_long.is_false()) return;
    when(runs & is_long, swapped);
    build.last().rare = true;
}

}  // namespace lanefold::derive
