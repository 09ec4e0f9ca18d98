#include "schedule/gpu/atomics.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/reuse.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

struct Update {
    Op op;
    Value operand;
};

// `next` as op(old, operand), for an operation whose order matters at most to rounding.
std::optional<Update> update_of(Value old, Value next) {
    const bool is_for_integers = next.is(Op::Min) || next.is(Op::Max) || next.is(Op::And) ||
                                 next.is(Op::Or) || next.is(Op::Xor);
    if (next.is(Op::Add) || (is_for_integers && !next.type().is_float())) {
        if (next[0].is(old) || next[1].is(old))
            return Update{next.op(), next[next[0].is(old) ? 1 : 0]};
    }
    if (next.is(Op::Sub) && next[0].is(old)) return Update{Op::Add, -next[1]};
    if (next.is(Op::Fma) && next[2].is(old)) return Update{Op::Add, next[0] * next[1]};
    return std::nullopt;
}

class AtomicRewriter {
public:
    AtomicRewriter(const Statement& loop, const Values& arrays)
        : uses_(count_uses(loop.body())), is_local_(defined_within(loop)) {
        for (Value array : arrays) arrays_.emplace(address_of(array), array);
    }

    // Each load must be followed in its block by the store that ends its update.
    bool rewrite(Block& block) {
        std::vector<Statement> kept;
        std::optional<Statement> open_load;
        for (Statement& statement : block.statements) {
            for (Block& inner : statement.blocks) {
                if (!rewrite(inner)) return false;
            }
            if (statement.is_access() && arrays_.contains(address_of(statement.array()))) {
                if (!statement.array().is(arrays_.at(address_of(statement.array()))) ||
                    is_local_(statement.array()) ||
                    statement.is(Kind::Load) == open_load.has_value())
                    return false;
                if (statement.is(Kind::Load)) {
                    open_load = std::move(statement);
                    continue;
                }
                if (!finish(*open_load, statement)) return false;
                open_load.reset();
            } else if (open_load && !statement.blocks.empty()) {
                return false;
            }
            kept.push_back(std::move(statement));
        }
        block.statements = std::move(kept);
        return !open_load;
    }

private:
    bool finish(const Statement& load, Statement& store) {
        const Value old = load.results[0];
        const std::optional<Update> update = update_of(old, store.stored());
        if (!update || !analysis::same_place(load, store) || uses_[old] != 1 ||
            uses_[store.stored()] != 1 ||
            !(load.gate().is_true() || load.gate().is(store.gate())) ||
            ops_.try_emplace(store.array(), update->op).first->second != update->op)
            return false;
        store.atomic = update->op;
        store.operands[2] = update->operand;
        return true;
    }

    ValueMap<int> uses_;
    DependsOn is_local_;
    ValueMap<Value> arrays_;  // by address
    ValueMap<Op> ops_;
};

}  // namespace

bool make_atomic(Statement& loop, const Values& arrays, const target::Settings& settings,
                 std::vector<Remark>& remarks, bool may_be_narrow) {
    for (Value array : arrays) {
        const Type type = array.type();
        if ((type.bits() < 32 && !may_be_narrow) ||
            (type.bits() == 64 && !settings.machine.gpu.has_int64_atomics) ||
            (type == Scalar::F64 && !settings.machine.has_float64) ||
            (type.is_float() && settings.math == target::MathMode::Reproducible))
            return false;
    }
    Block body = loop.body();
    if (!AtomicRewriter(loop, arrays).rewrite(body)) return false;

    // A regular update, such as a matrix product's, is better served by the loops inside.
    DependsOn is_data{ValueSet{}};
    bool is_scattered = false;
    std::vector<Remark> said;
    walk(body, [&](const Statement& statement) {
        for (Value result : statement.results) is_data.add(result);
        if (!statement.atomic) return;
        is_scattered |= std::ranges::any_of(statement.subscripts(), std::ref(is_data)) ||
                        (is_innermost(loop) && loop.results.empty());
        said.push_back(
            {statement.position, fmt::format("an atomic {} on {}", name_of(*statement.atomic),
                                             name_of_array(statement.array()))});
    });
    if (!is_scattered) return false;
    loop.body() = std::move(body);
    remarks.insert(remarks.end(), said.begin(), said.end());
    return true;
}

}  // namespace lanefold::schedule::gpu
