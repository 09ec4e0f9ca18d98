// Each Allocate gets a slot as large as it can ever need. Slots are stacked in program order, and
// those of a statement that yields no pointer are used again after it.
#include "lower/workspace.h"

#include <algorithm>
#include <utility>

#include "analysis/magnitude.h"
#include "ir/builder.h"

namespace lanefold::lower {
namespace {

using namespace ir;
using analysis::Polynomial;

// Sizes are held below this, so that their sums cannot wrap.
constexpr int64_t largest_slot = int64_t{1} << 50;

Values pointers_in(std::span<const Value> values) {
    Values pointers(values.begin(), values.end());
    std::erase_if(pointers, [](Value value) { return !value.type().is_pointer(); });
    return pointers;
}

// A bound as a value of the kernel's parameters.
Value value_of(const Polynomial& bound, Context& context) {
    Substitution magnitudes;
    for (Value parameter : bound.atoms()) {
        const Value wide = cast(Scalar::I64, parameter);
        magnitudes.set(wide, parameter.promise().min < 0 ? abs(wide) : wide);
    }
    return minimum(maximum(magnitudes(bound.to_value(context)), 0), largest_slot);
}

void bound_counted_sizes(Block& block, Context& context, analysis::Magnitudes& sizes,
                         DependsOn& is_counted) {
    Block bounded;
    Builder build(context, bounded);
    for (Statement& statement : block.statements) {
        for (Block& inner : statement.blocks)
            bound_counted_sizes(inner, context, sizes, is_counted);
        if (statement.is(Kind::Allocate) && is_counted(statement.operands[0])) {
            Value& bytes = statement.operands[0];
            if (const analysis::Bound bound = sizes.above(bytes)) {
                context.position = statement.position;
                const Value most = value_of(*bound, context);
                build.check((0 <= bytes) & (bytes <= most), Error::Memory,
                            "the workspace is too small");
                bytes = most;
            }
        }
        bounded.statements.push_back(std::move(statement));
    }
    block.statements = std::move(bounded.statements);
}

// How far the stack of slots reaches: exactly, and at most.
struct Top {
    Value offset;
    Polynomial bound;
};

class Layout {
public:
    Layout(Kernel& kernel, Value address, Value bytes, const ValueSet& on_stack,
           const target::Machine& machine)
        : context_(*kernel.context),
          sizes_(kernel),
          on_stack_(on_stack),
          alignment_(machine.has_caches ? machine.cache_line_bytes
                                        : std::max(8, machine.vector_bytes)),
          words_(machine.vector_bytes / 4),
          address_(address),
          bytes_(bytes) {
        Top top{-cast(Scalar::I64, address) & (alignment_ - 1), alignment_ - 1};
        place(kernel.body, top, {});
        slots_.apply(kernel.body);
    }

    std::vector<Polynomial> needed{0};

private:
    // A polynomial holds only so many terms. What does not fit is set aside, and always counted.
    Polynomial joined(const Polynomial& both, const Polynomial& a, const Polynomial& b) {
        if (both.is_valid()) return both;
        needed.push_back(a);
        return b;
    }
    // `carried` are the accumulators through which an earlier iteration's memory may still be held.
    void place(Block& block, Top& top, const Values& carried) {
        Block placed;
        Builder build(context_, placed);
        for (Statement& statement : block.statements) {
            context_.position = statement.position;
            if (statement.is(Kind::Allocate)) {
                allocate(statement, top, carried, build);
            } else {
                place_within(statement, top, carried);
                placed.statements.push_back(std::move(statement));
            }
        }
        block.statements = std::move(placed.statements);
    }

    void place_within(Statement& statement, Top& top, const Values& carried) {
        const bool escapes = !pointers_in(statement.results).empty();
        Values held = escapes ? carried : Values();
        if (statement.is_loop()) {
            for (Value accumulator : pointers_in(statement.accumulators()))
                held.push_back(accumulator);
        }
        // While earlier iterations hold memory, no two slots may share any.
        const Top before = top;
        for (Block& block : statement.blocks) {
            Top inner = carried.empty() ? before : top;
            place(block, inner, held);
            if (escapes || !carried.empty())
                top = {maximum(top.offset, inner.offset),
                       joined(covering(top.bound, inner.bound), top.bound, inner.bound)};
        }
    }

