#include "schedule/plan/region.h"

#include <algorithm>

namespace lanefold::schedule {

using namespace ir;

Value extreme_of(Value bound, Loops around, bool largest) {
    if (around.empty()) return bound;
    const Statement& loop = *around.back();
    DependsOn moves(loop.index());
    const std::function<Value(Value, bool)> over_loop = [&](Value value, bool is_up) -> Value {
        if (!moves(value)) return value;
        if (value.is(loop.index())) return is_up ? loop.end() - 1 : loop.begin();
        switch (value.op()) {
        case Op::Add:
        case Op::Min:
        case Op::Max:
            return binary(value.op(), over_loop(value[0], is_up), over_loop(value[1], is_up));
        case Op::Sub: return over_loop(value[0], is_up) - over_loop(value[1], !is_up);
        case Op::Neg: return -over_loop(value[0], !is_up);
        default: return value;
        }
    };
    return extreme_of(over_loop(bound, largest), around.first(around.size() - 1), largest);
}

Range hull_of(const Statement& loop, Loops around) {
    return {extreme_of(loop.begin(), around, false), extreme_of(loop.end(), around, true)};
}

void require_modest_bounds(const Site& site, Loops chain) {
    const analysis::Facts::Scope scope(site.facts);
    for (const Statement* loop : chain) {
        for (const Value bound : {loop->begin(), loop->end()}) {
            require(site.facts.interval(bound).magnitude() < analysis::Wide{1} << 59,
                    "the bounds of a loop may be huge");
        }
        site.facts.enter(*loop);
    }
}

void require_buffer(const Site& site, Loops chain, Type type) {
    require(!type.is_pointer() && !type.is_vector(), "an array would have to wait in memory");
    require_modest_bounds(site, chain);
    DependsOn is_local(defined_within(*chain[0]));
    for (size_t k = 0; k < chain.size(); ++k) {
        const Range range = hull_of(*chain[k], chain.first(k));
        require(!is_local(range.begin) && !is_local(range.end),
                "the size of a buffer is not known ahead");
    }
}

Buffer allocate_buffer(Builder& build, Loops chain, Type type, Value copies) {
    constexpr int64_t line_bytes = 64;
    Context& context = build.context();
    Buffer buffer;
    Values extents;
    for (size_t k = 0; k < chain.size(); ++k) {
        const Range range = hull_of(*chain[k], chain.first(k));
        extents.push_back(maximum(range.end - range.begin, 0));
        buffer.subscripts.push_back(chain[k]->index() - range.begin);
    }
    Value bytes = context.i64(type.bytes());
    Value estimate = context.real(Scalar::F32, type.bytes());
    Values strides(extents.size());
    for (size_t k = extents.size(); k-- > 0;) {
        strides[k] = bytes;
        bytes = bytes * extents[k];
        estimate = estimate * cast(Scalar::F32, extents[k]);
    }
    if (copies) {
        // Threads that each have a copy share no cache line.
        extents.insert(extents.begin(), copies);
        strides.insert(strides.begin(), (floordiv(bytes, line_bytes) + 2) * line_bytes);
        bytes = strides[0] * copies;
        estimate = estimate * cast(Scalar::F32, copies);
    }
    // A size that wraps raises MemoryError.
    const Value memory = build.allocate(select(estimate > 0x1p60, -1, bytes));
    buffer.array = array(type.scalar, memory, extents, strides);
    return buffer;
}

}  // namespace lanefold::schedule
