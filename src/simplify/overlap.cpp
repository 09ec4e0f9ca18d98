#include "simplify/overlap.h"

#include <algorithm>

#include "analysis/polynomial.h"
#include "ir/operations.h"
#include "simplify/memory.h"
#include "simplify/preconditions.h"

namespace lanefold::simplify {
namespace {

using analysis::Polynomial;
using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;

// The pairs grow with the square of this.
constexpr size_t max_arrays = 96;

// The test of strides divides, and runs even where that of spans would do.
constexpr int max_interleaved_pairs = 12;

struct Usage {
    Value array;
    bool is_written = false;
    // Set while every access is to one element that no other trip touches.
    const Statement* sole_access = nullptr;
    const Statement* innermost_loop = nullptr;
    size_t last_load = 0;
    size_t first_store = SIZE_MAX;
};

class UsageFinder {
public:
    UsageFinder(const Statement& loop, ir::DependsOn& varies) : varies_(varies) { visit(loop); }

    std::vector<Usage> usages;

private:
    void visit(const Statement& statement) {
        if (statement.is_access()) return record(statement);
        if (statement.is_loop()) loops_.push_back(&statement);
        for (const ir::Block& block : statement.blocks) {
            for (const Statement& inner : block.statements) visit(inner);
        }
        if (statement.is_loop()) loops_.pop_back();
    }

    void record(const Statement& access) {
        const auto [place, is_new] = places_.try_emplace(access.array(), usages.size());
        if (is_new) {
            usages.push_back(
                {access.array(), false, is_injective(access) ? &access : nullptr, loops_.back()});
        }
        Usage& usage = usages[place->second];
        if (usage.sole_access &&
            (usage.innermost_loop != loops_.back() || !same_element(*usage.sole_access, access))) {
            usage.sole_access = nullptr;
        }
        ++clock_;
        if (access.is(Kind::Load)) {
            usage.last_load = clock_;
        } else {
            usage.is_written = true;
            usage.first_store = std::min(usage.first_store, clock_);
        }
    }

    bool is_injective(const Statement& access) {
        const auto subscripts = access.subscripts();
        return std::all_of(loops_.begin(), loops_.end(), [&](const Statement* loop) {
            const auto follows_index = [&](Value subscript) {
                const Polynomial sum = Polynomial::of(subscript);
                const auto slope = sum.coefficient_of(loop->index()).as_constant();
                const ir::Values others = sum.without(loop->index()).atoms();
                return (slope == 1 || slope == -1) &&
                       std::none_of(others.begin(), others.end(), std::ref(varies_));
            };
            return loop->is(Kind::For) &&
                   std::any_of(subscripts.begin(), subscripts.end(), follows_index);
        });
    }

