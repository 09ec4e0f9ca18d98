#include "driver/jit/short_axes.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/polynomial.h"
#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::driver {
namespace {

using namespace ir;

constexpr uint64_t longest_axis = 7;   // a longer loop fills a vector
constexpr double much_data = 1 << 14;  // elements of one array
constexpr uint64_t longest_stride = 1024;

// Whether the two loops go through all their arrays as one longer loop would, as over pixels and
// colours. `coalesce` then does better than unrolling. In a whole nest it takes no shifted rows.
bool walk_as_one(const Statement& outer, const Statement& inner, bool is_whole_nest) {
    if (!outer.is(Kind::For) || outer.body().statements.size() != 1) return false;
    DependsOn by_row(outer.index());
    DependsOn by_column(inner.index());
    Value row;
    bool holds = inner.results.empty() || is_whole_nest;
    holds &= inner.results.size() == outer.results.size();
    walk(inner.body(), [&](const Statement& it) {
        holds &= !it.is_loop();
        if (!it.is_access()) return;
        const auto at = it.subscripts();
        holds &= it.is(Kind::Load) || (!at.empty() && by_column(at.back()));
        if (std::ranges::none_of(at, [&](Value one) { return by_row(one) || by_column(one); }))
            return;
        holds = holds && at.size() > 1 && by_column(at.back()) && !by_row(at.back()) &&
                by_row(at[at.size() - 2]);
        if (holds && is_whole_nest)
            holds = (row ? row : row = at[at.size() - 2]).is(at[at.size() - 2]);
    });
    return holds;
}

// What the loops inside other loops run up to.
struct Bounds {
    ValueSet parts;
    ValueSet deciders;  // each is all that some loop's count hangs on

    void gather(const Block& block, const Statement* outer, int depth) {
        for (const Statement& statement : block.statements) {
            if (outer != nullptr && statement.is(Kind::For) &&
                !walk_as_one(*outer, statement, depth == 1))
                add(statement);
            for (const Block& inner : statement.blocks)
                gather(inner, statement.is_loop() ? &statement : outer,
                       depth + statement.is_loop());
        }
    }

    void add(const Statement& loop) {
        collect(loop.begin(), parts);
        collect(loop.end(), parts);
        ValueSet nodes;
        for (const Value atom : analysis::Polynomial::of(loop.end() - loop.begin()).atoms())
            collect(atom, nodes);
        std::erase_if(nodes, [](Value node) { return !node.is(Op::Variable); });
        if (nodes.size() == 1) deciders.merge(nodes);
    }
};

uint64_t stride_to_fix(uint64_t bytes) { return bytes <= longest_stride ? bytes : 0; }
uint64_t count_to_fix(uint64_t value) { return value <= longest_axis ? value : 0; }

double size_of(std::span<const uint64_t> extents) {
    double size = 1;
    for (const uint64_t extent : extents) size *= static_cast<double>(extent);
    return size;
}

}  // namespace

