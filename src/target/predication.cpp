#include "target/predication.h"

#include <algorithm>

#include "ir/walk.h"

namespace lanefold::target {
namespace {

using namespace ir;

bool is_widening(Value value) {
    return value.is(Op::Cast) && value.type().is_integer() && value[0].type().is_integer() &&
           value[0].type().bits() < value.type().bits();
}

Value before_widening(Value value) {
    while (is_widening(value) && value[0].type().is_signed()) value = value[0];
    return value;
}

// Operands come before their users.
Values values_in(const Statement& loop) {
    ValueSet seen;
    for_each_use(loop.body(), [&](Value use) { collect(use, seen); });
    Values values(seen.begin(), seen.end());
    std::sort(values.begin(), values.end(), [](Value a, Value b) { return a.id() < b.id(); });
    return values;
}

// Follows the spare lanes of the last step through a loop's values.
class SpareLanes {
public:
    SpareLanes(const Statement& loop, Value mask) : values_(values_in(loop)), off_{mask} {
        defined_.insert(loop.accumulators().begin(), loop.accumulators().end());
        for (Value value : values_) {
            if (value.is(Op::And) && (off_.contains(value[0]) || off_.contains(value[1])))
                off_.insert(value);
            const bool is_blend =
                value.is(Op::Select) && off_.contains(value[0]) && defined_.contains(value[2]);
            if (is_blend || off_.contains(value) || value.is(Op::Literal) || value.is(Op::Splat))
                defined_.insert(value);
        }
    }

    const Values& values() const { return values_; }
    bool are_off_in(Value condition) const { return off_.contains(condition); }
    bool are_defined_in(Value value) const {
        return !value.type().is_vector() || defined_.contains(value);
    }

private:
    Values values_;
    ValueSet off_;
    ValueSet defined_;
};

const char* exposure_of_spare_lanes(const Statement& loop, const SpareLanes& spare) {
    for (Value value : spare.values()) {
        if (value.is(Op::Shuffle) || value.is(Op::Extract)) return "it moves data between lanes";
        if (value.is(Op::Reduce) && !spare.are_defined_in(value[0]))
            return "it reduces lanes that are not masked";
    }
    for (Value yield : loop.body().yields) {
        if (!spare.are_defined_in(yield)) return "an accumulator changes in lanes that are off";
    }
    return nullptr;
}

const char* helium_obstacle(const Statement& loop, Value mask, const SpareLanes& spare,
                            const Machine& machine) {
    if (mask.type().lanes < 4 || mask.type().lanes > 16) return "it has not 4, 8 or 16 lanes";
    ValueSet absorbed;
    for (Value value : spare.values()) {
        if (!value.is(Op::Reduce) || value.payload() != static_cast<uint64_t>(Op::Add) ||
            !value[0].is(Op::Select))
            continue;
        absorbed.insert({value[0], value[0][2]});
        for (Value part : absorbed_by_sum(value[0][1])) absorbed.insert(part);
    }
    // Subscripts are wide, but become addresses.
    ValueSet computed;
    walk(loop.body(), [&](const Statement& statement) {
        for (size_t k = 0; k < (statement.is_access() ? 3 : statement.operands.size()); ++k)
            collect(statement.operands[k], computed);
    });
    for (Value yield : loop.body().yields) collect(yield, computed);
    for (Value value : computed) {
        const Type type = value.type();
        const bool is_narrowed = value.is(Op::Ramp) || value.is(Op::Splat) || value.is(Op::Literal);
        if (!type.is_vector() || absorbed.contains(value) || is_narrowed) continue;
        if (type.bytes() > machine.widest_lane_bytes) return "it has 64-bit lanes";
        if (type.bytes() * type.lanes > machine.vector_bytes)
            return "a vector is wider than a register";
    }
    bool is_gated = true;
    walk(loop.body(), [&](const Statement& load) {
        if (load.is(Kind::Load) && load.fallback().type().is_vector())
            is_gated &= spare.are_off_in(load.gate());
    });
    return is_gated ? nullptr : "a vector load is not masked";
}

}  // namespace

Values absorbed_by_sum(Value term) {
    Values parts;
    const auto through_casts = [&](Value value) {
        for (; is_widening(value); value = value[0]) parts.push_back(value);
        return value;
    };
    const Value product = through_casts(term);
    if (!product.is(Op::Mul)) return parts;
    const Value a = product[0];
    const Value b = product[1];
    if (!is_widening(a) || !is_widening(b) || a[0].type() != b[0].type() ||
        2 * a[0].type().bits() > product.type().bits())
        return parts;
    parts.insert(parts.end(), {product, a, b});
    return parts;
}

bool is_exact_sum(Value term) {
    return std::ranges::all_of(absorbed_by_sum(term), [](Value part) {
        const Type from = part.is(Op::Mul) ? part[0][0].type() : part[0].type();
        if (from.is_signed()) return part.type().is_signed();
        return !part.is(Op::Mul) || part.type().is_unsigned() ||
               2 * from.bits() < part.type().bits();
    });
}

Values lane_masks_in(const Statement& loop) {
    Values masks = values_in(loop);
    std::erase_if(masks, [](Value value) { return !value.is(Op::ActiveLanes); });
    return masks;
}

const char* predication_obstacle(const Statement& loop, Value mask, const Machine& machine) {
    if (!machine.folds_tails()) return "the target has no predicated loops";
    const auto is_same = [](Value a, Value b) {
        return before_widening(a).is(before_widening(b)) ||
               (a.as_integer() && a.as_integer() == b.as_integer());
    };
    if (loop.begin().as_integer() != 0 || !is_same(mask[0], loop.index()) ||
        !is_same(mask[1], loop.end()))
        return "its mask does not count the loop's own elements";
    if (exits_early(loop)) return "it has a second exit";
    if (machine.has_hardware_loops && !loop.marks.hardware) return "it is not a hardware loop";
    // SVE masks each instruction on its own.
    if (machine.predication == Predication::WhileLower) return nullptr;

    const Value step = before_widening(loop.step());
    if ((step.is(Op::Scaled) ? step[0] : step).as_integer() != mask.type().lanes ||
        (machine.is_scalable() && step.is(Op::Scaled) != mask.type().is_scalable))
        return "a step has more than one mask";
    const SpareLanes spare(loop, mask);
    bool is_gated = true;
    walk(loop.body(), [&](const Statement& store) {
        if (store.is(Kind::Store) && store.stored().type().is_vector())
            is_gated &= spare.are_off_in(store.gate());
    });
    if (!is_gated) return "a vector store is not masked";
    if (const char* exposure = exposure_of_spare_lanes(loop, spare)) return exposure;
    return machine.predication == Predication::ElementCount
               ? helium_obstacle(loop, mask, spare, machine)
               : nullptr;
}

Value native_mask(const Statement& loop, const Machine& machine) {
    if (loop.marks.tail != Tail::Predicated) return {};
    for (Value mask : lane_masks_in(loop)) {
        if (predication_obstacle(loop, mask, machine) == nullptr) return mask;
    }
    return {};
}

}  // namespace lanefold::target