    ir::DependsOn& varies_;
    std::vector<const Statement*> loops_;
    ir::ValueMap<size_t> places_;
    size_t clock_ = 0;
};

// The bytes from `first` up to `end` hold the whole array.
struct Span {
    Value first;
    Value end;
};

// With a period, but for whole multiples of it.
Span span_of(Value array, Value period = {}) {
    const Value address = cast(ir::Scalar::I64, address_of(array));
    const Value bytes = array.context().i64(array.type().bytes());
    if (!period && is_dense(array) && (rank_of(array) != 1 || strides_of(array)[0].is(bytes))) {
        Value size = bytes;
        for (const Value extent : extents_of(array)) size = size * extent;
        return {address, address + size};
    }
    Span span{address, address + bytes};
    for (size_t axis = 0; axis < rank_of(array); ++axis) {
        const Value stride = strides_of(array)[axis];
        Value reach = (extents_of(array)[axis] - 1) * stride;
        if (period) reach = select(eq(mod(stride, period), 0), 0, reach);
        span = {span.first + minimum(reach, 0), span.end + maximum(reach, 0)};
    }
    return span;
}

// As two columns of a matrix do, or its left and right halves: within each step along an axis of
// the first, they have a stretch each.
Value interleave(Value first, Value second) {
    Value any = first.context().boolean(false);
    for (const Value stride : strides_of(first)) {
        const Value period = abs(stride);
        const Span a = span_of(first, period);
        const Span b = span_of(second, period);
        const Value gap = mod(b.first - a.first, period);
        any = any | ((a.end - a.first <= gap) & (gap + (b.end - b.first) <= period));
    }
    return any;
}

bool may_have_gaps(Value array) {
    return rank_of(array) == 1 ? strides_of(array)[0].as_integer() != array.type().bytes()
                               : !is_dense(array);
}

// Each axis must step over all that the axes of smaller stride reach.
Value has_distinct_elements(Value array) {
    ir::Context& context = array.context();
    const auto extents = extents_of(array);
    const auto strides = strides_of(array);
    Value all = context.boolean(true);
    for (size_t axis = 0; axis < rank_of(array); ++axis) {
        const Value stride = abs(strides[axis]);
        Value reach = context.i64(array.type().bytes());
        for (size_t other = 0; other < rank_of(array); ++other) {
            if (other == axis) continue;
            const Value step = abs(strides[other]);
            reach = reach + select(step <= stride, step * (extents[other] - 1), 0);
        }
        all = all & ((extents[axis] <= 1) | (reach <= stride));
    }
    return all;
}

Value is_updated_in_place(const Usage& written, const Usage& read) {
    ir::Context& context = written.array.context();
    const bool is_elementwise =
        !read.is_written && written.sole_access && read.sole_access &&
        written.innermost_loop == read.innermost_loop && read.last_load < written.first_store &&
        written.array.type() == read.array.type() &&
        same_values(written.sole_access->subscripts(), read.sole_access->subscripts());
    if (!is_elementwise) return context.boolean(false);
    Value same = eq(cast(ir::Scalar::I64, address_of(written.array)),
                    cast(ir::Scalar::I64, address_of(read.array)));
    for (size_t axis = 0; axis < rank_of(read.array); ++axis) {
        same = same & eq(strides_of(written.array)[axis], strides_of(read.array)[axis]);
    }
    return same;
}

}  // namespace

Value no_overlap_test(const Statement& loop, ir::DependsOn& varies, const Origins& origins,
                      const target::Settings& settings, ir::Context& context) {
    const std::vector<Usage> usages = UsageFinder(loop, varies).usages;
    if (usages.size() > max_arrays || loop.serial) return {};

    Value all = context.boolean(true);
    int pairs_left = settings.machine.has_threads ? max_interleaved_pairs : 0;
    for (size_t k = 0; k < usages.size(); ++k) {
        const Usage& written = usages[k];
        if (!written.is_written) continue;
        // An address that moves can bring one trip's elements under another's subscripts.
        const Value address = address_of(written.array);
        if (varies(address) && !origins.is_allocation(address)) return {};
        const Value root = root_of(address);
        if (!is_dense(written.array) && settings.may_overlap) {
            if (varies(written.array)) return {};
            all = all & has_distinct_elements(written.array);
        }
        for (size_t n = 0; n < usages.size(); ++n) {
            const Usage& other = usages[n];
            const Value other_root = root_of(address_of(other.array));
            if ((other.is_written && n <= k) ||
                origins.are_apart(root, other_root, settings.may_overlap))
                continue;
            if (address_of(other.array).is(address)) continue;
            if (varies(written.array) || varies(other.array)) return {};
            const Span a = span_of(written.array);
            const Span b = span_of(other.array);
            Value is_safe =
                (a.end <= b.first) | (b.end <= a.first) | is_updated_in_place(written, other);
            if (may_have_gaps(written.array) && may_have_gaps(other.array) && pairs_left-- > 0)
                is_safe = is_safe | interleave(written.array, other.array);
            if (root.is(other_root) && typical(is_safe).is_false()) return {};
            all = all & is_safe;
        }
    }
    return all;
}

}  // namespace lanefold::simplify