ShortAxes::ShortAxes(const front::Invocation& invocation, Kernel& kernel) {
    if (invocation.lanes == nullptr) return;
    const std::span<const uint64_t> lanes = *invocation.lanes;
    const Values& parameters = kernel.body.arguments;
    for (const front::Datum& argument : invocation.arguments) gather(argument);
    Bounds bounds;
    bounds.gather(kernel.body, nullptr, 0);
    std::erase_if(counts_, [&](const auto& count) {
        return count.first >= parameters.size() ||
               !bounds.deciders.contains(parameters[count.first]);
    });
    for (const Array& array : arrays_) {
        const auto own = std::span(parameters).subspan(std::min(array.first, parameters.size()));
        for (size_t axis = 0; axis < std::min(array.rank, own.size()); ++axis) {
            const bool bounds_a_loop = bounds.parts.contains(own[axis]);
            if (axis > 0 || bounds_a_loop) axes_.push_back({array, axis, bounds_a_loop});
        }
    }
    if (std::ranges::none_of(axes_, &Axis::bounds_a_loop)) axes_.clear();

    Substitution fixed;
    const auto fix = [&](size_t lane) {
        if (lane < parameters.size())
            fixed.set(parameters[lane], kernel.context->i64(static_cast<int64_t>(lanes[lane])));
    };
    bool has_fixed = false;
    for (Axis& axis : axes_) {
        axis.length = has_much_data(lanes) ? length_to_fix(axis, lanes) : 0;
        if (axis.length == 0) continue;
        has_fixed = true;
        const size_t lane = axis.array.first + axis.number;
        fix(lane);
        kernel.remarks.push_back(
            {{},
             fmt::format("compiled for a length of {} on axis {} of {}", axis.length, axis.number,
                         parameters[axis.array.first - 1].name())});
        const size_t stride = lane + axis.array.rank - 1;
        if (axis.number == 0) continue;
        strides_.emplace_back(stride, stride_to_fix(lanes[stride]));
        if (strides_.back().second != 0) fix(stride);
    }
    for (auto& [lane, value] : counts_) {
        value = has_much_data(lanes) ? count_to_fix(lanes[lane]) : 0;
        if (value == 0) continue;
        has_fixed = true;
        fix(lane);
        kernel.remarks.push_back(
            {{}, fmt::format("compiled for {} = {}", parameters[lane].name(), value)});
    }
    if (has_fixed) fixed.apply(kernel.body);
}

void ShortAxes::gather(const front::Datum& datum) {
    for (const front::Datum& item : datum.items) gather(item);
    if (datum.kind == front::Datum::Kind::Array && datum.lane >= 0)
        arrays_.push_back({size_t(datum.lane) + 1, size_t(datum.rank)});
    if (datum.kind == front::Datum::Kind::Number && datum.scalar == Scalar::I64 && datum.lane >= 0)
        counts_.emplace_back(datum.lane, 0);
}

bool ShortAxes::have_their_lengths(std::span<const uint64_t> lanes) const {
    const bool is_large = has_much_data(lanes);
    const auto is_as_before = [&](const Axis& axis) {
        return axis.length == (is_large ? length_to_fix(axis, lanes) : 0);
    };
    const auto is_the_same_count = [&](const auto& count) {
        return count.second == (is_large ? count_to_fix(lanes[count.first]) : 0);
    };
    return std::ranges::all_of(axes_, is_as_before) &&
           std::ranges::all_of(counts_, is_the_same_count) &&
           std::ranges::all_of(
               strides_, [&](auto& it) { return stride_to_fix(lanes[it.first]) == it.second; });
}

bool ShortAxes::has_much_data(std::span<const uint64_t> lanes) const {
    return std::ranges::any_of(arrays_, [&](const Array& array) {
        return size_of(lanes.subspan(array.first, array.rank)) >= much_data;
    });
}

// The first axis of a small array is likely a count that changes from call to call, unless another
// axis is as long.
uint64_t ShortAxes::length_to_fix(const Axis& axis, std::span<const uint64_t> lanes) const {
    const auto extents = lanes.subspan(axis.array.first, axis.array.rank);
    const uint64_t length = extents[axis.number];
    if (length > longest_axis) return 0;
    if (!axis.bounds_a_loop) {
        const auto is_its_like = [&](const Axis& other) {
            return other.bounds_a_loop && length_to_fix(other, lanes) == length;
        };
        return std::ranges::any_of(axes_, is_its_like) ? length : 0;
    }
    const auto has_such_an_axis = [&](const Array& other) {
        return other.rank > 1 &&
               std::ranges::count(lanes.subspan(other.first + 1, other.rank - 1), length) > 0;
    };
    return size_of(extents) >= much_data || std::ranges::any_of(arrays_, has_such_an_axis) ? length
                                                                                           : 0;
}

}  // namespace lanefold::driver
