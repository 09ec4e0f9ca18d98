#include "schedule/gpu/grid.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int neighbour_bits = 5;  // 32 neighbours fill a memory transaction

// The host computes a reciprocal that is rounded down, which gives the quotient or one less.
Value quotient(Value dividend, Value divisor) {
    const Value reciprocal = floordiv(dividend.context().integer(Scalar::U32, -1), divisor);
    const Value estimate = binary(Op::MulHigh, dividend, reciprocal);
    return estimate + cast(Scalar::U32, divisor <= dividend - estimate * divisor);
}

}  // namespace

void build_if(Builder& build, Value condition, const std::function<void()>& if_true,
              const std::function<void()>& if_false) {
    const auto as_branch = [](const std::function<void()>& fill) {
        return [&fill] {
            fill();
            return Values{};
        };
    };
    build.branch(condition, as_branch(if_true), as_branch(if_false));
}

void build_usually(Builder& build, Value condition, const std::function<void()>& usual,
                   const std::function<void()>& otherwise) {
    if (condition.is(Op::Literal)) return condition.is_true() ? usual() : otherwise();
    build_if(build, ~condition, otherwise, usual);
    build.last().rare = true;
}

void build_launch(Builder& build, Value groups, int threads, const LaunchBody& body) {
    Context& context = build.context();
    const Value group = context.variable(Scalar::U32, "group");
    const Value thread = context.variable(Scalar::U32, "thread");
    Statement launch{Kind::Launch, {groups}};
    launch.threads = threads;
    launch.blocks.push_back(build.nested({group, thread}, [&] {
        body(group, thread);
        return Values{};
    }));
    build.append(std::move(launch));
}

Value shared_array(Block& launch_body, Context& context, Scalar element,
                   const std::vector<int64_t>& extents) {
    int64_t bytes = Type(element).bytes();
    Values sizes;
    for (int64_t extent : extents) {
        bytes *= extent;
        sizes.push_back(context.i64(extent));
    }
    Builder build(context, launch_body);
    const Value address = build.allocate(context.i64(bytes));
    build.last().shared = true;
    return row_major_array(element, address, sizes);
}

Scalar in_shared_memory(Type element) { return element.bytes() < 4 ? Scalar::I32 : element.scalar; }

void shared_barrier(Builder& build) { build.append({Kind::Barrier}).shared = true; }

Value bits_to_count(Value count) { return 64 - unary(Op::LeadingZeros, maximum(count, 1) - 1); }

Value pieces(Value count, Operand size) { return floordiv(count - 1, size) + 1; }

Grid::Grid(const Values& extents, size_t lane_axis, Value thread_bits)
    : axes_(extents.size()), order_{lane_axis} {
    for (size_t axis = extents.size(); axis-- > 0;) {
        if (axis != lane_axis) order_.push_back(axis);
    }
    Value spare = thread_bits -
                  minimum(minimum(bits_to_count(extents[lane_axis]), neighbour_bits), thread_bits);
    axes_[lane_axis].bits = thread_bits;
    for (size_t axis : std::span(order_).subspan(1)) {
        axes_[axis].bits = minimum(bits_to_count(extents[axis]), spare);
        spare = spare - axes_[axis].bits;
        axes_[lane_axis].bits = axes_[lane_axis].bits - axes_[axis].bits;
    }
    for (size_t k = 0; k < extents.size(); ++k) {
        Axis& axis = axes_[k];
        axis.extent = maximum(extents[k], 1);
        axis.width = 1 << axis.bits;
        axis.groups = pieces(axis.extent, axis.width);
    }
}

void Grid::limit_groups(Value most) {
    for (auto axis = order_.rbegin(); axis != order_.rend(); ++axis) {
        axes_[*axis].groups = minimum(axes_[*axis].groups, most);
        most = floordiv(most, axes_[*axis].groups);
    }
}

Value Grid::count_groups(Builder& build) const {
    Value groups = build.context().i64(1);
    Value rounded = build.context().real(Scalar::F64, 1);
    for (const Axis& axis : axes_) {
        groups = groups * axis.groups;
        rounded = rounded * cast(Scalar::F64, axis.groups);
    }
    build.check(
        rounded <= double{max_groups}, Error::Overflow,
        "this loop needs more than 2**31 - 1 groups of threads, the most that a launch can have");
    return groups;
}

std::vector<Grid::Place> Grid::locate(Value group, Value thread) const {
    std::vector<Place> places(axes_.size());
    for (size_t k : std::span(order_).first(order_.size() - 1)) {
        const Value groups = cast(Scalar::U32, axes_[k].groups);
        const Value further = quotient(group, groups);
        places[k] = {group - further * groups, thread & cast(Scalar::U32, axes_[k].width - 1)};
        group = further;
        thread = thread >> cast(Scalar::U32, axes_[k].bits);
    }
    places[order_.back()] = {group, thread};
    return places;
}

// The sum is unsigned so that `flatten` takes it for one number, and multiplies it only once.
Value Grid::number(const Place& place, Value span) {
    return cast(Scalar::I64, cast(Scalar::U64, place.group) * cast(Scalar::U64, span) +
                                 cast(Scalar::U64, place.thread));
}

}  // namespace lanefold::schedule::gpu
