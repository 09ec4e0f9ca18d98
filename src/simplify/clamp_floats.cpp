// The `clamp-floats` pass. It needs a simplified kernel, and leaves one.
//
// int(x) has an excess, since x may pass 2^63. Where a nest treats all large ints alike, x is
// clamped first, and so has none:
//
//     min(255, max(0, int(x)))  ->  min(255, max(0, i32(clamp(x, -2^30, 2^30))))
//     min(int(x), n - 1)        ->  min(i64(min(x, 2^62)), n - 1)
#include <algorithm>

#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/nodes.h"
#include "simplify/passes.h"
#include "simplify/rewriter.h"

namespace lanefold::simplify {
namespace {

using namespace ir;

constexpr size_t most_conversions_in_a_nest = 32;

// int(real), as the front end writes it.
struct Conversion {
    Value real;
    Value low_bits;
    Value excess;
};

std::optional<Conversion> conversion_at(Value value) {
    if (!value.is(Op::Cast) || !value[0].is(Op::Sub) || value.type() != Scalar::I64) return {};
    const Value real = value[0][0];
    const Value wrap = value[0][1];
    if (!wrap.is(Op::Select) || !wrap[0].is(Op::Eq) || wrap[1].as_float() != 0.0 ||
        wrap[2].as_float() != 0x1p64)
        return {};
    Context& context = value.context();
    const Value above =
        excess(Op::SubExcess, 0, 0, select(real < 0x1p63, context.i64(0), INT64_MIN), 0);
    return wrap[0].is(eq(above, 0)) ? std::optional(Conversion{real, value, above}) : std::nullopt;
}

class Clamper {
public:
    Clamper(const Conversion& conversion, const target::Settings& settings)
        : conversion_(conversion),
          context_(conversion.real.context()),
          rewriter_(facts_, settings, trace_) {}

    bool clamp_in(Statement& nest) {
        DependsOn is_wide(conversion_.excess);
        for_each_use(nest, [&](Value use) {
            if (is_wide(use)) uses_.push_back(use);
        });
        const Value clamped = clamped_int();
        if (!clamped) return false;
        with_int(clamped, 0).apply(nest);
        return true;
    }

private:
    // Null if the uses tell large ints apart.
    Value clamped_int() {
        constexpr int64_t narrow = int64_t{1} << 30;
        constexpr int64_t wide = int64_t{1} << 62;
        const auto limit = [&](int64_t number) {
            return context_.real(conversion_.real.type(), static_cast<double>(number));
        };
        const std::optional<Values> beyond = uses_for_all({}, 1);
        const auto is_flat_from = [&](int64_t least) {
            const std::optional<Values> large = uses_for_all({.min = least}, 0);
            return large &&
                   std::ranges::equal(*large, *beyond, [](Value a, Value b) { return a.is(b); });
        };
        if (!beyond || !is_flat_from(wide)) return {};
        if (!is_flat_from(narrow) || !uses_for_all({.max = -narrow}, 0))
            return cast(Scalar::I64, minimum(limit(wide), conversion_.real));
        const Value within = maximum(limit(-narrow), minimum(limit(narrow), conversion_.real));
        return cast(Scalar::I64, cast(Scalar::I32, within));
    }

    // What the uses come to, if that is the same for all these low bits.
    std::optional<Values> uses_for_all(Promise range, int excess) {
        const Value low_bits = context_.variable(Scalar::I64, "", range);
        Substitution supposed = with_int(low_bits, excess);
        DependsOn differs(low_bits);
        Values results;
        for (const Value use : uses_) {
            results.push_back(rewriter_(supposed(use)));
            if (differs(results.back())) return std::nullopt;
        }
        return results;
    }

    Substitution with_int(Value low_bits, int excess) const {
        Substitution parts;
        parts.set(conversion_.excess, context_.i64(excess));
        parts.set(conversion_.low_bits, low_bits);
        return parts;
    }

    Conversion conversion_;
    Context& context_;
    analysis::Facts facts_;
    Trace trace_;
    Rewriter rewriter_;
    Values uses_;
};

// Outer ones come first, so that clamping one leaves the others as they were found.
std::vector<Conversion> conversions_in(const Statement& nest) {
    std::vector<Conversion> found;
    for (const Value node : nodes_used_by(nest)) {
        if (const std::optional<Conversion> it = conversion_at(node)) found.push_back(*it);
    }
    std::ranges::reverse(found);
    return found;
}

bool clamp_in_nests(Block& block, const target::Settings& settings) {
    bool has_changed = false;
    for (Statement& statement : block.statements) {
        if (!statement.is_loop()) {
            for (Block& inner : statement.blocks) has_changed |= clamp_in_nests(inner, settings);
            continue;
        }
        const std::vector<Conversion> conversions = conversions_in(statement);
        if (conversions.size() > most_conversions_in_a_nest) continue;
        for (const Conversion& it : conversions)
            has_changed |= Clamper(it, settings).clamp_in(statement);
    }
    return has_changed;
}

}  // namespace

void clamp_floats(Kernel& kernel, const target::Settings& settings) {
    if (clamp_in_nests(kernel.body, settings)) simplify(kernel, settings);
}

}  // namespace lanefold::simplify
