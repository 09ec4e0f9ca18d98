#include "schedule/summary/work.h"

#include "ir/operations.h"
#include "math/lower_math.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t most_trips_when_unknown = 64;
constexpr double trips_when_unknown = 16;

class WorkCounter {
public:
    WorkCounter(const Statement& root, const ValueMap<double>& own_cycles)
        : context_(root.index().context()),
          own_cycles_(own_cycles),
          is_local_(defined_within(root)) {}

    // Inner bounds are taken at the middle of the loops around them, which is right for triangles.
    Value of(const Statement& loop) {
        Value trips = context_.real(Scalar::F32, trips_when_unknown);
        if (loop.is(Kind::For)) {
            const Value begin = midway_(loop.begin());
            const Value count = midway_(loop.end()) - begin;
            if (!is_local_(count)) trips = maximum(cast(Scalar::F32, count), 0.0);
            midway_.set(loop.index(), begin + floordiv(count, 2));
        }
        const auto own = loop.body().arguments.empty() ? own_cycles_.end()
                                                       : own_cycles_.find(loop.body().arguments[0]);
        return trips * (of(loop.body()) + (own == own_cycles_.end() ? 1.0 : own->second));
    }

private:
    Value of(const Block& block) {
        Value cycles = context_.real(Scalar::F32, 0);
        for (const Statement& statement : block.statements) {
            if (statement.is_loop() && !statement.plain) cycles = cycles + of(statement);
            for (size_t k = statement.first_hot_block(); k < 2 && statement.is(Kind::If); ++k)
                cycles = cycles + of(statement.blocks[k]);
        }
        return cycles;
    }

    Context& context_;
    const ValueMap<double>& own_cycles_;
    DependsOn is_local_;
    Substitution midway_;
};

}  // namespace

Value trips_of(const Statement& loop) {
    return trip_count(cast(Scalar::I64, loop.begin()), cast(Scalar::I64, loop.end()),
                      cast(Scalar::I64, loop.step()));
}

int count_operations(const Block& block) {
    ValueSet nodes;
    for_each_use(block, [&](Value use) { collect(use, nodes); });
    int count = 0;
    for (Value node : nodes) {
        if (node.is(Op::Call))
            count += math::cost(static_cast<Function>(node.payload()), node.type().scalar);
        count += !node.operands().empty() && !node.is(Op::Array);
    }
    return count;
}

Value cycles_of(const Statement& loop, const ValueMap<double>& own_cycles) {
    return WorkCounter(loop, own_cycles).of(loop);
}

Work::Work(Context& context, const Statement& nest)
    : context_(context), is_local_(defined_within(nest)) {
    const auto note = [&](const Statement& loop) {
        if (!loop.is(Kind::For)) return;
        at_first_.set(loop.index(), at_first_(loop.begin()));
        at_last_.set(loop.index(), at_last_(loop.end() - loop.step()));
    };
    note(nest);
    for (const Block& block : nest.blocks) walk(block, note);
}

bool Work::has_fixed_range(const Statement& loop) {
    return loop.is(Kind::For) && !is_local_(loop.begin()) && !is_local_(loop.end()) &&
           !is_local_(loop.step());
}

Value Work::trips(const Statement& loop) {
    if (has_fixed_range(loop)) return trips_of(loop);
    if (loop.is(Kind::For)) {
        const Value most = maximum(at_first_(trips_of(loop)), at_last_(trips_of(loop)));
        if (!is_local_(most)) return most;
    }
    return context_.i64(most_trips_when_unknown);
}

Value Work::iterations(const Statement& loop) {
    return (cast(Scalar::F64, trips(loop)) + 1.0) * (iterations(loop.body()) + 1.0);
}

Value Work::iterations(const Block& block) {
    Value total = context_.real(Scalar::F64, 0);
    for (const Statement& statement : block.statements) {
        if (statement.is_loop()) total = total + iterations(statement);
        if (statement.is(Kind::If))
            total =
                total + maximum(iterations(statement.blocks[0]), iterations(statement.blocks[1]));
    }
    return total;
}

}  // namespace lanefold::schedule