    void allocate(Statement& statement, Top& top, const Values& carried, Builder& build) {
        const Value wanted = statement.operands[0];
        const bool is_zeroed = std::exchange(statement.zeroed, false);
        Value memory = statement.results[0];
        if (on_stack_.contains(memory)) {
            statement.set_bytes(padded(wanted));
            build.append(statement);
        } else {
            const analysis::Bound bound = sizes_.above(wanted);
            if (!bound) throw UnboundedSize{statement.position};
            const Value size = padded(value_of(*bound, context_));
            const Value first = free_slot(top.offset, size, carried);
            const Value fits =
                (0 <= wanted) & (wanted <= size) & (first + padded(wanted) <= bytes_);
            memory = offset(address_, first);
            if (statement.derived) {
                slots_.set(ne(cast(Scalar::I64, statement.results[0]), 0), slots_(fits));
            } else {
                build.check(fits, Error::Memory, "the workspace is too small");
            }
            slots_.set(statement.results[0], slots_(memory));
            const auto slots = static_cast<int64_t>(carried.size() + 1);
            const Polynomial most = (*bound + (alignment_ - 1)) * slots;
            if (!most.is_valid()) throw UnboundedSize{statement.position};
            top = {top.offset + size * slots, joined(top.bound + most, top.bound, most)};
            const Polynomial so_far = needed[0];
            needed[0] = joined(covering(so_far, top.bound), so_far, top.bound);
        }
        if (is_zeroed) zero(memory, padded(wanted), build);
    }

    Value padded(Value bytes) const { return (bytes + (alignment_ - 1)) & -alignment_; }

    // There is one slot more than there are pointers that may hold one.
    Value free_slot(Value start, Value size, const Values& carried) const {
        Value chosen = start + size * carried.size();
        for (size_t slot = carried.size(); slot-- > 0;) {
            const Value first = start + size * slot;
            Value is_free = context_.boolean(true);
            for (Value pointer : carried) {
                const Value at = cast(Scalar::I64, pointer) - cast(Scalar::I64, address_);
                is_free = is_free & ((at < first) | (first + size <= at));
            }
            chosen = select(is_free, first, chosen);
        }
        return chosen;
    }

    void zero(Value memory, Value bytes, Builder& build) const {
        const Value count = bytes >> 2;
        const Value words = row_major_array(Scalar::U32, memory, std::array{count});
        const Value zeros = context_.literal({Scalar::U32, words_}, 0);
        build.loop(context_.i64(0), count, context_.i64(words_), {},
                   [&](Value first, const Values&) {
                       build.store(words, {ramp(first, 1, words_)}, zeros);
                       return Values{};
                   });
    }

    Context& context_;
    analysis::Magnitudes sizes_;
    const ValueSet& on_stack_;
    int64_t alignment_;
    int words_;  // in a vector
    Value address_;
    Value bytes_;

    Substitution slots_;
};

}  // namespace

void bound_counted_sizes(Kernel& kernel) {
    if (!contains(kernel.body, Kind::Allocate)) return;
    ValueSet counts;
    walk(kernel.body, [&](const Statement& statement) {
        if (statement.is_loop())
            counts.insert(statement.accumulators().begin(), statement.accumulators().end());
        if (!statement.blocks.empty())
            counts.insert(statement.results.begin(), statement.results.end());
    });
    analysis::Magnitudes sizes(kernel);
    DependsOn is_counted(counts);
    bound_counted_sizes(kernel.body, *kernel.context, sizes, is_counted);
}

std::vector<Polynomial> use_workspace(Kernel& kernel, Value address, Value bytes,
                                      const ValueSet& on_stack, const target::Machine& machine) {
    if (!contains(kernel.body, Kind::Allocate)) return {0};
    return Layout(kernel, address, bytes, on_stack, machine).needed;
}

}  // namespace lanefold::lower
