#include "driver/jit/short_calls.h"

#include <cmath>

#include "ir/walk.h"

namespace lanefold::driver {
namespace {

using ir::Kind;
using ir::Op;

constexpr double max_statements = 20'000;
constexpr double unbounded = 1e30;  // finite, so that no product is a NaN

// An upper bound on the statements that run, from upper bounds on the magnitudes of integers.
struct WorkBound {
    ir::ValueMap<double> magnitudes;

    double magnitude(ir::Value root) {
        ir::post_order(
            root, [&](ir::Value value) { return magnitudes.contains(value); },
            [&](ir::Value value) { magnitudes[value] = std::min(bound_of(value), unbounded); });
        return magnitudes.at(root);
    }

    double bound_of(ir::Value value) const {
        const auto of = [&](size_t operand) { return magnitudes.at(value[operand]); };
        if (value.type() != ir::Scalar::I64) return unbounded;
        switch (value.op()) {
        case Op::Literal: return std::abs(static_cast<double>(*value.as_integer()));
        case Op::Add:
        case Op::Sub: return of(0) + of(1);
        case Op::Mul: return of(0) * of(1);
        case Op::Neg:
        case Op::Abs:
        case Op::FloorDiv: return of(0);
        case Op::Min:
        case Op::Max: return std::max(of(0), of(1));
        case Op::Select: return std::max(of(1), of(2));
        default: return unbounded;
        }
    }

    double statements(const ir::Block& block) {
        double total = 1;
        for (const ir::Statement& statement : block.statements) {
            double times = statement.is(Kind::While) ? unbounded : 1;
            if (statement.is(Kind::For)) {
                times = magnitude(statement.begin()) + magnitude(statement.end());
                magnitudes[statement.index()] = times;
            }
            total += statement.is(Kind::Call) ? unbounded : 1;
            for (const ir::Block& inner : statement.blocks) total += times * statements(inner);
        }
        return std::min(total, unbounded);
    }
};

}  // namespace

ShortCalls::ShortCalls(const ir::Kernel& kernel) {
    const ir::Values& lanes = kernel.body.arguments;
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
        if (lanes[lane].promise() == ir::Promise{0, ir::max_extent}) extent_lanes_.push_back(lane);
    }
    for (; longest_ >= 4; longest_ /= 4) {
        WorkBound bound;
        for (const size_t lane : extent_lanes_) bound.magnitudes[lanes[lane]] = double(longest_);
        has_any_ = bound.statements(kernel.body) <= max_statements;
        if (has_any_) return;
    }
}

}  // namespace lanefold::driver
